"""Each main function of `numerics`, on a usual input and one ten times larger.

No library offers most of them, so the baselines are the plain NumPy ways to the same answer.
`numerics_probnum.py` has the comparison with probnum.
"""

from collections.abc import Iterator

import numpy as np
import scipy.linalg
from harness import Case, run
from numerics_sketches import ringing
from scipy.special import erf
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

from optinfer import kernels, numerics


def dense_rule(gram: np.ndarray, means: np.ndarray, y: np.ndarray) -> float:
    factor = scipy.linalg.cho_factor(gram + 1e-12 * np.eye(len(y)))
    return scipy.linalg.cho_solve(factor, means) @ y


def gaussian_rule(x: np.ndarray, y: np.ndarray, length: float) -> float:
    ends = erf((np.array([[0], [1]]) - x) / (np.sqrt(2) * length))
    gram = np.exp(-(((x[:, None] - x) / length) ** 2) / 2)
    return dense_rule(gram, length * np.sqrt(np.pi / 2) * (ends[1] - ends[0]), y)


def scikit_learn_rule(x: np.ndarray, y: np.ndarray) -> float:
    kernel = ConstantKernel() * Matern(0.3, (0.01, 10), nu=1.5)
    fitted = GaussianProcessRegressor(kernel).fit(x[:, None], y)
    return fitted.predict((np.arange(1000)[:, None] + 0.5) / 1000).mean()


def quadrature(n: int) -> Iterator[Case]:
    x = np.arange(1, n + 1) / n
    y, size, options = np.sin(9 * x), f"{n} nodes", {"domain": (0, 1), "fit": False}

    def close(ours: numerics.Quadrature, theirs: float) -> bool:
        return abs(ours.mean - theirs) < 1e-3

    yield Case(
        "bayesian_quadrature, Gaussian kernel",
        size,
        lambda: numerics.bayesian_quadrature(x, y, kernel=kernels.Gaussian(0.1), **options),
        "NumPy and SciPy, mean only",
        lambda: gaussian_rule(x, y, 0.1),
        close,
    )
    yield Case(
        "bayesian_quadrature, Brownian kernel",
        size,
        lambda: numerics.bayesian_quadrature(x, y, kernel=kernels.Brownian(), **options),
        "NumPy and SciPy, mean only",
        lambda: dense_rule(np.minimum.outer(x, x), x - x * x / 2, y),
        close,
    )
    rough = np.abs(y)
    yield Case(
        "bayesian_quadrature, one kernel fitted",
        size,
        lambda: numerics.bayesian_quadrature(x, rough, kernel=kernels.Matern(1.5), domain=(0, 1)),
        "scikit-learn, one kernel",
        lambda: scikit_learn_rule(x, rough),
        close,
    )
    yield Case(
        "bayesian_quadrature, default (five kernels fitted)",
        size,
        lambda: numerics.bayesian_quadrature(x, rough, domain=(0, 1)),
        "scikit-learn, one kernel",
        lambda: scikit_learn_rule(x, rough),
        close,
    )


def disintegration(d: int) -> Case:
    prior, rows = numerics.GaussianPrior(np.full(d, 0.3), 1), np.eye(d)[:2]

    def sample(**options: object) -> numerics.Disintegration:
        return numerics.disintegrate(
            prior, lambda x: (x @ rows.T) ** 2, [1, 2], delta=1e-3, rng=0, **options
        )

    return Case(
        "disintegrate, four modes",
        f"{d} coordinates",
        sample,
        "plain tempered pCN",
        lambda: sample(moves="pcn"),
        lambda ours, theirs: np.allclose(ours.mean, theirs.mean, atol=0.3),
    )


def sketch(n_data: int) -> Case:
    problem = ringing(n_data)
    return Case(
        "InverseProblem.sample, sketch of 1000",
        f"{n_data} data",
        lambda: problem.sample(sketch=numerics.SparseSketch(1000), rng=0),
        "the whole misfit",
        lambda: problem.sample(rng=0),
        lambda ours, whole: np.all(np.abs(ours.mean - whole.mean) < 0.2 * whole.std),
    )


def cases() -> Iterator[Case]:
    for scale in (1, 10):
        yield from quadrature(100 * scale)
        yield disintegration(3 * scale)
        yield sketch(10_000 * scale)


if __name__ == "__main__":
    run(cases())
