"""Hypergraph discovery: which columns of a table are functions of which.

`api` runs these steps for each target. `implicit` stands apart, and shares only `polynomials`,
`features` and `repeats` with them.

- Read the table: `samples`, with `variables`, `order` and `repeats`.
- Pose the problem: `problem`, with `candidates`, `redundancy` and `gaps`.
- Fit a set of ancestors: `fits`, with `features` and `spectrum`.
- Choose the sets: `stepwise` with `screening`, or the paper's `pruning`.
- Compare two fits: `significance`, and for dependent rows `dependence`, with `whitening`, `clocks`
  and `sorting`.
- Report: `relations` builds the `results`, with their `prediction` and `formulas`.
"""
