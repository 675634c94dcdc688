"""Any mean goes with any noise, alone or combined."""

import pickle

import numpy as np
import pytest
import scipy.optimize
import scipy.stats

from optinfer import intervals, minimax, models
from optinfer.models.base import structure_of

K = np.array([[3.0, 1], [1, 3], [2, 2], [4, 0.5]])
Z = scipy.stats.norm.ppf(0.975)


def osb(model, y, h):
    return np.array(tuple(intervals.confidence_interval(model, y, h, method="osb")))


def least(deviance, start):
    options = {"xatol": 1e-9, "fatol": 1e-11}
    return scipy.optimize.minimize(deviance, start, method="Nelder-Mead", options=options)


def test_folded_power_law_matches_scipy():
    energy, response = np.geomspace(1, 8, 6), np.random.default_rng(0).random((9, 6))
    model = models.NonlinearPoisson(
        lambda x: x[0] * energy ** -x[1],
        response=response,
        background=0.5,
        bounds=([0, 0], [99, 5]),
    )
    y = model.simulate([12, 1.5], rng=1)

    def deviance(x):
        return -2 * scipy.stats.poisson.logpmf(y, response @ (x[0] * energy ** -x[1]) + 0.5).sum()

    best = least(deviance, [12, 1.5])
    np.testing.assert_allclose(model.fit(y).x, best.x, rtol=1e-4)
    for end in osb(model, y, [0, 1]):
        held = least(lambda x, end=end: deviance([x[0], end]), [12])
        assert held.fun - best.fun == pytest.approx(Z**2, abs=1e-5)


def test_nonlinear_poisson_default_agrees_with_the_linear_one():
    linear = models.LinearPoisson(K, background=2, bounds=(0, 30))
    disguised = models.NonlinearPoisson(lambda x: x, response=K, background=2, bounds=([0, 0], 30))
    y = linear.simulate([4, 0.3], rng=0)
    expected, found = (
        intervals.confidence_interval(m, y, [1, 0], confidence_level=0.68, rng=0)
        for m in (linear, disguised)
    )
    np.testing.assert_allclose(tuple(found), tuple(expected), atol=0.06 * expected.length)


def test_joint_fit_of_linear_models_is_one_linear_model():
    first = models.LinearGaussian(K, sigma=2, bounds=(0, 9), names=["a", "b"])
    cov = [[1, 0.5], [0.5, 2]]
    second = models.LinearGaussian([[1, 2], [1, 0]], cov=cov, bounds=(1, 20), names=["c", "b"])
    joint, y = models.combine(first, second), [9, 7, 8, 12, 6, 3]
    whole = models.LinearGaussian(
        np.block([[K, np.zeros((4, 1))], [np.array([[0, 2, 1], [0, 0, 1]])]]),
        cov=scipy.linalg.block_diag(4 * np.eye(4), cov),
        bounds=([0, 1, 1], [9, 9, 20]),
    )
    assert joint.names == ("a", "b", "c")
    np.testing.assert_allclose(
        osb(pickle.loads(pickle.dumps(joint)), y, ["a", "b", "c"]), osb(whole, y, np.eye(3))
    )


def test_joint_fit_of_unlike_models():
    counts = models.LinearPoisson([[2.0, 1.0]], bounds=(0, 50), names=["s", "b"])
    control = models.NonlinearGaussian(np.sqrt, sigma=0.1, bounds=(1, 50), names=["b"])
    waits = models.Likelihood(
        lambda x, y: np.sum(np.log(x[0]) - x[0] * y),
        lambda x, rng: rng.exponential(1 / x[0], 2),
        bounds={"s": (0.1, 40)},
    )
    joint, y = models.combine(counts, control, waits), np.array([14, 2.1, 0.2, 0.3])

    def deviance(x):
        return sum(
            [
                counts.deviance(x, y[:1]),
                control.deviance(x[1:], y[1:2]),
                waits.deviance(x[:1], y[2:]),
            ]
        )

    best = least(deviance, [4, 4])
    np.testing.assert_allclose(joint.fit(y).x, best.x, rtol=1e-4)
    for end in osb(joint, y, "s"):
        held = least(lambda x, end=end: deviance(np.array([end, x[0]])), [4])
        assert held.fun - best.fun == pytest.approx(Z**2, abs=1e-5)
    np.testing.assert_allclose(
        joint.simulate([4, 9], 4000, rng=0).mean(axis=0), [17, 3, 0.25, 0.25], rtol=0.05
    )


def test_models_that_cannot_be_combined():
    with pytest.raises(ValueError, match="names="):
        models.combine(models.LinearPoisson(K), models.LinearPoisson(K[:, :1]))
    low, high = (models.LinearPoisson([[1]], bounds=b, names=["s"]) for b in ((0, 1), (2, 3)))
    with pytest.raises(ValueError, match="contradictory: parameter 's'"):
        models.combine(low, high)


@pytest.fixture(scope="module")
def overdispersed():
    return models.LinearModel(K, noise=models.NegativeBinomial(0.25), background=1, bounds=(0, 200))


