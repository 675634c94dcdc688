"""`pde.solve` beside stated baselines: python bench/pde_speed.py

The thesis's own solvers are scripts outside any package index. The baseline here is its faster
algorithm, derived by hand for this one equation and kernel, in NumPy and SciPy.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from harness import Case, run
from kernels_speed import WORKERS
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist

from optinfer import examples, pde


def by_hand(inside: np.ndarray, edge: np.ndarray, steps: int) -> Callable[[np.ndarray], np.ndarray]:
    """Linearize-then-optimize for −Δu + u³ = f, with the Gaussian kernel of length 0.2."""
    points, rate = np.r_[inside, edge], 0.2**-2
    slow, fast = (np.prod(np.sin(k * np.pi * inside), axis=1) for k in (1, 4))
    source = np.r_[2 * np.pi**2 * (slow + 32 * fast) + (slow + 2 * fast) ** 3, np.zeros(len(edge))]
    s = rate * cdist(points, points, "sqeuclidean")
    plain = np.exp(-s / 2)
    once, twice = rate * (s - 2) * plain, rate**2 * ((s - 8) * s + 8) * plain
    b, u = np.r_[-np.ones(len(inside)), np.zeros(len(edge))], np.zeros(len(points))
    for _ in range(steps):
        a = np.where(b, 3 * u**2, 1.0)
        values = plain * a + once * b
        gram = a[:, None] * values + b[:, None] * (once * a + twice * b)
        gram[np.diag_indices_from(gram)] *= 1 + 1e-13
        weights = cho_solve(cho_factor(gram.T, lower=True, overwrite_a=True), source - 2 * b * u**3)
        u = values @ weights

    def solution(x: np.ndarray) -> np.ndarray:
        s = rate * cdist(x, points, "sqeuclidean")
        return (np.exp(-s / 2) * (a + rate * (s - 2) * b)) @ weights

    return solution


def cases() -> Iterator[Case]:
    problem, name = examples.elliptic_pde(), "NumPy, derived by hand"
    x = pde.Box([0, 0], [1, 1]).sample(100_000, rng=1).points
    agree = partial(np.allclose, atol=2e-5)

    def same_function(ours: Callable, peer: Callable) -> bool:
        return agree(ours(x[:500]), peer(x[:500]))

    solve = partial(problem.solve, rng=0, workers=WORKERS)
    solution = solve()
    baseline = partial(by_hand, *solution.points.values(), solution.iterations)
    yield Case("solve", "1024 points", solve, name, baseline, same_function)
    for m in (2000, 20_000):
        evaluate = partial(solution, x[:m]), partial(baseline(), x[:m])
        yield Case("evaluate", f"{m} points", evaluate[0], name, evaluate[1], agree)
    solve = partial(examples.rough_elliptic_pde().solve, workers=WORKERS)
    dense = partial(solve, method="linearize", tolerance=1e-7)
    yield Case("sparse solve", "10,201 points", solve, "our dense solve", dense, same_function)


if __name__ == "__main__":
    run(cases())
