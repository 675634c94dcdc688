"""One small job for each package, with its known answer. As a script, it checks them all."""

import numpy as np

from optinfer import (
    _core,
    examples,
    graphs,
    intervals,
    kernels,
    minimax,
    models,
    numerics,
    operators,
    pde,
    sampling,
)

UNFOLDING = examples.unfolding()
COUNTS = models.LinearPoisson([[1]])
SUM = models.LinearGaussian(np.eye(2), sigma=1, bounds=(0, np.inf))
CUBE = np.vstack([np.eye(3), -np.eye(3)]), np.ones(6), np.zeros(3)
POINTS = np.random.default_rng(0).uniform(-1, 1, (300, 2))


def strict_bounds():
    model, h = UNFOLDING.model, UNFOLDING.h
    y = UNFOLDING.simulate(64, rng=0)
    ci = intervals.confidence_interval(model, y, h, method="osb", workers=2)
    return intervals.llr(model, y, h, ci.high, workers=2), 3.8415, 1e-3


def calibrated():
    # Far from the bounds it is close to the classical interval.
    ci = intervals.confidence_interval(SUM, [30, 30], [1, 1], rng=0, workers=2)
    return [ci.low, ci.high], [57.23, 62.77], 0.3


def counts():
    ci = intervals.confidence_interval(COUNTS, [3], [1], confidence_level=0.9, rng=0)
    return [ci.low, ci.high], [1.10, 7.42], 0.01


def coverage():
    options = {"method": "osb", "n_replicates": 2000, "rng": 0, "workers": 2}
    return intervals.coverage_study(SUM, [30, 30], [1, 1], **options).coverage, 0.95, 0.02


def walks():
    chains = [walk(*CUBE, 30_000, rng=0) for walk in (sampling.hit_and_run, sampling.vaidya_walk)]
    return [chain.points.var() for chain in chains], 1 / 3, 0.06


def ball():
    points = np.vstack([POINTS, [[3, 0], [-3, 0]]])
    return minimax.miniball(points, workers=2).radius, 3, 1e-9


def regression():
    fitted = kernels.KernelRegressor(kernels.Matern(), workers=2).fit(POINTS, POINTS[:, 0] ** 2)
    return fitted.predict([[0.5, 0]]), 0.25, 1e-3


def operator():
    inputs = POINTS[:40] @ np.random.default_rng(1).normal(size=(2, 8))
    fitted = operators.KernelOperator(workers=2).fit(inputs[1:], inputs[1:].cumsum(axis=1))
    return fitted.predict(inputs[:1])[0], inputs[0].cumsum(), 0.02


def laplace():
    solution = pde.solve(
        interior=lambda x, u: u.laplacian,
        boundary=lambda x, u: u.value - x[:, 0] * x[:, 1],
        domain=pde.Box([0, 0], [1, 1]),
        kernel=kernels.Gaussian(length_scale=0.6),
        n_interior=100,
        n_boundary=40,
        rng=0,
        workers=2,
    )
    return solution(np.array([[0.5, 0.4]])), 0.2, 1e-3


def discovery():
    table = {"a": POINTS[:, 0], "b": POINTS[:, 1], "c": POINTS[:, 0] ** 2}
    return float(graphs.discover(table, targets=["c"], workers=2).ancestors["c"] == {"a"}), 1, 0


def quadrature():
    x = np.linspace(0, 1, 30)
    integral = numerics.bayesian_quadrature(x, x**2, kernel=kernels.Matern(), domain=(0, 1))
    return integral.mean, 1 / 3, 1e-4


JOBS = [
    strict_bounds, calibrated, counts, coverage, walks, ball, regression, operator, laplace,
    discovery, quadrature,
]  # fmt: skip


def check(job):
    """Run a job, compare its answer with the known one, and return it."""
    answer, known, tolerance = job()
    np.testing.assert_allclose(answer, known, rtol=0, atol=tolerance, err_msg=job.__name__)
    return np.asarray(answer)


if __name__ == "__main__":
    for job in JOBS:
        check(job)
    print(f"{len(JOBS)} jobs are right in the {_core.variant} build")
