import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.optimize
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

from optinfer import examples, minimax, models

ASYMPTOTIC = {"calibration": "asymptotic", "rng": 0}
DAYS = np.array([1.0, 2, 3, 5, 7, 10])


def saturation(x):
    return x[0] * (1 - np.exp(-x[1] * DAYS))


def plane_model(forward, sigma):
    return models.NonlinearGaussian(
        lambda x: np.stack(forward(*x.T), axis=-1),
        sigma=sigma,
        bounds=([-5, -5], [5, 5]),
        vectorized=True,
    )


def as_nonlinear(model, wrap=lambda forward: forward):
    bounds = (model.space.lower, model.space.upper)
    return models.NonlinearGaussian(
        wrap(model.predict), sigma=model.noise.factor, bounds=bounds, vectorized=True
    )


def region_grid(model, result, n=400):
    axes = np.linspace(model.space.lower, model.space.upper, n).T
    x = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, model.n_parameters)
    return x[model.deviance(x, result.y) <= result.deviance + result.threshold]


def check_measure(model, result):
    """The measure sits in the region, and its variance is the risk: no smaller ball exists."""
    llr = model.deviance(result.support, result.y) - result.deviance
    assert llr.max() <= result.threshold + 1e-6
    values = result.support_values.reshape(len(result.weights), -1)
    mean = result.weights @ values
    np.testing.assert_allclose(mean, result.decision, atol=1e-9 * (result.radius + 1))
    variance = result.weights @ np.square(values - mean).sum(axis=1)
    assert variance == pytest.approx(result.risk, rel=1e-6)
    assert result.duality_gap == pytest.approx(result.risk - variance, abs=1e-12 * result.risk)
    assert result.radius**2 == pytest.approx(result.risk)


@pytest.mark.parametrize(
    ("case", "alpha", "expected"),
    [
        ("coin", None, [1 / 32, 0.03125, 0.61920140, 0.37821194]),
        ("coin", 1 / 32, [1 / 32, 0.03125, 0.61920140, 0.37821194]),
        ("coin", 0.1, [0.1, 0.10684515, 0.66220599, 0.32931829]),
        ("coin", 0.5, [0.5, 0.62825411, 0.74929312, 0.20034125]),
        ("coin", 0, [0, 0, 0.5, 0.5]),
        ("coin", 1, [1, 1, 0.8, 0]),
        ("two_coins", 0.5, [0.5, 1, 0.30066551, 0.81968118, 0.23932224]),
        ("gaussian_mean", None, [0.14650006, 0.05, 1.27001801, 1.72998199]),
        ("gaussian_mean", 0, [0, 0, 0, 3]),
        ("gaussian_mean", 1, [1, 1, 1.5, 0]),
        ("quadratic", None, [0.0200934, 0.05, 0.24548138, 1.22200846, 0.89744722, 3.44029016]),
        ("quadratic", 0, [0, 0, 0, 0, 0, 30 * np.sqrt(3)]),
    ],
)
def test_the_examples_of_the_thesis(case, alpha, expected):
    case = getattr(examples, case)()
    result = minimax.estimate(case.model, case.y, relative_likelihood=alpha, rng=0)
    found = [result.relative_likelihood, result.significance, *result.decision, result.radius]
    np.testing.assert_allclose(found, expected, atol=2e-7)
    check_measure(case.model, result)


def test_the_worst_case_measure_of_two_coins():
    case = examples.two_coins()
    result = minimax.estimate(case.model, case.y, relative_likelihood=0.1, rng=0)
    order = np.argsort(result.weights)
    support = [[0.025523, 0.964088], [0.081007, 0.461131], [0.748971, 0.897755]]
    np.testing.assert_allclose(result.support[order], support, atol=1e-6)
    np.testing.assert_allclose(result.weights[order], [0.180402, 0.371310, 0.448288], atol=1e-6)
    np.testing.assert_allclose(result.prior_weights, result.weights, atol=1e-7)
    assert result.significance == pytest.approx(0.251, abs=1e-3)


@pytest.mark.parametrize(("name", "limit"), [("quadratic", 1800), ("lotka_volterra", 1100)])
def test_few_model_calls(name, limit):
    case, calls = getattr(examples, name)(), []
    model = as_nonlinear(case.model, lambda forward: lambda x: calls.append(len(x)) or forward(x))
    result = minimax.estimate(model, case.y, **ASYMPTOTIC)
    assert sum(calls) <= limit
    assert np.linalg.norm(result.decision - case.x_true) < result.radius
    if name == "quadratic":
        np.testing.assert_allclose(result.decision, [0.24548138, 1.22200846, 0.89744722], atol=1e-6)


