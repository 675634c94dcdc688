"""Every array argument of `kernels`, in every form and with every fault."""

import numpy as np
import pytest

from optinfer import kernels as K

RNG = np.random.default_rng(0)
X, Z = RNG.permutation(24).reshape(12, 2), RNG.permutation(10).reshape(5, 2)
Y, W = RNG.integers(-5, 5, 12), RNG.integers(-5, 5, (12, 3))
KERNEL = K.Matern(2.5, 9.0)
ROOT = RNG.integers(-3, 3, (12, 12))
GRAM, CROSS = ROOT @ ROOT.T + np.eye(12), RNG.integers(-1, 2, (5, 12))
FACTOR, POSTERIOR, SPARSE = K.Cholesky(GRAM), K.Posterior(GRAM, W), K.SparseCholesky(KERNEL, X)
MODEL = K.KernelRegressor(KERNEL).fit(X, Y)
ANY_POINTS = {"X": "longer wider"}
# The estimator checks demand scikit-learn's own messages, which do not always name the argument.
SKLEARN = {name: f"{name}|Found|Complex|could not convert" for name in "Xy"}


def case(call, arrays, accepts=None, **options):
    return call, arrays, {"accepts": accepts, **options}


CASES = {
    "call": case(KERNEL, {"X": X, "Y": Z}, {"X": "longer", "Y": "longer"}),
    "diagonal": case(K.Linear().diagonal, {"X": X}, ANY_POINTS),
    "radial diagonal": case(KERNEL.diagonal, {"X": X}, ANY_POINTS),
    "apply": case(
        KERNEL.apply, {"X": Z, "Y": X, "weights": W}, {"X": "longer", "weights": "wider"}
    ),
    "apply_gradient": case(KERNEL.apply_gradient, {"X": Z, "Y": X, "weights": Y}, {"X": "longer"}),
    "distances": case(K.squared_distances, {"X": X, "Y": Z}, {"X": "longer", "Y": "longer"}),
    "profile": case(
        KERNEL.from_squared_distances, {"squares": X}, {"squares": "axes longer wider"}
    ),
    "length_scale": case(K.Gaussian, {"length_scale": [3, 4]}, {"length_scale": "longer"}),
    "with_parameters": case(K.Gaussian([1, 1]).with_parameters, {"parameters": [3, 4]}),
    "Measurements": case(
        K.Measurements,
        {
            "points": X, "value": Y, "gradient": -X, "laplacian": Y, "second": X,
            "hessian": RNG.integers(-3, 3, (12, 2, 2)),
        },
        read=KERNEL,
    ),
    "Cholesky": case(K.Cholesky, {"gram": GRAM, "noise": abs(Y)}, read=lambda factor: factor.lower),
    "whiten": case(FACTOR.whiten, {"b": W}, {"b": "wider"}),
    "solve": case(FACTOR.solve, {"b": Y}),
    "Posterior": case(
        K.Posterior, {"gram": GRAM, "values": W}, {"values": "wider"},
        read=K.Posterior.leave_one_out,
    ),
    "mean": case(POSTERIOR.mean, {"cross": CROSS}, {"cross": "longer"}),
    "variance": case(POSTERIOR.variance, {"cross": CROSS, "prior_variance": np.full(5, 99)}),
    "covariance": case(POSTERIOR.covariance, {"cross": CROSS, "prior_covariance": 99 * np.eye(5)}),
    "variance_at": case(
        lambda **arrays: MODEL.posterior_.variance_at(KERNEL, **arrays),
        {"X": Z, "measured": X}, {"X": "longer"},
    ),
    "SparseCholesky": case(
        lambda X: K.SparseCholesky(KERNEL, X), {"X": X}, ANY_POINTS,
        read=lambda factor: factor.predict(Z, Y),
    ),
    "multiply": case(SPARSE.multiply, {"b": W}, {"b": "wider"}),
    "color": case(SPARSE.color, {"b": Y}),
    "sparse solve": case(SPARSE.solve, {"b": Y}),
    "sparse predict": case(SPARSE.predict, {"X": Z, "values": Y}, {"X": "longer"}),
    "tune": case(lambda **arrays: K.tune(KERNEL, **arrays), {"X": X, "y": Y}, {"X": "wider"}),
    "fit": case(
        lambda **arrays: K.KernelRegressor().fit(**arrays), {"X": X, "y": Y}, {"X": "wider"},
        names=SKLEARN, read=lambda model: model.predict(Z, return_cov=True),
    ),
    "predict": case(
        lambda X: MODEL.predict(X, return_std=True), {"X": Z}, {"X": "longer"}, names=SKLEARN
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_arrays(sweep, name):
    call, arrays, options = CASES[name]
    sweep(call, arrays, **options)


def test_bad_values_do_not_cost_the_matrix():
    gram = GRAM.copy()
    with pytest.raises(ValueError, match="values must have 12 rows"):
        K.Posterior(gram, [1, 2], overwrite=True)
    assert (gram == GRAM).all()


MANY = np.broadcast_to(1.0, (2_000_000, 2))
TOO_LARGE = {
    "gram": lambda: KERNEL(MANY),
    "apply": lambda: KERNEL.apply(MANY, Z[:1], np.ones((1, 10**6))),
    "distances": lambda: K.squared_distances(MANY),
    "hessian": lambda: K.Measurements(np.ones((1, 10**6)), hessian=1.0),
    "mean": lambda: K.Posterior([[1]], np.ones((1, 10**6))).mean(MANY[:, :1]),
    "sparse": lambda: K.SparseCholesky(KERNEL, MANY, neighbors=10**6),
    "sparse predict": lambda: SPARSE.predict(MANY, np.ones((12, 10**5))),
    "tune": lambda: K.tune(KERNEL, MANY, MANY),
    "fit": lambda: K.KernelRegressor().fit(MANY, MANY),
    "covariance": lambda: K.KernelRegressor().fit(X, np.ones((12, 10**5))).predict(
        MANY[:5000], return_cov=True
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", TOO_LARGE)
def test_jobs_too_large_are_refused(name):
    with pytest.raises(MemoryError, match="needs about"):
        TOO_LARGE[name]()
