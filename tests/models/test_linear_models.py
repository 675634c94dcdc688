import pickle

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, isotonic_regression

from optinfer import models

EYE = np.eye(2)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"sigma": None}, ValueError, "either sigma or cov; neither"),
        ({"cov": EYE}, ValueError, "either sigma or cov; both"),
        ({"sigma": [1, 0]}, ValueError, "sigma must be positive; got 0 at index 1"),
        ({"sigma": [1, 1, 1]}, ValueError, r"sigma must .* shape \(2,\)"),
        ({"sigma": None, "cov": [[1, 2], [2, 1]]}, ValueError, "cov must be positive definite"),
        ({"sigma": None, "cov": [[1, 0.5], [0, 1]]}, ValueError, "cov must be symmetric"),
        ({"K": [1, 2]}, ValueError, "K must have 2 dimension"),
        ({"K": [[1, np.inf], [0, 1]]}, ValueError, r"K must be finite; got inf at index \(0, 1\)"),
        ({"background": [1, 2, 3]}, ValueError, "background must be a scalar or"),
        ({"bounds": (1, 0)}, ValueError, "bounds are contradictory"),
        ({"bounds": 0}, ValueError, "bounds must be a pair"),
        ({"constraints": {"type": "eq"}}, TypeError, "constraints must be a scipy"),
        ({"constraints": models.monotone(3)}, ValueError, "constraints must have 2 columns"),
        (
            {"bounds": (0, 1), "constraints": LinearConstraint([1, 1], 3, 4)},
            ValueError,
            "bounds and constraints are contradictory",
        ),
    ],
)
def test_bad_gaussian_models(options, error, message):
    with pytest.raises(error, match=message):
        models.LinearGaussian(**{"K": EYE, "sigma": 1} | options)


@pytest.mark.parametrize(
    ("y", "message"),
    [([1, -1, 0], "must not be negative"), ([1, 1, 1], "in bin 2")],
)
def test_bad_counts(y, message):
    with pytest.raises(ValueError, match=message):
        models.LinearPoisson(np.eye(3, 2)).check_data(y)


def test_simulated_noise_has_the_covariance():
    cov = np.array([[4, -1], [-1, 1]])
    draws = models.LinearGaussian(EYE, cov=cov, background=[1, 0]).simulate([1, 2], 10**5, rng=0)
    np.testing.assert_allclose(draws.mean(axis=0), [2, 2], atol=0.02)
    np.testing.assert_allclose(np.cov(draws.T), cov, atol=0.05)


@pytest.mark.parametrize("decreasing", [False, True])
def test_monotone_fit_is_isotonic_regression(decreasing):
    y = np.random.default_rng(0).standard_normal(60).cumsum()
    model = models.LinearGaussian(
        np.eye(60), sigma=1, constraints=models.monotone(60, decreasing=decreasing)
    )
    expected = isotonic_regression(y, increasing=not decreasing).x
    np.testing.assert_allclose(model.solver.fit(y[None]).x[0], expected, atol=1e-10)


def test_convexity_on_uneven_positions():
    t = np.array([0, 0.1, 1, 1.5, 4])
    np.testing.assert_allclose(models.convex(5, positions=t).A @ (2 - 3 * t), 0, atol=1e-12)
    assert np.all(models.convex(5, positions=t, concave=True).A @ np.sqrt(t) > 0)


def test_models_keep_their_own_copy_and_pickle():
    K, y = EYE.copy(), np.array([[3.0, 0]])
    built = [
        models.LinearGaussian(K, sigma=1, bounds=(0, 2)),
        models.LinearPoisson(K, bounds=(0, 2)),
    ]
    K *= 5
    for model in built:
        model.solver.fit(y)
        np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).solver.fit(y).x, [[2, 0]])