@pytest.mark.parametrize(
    "quantity", [None, lambda x: np.stack([x[..., 0] * x[..., 1], x[..., 1]], -1)]
)
@pytest.mark.parametrize(
    ("forward", "sigma", "y"),
    [
        pytest.param(lambda a, b: [a, b - a**2], [0.7, 0.02], [0.6, 0], id="banana"),
        pytest.param(lambda a, b: [np.hypot(a, 1.2 * b), a], [0.03, 3], [0.4, 1], id="ring"),
        pytest.param(lambda a, b: [a * b, a, b], [0.05, 1, 1.3], [0, 0.3, -0.2], id="cross"),
        pytest.param(
            lambda a, b: [a**2, np.sin(2 * b), b], [0.3, 0.1, 2], [4, 0.3, 1], id="islands"
        ),
        pytest.param(lambda a, b: [a + 0.01 * b**2, b], 0.5, [1, 1], id="round"),
    ],
)
def test_the_ball_encloses_any_shape(forward, sigma, y, quantity):
    model = plane_model(forward, sigma)
    result = minimax.estimate(model, y, quantity, **ASYMPTOTIC)
    x = region_grid(model, result)
    values = x if quantity is None else quantity(x)
    assert np.linalg.norm(values - result.decision, axis=1).max() <= result.radius * (1 + 1e-8)
    check_measure(model, result)


@given(st.integers(0, 10**6), st.integers(1, 6), st.integers(1, 6))
def test_an_ellipsoid_has_a_closed_form(seed, p, k):
    rng = np.random.default_rng(seed)
    K, H, y = rng.normal(size=(p + 3, p)), rng.normal(size=(k, p)), rng.normal(size=p + 3)
    result = minimax.estimate(models.LinearGaussian(K, sigma=2), y, H, rng=0)
    widest = np.linalg.eigvalsh(H @ np.linalg.inv(K.T @ K / 4) @ H.T)[-1]
    assert result.risk == pytest.approx(widest * scipy.stats.chi2.ppf(0.95, p), rel=1e-9)
    np.testing.assert_allclose(
        result.decision, H @ np.linalg.pinv(K) @ y, atol=1e-8 * result.radius
    )


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.integers(2, 4), st.booleans())
def test_the_engine_and_the_general_search_agree(seed, p, counts):
    rng = np.random.default_rng(seed)
    K, H = rng.random((4, p)), rng.normal(size=(3, p))
    order = scipy.optimize.LinearConstraint(np.eye(p)[0] - np.eye(p)[1], ub=1)
    options = {"bounds": (0, 20), "constraints": order}
    model = (
        models.LinearPoisson(K, **options)
        if counts
        else models.LinearGaussian(K, sigma=1, **options)
    )
    y = model.simulate(np.arange(p), rng=rng)
    engine = minimax.estimate(model, y, H, **ASYMPTOTIC)
    general = minimax.estimate(model, y, lambda x: H @ x, **ASYMPTOTIC)
    assert engine.radius == pytest.approx(general.radius, rel=1e-6)
    np.testing.assert_allclose(engine.decision, general.decision, atol=1e-3 * engine.radius)
    check_measure(model, engine)


@pytest.mark.parametrize("seed", range(3))
def test_the_general_search_keeps_to_equalities(seed):
    rng = np.random.default_rng(seed)
    total = scipy.optimize.LinearConstraint(rng.uniform(0.1, 9, 5), 20, 20)
    bounds = [0, 0, 0, 0, 1], [20, 20, 20, 20, 1]
    model = models.LinearGaussian(rng.random((6, 5)), sigma=0.5, bounds=bounds, constraints=total)
    y = model.K @ np.ones(5)
    engine = minimax.estimate(model, y, rng=0)
    general = minimax.estimate(model, y, lambda x: x, rng=0)
    assert general.radius == pytest.approx(engine.radius, rel=1e-6)


def test_units_do_not_matter():
    y, scale = saturation([210, 0.55]), np.array([1e-9, 1e7])
    results = [
        minimax.estimate(
            models.NonlinearGaussian(
                lambda x, s=s: saturation(x / s), sigma=17, bounds=([0, 0], s * [1000, 10])
            ),
            y,
            np.diag(1 / s),
            **ASYMPTOTIC,
        )
        for s in (np.ones(2), scale)
    ]
    np.testing.assert_allclose(results[0].decision, results[1].decision, rtol=1e-6)


