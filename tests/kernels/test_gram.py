import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import kernels as sk

from optinfer import kernels as K

PEERS = [
    (K.Gaussian(1.3), sk.RBF(1.3)),
    *((K.Matern(nu, 2.0), sk.Matern(2.0, nu=nu)) for nu in (0.5, 1.5, 2.5, 3.5, 4.5)),
    *((K.RationalQuadratic(a, 0.8), sk.RationalQuadratic(0.8, a)) for a in (0.3, 1, 7)),
    (K.InverseMultiquadric(0.8), sk.RationalQuadratic(0.8, 0.5)),
    (K.Linear(), sk.DotProduct(0)),
    (K.Polynomial(3, 4.0), sk.DotProduct(2) ** 3),
    (1 + 2 * K.Gaussian(3) * K.Linear(), 1 + 2 * sk.RBF(3) * sk.DotProduct(0)),
]


@pytest.mark.parametrize("d", [1, 3, 40])
@pytest.mark.parametrize(("kernel", "peer"), PEERS, ids=repr)
def test_values_match_scikit_learn(kernel, peer, d):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(150, d)), rng.normal(size=(131, d))
    close = {"rtol": 1e-11, "atol": 1e-12}
    gram = kernel(X)
    assert_allclose(gram, peer(X), **close)
    assert_array_equal(gram, gram.T)
    assert_allclose(kernel(X, Y), peer(X, Y), **close)
    assert_allclose(kernel.diagonal(X), peer.diag(X), **close)
    assert_allclose(kernel.apply(X, Y, Y), peer(X, Y) @ Y, rtol=1e-9, atol=1e-9)


def test_length_scales_and_dims():
    X = np.random.default_rng(0).normal(size=(20, 4))
    assert_allclose(K.Matern(1.5, [1, 2], dims=[3, 1])(X), sk.Matern([1, 2])(X[:, [3, 1]]))


def test_brownian_kernels():
    x = np.linspace(1, 3, 9)
    assert_allclose(K.Brownian(origin=1)(x), np.minimum.outer(x, x) - 1)
    t = (np.arange(4000) + 0.5) / 2000 + 1
    ramps = np.maximum(x[:, None] - t, 0)
    assert_allclose(K.IntegratedBrownian(origin=1)(x), ramps @ ramps.T / 2000, atol=1e-6)
    sheet = K.Brownian()(np.c_[x, x[::-1]])
    assert_allclose(sheet, np.minimum.outer(x, x) * np.minimum.outer(x[::-1], x[::-1]))


@pytest.mark.parametrize("d", [2, 200])
def test_close_points_far_from_the_origin_keep_their_distance(d):
    rng = np.random.default_rng(0)
    X = 1e6 + rng.normal(size=(30, d))
    X = np.vstack([X, X + 1e-6 * rng.normal(size=X.shape), X[:3]])
    squares = K.squared_distances(X)
    assert_allclose(squares, cdist(X, X, "sqeuclidean"), rtol=1e-8)
    assert_allclose(K.Matern(0.5, 3).from_squared_distances(squares), K.Matern(0.5, 3)(X))


@pytest.mark.parametrize("d", [2, 20])
def test_a_far_point_does_not_blur_the_others(d):
    X, Y = np.random.default_rng(0).normal(size=(2, 30, d))
    wild, kernel = np.vstack([X, np.full(d, 1e15)]), K.Matern(1.5, 3.0)
    assert_allclose(kernel(wild, Y)[:-1], kernel(X, Y), rtol=1e-13)
    assert_allclose(kernel(Y, wild)[:, :-1], kernel(Y, X), rtol=1e-13)
    assert_allclose(kernel(wild)[:-1, :-1], kernel(X), rtol=1e-13)


@pytest.mark.parametrize("n", [700, 2101])
def test_wide_points_in_each_way_of_storing_a_tile(n):
    X = np.random.default_rng(0).normal(size=(n, 14))
    expected = cdist(X, X, "sqeuclidean")
    assert np.abs(K.squared_distances(X) - expected).max() < 1e-12
    assert np.abs(K.squared_distances(X, X[5:]) - expected[:, 5:]).max() < 1e-12


@given(st.integers(1, 300), st.integers(1, 20), st.sampled_from([k for k, _ in PEERS]))
def test_gram_is_positive_and_independent_of_workers(n, d, kernel):
    X = np.random.default_rng(n).normal(size=(n, d))
    gram = kernel(X, workers=1)
    assert_array_equal(gram, kernel(X, workers=3))
    assert np.linalg.eigvalsh(gram)[0] >= -1e-12 * np.trace(gram)


def test_kernels_are_values():
    kernel = np.float64(2) * K.Matern(1.5, [1, 2]) * (K.Brownian(dims=0) + K.Polynomial(3)) + 1
    assert K.Kernel.from_dict(json.loads(json.dumps(kernel.to_dict()))) == kernel
    assert pickle.loads(pickle.dumps(kernel)) == kernel
    assert eval(repr(kernel), vars(K)) == kernel
    assert_array_equal(kernel.parameters, [2, 1, 2, 1, 1])
    assert_array_equal(kernel.with_parameters([5, 4, 3, 2, 1]).parameters, [5, 4, 3, 2, 1])


def test_a_matrix_larger_than_the_cache_with_unaligned_rows():
    x = np.random.default_rng(0).random(2101)
    assert_array_equal(K.Brownian()(x), np.minimum.outer(x, x))
    assert_array_equal(K.Brownian()(x, x[:2003]), np.minimum.outer(x, x[:2003]))


def test_the_exponential_is_right_to_the_last_places_and_then_zero():
    squares = np.r_[0, np.geomspace(1e-20, 1415, 5000), np.linspace(0, 1415, 5000)]
    values = K.Gaussian().from_squared_distances(squares)
    assert_allclose(values, np.exp(-squares / 2), rtol=5e-16)
    for kernel in (K.Gaussian(), K.Matern(4.5)):
        assert_array_equal(kernel.from_squared_distances([0, 1e6, 1e30, 1e300]), [1, 0, 0, 0])
