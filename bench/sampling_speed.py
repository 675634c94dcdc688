"""The samplers and a sampled interval beside peers. Needs `pip install polytopewalk hopsy`."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import sampling_peers as peers
import scipy.optimize
from harness import Case, run

from optinfer import examples, intervals, sampling


def direct_quantiles_by_nnls(points: np.ndarray, n_draws: int) -> np.ndarray:
    """Algorithm 2 with SciPy, which meets the equality by a heavy row."""
    problem, rng = examples.unfolding(), np.random.default_rng(0)
    K, h = problem.model.solver.K, problem.h
    sliced = np.vstack([K, 100 * h])

    def llr(x: np.ndarray) -> float:
        y = K @ x + rng.standard_normal(len(K))
        held = scipy.optimize.nnls(sliced, np.append(y, 100 * h @ x), maxiter=10**4)[1]
        return held**2 - scipy.optimize.nnls(K, y, maxiter=10**4)[1] ** 2

    return np.array([np.quantile([llr(x) for _ in range(n_draws)], 0.69) for x in points])


def interval_cases() -> Iterator[Case]:
    problem = examples.unfolding()
    y = problem.simulate(rng=0)
    for n_points in (10, 100):
        method = intervals.SlicedOptimized(quantiles=intervals.DirectQuantiles(n_points, 100))
        survey = partial(method.survey, problem.model, y, problem.h, confidence_level=0.68, rng=0)
        yield Case(
            "sampled interval",
            f"40x80, {n_points} points of 100 draws",
            partial(survey, workers=1),
            "scipy nnls, quantiles only",
            partial(direct_quantiles_by_nnls, survey().points, 100),
            lambda ours, theirs: abs(ours.quantiles.mean() / theirs.mean() - 1) < 0.4,
        )


def cases() -> Iterator[Case]:
    yield from interval_cases()
    for n, d, n_steps in ((60, 10, 10_000), (520, 80, 200)):
        polytope, start = peers.random_polytope(n, d), np.zeros(d)
        yield Case(
            "vaidya_walk",
            f"{n}x{d}, {n_steps:,} proposals",
            partial(sampling.vaidya_walk, *polytope, start, n_steps, lazy=False, rng=0),
            "polytopewalk",
            partial(peers.polytopewalk_vaidya, polytope, start, n_steps),
            # Its points are not uniform, so only their being inside can be compared.
            lambda ours, theirs, A=polytope[0], b=polytope[1]: np.all(
                np.vstack([ours.points, theirs]) @ A.T < b
            ),
        )
        yield Case(
            "hit_and_run",
            f"{n}x{d}, 1,000,000 steps",
            partial(sampling.hit_and_run, *polytope, start, 10**6, thin=d, rng=0),
            "hopsy, already rounded",
            partial(peers.hopsy_sampler(polytope), "UniformCoordinateHitAndRun", 10**6, d),
            lambda ours, theirs: peers.means_agree(ours.points, theirs),
        )


if __name__ == "__main__":
    run(cases())