def test_an_unbounded_region_is_named_unless_the_quantity_is_bounded():
    linear = models.LinearGaussian([[1.0, 1.0]], sigma=1)
    flat = models.NonlinearGaussian(saturation, sigma=60, bounds=([0, 0], np.inf))
    y = saturation([210, 0.55])
    for model, data in ((linear, 1.0), (as_nonlinear(linear), 1.0), (flat, y)):
        with pytest.raises(ValueError, match="unbounded on the likelihood region"):
            minimax.estimate(model, data, **ASYMPTOTIC)
    for model in (linear, as_nonlinear(linear)):
        result = minimax.estimate(model, 1.0, [1, 1], rng=0)
        assert (result.decision, result.radius) == pytest.approx((1, 1.95996398))
    half_life = minimax.estimate(flat, y, lambda x: 1 / x[1], **ASYMPTOTIC)
    assert half_life.decision == pytest.approx(half_life.radius, rel=1e-5)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("quantity", "cause"),
    [
        (lambda x: x[0] / x[1], "pole"),
        (lambda x: [x[0] / x[1], x[0]], "pole"),
        (np.sqrt, "quantity returned NaN"),
    ],
)
def test_a_singular_quantity_is_named(quantity, cause, seed):
    with pytest.raises(ValueError, match=cause):
        minimax.estimate(plane_model(lambda a, b: [a, b], 1), [3, 1], quantity, rng=seed)


@pytest.mark.parametrize("raises", [False, True])
def test_a_failing_model_matters_only_at_the_region(raises):
    def forward(x):
        if raises and x.min() < 0:
            raise ArithmeticError("no root")
        return np.sqrt(x)

    failing, safe = (
        models.NonlinearGaussian(forward, sigma=1, bounds=([low, low], 90)) for low in (-9, 0)
    )
    radii = [minimax.estimate(model, [4, 5], rng=0).radius for model in (failing, safe)]
    assert radii[0] == pytest.approx(radii[1])
    with pytest.raises(ValueError, match="no root" if raises else "forward returned NaN"):
        minimax.estimate(failing, [1, 5], rng=0)


@pytest.mark.parametrize(
    ("y", "options", "error", "cause"),
    [
        (-1, {}, ValueError, "negative"),
        (2.5, {}, ValueError, "whole"),
        (np.nan, {}, ValueError, "finite"),
        ([], {}, ValueError, "empty"),
        ([[1], [2]], {}, ValueError, "one observation"),
        (4, {"quantity": [1, 2]}, ValueError, "quantity must"),
        (4, {"confidence_level": 95}, ValueError, "write 0.95"),
        (4, {"relative_likelihood": 2}, ValueError, r"\[0, 1\]"),
        (4, {"calibration": "surrogate"}, ValueError, "Gaussian noise only"),
        (4, {"calibration": "wilks"}, ValueError, "calibration must"),
        (4, {"calibration": "monte-carlo", "n_draws": 5}, ValueError, "at least 19"),
        (4, {"calibration": "monte-carlo", "confidence_level": 1 - 1e-7}, ValueError, "n_draws"),
        (4, {"loss": "absolute"}, TypeError, "callable"),
        (4, {"loss": lambda v, d: np.nan}, ValueError, "loss is not finite"),
        (4, {"rarity": lambda p: -p}, ValueError, "must increase"),
    ],
)
def test_bad_input_is_named(y, options, error, cause):
    with pytest.raises(error, match=cause):
        minimax.estimate(models.Binomial(5), y, **options)


def test_results_repeat_across_threads_and_pickle():
    model = models.NonlinearGaussian(lambda x: saturation(x), sigma=17, bounds=([0, 0], [1e3, 10]))
    y = saturation([210, 0.55]).round()
    y.flags.writeable = False
    forms = [y, y.astype(int), y.astype("f4"), np.repeat(y, 2)[::2]]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda y: minimax.estimate(model, y, n_draws=100, rng=1), forms))
    assert len({result.radius for result in results}) == 1
    assert "monte-carlo" in repr(pickle.loads(pickle.dumps(results[0])))


def test_a_loss_other_than_the_square():
    case = examples.two_coins()
    options = {"relative_likelihood": 0.1, "rng": 0}
    square = minimax.estimate(case.model, case.y, loss=lambda v, d: (v - d) @ (v - d), **options)
    np.testing.assert_allclose(square.decision, [0.37043825, 0.74759914], atol=1e-6)
    x = region_grid(case.model, square, 300)
    for power in (1, 4):

        def loss(value, decision, power=power):
            return (np.abs(value - decision) ** power).sum(axis=-1)

        result = minimax.estimate(case.model, case.y, loss=loss, **options)
        peer = scipy.optimize.minimize(lambda d: loss(x, d).max(), [0.4, 0.7], method="Nelder-Mead")
        assert loss(x, result.decision).max() <= result.risk
        assert result.risk == pytest.approx(peer.fun, rel=0.02)
        assert np.linalg.norm(x - result.decision, axis=1).max() <= result.radius


