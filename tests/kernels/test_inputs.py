from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from optinfer import kernels as K

X = np.random.default_rng(0).permutation(60).reshape(20, 3).astype(float)
KERNEL = K.Matern(2.5, 20)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def everything(points):
    y = np.asarray(points)[:, 0]
    measured = K.Measurements(points, gradient=points)
    return np.concatenate([
        KERNEL(measured, points).ravel(),
        KERNEL.apply(points, points, y),
        KERNEL.apply_gradient(points, points, y).ravel(),
        K.Posterior(KERNEL(points), y).weights,
        K.SparseCholesky(KERNEL, points).solve(y),
        K.KernelRegressor(KERNEL).fit(points, y).predict(points),
    ])  # fmt: skip


@pytest.mark.parametrize("convert", [np.array, np.asfortranarray, read_only])
def test_a_gram_matrix_is_overwritten_only_on_request(convert):
    gram = convert(KERNEL(X))
    expected = K.Cholesky(gram).lower
    assert_array_equal(gram, KERNEL(X))
    factor = K.Cholesky(gram, overwrite=True)
    assert_array_equal(factor.lower, expected)
    assert np.shares_memory(factor._factor, gram) == gram.flags.writeable


def test_python_threads():
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(everything, [X] * 8):
            assert_array_equal(result, everything(X))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: KERNEL([]), "X is empty"),
        (lambda: KERNEL(X, [[0, np.nan, 0]]), "Y must be finite"),
        (lambda: KERNEL(X, X[:, :2]), "same dimension"),
        (lambda: KERNEL(np.ones((2, 2, 2))), "1 or 2 dimension"),
        (lambda: KERNEL(K.Measurements(X)[:0]), "at least one"),
        (lambda: KERNEL(K.Measurements(X)[3]), "slice"),
        (lambda: KERNEL.apply(X, X, np.ones(3)), "weights must have 20 rows"),
        (lambda: K.Matern(2), "nu must be"),
        (lambda: K.Gaussian(0), "length_scale must be positive"),
        (lambda: K.Gaussian([1, 2])(X), "2 length scales for 3 columns"),
        (lambda: K.Gaussian(dims=3)(X), "reads column 3"),
        (lambda: K.Gaussian(1e-300)(X), "overflows"),
        (lambda: K.Polynomial(9)(1e50 * X), "overflows"),
        (lambda: -1 * KERNEL, "must be positive"),
        (lambda: K.Brownian()([-1, 1]), "from its origin"),
        (lambda: K.Measurements(X, gradient=[1, 2]), "gradient must broadcast"),
        (lambda: K.Cholesky(X), "square"),
        (lambda: K.Cholesky([[2, 1], [0, 2]]), "symmetric"),
        (lambda: K.Posterior(np.eye(2), [1, 2, 3]), "values must have 2 rows"),
        (lambda: K.Posterior(np.eye(2), [1, 2]).variance([[1, 0]], [1, 1]), "prior_variance"),
        (lambda: K.KernelRegressor(tune="cv").fit(X, X), "tune must be one of"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_matrix_too_large_is_refused():
    with pytest.raises(MemoryError, match="SparseCholesky"):
        KERNEL(np.zeros(2_000_000))
