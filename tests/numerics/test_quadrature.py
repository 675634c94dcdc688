import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, interpolate, stats

from optinfer import kernels, numerics
from optinfer.numerics import bayesian_quadrature

SEEDS = st.integers(0, 10**6)


def bumpy(x):
    return np.exp(-(x**2) - np.sin(3 * x) ** 2)


def scattered(seed, n):
    rng = np.random.default_rng(seed)
    return (np.arange(n) + rng.uniform(0.1, 0.9, n)) / n, rng.standard_normal(n)


@given(SEEDS, st.integers(2, 30))
def test_brownian_is_the_trapezoidal_rule(seed, n):
    x, y = scattered(seed, n)
    x = 5 * x - 2
    result = bayesian_quadrature(x, y, kernel=kernels.Brownian(), domain=x[[0, -1]], fit=False)
    assert result.mean == pytest.approx(integrate.trapezoid(y, x), abs=1e-13)
    assert result.std**2 == pytest.approx(np.sum(np.diff(x) ** 3) / 12)


def test_pinned_brownian_motion_adds_the_origin():
    x = np.linspace(0, 1, 6)
    for nodes in (x, x[1:]):
        options = {"kernel": kernels.Brownian(), "domain": (0, 1), "trend": False, "fit": False}
        result = bayesian_quadrature(nodes, np.sin, **options)
        assert result.mean == pytest.approx(integrate.trapezoid(np.sin(x), x))
        assert result.std**2 == pytest.approx(1 / 300)
    with pytest.raises(ValueError, match="zero at its origin"):
        bayesian_quadrature(x, np.cos, **options)


@given(SEEDS, st.integers(2, 30))
def test_integrated_brownian_is_the_natural_spline(seed, n):
    x, y = scattered(seed, n)
    result = bayesian_quadrature(x, y, kernel=kernels.IntegratedBrownian(), domain=x[[0, -1]])
    spline = interpolate.CubicSpline(x, y, bc_type="natural")
    assert result.mean == pytest.approx(spline.integrate(x[0], x[-1]), abs=1e-12)


@pytest.mark.parametrize("n", [2, 3, 9])
@pytest.mark.parametrize("kind", [kernels.Brownian, kernels.IntegratedBrownian])
def test_spline_rules_match_dense_conditioning(kind, n):
    x, y = scattered(n, n)
    result = bayesian_quadrature(x, y, kernel=kind(), domain=(0, 1), fit=False)
    # A flat trend is the limit of a wide one.
    wide = kind() + kernels.Constant(1e5)
    if kind is kernels.IntegratedBrownian:
        grid, weights = (np.arange(2000) + 0.5) / 2000, np.full(2000, 1 / 2000)
        wide = kind() + 1e3 * kernels.Polynomial(1)
        cross, prior = wide(x, grid) @ weights, weights @ wide.apply(grid, grid, weights)
        solved = np.linalg.solve(wide(x), cross)
        mean, std = solved @ y, np.sqrt(prior - solved @ cross)
    else:
        dense = numerics.BayesianMethod(wide, x, numerics.Integral((0, 1)))(y)
        mean, std = dense.mean, dense.std
    assert result.mean == pytest.approx(mean, abs=2e-3)
    assert result.std == pytest.approx(std, rel=2e-3)


def test_fitted_scale_gives_exact_coverage_on_brownian_paths():
    rng = np.random.default_rng(0)
    paths = 7 * rng.standard_normal((1000, 501)).cumsum(axis=1)
    t, covered = np.linspace(0, 1, 501), 0
    for path in paths:
        result = bayesian_quadrature(
            t[::100], path[::100], kernel=kernels.Brownian(), domain=(0, 1)
        )
        low, high = result.interval(0.9)
        covered += low < integrate.trapezoid(path, t) < high
    assert covered / 1000 == pytest.approx(0.9, abs=0.03)


def test_a_million_nodes_on_an_interval():
    result = bayesian_quadrature(10**6, np.exp, kernel=kernels.IntegratedBrownian(), domain=(0, 1))
    assert abs(result.mean - (np.e - 1)) < 1e-12
    with pytest.raises(MemoryError, match="Brownian"):
        bayesian_quadrature(10**7, np.exp, domain=(0, 1))


@pytest.mark.parametrize("x", [100, np.linspace(-3, 3, 100)])
def test_default_reaches_the_reference_value(x):
    result = bayesian_quadrature(x, bumpy, domain=(-3, 3))
    assert abs(result.mean - 1.1433287777179) < min(1e-8, 2 * result.std)
    assert result.std < 1e-5


@pytest.mark.parametrize("x", [40, np.linspace(0, 1, 40)])
def test_default_intervals_cover_rough_integrands(x):
    covered = []
    for c in np.random.default_rng(3).uniform(0.1, 0.9, 10):
        for f, exact in [
            (lambda t, c=c: np.abs(t - c), (c**2 + (1 - c) ** 2) / 2),
            (lambda t, c=c: t < c, c),
            (lambda t, c=c: t**c, 1 / (1 + c)),
        ]:
            low, high = bayesian_quadrature(x, f, domain=(0, 1)).interval()
            covered.append(low < exact < high < low + 0.1)
    assert np.mean(covered) >= 0.9


