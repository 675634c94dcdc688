import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from optinfer import kernels as K


def laplacians_then_values(X):
    return K.Measurements.concatenate([K.Measurements(X, laplacian=1), K.Measurements(X)])


@given(st.integers(1, 30), st.integers(1, 3))
def test_with_all_neighbors_the_factor_is_exact(n, d):
    rng = np.random.default_rng(n)
    measured, kernel = laplacians_then_values(rng.random((n, d))), K.Matern(2.5, 0.2)
    factor = K.SparseCholesky(kernel, measured, neighbors=2 * n, nugget=1e-4)
    gram = kernel(measured) * (1 + 1e-4 * np.eye(2 * n))
    b, Z = rng.normal(size=(2 * n, 2)), rng.random((4, d))
    assert_allclose(factor.multiply(b), gram @ b, rtol=1e-7)
    assert_allclose(factor.solve(b), np.linalg.solve(gram, b), rtol=1e-7)
    assert_allclose(factor.log_determinant, np.linalg.slogdet(gram)[1])
    root = factor.color(np.eye(2 * n))
    assert_allclose(root @ root.T, gram, atol=1e-7)
    dense, cross = K.Posterior(gram, b, nugget=0), kernel(Z, measured)
    mean, variance = factor.predict(Z, b)
    assert_allclose(mean, dense.mean(cross), rtol=1e-6)
    assert_allclose(variance, dense.variance(cross, 1), rtol=1e-6)
    assert (factor.order[:n] >= n).all()


@given(st.integers(2, 300), st.integers(1, 4))
def test_order_is_maximin(n, d):
    X = np.random.default_rng(n).random((n, d))
    ordered = X[K.SparseCholesky(K.Matern(0.5), X, neighbors=1).order]
    gaps = np.minimum.accumulate(cdist(ordered, ordered), axis=0)
    assert_allclose(np.diagonal(gaps, 1), gaps[:-1].max(axis=1))


def test_columns_minimise_the_divergence_which_falls_with_neighbors():
    X, kernel = np.random.default_rng(0).random((600, 2)) * [1, 50], K.Matern(1.5, [0.3, 15])
    divergences = []
    for neighbors in (5, 15, 45):
        factor = K.SparseCholesky(kernel, X, neighbors=neighbors, nugget=0, workers=1)
        gram, upper = kernel(X[factor.order]), factor.upper.toarray()
        stationary = gram @ upper - np.diag(1 / upper.diagonal())
        assert_allclose(stationary[upper != 0], 0, atol=1e-9)
        divergences.append((factor.log_determinant - np.linalg.slogdet(gram)[1]) / 2)
    assert divergences[0] > 10 * divergences[1] > 100 * divergences[2] > 0
    other = K.SparseCholesky(kernel, X, neighbors=45, nugget=0, workers=3)
    assert_array_equal(pickle.loads(pickle.dumps(other)).upper.toarray(), upper)


def test_repeated_points_raise_the_nugget():
    X = np.repeat(np.linspace(0, 1, 50), 3)
    with pytest.warns(K.NuggetWarning):
        factor = K.SparseCholesky(K.Matern(1.5), X, nugget=0)
    assert_allclose(factor.predict([0.31], np.sin(X))[0], np.sin(0.31), atol=1e-4)
