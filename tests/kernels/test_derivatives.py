import itertools

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from optinfer import kernels as K

SCALES = (0.7, 1.6)


def distance(x, y):
    return mp.sqrt(sum(((a - b) / s) ** 2 for a, b, s in zip(x, y, SCALES, strict=True)))


def dot(x, y):
    return sum(a * b / s**2 for a, b, s in zip(x, y, SCALES, strict=True))


def matern(p):
    def formula(x, y):
        t, f = mp.sqrt(2 * p + 1) * distance(x, y), mp.factorial
        terms = (f(p + i) / (f(i) * f(p - i)) * (2 * t) ** (p - i) for i in range(p + 1))
        return mp.exp(-t) * f(p) / f(2 * p) * sum(terms)

    return formula


def integrated(s, t):
    return min(s, t) ** 2 * (3 * max(s, t) - min(s, t)) / 6


CASES = [
    (K.Gaussian(SCALES), 2, lambda x, y: mp.exp(-(distance(x, y) ** 2) / 2)),
    *((K.Matern(p + 0.5, SCALES), min(p, 2), matern(p)) for p in (1, 2, 3, 4)),
    (K.RationalQuadratic(1.5, SCALES), 2, lambda x, y: (1 + distance(x, y) ** 2 / 3) ** -1.5),
    (K.InverseMultiquadric(SCALES), 2, lambda x, y: (1 + distance(x, y) ** 2) ** -0.5),
    (K.Linear(SCALES), 2, dot),
    (K.Polynomial(5, 0.5, SCALES), 2, lambda x, y: (0.5 + dot(x, y)) ** 5),
    (K.IntegratedBrownian(), 1, lambda x, y: integrated(x[0], y[0]) * integrated(x[1], y[1])),
    (
        3 * K.Matern(2.5, SCALES) * (2 + K.Polynomial(2, 1, SCALES)) * K.Gaussian(dims=1),
        2,
        lambda x, y: (
            3 * matern(2)(x, y) * (2 + (1 + dot(x, y)) ** 2) * mp.exp(-((x[1] - y[1]) ** 2) / 2)
        ),
    ),
]


def random_operator(rng, n, d, order):
    shapes = {"value": (n,), "gradient": (n, d), "hessian": (n, d, d)}
    return {name: rng.normal(size=shapes[name]) for name in list(shapes)[: order + 1]}


def monomials(operator):
    for coefficients in operator.values():
        for axes, coefficient in np.ndenumerate(coefficients[0]):
            yield coefficient, (axes.count(0), axes.count(1))


@pytest.mark.parametrize(
    ("kernel", "smoothness", "formula"), CASES, ids=[repr(c[0]) for c in CASES]
)
def test_derivatives_match_arbitrary_precision(kernel, smoothness, formula):
    rng = np.random.default_rng(0)
    x, y = rng.random((2, 1, 2))
    known = {}
    for orders in itertools.product(range(smoothness + 1), repeat=2):
        left, right = (random_operator(rng, 1, 2, order) for order in orders)
        expected = 0
        for (a, i), (b, j) in itertools.product(monomials(left), monomials(right)):
            if i + j not in known:
                at = [mp.mpf(v) for v in (*x[0], *y[0])]
                known[i + j] = float(mp.diff(lambda *z: formula(z[:2], z[2:]), at, i + j))
            expected += a * b * known[i + j]
        gram = kernel(K.Measurements(x, **left), K.Measurements(y, **right))
        assert_allclose(gram, expected, rtol=1e-11)


@pytest.mark.parametrize("nu", [2.5, 3.5, 4.5])
@pytest.mark.parametrize("d", [1, 3, 20])
def test_variance_of_the_laplacian_is_a_spectral_moment(nu, d):
    laplacians = K.Measurements(np.random.default_rng(0).random((5, d)), laplacian=1)
    expected = d * (d + 2) * nu**2 / ((nu - 1) * (nu - 2)) / 0.5**4
    assert_allclose(K.Matern(nu, 0.5)(laplacians).diagonal(), expected)
    assert_allclose(K.Matern(nu, 0.5).diagonal(laplacians), expected)


