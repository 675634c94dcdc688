"""From the search for one column to the relation that users see."""

from dataclasses import replace

import numpy as np

from optinfer._typing import Array
from optinfer.graphs.discovery.dependence import Judge
from optinfer.graphs.discovery.formulas import fit_formula
from optinfer.graphs.discovery.prediction import ColumnFunction, FittedFunction
from optinfer.graphs.discovery.problem import DEGREES, KERNELS, Outcome, Problem, Step
from optinfer.graphs.discovery.results import PruningCurve, Relation
from optinfer.graphs.table import Name

_N_DRAWS = 1000


def describe(problem: Problem, judge: Judge, outcome: Outcome) -> Relation:
    table, (kernel, steps, chosen, fit) = problem.workspace.table, outcome
    members = [sorted(j for bundle in step.bundles for j in bundle) for step in steps]
    curve = _curve(problem, outcome, members)
    function = ColumnFunction(table, problem.target, fit)
    predict = FittedFunction(table.variables(fit.columns), (function,), table.layout)
    name, rows = function.output.variable, (table.n_rows, judge.saw_dependence)
    if not fit.columns:
        return Relation(name, {}, None, 1.0, 1.0, 0.0, curve, predict, None, *rows)
    # The fit reads one of each set of copies, and the others share its activation.
    copies = problem.workspace.copies_of
    columns: dict[Name, list[int]] = {}
    for j in members[chosen]:
        columns.setdefault(table.columns[j].variable, []).extend(copies.get(j, [j]))
    shares = np.clip(fit.activations(steps[chosen].gamma, list(columns.values())), 0, 1)
    formula = None
    if kernel in DEGREES:
        filter = judge.filter(kernel, steps[chosen].bundles)
        formula = fit_formula(table, problem.target, fit.columns, DEGREES[kernel], filter)
    activations = dict(zip(columns, shares.tolist(), strict=True))
    figures = float(curve.noise_ratio[chosen]), fit.error, float(curve.z_score[chosen])
    return Relation(name, activations, kernel, *figures, curve, predict, formula, *rows)


def _curve(problem: Problem, outcome: Outcome, members: list[list[int]]) -> PruningCurve:
    steps = outcome.steps
    ratios = np.array([step.spectrum.noise_ratio(step.gamma) for step in steps])
    null = _null_ratios(steps, np.random.default_rng(problem.seed))
    z_scores = (ratios - null.mean(axis=1)) / np.maximum(null.std(axis=1), 1e-12)
    low, high = np.sort(null)[:, [_N_DRAWS // 20, -1 - _N_DRAWS // 20]].T
    return PruningCurve(
        outcome.kernel,
        tuple(map(problem.workspace.table.variables, members)),
        ratios,
        np.array([step.gamma for step in steps]),
        np.array([step.spectrum.error for step in steps]),
        low,
        high,
        np.where([bool(columns) for columns in members], z_scores, 0.0),
        outcome.chosen,
    )


def _null_ratios(steps: list[Step], rng: np.random.Generator) -> Array:
    """Return draws of each step's noise ratio for a target of pure noise, equation (7.76)."""
    rank, n = max(step.spectrum.rank for step in steps), steps[0].spectrum.n
    shares = np.ones((len(steps), rank))
    for row, (_, spectrum, gamma) in zip(shares, steps, strict=True):
        row[: spectrum.rank] = spectrum.noise_shares(gamma)
    squares = rng.standard_normal((rank, _N_DRAWS)) ** 2
    # The other directions lie outside every kernel's span, so only their sum matters.
    others = 2 * rng.standard_gamma((n - rank) / 2, _N_DRAWS)
    return np.asarray((shares**2 @ squares + others) / (shares @ squares + others))


def join_levels(levels: list[Relation]) -> Relation:
    """Return the relation of a variable from those of its columns: all that any of them needs."""
    if len(levels) == 1:
        return levels[0]
    activations: dict[Name, float] = {}
    for level in levels:
        for name, share in level.activations.items():
            activations[name] = max(share, activations.get(name, 0.0))
    best = min(levels, key=lambda level: level.error)
    predict = replace(
        best.predict,
        inputs=tuple(dict.fromkeys(name for level in levels for name in level.predict.inputs)),
        _parts=tuple(level.predict._parts[0] for level in levels),
    )
    return replace(
        best,
        activations=activations,
        kernel=max((r.kernel for r in levels if r.kernel), key=KERNELS.index, default=None),
        error=float(np.mean([level.error for level in levels])),
        predict=predict,
        dependent_rows=any(level.dependent_rows for level in levels),
    )