def test_boxes_and_gaussian_measures():
    box = bayesian_quadrature(64, lambda x: np.exp(x @ [1, 0.5]), domain=([0, 0], [1, 2]))
    assert abs(box.mean - 2 * (np.e - 1) ** 2) < 3 * box.std < 1e-3
    measure = numerics.GaussianMeasure([0, 1], cov=[[1, 0.5], [0.5, 2]])
    wave = bayesian_quadrature(128, lambda x: np.cos(x.sum(axis=1)), domain=measure)
    assert abs(wave.mean - np.cos(1) * np.exp(-2)) < 3 * wave.std < 1e-2


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_units_do_not_matter(factor):
    x = np.linspace(0, 1, 20)
    plain = bayesian_quadrature(x, np.abs(x - 0.3), domain=(0, 1))
    scaled = bayesian_quadrature(1e3 * x - 7, factor * np.abs(x - 0.3), domain=(-7, 993))
    assert scaled.mean / factor == pytest.approx(1e3 * plain.mean)
    assert scaled.std / factor == pytest.approx(1e3 * plain.std, rel=1e-4)


def test_layouts_order_and_repeats():
    x, y = np.arange(8), np.array([3, 1, 4, 1, 5, 9, 2, 6])
    expected = bayesian_quadrature(x, y, domain=(0, 7))
    order = [5, 2, 7, 0, 2, 1, 3, 4, 6]
    nodes, values = x[order].astype(np.float32), np.repeat(y[order], 2).astype(float)[::2]
    values.flags.writeable = False
    result = pickle.loads(pickle.dumps(bayesian_quadrature(nodes[:, None], values, domain=(0, 7))))
    assert (result.mean, result.std) == pytest.approx((expected.mean, expected.std))
    assert result.weights @ values == pytest.approx(result.mean)
    assert "9 nodes" in repr(result)
    spread = result.std * np.sqrt(1 - 2 / result.degrees_of_freedom)
    law = stats.t(result.degrees_of_freedom, result.mean, spread)
    assert stats.kstest(result.sample(2000, rng=0), law.cdf).pvalue > 0.01


def test_too_few_nodes_claim_nothing():
    result = bayesian_quadrature([0, 1], [1, 2], domain=(0, 1))
    assert result.mean == pytest.approx(1.5)
    assert result.interval() == (-np.inf, np.inf)


@pytest.mark.parametrize(
    ("x", "values", "options", "message"),
    [
        ([], [], {}, "x is empty"),
        ([0, 1], [1, np.nan], {}, "values must be finite"),
        ([0, 1], [1, 2, 3], {}, r"shape \(2,\)"),
        ([0, 0, 1], [1, 2, 3], {}, "repeated node"),
        (5, lambda x: x * np.nan, {}, "returned NaN"),
        (5, lambda x: 1.0, {}, "must return shape"),
        (5, np.sin, {"domain": (1, 0)}, "lower < upper"),
        (5, np.sin, {"domain": (0, np.inf)}, "GaussianMeasure"),
        ([[0, 1]], [1], {}, "2 coordinates"),
        (5, np.sin, {"kernel": kernels.RationalQuadratic()}, "integrals are known"),
        (5, np.sin, {"fit": False}, "needs a kernel"),
    ],
)
def test_bad_input(x, values, options, message):
    with pytest.raises(ValueError, match=message):
        bayesian_quadrature(x, values, **{"domain": (0, 1), **options})


def test_optimal_nodes_match_classical_results():
    def nodes(n, kernel, domain, **options):
        return numerics.optimal_nodes(n, kernel=kernel, domain=domain, **options)

    pinned = nodes(5, kernels.Brownian(), (0, 1), trend=False)
    assert pinned == pytest.approx(2 * np.arange(1, 6) / 11, abs=1e-5)
    assert nodes(4, kernels.Brownian(), (0, 8)) == pytest.approx([1, 3, 5, 7], abs=1e-5)
    # A flat Gaussian kernel leads to Gauss's nodes.
    legendre = np.polynomial.legendre.leggauss(3)[0]
    assert nodes(3, kernels.Gaussian(3), (-1, 1)) == pytest.approx(legendre, abs=5e-3)
    hermite = nodes(2, kernels.Gaussian(10), numerics.GaussianMeasure(0, 1))
    assert hermite == pytest.approx([-1, 1], abs=1e-2)


def test_optimal_nodes_beat_the_default_ones_in_a_box():
    options = {"kernel": kernels.Matern(1.5, 0.5), "domain": ([0, 0], [1, 1])}
    best, default = (
        bayesian_quadrature(x, lambda p: p[:, 0], fit=False, **options).std
        for x in (numerics.optimal_nodes(9, **options), 9)
    )
    assert best < 0.6 * default


@pytest.mark.parametrize("n", [200, 201])
def test_symmetric_nodes_give_what_others_do(n):
    x = np.linspace(1, 4, n)
    shifted = x + 1e-13 * (np.arange(n) == 7)
    fast, plain = (
        bayesian_quadrature(
            nodes, np.abs(x - 2) ** 1.5, kernel=kernels.Matern(0.5), domain=(0.9, 4)
        )
        for nodes in (x, shifted)
    )
    assert fast.kernel.length_scale == pytest.approx(plain.kernel.length_scale, rel=1e-9)
    assert fast.weights == pytest.approx(plain.weights, abs=1e-8)
    assert fast.std == pytest.approx(plain.std, rel=1e-5)