def test_negative_binomial_is_scipys_law(overdispersed):
    def law(x):
        return scipy.stats.nbinom(4, 4 / (5 + K @ x))

    y = overdispersed.simulate([5, 2], 20_000, rng=0)
    np.testing.assert_allclose([y.mean(axis=0), y.var(axis=0)], law([5, 2]).stats(), rtol=0.05)
    best = least(lambda x: -2 * law(x).logpmf(y[1]).sum(), [5, 2])
    held = least(lambda x: -2 * law([8, abs(x[0])]).logpmf(y[1]).sum(), [2])
    assert intervals.llr(overdispersed, y[1], [1, 0], 8) == pytest.approx(
        held.fun - best.fun, abs=1e-5
    )
    deviance = overdispersed.deviance([5, 2], y)
    assert np.mean(deviance > overdispersed.noise.tail.level(0.05)) < 0.05


def test_negative_binomial_covers(overdispersed):
    options = {"confidence_level": 0.68, "rng": 0}
    study = intervals.coverage_study(
        overdispersed,
        [20, 0],
        [1, 0],
        method=intervals.Calibrated(effort=0.25),
        n_replicates=60,
        lengths=False,
        **options,
    )
    assert study.coverage > 0.57
    y = overdispersed.simulate([20, 0], rng=0)
    ci = intervals.confidence_interval(overdispersed, y, [1, 0], **options)
    ball = minimax.estimate(overdispersed, y, [1, 0], n_draws=300, **options)
    assert ball.decision - ball.radius < ci.estimate < ball.decision + ball.radius
    assert 2 * ball.radius > 0.9 * ci.length


@pytest.mark.parametrize(
    ("model", "law"),
    [
        (models.LinearPoisson([[7.0]]), scipy.stats.poisson(3.5)),
        (models.Binomial(30), scipy.stats.binom(30, 0.5)),
        (
            models.LinearModel([[8.0]], noise=models.NegativeBinomial(0.5)),
            scipy.stats.nbinom(2, 1 / 3),
        ),
    ],
)
def test_counts_from_normal_scores(model, law):
    scores = np.linspace(-6, 6, 41) + 0.01
    found = structure_of(model).noise.from_scores(model.predict([0.5])).data(scores[:, None])
    np.testing.assert_array_equal(found[:, 0], law.isf(scipy.stats.norm.sf(scores)))


@pytest.mark.parametrize("digits", [17, 5])
def test_normalised_histogram(digits):
    y = np.array([58, 85, 121, 77, 59]) / 400
    cov = np.array(
        [[float(f"{v:.{digits}g}") for v in row] for row in (np.diag(y) - np.outer(y, y)) / 400]
    )
    flat, shape = np.full(5, 0.2), np.array([[-0.15], [0], [0.3], [0], [-0.15]])
    model = models.LinearGaussian(shape, cov=cov, background=flat)
    reduced = models.LinearGaussian(shape[:4], cov=cov[:4, :4], background=flat[:4])
    np.testing.assert_allclose(osb(model, y, [1]), osb(reduced, y[:4], [1]), rtol=1e-4)
    if digits > 15:
        assert model.fit(y).goodness_of_fit.dof == 3
        # Free fractions are pinned to their sum, so each has the binomial error.
        error = Z * np.sqrt(cov[0, 0]) * np.array([-1, 1])
        np.testing.assert_allclose(
            osb(models.LinearGaussian(np.eye(5), cov=cov), y, np.eye(5)[0]), y[0] + error
        )
        with pytest.raises(ValueError, match="normalised"):
            model.fit(400 * y)


def test_expected_counts_as_data():
    model = models.LinearPoisson(K, background=1.5)
    y = model.predict([2.3, 0.7])
    np.testing.assert_allclose(model.fit(y).x, [2.3, 0.7])
    assert intervals.confidence_interval(model, y, [1, 0], rng=0).contains(2.3)
    with pytest.raises(ValueError, match=r"whole numbers.*Asimov"):
        intervals.confidence_interval(models.LinearPoisson([[1.0]]), [2.5], [1])


def test_subclass_may_use_any_attribute_names():
    class Shift(models.Model):
        def __init__(self):
            self.space, self.n_data = models.ParameterSpace.parse(1, (-9, 9)), 4
            self.noise, self.mean, self.names, self.solver = 2.0, None, "mine", None

        def deviance(self, x, y):
            return np.sum(((y - x) / self.noise) ** 2, axis=-1)

        def draw(self, x, n, rng):
            return rng.normal(x, self.noise, (n, 4))

    np.testing.assert_allclose(osb(Shift(), [1, 2, 3, 2], [1]), [2 - Z, 2 + Z], rtol=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        models.LinearPoisson(K, background=1),
        models.LinearPoisson(K, background=1, response_error=0.1 * K),
        models.LinearPoisson(K, systematics={"scale": models.Variation(scale=0.1)}),
        models.NonlinearPoisson(lambda x: K @ x**2 + 1, bounds=([0, 0], [9, 9])),
    ],
)
def test_ends_found_together_match_those_found_alone(model):
    Y, H = np.array([[9, 2, 5, 14], [1, 30, 11, 3], [20, 20, 20, 20]]), [[1, 0], [0, 1], [1, -2]]
    alone = np.array([[osb(model, y, h) for h in H] for y in Y])
    np.testing.assert_allclose(osb(model, Y, H).transpose(1, 2, 0), alone, rtol=1e-5, atol=1e-6)