@given(st.sampled_from(CASES), st.integers(1, 200))
def test_gram_is_positive_and_the_gradient_sweep_agrees(case, n):
    kernel, order, _ = case
    rng = np.random.default_rng(n)
    points, weights = rng.random((n, 2)), rng.normal(size=n)
    measured = K.Measurements(points, **random_operator(rng, n, 2, order))
    gram = kernel(measured)
    assert np.linalg.eigvalsh(gram)[0] >= -1e-12 * np.trace(gram)
    expected = [kernel(K.Measurements(points, gradient=e), measured) @ weights for e in np.eye(2)]
    assert_allclose(kernel.apply_gradient(points, measured, weights).T, expected, atol=1e-9)


@pytest.mark.parametrize("kernel", [K.Matern(1.5, 3.0), K.Gaussian(3.0), K.Polynomial(3, 1, 4.0)])
def test_first_derivatives_at_wide_points_match_those_taken_one_coordinate_at_a_time(kernel):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(150, 14))
    points[1], points[2], points[100:] = points[0], points[0] + 1e-9, points[99] + points[100:] / 99
    operator, weights = random_operator(rng, 150, 14, 1), rng.normal(size=150)
    first = K.Measurements(points, **operator)
    if not isinstance(kernel, K.Matern):
        # One measurement of second order keeps the whole set off the path of matrix products.
        mixed = K.Measurements.concatenate([first, K.Measurements(points[:1], laplacian=1)])
        expected = kernel(mixed)[:-1, :-1]
    else:
        gaps = (points[:, None] - points) * 3**-0.5
        t, a, b = np.linalg.norm(gaps, axis=2), operator["value"], operator["gradient"] * 3**-0.5
        p = np.einsum("ik,ijk->ij", b, gaps)
        couplings = b @ b.T + p * p.T / np.maximum(t, 1e-300)
        expected = np.exp(-t) * (np.outer(a, a) * (1 + t) - p * a - (p * a).T + couplings)
    assert_allclose(kernel(first), expected, atol=1e-11)
    assert_allclose(kernel.diagonal(first), expected.diagonal(), atol=1e-11)
    units = [kernel(K.Measurements(points, gradient=e), first) @ weights for e in np.eye(14)]
    assert_allclose(kernel.apply_gradient(points, first, weights).T, units, atol=1e-10)
    values = K.Measurements.concatenate([K.Measurements(points), first])
    assert_allclose(kernel(points, first), kernel(values, first)[:150], atol=1e-11)
    assert_allclose(kernel(first, points), kernel(points, first).T, atol=1e-11)


def test_ways_to_write_a_measurement_agree():
    X, kernel = np.random.default_rng(0).random((6, 3)), K.Matern(3.5)
    ways = [
        {"laplacian": 2},
        {"second": 2},
        {"hessian": 2 * np.eye(3)},
        {"laplacian": 1, "second": 1},
    ]
    joined = K.Measurements.concatenate(
        [K.Measurements(X), *(K.Measurements(X, **w) for w in ways)]
    )
    gram = kernel(joined, X)
    assert_allclose(gram[:6], kernel(X))
    assert_allclose(gram[6:], np.tile(gram[6:12], (4, 1)))


def test_only_the_coordinates_of_a_rough_factor_are_limited():
    kernel = K.Matern(2.5, dims=0) * K.Brownian(dims=1)
    assert_allclose(kernel(K.Measurements([[1, 2]], second=[1, 0])), 25 * 2)
    with pytest.raises(ValueError, match=r"Brownian.* too rough for derivatives of order 1"):
        kernel(K.Measurements([[1, 2]], gradient=[0, 1]))
