import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk
from sklearn.utils.estimator_checks import parametrize_with_checks

from optinfer import kernels as K
from optinfer.kernels import tuning
from optinfer.plotting.kernels import plot_regression


def noisy(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n, 3))
    return X, np.sin(6 * X[:, 0]) + X[:, 1] ** 2 + 0.1 * rng.normal(size=n)


@parametrize_with_checks([K.KernelRegressor(), K.KernelRegressor(K.Gaussian(), 1e-3)])
@pytest.mark.filterwarnings("ignore:under Gaussian")
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("normalize", [False, True])
def test_predictions_match_scikit_learn(normalize):
    (X, y), Z = noisy(60), noisy(9, 1)[0]
    Y = np.c_[y, 5 + 3 * y**2]
    ours = K.KernelRegressor(K.Matern(2.5, 0.5), 0.01, normalize_y=normalize).fit(X, Y)
    peer = GaussianProcessRegressor(
        sk.Matern(0.5, nu=2.5), alpha=0.01, optimizer=None, normalize_y=normalize
    ).fit(X, Y)
    assert_allclose(ours.log_marginal_likelihood_, peer.log_marginal_likelihood_value_)
    for option in ("return_std", "return_cov"):
        pairs = zip(*(model.predict(Z, **{option: True}) for model in (ours, peer)), strict=True)
        for got, expected in pairs:
            assert_allclose(got, expected, atol=1e-10)


@pytest.mark.parametrize("criterion", tuning.CRITERIA)
def test_gradients_of_the_criteria(criterion):
    X, y = noisy(140)
    kernel = (
        2 * K.Matern(0.5, [1, 2, 3]) * (K.Polynomial(2, 1, [2, 3], dims=[0, 2]) + 0.5)
        + K.Brownian(dims=1) * K.RationalQuadratic(2, 0.7)
        + K.Linear(2)
    )
    objective = tuning.Objective(kernel, X, np.c_[y, y**2], None, criterion, 2)
    logs = np.log([*kernel.parameters, 0.01])
    expected = approx_fprime(logs, lambda z: objective.score(z)[0].loss, 1e-6)
    assert_allclose(objective(logs)[1], expected, atol=2e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_tuning_reaches_the_likelihood_of_scikit_learn():
    X, y = noisy(150)
    ours = K.KernelRegressor(K.Matern(2.5, [1, 1, 1]), tune=True).fit(X, y)
    peer = GaussianProcessRegressor(1.0 * sk.Matern([1, 1, 1], nu=2.5) + sk.WhiteKernel()).fit(X, y)
    assert ours.log_marginal_likelihood_ > peer.log_marginal_likelihood_value_ - 0.02


@pytest.mark.parametrize("criterion", ["likelihood", "loo"])
def test_tuning_finds_the_noise_in_any_units(criterion):
    (X, y), (Z, z) = noisy(520), noisy(500, 1)
    units = np.array([1e-9, 1e12, 1])
    model = K.KernelRegressor(K.Matern(2.5, [1, 1, 1]), tune=criterion)
    model.fit(X * units + [0, 1e15, 0], 1e-20 * y)
    assert np.std(1e20 * model.predict(Z * units + [0, 1e15, 0]) - z) < 0.11
    assert_allclose(1e20 * np.sqrt(model.nugget_ * model.kernel_.parameters[0]), 0.1, rtol=0.15)
    residuals, variances = model.leave_one_out()
    assert_allclose(np.mean(residuals**2 / variances), 1, rtol=0.1)


@pytest.mark.parametrize("level", [0.0, -7.0])
@pytest.mark.parametrize("options", [{"tune": True}, {"tune": "loo"}, {"normalize_y": True}])
def test_constant_outputs(level, options):
    X = noisy(40)[0]
    model = K.KernelRegressor(**options).fit(X, np.full(40, level))
    assert_allclose(model.predict(X + 0.1), level, atol=1e-6)


def test_repeated_points_give_their_mean():
    X, y = np.array([[0.0], [0], [1], [2]]), [1, 3, 5, 4]
    assert_allclose(K.KernelRegressor(tune=False).fit(X, y).predict(X), [2, 2, 5, 4], atol=1e-4)
    with pytest.warns(K.NuggetWarning):
        model = K.KernelRegressor(nugget=0, tune=False).fit(X, y)
    assert model.nugget_ > 0
    assert_allclose(model.predict(X), [2, 2, 5, 4], atol=1e-3)


def test_badly_scaled_inputs():
    X, y = noisy(50)
    expected = K.KernelRegressor().fit(X, y).predict(X + 0.1)
    units = [1e-200, 1e200, 1]
    assert_allclose(K.KernelRegressor().fit(X * units, y).predict((X + 0.1) * units), expected)
    with pytest.warns(UserWarning, match="uncorrelated"):
        K.KernelRegressor(K.Matern()).fit(1e6 * X, y)


@pytest.mark.parametrize("d", [1, 3])
def test_plot_shows_the_predictions(d):
    X, y = noisy(30)
    model = K.KernelRegressor(nugget=0.01).fit(X[:, :d], np.c_[y, -y])
    ax = plot_regression(model, X[:, :d], np.c_[y, -y], output=1)
    assert_allclose(
        np.sort(np.float64(ax.lines[0].get_ydata())), np.sort(model.predict(X[:, :d])[:, 1])
    )
