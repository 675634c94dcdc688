"""Quadrature knows its own error, at fixed and at adaptive nodes."""

import numpy as np
import pytest
from scipy.optimize import Bounds
from scipy.special import ndtr

from bench.numerics import genz
from optinfer import ConvergenceError, kernels, numerics
from optinfer.numerics import GaussianMeasure, bayesian_quadrature

SQUARE = [(0, 1)] * 2


def covers(result, exact):
    low, high = result.interval()
    return low <= exact <= high < np.inf


def peak(x):
    return np.exp(-(((x - 0.4) / 0.003) ** 2) / 2)


@pytest.mark.parametrize(("d", "sign", "offset"), [(2, 1, 0), (5, -1, 100)])
def test_fixed_nodes_cover_a_corner_peak(d, sign, offset):
    rng, hits = np.random.default_rng(d), 0
    for _ in range(20):
        f, exact = genz.draw("corner peak", d, rng)
        result = bayesian_quadrature(32, lambda x, f=f: offset + sign * f(x), domain=[(0, 1)] * d)
        hits += covers(result, offset + sign * exact)
    assert hits >= 18


@pytest.mark.parametrize("f", [peak, lambda x: 5 - peak(x), np.zeros_like, np.ones_like])
def test_values_that_show_nothing_claim_nothing(f):
    with pytest.warns(numerics.ResolutionWarning):
        assert bayesian_quadrature(16, f, domain=(0, 1)).interval() == (-np.inf, np.inf)


@pytest.mark.parametrize("options", [{"x": 9, "kernel": kernels.Brownian()}, {"tol": 1e-3}])
def test_zeros_claim_nothing_under_any_rule(options):
    with pytest.warns(numerics.ResolutionWarning):
        result = bayesian_quadrature(values=np.zeros_like, domain=(0, 1), **options)
    assert (result.mean, result.std) == (0, np.inf)


@pytest.mark.parametrize("family", genz.DIFFICULTY)
def test_adaptive_nodes_cover_and_meet_the_tolerance(family):
    rng, hits = np.random.default_rng(0), 0
    for d in [1, 2, 3, 4, 5] * 2:
        f, exact = genz.draw(family, d, rng)
        result = bayesian_quadrature(f, domain=[(0, 1)] * d, tol=3e-3)
        assert result.interval()[1] - result.mean <= 3e-3 * max(abs(result.mean), 1e-3)
        assert result.weights @ f(result.nodes) == pytest.approx(result.mean)
        hits += covers(result, exact)
    assert hits >= 9


@pytest.mark.parametrize(
    ("f", "domain", "exact", "tol"),
    [
        (peak, (0, 1), 0.003 * np.sqrt(2 * np.pi), 1e-10),
        (lambda x: 1 + peak(x), (0, 1), 1 + 0.003 * np.sqrt(2 * np.pi), 1e-6),
        (lambda x: np.abs(x - 0.55) < 0.002, (0, 1), 0.004, 1e-8),
        (lambda x: np.abs(x) ** -0.5, (-1, 1), 4, 1e-8),
        (lambda x: np.exp(x) + 1e-4 * np.abs(x), (-1, 2), np.e**2 - 1 / np.e + 2.5e-4, 1e-8),
        (np.sin, (0, 2 * np.pi), 0, 1e-8),
        (np.ones_like, (0, 3), 3, 1e-8),
        (lambda x: x < 2.46e6 + 0.3, (2.46e6, 2.46e6 + 1), 0.3, 1e-6),
        (lambda x: 1e-200 * np.sqrt(1e20 * x), (0, 1e-20), 2e-220 / 3, 1e-8),
        (lambda x: (x**2).sum(axis=1) < 1, SQUARE, np.pi / 4, 1e-3),
        (lambda x: x[:, 0] < 0.3, [(0, 1)] * 8, 0.3, 1e-3),
        (lambda x: np.exp(4 * x), GaussianMeasure(0, 1), np.exp(8), 1e-9),
        (lambda x: x > 7, GaussianMeasure(2, 1), ndtr(-5), 1e-6),
        (lambda x: (x**2).sum(axis=1), GaussianMeasure(np.ones(8), 2), 40, 1e-3),
    ],
)  # fmt: skip
def test_adaptive_nodes_on_hard_integrands(f, domain, exact, tol):
    result = bayesian_quadrature(f, domain=domain, tol=tol)
    assert covers(result, exact)
    assert result.std < tol * (abs(exact) or 1)


@pytest.mark.parametrize("kernel", [None, kernels.Matern(), kernels.Brownian()])
def test_evaluations_are_counted_and_limited(kernel):
    sizes = []

    def f(x):
        sizes.append(len(x))
        return np.sqrt(x)

    result = bayesian_quadrature(50, f, kernel=kernel, domain=(0, 1), atol=1e-3)
    assert covers(result, 2 / 3)
    assert result.n_evaluations == sum(sizes) >= 50
    sizes.clear()
    with pytest.raises(ConvergenceError, match="does not meet tol"):
        bayesian_quadrature(f, kernel=kernel, domain=(0, 1), tol=1e-12, max_evaluations=200)
    assert sum(sizes) <= 200


def test_a_divergent_integral_is_refused():
    with pytest.raises(ConvergenceError):
        bayesian_quadrature(lambda x: 1 / (1 - x), domain=(0, 1))


def test_adaptive_nodes_need_a_function():
    with pytest.raises(TypeError, match="as a function"):
        bayesian_quadrature([0, 1], [1, 2], domain=(0, 1), tol=1e-3)


@pytest.mark.parametrize(
    ("domain", "lower", "upper"),
    [
        ([(0, 1), (0, 5)], [0, 0], [1, 5]),
        ([(0, 0), (1, 5)], [0, 0], [1, 5]),
        (([0, 1], [2, 5]), [0, 1], [2, 5]),
        (Bounds([0, 2], [1, 5]), [0, 2], [1, 5]),
        (Bounds(0, [1, 5]), [0, 0], [1, 5]),
        ([(0, 1), (2, 5), (3, 4)], [0, 2, 3], [1, 5, 4]),
        ([(2, 3)], [2], [3]),
    ],
)
def test_ways_to_write_a_box(domain, lower, upper):
    box = numerics.Integral(domain).domain
    assert (box.lower.tolist(), box.upper.tolist()) == (lower, upper)


@pytest.mark.parametrize("kind", [list, tuple, np.array])
def test_an_ambiguous_box_is_refused(kind):
    with pytest.raises(ValueError, match=r"ambiguous.*Bounds"):
        numerics.Integral(kind([(0, 1), (2, 5)]))


def test_doubling_stays_within_max_evaluations():
    counts = []

    def f(x):
        counts.append(len(x))
        return np.exp(x)

    options = {"kernel": kernels.Gaussian(), "domain": (0, 1), "tol": 1e-2, "max_evaluations": 10}
    assert bayesian_quadrature(f, **options).n_evaluations == sum(counts) == 10
    with pytest.raises(ValueError, match="max_evaluations must be at least 20"):
        bayesian_quadrature(20, f, **options)
