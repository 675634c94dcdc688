import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score

from bench.kernels import defaults
from optinfer import kernels as K
from optinfer.plotting.kernels import plot_regression

RNG = np.random.default_rng(0)
X, Z = RNG.random((2, 120, 2))
SIGMA = np.where(RNG.random(120) < 0.5, 0.02, 1.0)


def truth(x):
    return np.sin(5 * x[:, 0]) + x[:, 1]


Y = truth(X) + SIGMA * RNG.normal(size=120)


@pytest.mark.parametrize("table", defaults.TABLES)
def test_matches_least_squares_and_covers(table):
    trials = [defaults.trial(table, np.random.default_rng(100 + k)) for k in range(3)]
    score, linear, function, data, _ = np.mean(trials, axis=0)
    assert score > linear - 0.05
    assert function > 0.85
    assert 0.88 < data < 0.995


def test_offsets_and_units_do_not_matter():
    mean, std = K.KernelRegressor().fit(X, Y, sigma=SIGMA).predict(Z, return_std=True)
    units, offsets = np.array([1e-9, 1.0]), np.array([0, 2.46e9])
    model = K.KernelRegressor().fit(X * units + offsets, 1e-6 * Y + 1, sigma=1e-6 * SIGMA)
    moved = model.predict(Z * units + offsets, return_std=True)
    assert_allclose(1e6 * (moved[0] - 1), mean, atol=1e-3)
    assert_allclose(1e6 * moved[1], std, rtol=1e-2)


def test_known_noise_matches_scikit_learn():
    ours = K.KernelRegressor(K.Matern(2.5, 0.5), 0.0).fit(X, Y, sigma=SIGMA)
    peer = GaussianProcessRegressor(sk.Matern(0.5, nu=2.5), alpha=SIGMA**2, optimizer=None).fit(
        X, Y
    )
    mean, cov = peer.predict(Z, return_cov=True)
    found = ours.predict(Z, return_cov=True, include_noise=True, sigma=SIGMA)
    assert_allclose(found[0], mean, atol=1e-9)
    assert_allclose(found[1], cov + np.diag(SIGMA**2), atol=1e-9)
    with pytest.raises(ValueError, match="need sigma too"):
        ours.predict(Z, return_std=True, include_noise=True)

    tuned = K.KernelRegressor(K.Matern(), tune=True).fit(X, Y, sigma=SIGMA)
    peer = GaussianProcessRegressor(1.0 * sk.Matern(nu=2.5), alpha=SIGMA**2).fit(X, Y)
    assert tuned.log_marginal_likelihood_ > peer.log_marginal_likelihood_value_ - 0.02


def test_known_noise_lets_precise_rows_count():
    mean, std = K.KernelRegressor().fit(X, Y, sigma=SIGMA).predict(Z, return_std=True)
    plain = K.KernelRegressor().fit(X, Y).predict(Z)
    assert np.std(mean - truth(Z)) < np.std(plain - truth(Z)) / 4
    assert np.mean(np.abs(mean - truth(Z)) < 1.96 * std) > 0.85


def test_noise_beyond_the_known_is_found():
    y = truth(X) + 0.3 * np.random.default_rng(1).normal(size=120)
    model = K.KernelRegressor().fit(X, y, sigma=0.1)
    assert_allclose(model.predict(Z, True, include_noise=True)[1].mean(), 0.3, rtol=0.2)


@pytest.mark.parametrize("sigma", [None, 0.1])
def test_constant_values_and_single_rows(sigma):
    for rows in (1, 2, 30):
        model = K.KernelRegressor().fit(X[:rows], np.full(rows, 3.0), sigma=sigma)
        assert_allclose(model.predict(Z), 3)


def test_copied_rows_count_once():
    rows = np.repeat(np.arange(120), 3)
    once, thrice = K.KernelRegressor().fit(X, Y), K.KernelRegressor().fit(X[rows], Y[rows])
    assert_allclose(thrice.predict(Z, return_std=True), once.predict(Z, return_std=True), atol=1e-3)


def test_nested_parameters():
    scales, base = [0.1, 1.0], K.KernelRegressor(K.Gaussian(), 0.1)
    search = GridSearchCV(base, {"kernel__length_scale": scales}).fit(X, Y)
    expected = [cross_val_score(K.KernelRegressor(K.Gaussian(s), 0.1), X, Y).mean() for s in scales]
    assert_allclose(search.cv_results_["mean_test_score"], expected)
    assert base.kernel == K.Gaussian()

    model = clone(base).set_params(kernel__k1__k2__nu=1.5, kernel=2 * K.Matern() + K.Linear())
    assert model.kernel == 2 * K.Matern(1.5) + K.Linear()
    assert clone(model).set_params(**model.get_params()).kernel == model.kernel
    with pytest.raises(ValueError, match="no argument 'length'"):
        base.set_params(kernel__length=1)
    with pytest.raises(ValueError, match="must be a kernel"):
        K.KernelRegressor().set_params(kernel__length_scale=1)


def test_labels_are_matched():
    table, kernel = pd.DataFrame(X, columns=["t", "x"]), K.Matern(2.5, [0.3, 2])
    y, sigma, turned = pd.Series(Y)[::-1], pd.Series(SIGMA)[::-1], table[["x", "t"]]
    model = K.KernelRegressor(kernel)
    expected = model.fit(X, Y, sigma=SIGMA).predict(X)
    assert_allclose(model.fit(table, y, sigma=sigma).predict(turned), expected)
    with pytest.raises(ValueError, match="'x' is missing"):
        model.predict(table.rename(columns={"x": "z"}))
    assert_allclose(kernel.apply(table, turned, y), kernel(X) @ Y)
    assert K.tune(kernel, table, y) == K.tune(kernel, X, Y)
    sparse = K.SparseCholesky(kernel, table)
    assert_allclose(sparse.predict(turned, y), sparse.predict(X, Y))


def test_scores_and_plots_match_rows_by_label():
    X = pd.DataFrame({"x": np.linspace(0, 3, 20)})
    y, weights = np.sin(X.x), X.x + 1
    model = K.KernelRegressor().fit(X, y)
    expected = r2_score(2 * y, model.predict(X), sample_weight=weights)
    assert model.score(X, 2 * y[::-1], weights.sample(frac=1, random_state=0)) == expected
    assert_allclose(plot_regression(model, X, y[::-1]).lines[1].get_ydata(), y)


def test_outputs_are_scored_by_label_and_a_failed_fit_changes_nothing():
    X = pd.DataFrame(np.random.default_rng(0).random((40, 2)), columns=["a", "b"])
    y = pd.DataFrame({"p": np.sin(3 * X.a), "q": X.b**2})
    model = K.KernelRegressor().fit(X, y)
    with pytest.raises(ValueError, match="sigma"):
        model.fit(X[["b", "a"]], y, sigma=-1.0)
    assert model.score(X, y[["q", "p"]]) == model.score(X, y) > 0.999
