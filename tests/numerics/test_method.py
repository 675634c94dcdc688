import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from optinfer import examples, kernels, numerics
from optinfer.numerics import BayesianMethod, Discrete, GaussianPrior, Integral, information_loss
from optinfer.numerics.quadrature.domains import as_domain
from optinfer.numerics.quadrature.kernel_integrals import double_integral, kernel_mean

KERNELS = [
    kernels.Brownian(-1.0),
    kernels.IntegratedBrownian(),
    kernels.Gaussian(0.3),
    kernels.Matern(0.5, 0.05),
    kernels.Matern(1.5, 30.0),
    2 * kernels.Matern(4.5, 0.4) + 0.5,
]


def quad(f, a, b, *breaks):
    return integrate.quad(f, a, b, points=breaks or None, epsabs=1e-14, epsrel=1e-13)[0]


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_kernel_integrals_on_an_interval(kernel):
    def mean(x):
        return kernel_mean(kernel, as_domain((0.2, 1)), kernels.Measurements([x]))[0]

    for x in (0.1, 0.6, 1.3):
        expected = quad(lambda y, x=x: kernel([x], [y])[0, 0], 0.2, 1, np.clip(x, 0.2, 1))
        assert mean(x) == pytest.approx(expected, abs=1e-13)
    double = double_integral(kernel, as_domain((0.2, 1)), as_domain((0, 0.5)))
    assert double == pytest.approx(quad(mean, 0, 0.5, 0.2), abs=1e-13)


@pytest.mark.parametrize("kernel", [kernels.Matern(2.5, (0.5, 2.0)), kernels.Gaussian(0.7)])
def test_kernel_integrals_in_the_plane(kernel):
    u, w = np.polynomial.legendre.leggauss(40)
    grid, weights = np.stack(np.meshgrid(u, 2 * u), -1).reshape(-1, 2), 2 * np.outer(w, w).ravel()
    at = kernels.Measurements([[0.3, 2.5]], value=0.5, gradient=[1, 2], second=[3, -1])
    box = as_domain(([-1, -2], [1, 2]))
    assert kernel_mean(kernel, box, at) == pytest.approx(kernel.apply(at, grid, weights))
    expected = weights @ kernel.apply(grid, grid, weights)
    assert double_integral(kernel, box, box) == pytest.approx(expected, rel=1e-6)

    measure = numerics.GaussianMeasure([0.2, -0.4], cov=[[0.1, 0.05], [0.05, 0.2]])
    u, w = np.polynomial.hermite_e.hermegauss(40)
    grid = measure.transform(np.stack(np.meshgrid(u, u), -1).reshape(-1, 2))
    weights, at = np.outer(w, w).ravel() / (2 * np.pi), kernels.Measurements([[0.3, 0.5]])
    expected = kernel.apply(at, grid, weights)
    assert kernel_mean(kernel, measure, at) == pytest.approx(expected, rel=1e-4)
    expected = weights @ kernel.apply(grid, grid, weights)
    assert double_integral(kernel, measure, measure) == pytest.approx(expected, rel=1e-4)


def test_slopes_turn_integrated_brownian_motion_into_the_hermite_rule():
    x = np.array([0.5, 1.0])
    information = [x, kernels.Measurements(x, gradient=1)]
    method = BayesianMethod(kernels.IntegratedBrownian(), information, Integral((0.5, 1)))
    result = method([*x**3, *3 * x**2])
    assert result.mean == pytest.approx((1 - 0.5**4) / 4)
    assert result.std**2 == pytest.approx(0.5**5 / 720)


def test_brownian_bridge():
    result = BayesianMethod(kernels.Brownian(), [0.0, 1.0], [0.25, 0.5])([0, 2])
    assert result.mean == pytest.approx([0.5, 1])
    assert result.cov == pytest.approx(np.array([[3, 2], [2, 4]]) / 16)
    assert np.cov(result.sample(20000, rng=0).T) == pytest.approx(result.cov, abs=0.01)
    assert result.interval(0.9)[1][1] == pytest.approx(stats.norm(1, 0.5).ppf(0.95))


@given(st.integers(0, 10**6))
def test_matrices_match_the_precision_form(seed):
    rng = np.random.default_rng(seed)
    root, A, mean, a = (rng.standard_normal(shape) for shape in [(4, 6), (2, 4), 4, 2])
    result = BayesianMethod(GaussianPrior(mean, cov=root @ root.T), A, np.eye(4))(a)
    null, precision = np.linalg.svd(A)[2][2:].T, np.linalg.inv(root @ root.T)
    cov = null @ np.linalg.solve(null.T @ precision @ null, null.T)
    start = np.linalg.pinv(A) @ a
    assert result.cov == pytest.approx(cov, abs=1e-8)
    assert result.mean == pytest.approx(start + cov @ precision @ (mean - start), abs=1e-8)


def test_redundant_information_must_agree():
    method = BayesianMethod(GaussianPrior([0, 0], 1), [[1, 1], [2, 2]], [1, 0])
    assert method([1, 2]).mean == pytest.approx(0.5)
    with pytest.raises(ValueError, match="no state"):
        method([1, 2.001])
    with pytest.raises(ValueError, match="no state"):
        BayesianMethod(kernels.Brownian(), [0.0, 1.0], 0.5)([1e-3, 1])
    with pytest.raises(ValueError, match="must hold 2"):
        method([1])


def test_nonlinear_method_pushes_the_samples_forward():
    method = BayesianMethod(GaussianPrior([0, 0], 1), lambda x: x[:, 0] ** 2, [1, 0])
    result = method(4, delta=1e-3, rng=0)
    assert np.abs(result.samples) == pytest.approx(2, abs=1e-2)
    with pytest.raises(TypeError, match="delta"):
        method(4)