@pytest.mark.parametrize("name", ["coin", "gaussian_mean"])
def test_an_uneven_loss_moves_the_decision(name):
    case = getattr(examples, name)()
    ball = minimax.estimate(case.model, case.y, [1], rng=0)
    result = minimax.estimate(case.model, case.y, [1], loss=lambda v, d: max(3 * (v - d), d - v))
    assert result.decision == pytest.approx(ball.decision + ball.radius / 2, abs=1e-6)
    assert result.risk == pytest.approx(1.5 * ball.radius, abs=1e-6)


@pytest.mark.parametrize("rarity", [np.log, np.sqrt, lambda p: p, np.square])
def test_integral_rarity_matches_a_linear_program(rarity):
    result = minimax.estimate(models.Binomial(5), 4, [1], relative_likelihood=0.1, rarity=rarity)
    x = np.linspace(0.02, 0.9995, 600)
    likelihood = x**4 * (1 - x) / (0.8**4 * 0.2)

    def worst(decision):
        # The unknowns are the prior's weights over the probability of the data.
        return -scipy.optimize.linprog(
            -likelihood * (x - decision) ** 2,
            A_ub=[rarity(0.1) - rarity(likelihood)],
            b_ub=[0],
            A_eq=[likelihood],
            b_eq=[1],
        ).fun

    assert worst(result.decision) == pytest.approx(result.risk, rel=1e-4)
    assert min(worst(result.decision - 0.01), worst(result.decision + 0.01)) > result.risk
    at_support = np.interp(result.support[:, 0], x, likelihood)
    assert result.prior_weights @ rarity(at_support) == pytest.approx(rarity(0.1), rel=1e-3)


def test_the_band_holds_every_prediction():
    case = examples.quadratic()
    result = minimax.estimate(case.model, case.y, rng=0)
    K = case.model.K
    half = np.sqrt(10 * result.threshold * np.diag(K @ np.linalg.pinv(K)))
    expected = K @ result.best_fit + [-half, half]
    for model in (case.model, as_nonlinear(case.model)):
        np.testing.assert_allclose(
            minimax.prediction_band(model, result, rng=0), expected, atol=1e-5
        )
    banana = plane_model(lambda a, b: [a, b - a**2], [0.7, 0.1])
    result = minimax.estimate(banana, [0.6, 0], **ASYMPTOTIC)
    x = region_grid(banana, result, 700)
    low, high = minimax.prediction_band(banana, result, np.eye(2), rng=0)
    np.testing.assert_allclose([x.min(axis=0) - low, high - x.max(axis=0)], 0.02, atol=0.02 + 1e-9)


@pytest.mark.parametrize("digits", [lambda v: v.round(4), lambda v: v.astype("f4")])
@pytest.mark.parametrize("seed", range(5))
def test_rounded_predictions_give_the_same_ball(digits, seed):
    y = saturation([210, 0.55]) + np.array([9, 5, -20, -8, 4, 11])
    radii = [
        minimax.estimate(
            models.NonlinearGaussian(forward, sigma=17, bounds=([0, 0], [1000, 10])),
            y,
            calibration="asymptotic",
            rng=seed,
        ).radius
        for forward in (saturation, lambda x: digits(saturation(x)))
    ]
    assert radii[1] == pytest.approx(radii[0], rel=1e-4)


def test_a_spiky_region_gives_one_answer():
    """Each way to gather the events of a wide bump in a few bins is a local maximum."""
    bins = np.linspace(0, 1, 30)
    K = np.exp(-(((bins[::2, None] - bins) / 0.1) ** 2))
    model = models.LinearGaussian(K, sigma=1, bounds=(0, np.inf))
    y = model.simulate(np.full(30, 10.0), rng=0)
    radii = [minimax.estimate(model, y, rng=seed).radius for seed in range(2)]
    assert radii[0] == pytest.approx(radii[1], rel=1e-7)


@pytest.mark.parametrize("seed", [4, 20])
def test_ball_around_a_region_with_a_summit_in_every_corner(seed):
    """The ball is unique, so a search that missed a far corner would disagree with another."""
    rng = np.random.default_rng(seed)
    K = rng.normal(size=(10, 20))
    y = K @ rng.uniform(0, 1, 20) + rng.normal(size=10)
    model = models.LinearGaussian(K, sigma=1.0, bounds=(0, 1))
    first, second = (minimax.estimate(model, y, relative_likelihood=0.02, rng=i) for i in (0, 1))
    assert first.radius == pytest.approx(second.radius, rel=1e-6)
