"""The best fit is found, and a fit that is not one is never passed off as one."""

import math

import numpy as np
import pytest
import scipy.optimize

from optinfer import ConvergenceError, intervals, models


def sinusoid(seed):
    rng = np.random.default_rng(seed)
    t, frequency = np.sort(rng.uniform(0, 50, 40)), rng.uniform(2, 9)
    model = models.NonlinearGaussian(
        lambda x: x[3] + x[0] * np.sin(2 * np.pi * x[1] * t + x[2]),
        sigma=0.5,
        bounds=([0, 0.01, -np.pi, -5], [5, 10, np.pi, 5]),
    )
    truth = [1.2, frequency, 1, 0.5]
    return model, model.simulate(truth, rng=rng), truth


@pytest.mark.parametrize("seed", range(5))
def test_frequency_among_thousands_of_false_minima(seed):
    model, y, truth = sinusoid(seed)
    assert model.fit(y, rng=seed).deviance <= model.deviance(truth, y)


def test_the_search_follows_rng():
    def first_points(rng):
        seen = []
        model = models.NonlinearGaussian(
            lambda x: seen.append(x.copy()) or x, sigma=1, bounds=([0, 0], [9, 9]), vectorized=True
        )
        seen.clear()
        intervals.confidence_interval(model, [3, 4], [1, 0], method="osb", rng=rng)
        return seen[0]

    assert np.array_equal(first_points(1), first_points(1))
    assert not np.array_equal(first_points(1), first_points(2))


def test_three_exponentials_to_thirteen_digits():
    """Lanczos's example: the noise is only the rounding of the data."""
    t, truth = np.arange(24) * 0.05, np.array([0.0951, 1, 0.8607, 3, 1.5576, 5])

    def curve(b):
        return b[0::2] @ np.exp(-np.outer(b[1::2], t))

    guess = [0.5, 0.7, 3.6, 4.2, 4, 6.3]
    model = models.NonlinearGaussian(curve, sigma=3e-13, bounds=(-np.inf, np.inf), guess=guess)
    fit = model.fit(curve(truth).round(12))
    np.testing.assert_allclose(np.sort(fit.x), np.sort(truth), rtol=1e-7)
    assert fit.deviance < 40


def test_long_curved_valley():
    t, truth = np.linspace(7.5, 12.3, 150), np.array([-2500, 46.7, 0.93])

    def curve(b):
        return b[0] * (b[1] + t) ** (-1 / b[2])

    model = models.NonlinearGaussian(
        curve, sigma=2e-3, bounds=(-np.inf, np.inf), guess=[-1500, 45, 0.85]
    )
    np.testing.assert_allclose(model.fit(curve(truth)).x, truth, rtol=1e-3)


def test_easy_problem_takes_one_scan():
    calls, t = [], np.linspace(0, 5, 20)

    def decay(x):
        calls.append(1)
        return [x[0] * math.exp(-x[1] * u) for u in t]

    model = models.NonlinearGaussian(decay, sigma=0.5, bounds=([0, 0], [100, 10]))
    y = model.simulate([10, 0.8], rng=0)
    calls.clear()
    intervals.confidence_interval(model, y, [0, 1], method="osb")
    assert len(calls) < 600


def test_fits_that_never_settle_raise():
    """Each call gives a better value than the last, so no point is a minimum."""
    calls = []

    def drifting(x, y):
        calls.append(1)
        return 0.01 * len(calls) - np.sum((y - x) ** 2, axis=1)

    model = models.Likelihood(
        drifting, lambda x, rng: rng.normal(x), bounds=([0, 0], [5, 5]), vectorized=True
    )
    with pytest.raises(ConvergenceError, match="did not converge"):
        intervals.confidence_interval(model, [1, 2], [1, 0], method="osb")


@pytest.mark.parametrize(
    "forward",
    [
        lambda x, t: x[0] * np.exp(-x[1] * t),
        lambda x, t: x[0] * np.exp(-x[1] * t) / np.exp(-x[1] * t).sum(),
        lambda x, t: x[0] * np.exp(-(x[1] if x[1] < 4.9 else 1) * t),
        lambda x, t: x[0] * np.exp(-x[1] * t) if np.all(x[0] < 49) else np.zeros(len(t)) * x[0],
        lambda x, t: np.cumsum(x[0] * np.exp(-x[1] * t)),
        lambda x, t: (x[0] * np.exp(-x[1] * t))[::-1],
    ],
)
def test_plain_function_gives_the_same_values_in_a_batch(forward):
    t = np.linspace(0, 3, 9)
    model = models.NonlinearGaussian(lambda x: forward(x, t), sigma=1, bounds=([0, 0], [50, 5]))
    x = np.random.default_rng(0).uniform(0, [50, 5], (300, 2))
    np.testing.assert_allclose(model.predict(x), [forward(point, t) for point in x], rtol=1e-12)


def test_growth_curve_matches_a_profile_by_scipy():
    t = np.arange(1.0, 16)

    def growth(b):
        return b[0] / (1 + np.exp(b[1] - b[2] * t)) ** (1 / b[3])

    truth, box = [700, 5.3, 0.76, 1.3], ([0, 0, 0, 0.01], [2000, 50, 10, 20])
    model = models.NonlinearGaussian(growth, sigma=28, bounds=box)
    y = model.simulate(truth, rng=0)
    ci = intervals.confidence_interval(model, y, [1, 0, 0, 0], method="osb")
    for end in ci:
        held = scipy.optimize.least_squares(
            lambda b, end=end: (growth([end, *b]) - y) / 28, truth[1:], bounds=np.array(box)[:, 1:]
        )
        assert 2 * held.cost - ci.goodness_of_fit.statistic == pytest.approx(3.8415, abs=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_box_bod_reaches_the_certified_values(seed):
    """The data and the values are those of NIST's Statistical Reference Datasets."""
    days, y = np.array([1, 2, 3, 5, 7, 10]), [109, 149, 149, 191, 213, 224]
    model = models.NonlinearGaussian(
        lambda x: x[0] * (1 - np.exp(-x[1] * days)), sigma=17.088072423, bounds=([0, 0], np.inf)
    )
    np.testing.assert_allclose(model.fit(y, rng=seed).x, [213.80940889, 0.54723748542], rtol=1e-7)