def test_cards():
    red, not_club = examples.card_methods()
    first, second = (information_loss(method, "zero-one") for method in (red, not_club))
    assert (first.average_case, second.average_case) == pytest.approx((1 / 4, 1 / 4))
    assert (first.bayesian, second.bayesian) == pytest.approx((1 / 4, 1 / 3))
    assert first.worst_case == second.worst_case == 1
    assert information_loss(not_club, "zero-one", rule=lambda a: a).average_case == 1 / 2
    assert not_club(1).probabilities == pytest.approx([2 / 3, 1 / 3])
    assert not_club(1).interval(0.9) == (0, 1)
    with pytest.raises(ValueError, match="no state"):
        red(2)


def test_finite_squared_loss():
    prior = Discrete([0, 1, 4, 10, 11], [1, 1, 1, 1, 4])
    method = BayesianMethod(prior, lambda x: x > 5, lambda x: x)
    loss = information_loss(method)
    assert loss.worst_case == pytest.approx(4)
    assert loss.average_case == pytest.approx(3 / 8 * np.var([0, 1, 4]) + 5 / 8 * 0.16)
    assert information_loss(method, lambda q, t: (q - t) ** 2).bayesian == pytest.approx(
        loss.bayesian
    )
    assert information_loss(method, decisions=[0, 10]).worst_case == 16
    assert information_loss(method, decisions=[[0], [10]]).worst_case == 16
    with pytest.raises(ValueError, match="decisions must each hold 1"):
        information_loss(method, decisions=[[0, 10]])


def test_rounding_does_not_split_information():
    method = BayesianMethod(Discrete([[0.1, 0.2], [0.3, 0.0], [1, 1]]), [1, 1], [1, 0])
    assert method(0.3).mean == pytest.approx(0.2)


def test_gaussian_losses():
    method = BayesianMethod(kernels.Brownian(), np.arange(1, 5) / 4, Integral((0, 1)))
    variance = 1 / (12 * 16)
    exact = information_loss(method)
    assert (exact.average_case, exact.bayesian) == pytest.approx((variance, 2 * variance))
    loss = information_loss(method, lambda q, t: np.abs(q - t), rng=0)
    assert abs(loss.bayesian - 2 * np.sqrt(variance / np.pi)) < 4 * loss.bayesian_error
    assert abs(loss.average_case - np.sqrt(2 * variance / np.pi)) < 4 * loss.average_case_error
    # The rectangle rule errs by half of u(1) times the spacing, besides.
    rectangles = information_loss(method, rule=lambda a: a.mean(axis=1), rng=0)
    assert abs(rectangles.average_case - variance - 1 / 64) < 4 * rectangles.average_case_error


def test_monte_carlo_losses():
    prior = GaussianPrior([0, 0], 1)
    radius = BayesianMethod(prior, lambda x: (x**2).sum(axis=1), [1, 0])
    sign = BayesianMethod(prior, lambda x: x[:, 0] > 0, [1, 0])
    for method, variance in ((radius, 1), (sign, 1 - 2 / np.pi)):
        loss = information_loss(method, rng=1)
        assert abs(loss.average_case - variance) < 4 * loss.average_case_error
        assert abs(loss.bayesian - 2 * variance) < 4 * loss.bayesian_error


def test_rich_information_needs_disintegration():
    method = BayesianMethod(GaussianPrior(np.zeros(7), 1), lambda x: x[:, :6], np.ones(7))
    with pytest.raises(ValueError, match="give delta"):
        information_loss(method, rng=0)
    loss = information_loss(method, delta=0.05, n_draws=10, rng=0)
    assert abs(loss.bayesian - 2) < 4 * loss.bayesian_error


def test_chebyshev_basis_is_orthonormal_and_differentiates():
    series = numerics.ChebyshevSeries(12, (1, 4))
    t = 2.5 + 1.5 * np.polynomial.chebyshev.chebpts1(12)
    basis = series.basis(t)
    assert basis.T @ basis * np.pi / 12 == pytest.approx(np.eye(12), abs=1e-12)
    assert series(np.linalg.solve(basis, t**5), 2.0, derivative=2) == pytest.approx(160)


def test_series_priors_have_their_laws():
    series = numerics.ChebyshevSeries(3)
    for prior, law in (
        (series.gaussian_prior(8, 2), "norm"),
        (series.cauchy_prior(8, 2), "cauchy"),
    ):
        assert stats.kstest(prior.sample(2000, rng=0)[:, 2] / 2, law).pvalue > 0.01


def test_finite_squared_loss_matches_the_general_search():
    rng = np.random.default_rng(0)
    prior = numerics.Discrete(rng.integers(6, size=(200, 3)), rng.random(200))
    method = numerics.BayesianMethod(prior, [[1, 0, 0], [0, 1, 0]], [0, 1, 2])
    exact = numerics.information_loss(method)
    searched = numerics.information_loss(method, decisions=np.arange(0, 15.01, 0.05))
    assert exact.worst_case == pytest.approx(searched.worst_case)
    assert exact.average_case == pytest.approx(searched.average_case, abs=1e-3)
    assert exact.bayesian == pytest.approx(searched.bayesian)


@pytest.mark.parametrize("k", [1, 2])
def test_neighbours_give_the_gaussian_loss(k):
    prior, rows = numerics.GaussianPrior(np.zeros(3), 1), np.eye(3)[:k]
    method = numerics.BayesianMethod(prior, lambda x: (x @ rows.T) ** 3, lambda x: x.sum(axis=1))
    loss = numerics.information_loss(method, rng=0)
    assert abs(loss.average_case - (3 - k)) < 4 * loss.average_case_error
