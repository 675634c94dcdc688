"""Operator learning beside scikit-learn and SciPy: python bench/operators_speed.py"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from harness import Case, run
from kernels_speed import WORKERS
from scipy.interpolate import RectBivariateSpline
from scipy.linalg import cho_factor, cho_solve
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from optinfer import examples, kernels
from optinfer.operators import Grid, KernelOperator, Recovery, relative_errors

U, V = examples.burgers_pairs(20_000, rng=2)
U_TEST, V_TEST = examples.burgers_pairs(200, rng=3)
NUGGET = 1e-6


def error(model: Any) -> float:
    return float(relative_errors(model.predict(U_TEST), V_TEST).mean())


def no_worse(ours: Any, peer: Any) -> bool:
    return error(ours) <= 1.1 * error(peer)


def gamma(n: int) -> float:
    """scikit-learn's parameter for our Gaussian kernel of length scale one."""
    return float(0.5 / U[:n].var(axis=0).sum())


def fixed(**options: Any) -> KernelOperator:
    return KernelOperator(
        kernels.Gaussian(), preconditioner="none", nugget=NUGGET, workers=WORKERS, **options
    )


def tuning_cases(n: int) -> Iterator[Case]:
    def ours() -> Any:
        return KernelOperator(workers=WORKERS).fit(U[:n], V[:n])

    def likelihood() -> Any:
        return GaussianProcessRegressor(Matern(10.0, nu=2.5), normalize_y=True).fit(U[:n], V[:n])

    grid = {"gamma": gamma(n) * np.logspace(-2, 1, 8), "alpha": np.logspace(-8, -1, 8)}
    search = GridSearchCV(KernelRidge(kernel="rbf"), grid, scoring="neg_mean_squared_error")
    job = "KernelOperator, tune and fit", f"{n} pairs", ours
    yield Case(*job, "GaussianProcessRegressor", likelihood, no_worse)
    yield Case(*job, "KernelRidge, 64-point search", lambda: search.fit(U[:n], V[:n]), no_worse)


def fixed_cases(n: int) -> Iterator[Case]:
    ours, peer = fixed(n_tuning=n), KernelRidge(alpha=NUGGET, kernel="rbf", gamma=gamma(n))
    mean = V[:n].mean(axis=0)

    def same(first: Any, second: Any) -> bool:
        return np.allclose(first, second + mean, atol=1e-6)

    yield Case(
        "KernelOperator, fit with given settings",
        f"{n} pairs",
        lambda: ours.fit(U[:n], V[:n]),
        "KernelRidge",
        lambda: peer.fit(U[:n], V[:n] - mean),
        lambda first, second: same(first.predict(U_TEST), second.predict(U_TEST)),
    )
    yield Case(
        "KernelOperator.predict",
        f"1000 inputs, {n} pairs",
        lambda: ours.predict(U[-1000:]),
        "KernelRidge",
        lambda: peer.predict(U[-1000:]),
        same,
    )


def limit_cases(n: int) -> Iterator[Case]:
    """The bare products that any exact prediction needs: for the distances, then the outputs."""
    operator, inputs = fixed().fit(U[:n], V[:n]), U[-1000:]
    yield Case(
        "KernelOperator.predict",
        f"1000 inputs, {n} pairs",
        lambda: operator.predict(inputs),
        "its two matrix products (limit)",
        lambda: (inputs @ U[:n].T) @ V[:n],
        lambda answer, _: bool(relative_errors(answer, V[-1000:]).mean() < 0.2),
    )


def fit_limit_case(n: int) -> Case:
    """One factorization and its solves, on a Gram matrix that is given."""
    gram = rbf_kernel(U[:n], gamma=gamma(n)) + NUGGET * np.eye(n)
    mean, cross = V[:n].mean(axis=0), rbf_kernel(U_TEST, U[:n], gamma=gamma(n))
    return Case(
        "KernelOperator, fit with given settings",
        f"{n} pairs",
        lambda: fixed(n_tuning=n).fit(U[:n], V[:n]),
        "Cholesky and solves alone (limit)",
        lambda: cho_solve(
            cho_factor(gram.T, lower=True, check_finite=False), V[:n] - mean, check_finite=False
        ),
        lambda ours, weights: np.allclose(ours.predict(U_TEST), cross @ weights + mean, atol=1e-6),
    )


def inducing_case(n: int) -> Case:
    peer = make_pipeline(Nystroem(gamma=gamma(n), n_components=500, random_state=0), Ridge(NUGGET))
    return Case(
        "KernelOperator, 500 inducing points",
        f"{n} pairs",
        lambda: fixed(n_inducing=500).fit(U[:n], V[:n]),
        "Nystroem and Ridge",
        lambda: peer.fit(U[:n], V[:n]),
        no_worse,
    )


def recovery_case(n: int) -> Case:
    coarse, fine = Grid((32, 32)), Grid((85, 85))
    frequencies = np.random.default_rng(0).normal(size=(n, 2))
    values = np.sin(frequencies @ coarse.points.T).reshape(n, 32, 32)
    return Case(
        "Recovery, 32² to 85²",
        f"{n} functions",
        lambda: Recovery(coarse, fine)(values),
        "RectBivariateSpline",
        lambda: [RectBivariateSpline(*coarse.axes, v)(*fine.axes) for v in values],
        lambda first, second: np.allclose(first, second, atol=1e-3),
    )


def cases() -> Iterator[Case]:
    for n in (100, 1000):
        yield from tuning_cases(n)
    for n in (500, 5000):
        yield from fixed_cases(n)
        yield from limit_cases(n)
        yield fit_limit_case(n)
    yield from map(inducing_case, (2000, 20_000))
    yield from map(recovery_case, (100, 1000))


if __name__ == "__main__":
    run(cases())
