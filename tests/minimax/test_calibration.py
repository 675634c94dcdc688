import numpy as np
import pytest
import scipy.optimize
import scipy.stats

from optinfer import examples, minimax, models


def missing_chance(model, threshold, x):
    """The chance that the region misses each row of `x`, by direct summation."""
    sizes = model.trials.astype(int) + 1
    y = np.indices(sizes).reshape(len(sizes), -1).T
    chances = scipy.stats.binom.pmf(y, model.trials, x[:, None]).prod(axis=2)
    best = scipy.stats.binom.pmf(y, model.trials, y / model.trials).prod(axis=1)
    return (chances * (chances < best * np.exp(-threshold / 2))).sum(axis=1)


@pytest.mark.parametrize(("trials", "n"), [([1], 4001), ([17], 4001), ([120], 4001), ([3, 5], 201)])
@pytest.mark.parametrize("level", [0.68, 0.95])
def test_the_exact_threshold_is_the_least_that_covers(trials, n, level):
    model = models.Binomial(trials)
    result = minimax.estimate(model, np.ones(len(trials)), confidence_level=level, rng=0)
    axis = np.sin(np.linspace(0, np.pi / 2, n)) ** 2
    x = np.stack(np.meshgrid(*[axis] * len(trials)), axis=-1).reshape(-1, len(trials))
    assert result.calibration == "exact"
    assert missing_chance(model, result.threshold, x).max() <= result.significance + 1e-9
    assert result.significance <= 1 - level
    assert missing_chance(model, result.threshold - 0.15, x).max() > 1 - level


def test_the_shortcut_undercovers_for_five_tosses():
    model = models.Binomial(5)
    shortcut = minimax.estimate(model, 4, calibration="asymptotic", rng=0)
    assert shortcut.relative_likelihood == pytest.approx(0.1465, abs=1e-4)
    truth = minimax.estimate(model, 4, relative_likelihood=shortcut.relative_likelihood, rng=0)
    assert truth.significance == pytest.approx(0.185, abs=1e-3)


def test_degrees_of_freedom():
    def dof(model, calibration="auto"):
        y = np.ones(model.n_data)
        threshold = minimax.estimate(model, y, calibration=calibration, rng=0).threshold
        return np.abs(scipy.stats.chi2.ppf(0.95, range(1, 9)) - threshold).argmin() + 1

    K = np.random.default_rng(0).random((6, 3))
    total = scipy.optimize.LinearConstraint(np.ones(3), 1, 1)
    assert dof(models.LinearGaussian(K, sigma=1)) == 3
    assert dof(models.LinearGaussian(K * [1e-18, 1, 1], sigma=1, bounds=(0, 1))) == 3
    assert dof(models.LinearGaussian(np.c_[K, K], sigma=1, bounds=(0, 1))) == 3
    assert dof(models.LinearGaussian(K, sigma=1, constraints=total)) == 2
    assert dof(models.LinearGaussian(K, sigma=1), "surrogate") == 6
    curved = models.NonlinearGaussian(
        lambda x: np.exp(K @ x), sigma=1, bounds=([0, 0, 1], [1, 1, 1])
    )
    assert (dof(curved, "asymptotic"), dof(curved, "chi2")) == (2, 6)


def test_monte_carlo_finds_chi_square_where_it_holds():
    case = examples.quadratic()
    K = case.model.K[::10]
    model = models.NonlinearGaussian(
        lambda x: x @ K.T, sigma=3, bounds=([-30] * 3, 30), vectorized=True
    )
    result = minimax.estimate(model, case.y[::10], n_draws=4000, rng=0)
    assert result.calibration == "monte-carlo"
    assert 0.05 < result.threshold_error < 0.3
    assert result.threshold == pytest.approx(7.8147, abs=3 * result.threshold_error)
    reverse = minimax.estimate(model, case.y[::10], relative_likelihood=0.1, rng=0)
    assert reverse.significance == pytest.approx(scipy.stats.chi2.sf(2 * np.log(10), 3), abs=0.025)


def test_monte_carlo_sees_a_curved_model():
    """The best fit on a circle is known, and near the ends of its angle there are two modes."""
    model = models.NonlinearGaussian(
        lambda x: np.c_[np.cos(x), np.sin(x)] * 1.5,
        sigma=1,
        bounds=(-np.pi, np.pi),
        vectorized=True,
    )
    y = np.array([1.5, 0]) + np.random.default_rng(0).normal(size=(400_000, 2))
    quantile = np.quantile(3 * (np.linalg.norm(y, axis=1) - y[:, 0]), 0.95)
    result = minimax.estimate(model, [-1.4, 0.3], n_draws=8000, rng=0)
    assert result.threshold == pytest.approx(quantile, abs=3 * result.threshold_error)


def test_one_poisson_count_covers_at_every_mean():
    model, counts = models.LinearPoisson([[1.0]]), np.arange(16)
    balls = [minimax.estimate(model, n, [1], confidence_level=0.9, rng=n) for n in counts]
    means = np.linspace(0, 6, 400)[:, None]
    covered = np.hstack([np.abs(means - b.decision) <= b.radius + 1e-9 for b in balls])
    coverage = (scipy.stats.poisson.pmf(counts, means) * covered).sum(axis=1)
    assert coverage.min() >= 0.9


def test_any_likelihood_is_calibrated():
    """The LLR of an exponential rate has the same known law at every rate."""
    model = models.Likelihood(
        lambda x, y: 2 * np.log(x[:, 0]) - x[:, 0] * y.sum(axis=1),
        lambda x, rng: rng.exponential(1 / x[0], 2),
        bounds=(1e-4, 1e4),
        vectorized=True,
    )
    ratio = np.random.default_rng(0).gamma(2, 1 / 2, 400_000)
    quantile = np.quantile(4 * (ratio - 1 - np.log(ratio)), 0.95)
    result = minimax.estimate(model, [0.5, 1.5], n_draws=5000, rng=0)
    assert result.threshold == pytest.approx(quantile, abs=3 * result.threshold_error)
    rates = np.sort(result.support[:, 0])
    np.testing.assert_allclose(4 * (rates - 1 - np.log(rates)), result.threshold, rtol=1e-6)


def test_the_tradeoff_runs_from_the_worst_case_to_the_best_fit():
    case = examples.coin()
    curve = minimax.tradeoff(case.model, case.y, relative_likelihood=[0, 0.1, 0.5, 1], rng=0)
    np.testing.assert_allclose(curve.significance, [0, 0.10684515, 0.62825411, 1], atol=1e-7)
    np.testing.assert_allclose(curve.decision[:, 0], [0.5, 0.66220599, 0.74929312, 0.8], atol=1e-7)
    case = examples.gaussian_mean()
    curve = minimax.tradeoff(case.model, case.y, confidence_level=[0.5, 0.68, 0.8])
    np.testing.assert_allclose(curve.risk, scipy.stats.chi2.ppf([0.5, 0.68, 0.8], 1))
    assert (np.diff(minimax.tradeoff(case.model, case.y).risk) < 0).all()
    assert len(repr(curve).splitlines()) == 5
