import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import special, stats

from optinfer import examples, numerics
from optinfer.numerics import CauchyPrior, GaussianPrior, disintegrate
from optinfer.numerics.mcmc.modes import find_modes
from optinfer.numerics.mcmc.moves import MOVES, Mover
from optinfer.numerics.mcmc.target import Target
from optinfer.plotting.numerics import plot_paths

METHODS = pytest.mark.parametrize("method", ["tempering", "smc"])
PLANE = GaussianPrior([0, 0], 1)


def ellipse(x):
    return x[:, 0] ** 2 / 4 + x[:, 1] ** 2 / 0.09


def square(x):
    return x[:, 0] ** 2


def assert_mean(result, values, exact):
    assert result.mixed
    assert abs(values.mean() - exact) < 4 * values.std() / np.sqrt(result.effective_size)


@METHODS
@pytest.mark.parametrize("relaxation", ["gaussian", "indicator"])
def test_linear_case(method, relaxation):
    prior = GaussianPrior([1, 0, -1], cov=[[1, 0.5, 0], [0.5, 4, 1], [0, 1, 9]])
    A = np.array([[1, 1, 1], [1, -2, 0.0]])
    exact = numerics.BayesianMethod(prior, A, [0, 0, 1])([1, 2])
    options = {"delta": 1e-5, "method": method, "relaxation": relaxation, "rng": 0}
    result = disintegrate(prior, lambda x: x @ A.T, [1, 2], **options)
    assert_mean(result, result.samples[:, 2], exact.mean)
    assert_mean(result, (result.samples[:, 2] - exact.mean) ** 2, exact.cov)
    scaled = ((result.samples @ A.T - [1, 2]) ** 2).sum(axis=1) / 1e-10
    assert_mean(result, scaled, 1 if relaxation == "gaussian" else 1 / 2)


@METHODS
def test_circle_is_von_mises(method):
    prior = GaussianPrior([1, 0], 1)
    result = disintegrate(prior, lambda x: np.hypot(*x.T), 1, delta=1e-4, method=method, rng=0)
    assert_mean(result, result.samples[:, 0], special.i1(1) / special.i0(1))
    assert_mean(result, result.samples[:, 1], 0)


@METHODS
def test_the_sharp_ends_of_an_ellipse_keep_their_mass(method):
    result = disintegrate(PLANE, ellipse, 1, delta=1e-4, method=method, rng=0)
    assert_mean(result, result.samples[:, 0] ** 2, 2 - 2 * special.i1(0.9775) / special.i0(0.9775))


@METHODS
@pytest.mark.parametrize(
    ("kind", "law"), [(GaussianPrior, stats.norm), (CauchyPrior, stats.cauchy)]
)
def test_unequal_modes_are_weighted_by_density_over_slope(method, kind, law):
    def information(x):
        return np.where(x[:, 0] > 0, 3 * x[:, 0], x[:, 0] ** 2)

    result = disintegrate(kind([0.5, 0], 1), information, 1, delta=1e-4, method=method, rng=0)
    right, left = law.pdf(1 / 3, 0.5) / 3, law.pdf(-1, 0.5) / 2
    assert_mean(result, result.samples[:, 0] > 0, right / (right + left))


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("relaxation", ["gaussian", "indicator"])
def test_each_move_keeps_exact_samples_exact(move, relaxation):
    def information(x):
        return np.column_stack([x[:, 0] ** 2 + 2 * x[:, 1] ** 2 + x[:, 2], x[:, 0] * x[:, 2]])

    rng, delta = np.random.default_rng(0), 0.4
    target = Target(GaussianPrior([0.3, 0, 0], 1), information, np.array([1.5, 0.3]), relaxation)
    draws = target.states(rng.standard_normal((400_000, 3)))
    exact = draws[
        -rng.standard_exponential(len(draws)) < target.log_relaxation(draws.misfit, delta)
    ]
    states = exact[np.arange(len(exact))]
    with np.errstate(all="ignore"):
        mover = Mover(target, find_modes(target, draws.z[:32], float(target.width(delta))), rng)
        rates = [mover.apply(move, states, delta, 0.6).mean() for _ in range(4)]
    assert min(rates) > 0.05
    before, after = (np.column_stack([s.z, s.z**2, s.misfit]) for s in (exact, states))
    change = after - before
    assert np.all(np.abs(change.mean(axis=0)) < 4 * change.std(axis=0) / np.sqrt(len(change)))


def test_painleve_has_both_solutions():
    problem = examples.painleve(20, 24)
    options = {"delta": 1e-4, "method": "smc", "n_samples": 512, "rng": 0}
    result = disintegrate(problem.prior, problem.information, problem.observed, **options)
    slopes = problem.series(result.samples, 0.0, derivative=1)
    values = np.column_stack([slopes, problem.series(result.samples, [1, 2, 5])])
    positive = [0.9243754874, 0.8218183460, 1.3536774793, 2.2306232522]
    negative = [-3.7919905997, -2.9128293624, -0.7774591570, 2.2226443275]
    assert result.mixed
    assert values[slopes > 0].mean(axis=0) == pytest.approx(positive, abs=1e-2)
    assert values[slopes < 0].mean(axis=0) == pytest.approx(negative, abs=1e-2)


@METHODS
def test_a_run_that_cannot_mix_says_so(method):
    problem = examples.painleve(12, 16)
    options = {"delta": 1e-2, "method": method, "moves": "pcn", "n_samples": 512, "max_sweeps": 50}
    with pytest.warns(numerics.MixingWarning, match="has not mixed"):
        result = disintegrate(
            problem.prior, problem.information, problem.observed, **options, rng=0
        )
    assert not result.mixed
    assert result.r_hat > 1.1
    assert "NO" in repr(result)


@METHODS
def test_plain_pcn_on_a_given_ladder(method):
    options = {"method": method, "moves": "pcn", "ladder": np.geomspace(0.05, 5, 6), "rng": 0}
    result = disintegrate(GaussianPrior(0.5, 1), square, 1, delta=0.05, **options)
    assert result.ladder.deltas[1:] == pytest.approx(np.geomspace(5, 0.05, 6))
    assert list(result.ladder.acceptance) == ["pcn"]
    assert_mean(result, result.samples[:, 0] > 0, special.expit(1))


@pytest.mark.parametrize("relaxation", ["gaussian", "indicator"])
def test_extrapolation_removes_most_of_the_bias(relaxation):
    options = {
        "delta": 0.4,
        "relaxation": relaxation,
        "n_samples": 40000,
        "method": "smc",
        "rng": 0,
    }
    result = disintegrate(GaussianPrior(0, 1), lambda x: x, 1, **options)
    bias = abs(result.expectation().value[0] - 1)
    assert bias > 0.04
    assert abs(result.extrapolate(lambda x: x[:, 0]).value - 1) < bias / 4


@METHODS
def test_information_without_useful_derivatives(method):
    options = {"delta": 1e-2, "method": method, "rng": 0}
    steps = disintegrate(PLANE, lambda x: np.floor(x[:, 0]), 1, relaxation="indicator", **options)
    assert_mean(steps, steps.samples[:, 0], stats.truncnorm(1, 2).mean())
    single = disintegrate(PLANE, lambda x: np.exp(x.sum(axis=1), dtype=np.float32), 1, **options)
    assert_mean(single, single.samples[:, 0] ** 2, 1 / 2)


def test_more_information_than_coordinates():
    def information(x):
        return np.column_stack([x[:, 0] ** 2, x[:, 0] ** 4, x[:, 1], 2 * x[:, 1]])

    prior = GaussianPrior([0.5, 0], 1)
    result = disintegrate(prior, information, [1, 1, 3, 6], delta=1e-8, method="smc", rng=0)
    assert_mean(result, result.samples[:, 0] > 0, special.expit(1))


def test_jacobian_is_used_and_checked():
    def run(jacobian):
        prior = CauchyPrior([0, 0], [1, 2])
        options = {"delta": 1e-2, "method": "smc", "n_samples": 1000, "rng": 0}
        return disintegrate(prior, lambda x: (x**2).sum(axis=1), 1, jacobian=jacobian, **options)

    result, angles = run(lambda x: 2 * x[:, None]), np.arange(100) * np.pi / 100
    density = 1 / (1 + np.cos(angles) ** 2) / (4 + np.sin(angles) ** 2)
    assert_mean(result, result.samples[:, 0] ** 2, np.average(np.cos(angles) ** 2, weights=density))
    with pytest.raises(ValueError, match="does not match"):
        run(lambda x: x[:, None])


@pytest.mark.parametrize(
    ("information", "observed", "options", "message"),
    [
        (square, -1, {}, "no state .* misses it by 1"),
        (square, -1, {"relaxation": "indicator"}, "no state .* misses it by 1"),
        (lambda x: x[:, [0, 0]], [0, 1], {"method": "smc"}, "no state"),
        (lambda x: np.zeros(len(x)), 1, {}, "no state"),
        (lambda x: np.log(x[:, 0]), 0, {}, "returned NaN at"),
        (lambda x: x[:, 0] + np.inf, 0, {}, "infinite"),
        (lambda x: x, 1, {}, "must return shape"),
        (lambda x: x.T, [1, 2], {}, "must return shape"),
        (np.sum, 1, {}, "must return shape"),
        (square, np.nan, {}, "observed must be finite"),
        (square, [], {}, "observed is empty"),
        (square, 1, {"delta": 0}, "delta must be positive"),
        (square, 1, {"delta": 1e-20}, "rounding"),
        (square, 1, {"method": "gibbs"}, "method must be one of"),
        (square, 1, {"ladder": [1e-3]}, "below delta"),
    ],
)
def test_bad_input(information, observed, options, message):
    with pytest.raises(ValueError, match=message):
        disintegrate(PLANE, information, observed, **{"delta": 1e-2, "rng": 0, **options})


def test_too_many_samples_are_refused():
    with pytest.raises(MemoryError, match="n_samples"):
        disintegrate(PLANE, square, 1, delta=1, n_samples=10**12)


def test_results_repeat_across_threads_pickle_and_plot():
    def information(x):
        x **= 2
        return x[:, 0]

    def run(seed):
        return disintegrate(PLANE, information, 1, delta=1e-2, rng=seed)

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(run, [5, 5])
    assert np.array_equal(first.samples, pickle.loads(pickle.dumps(second)).samples)
    assert np.abs(first.samples[:, 0]) == pytest.approx(1, abs=0.02)
    assert first.ladder.passages > 0
    assert "swap" in repr(first.ladder)
    assert first.plot().get_xscale() == "log"
    assert len(plot_paths([0, 1], first.samples, n_paths=7).lines) == 7


def test_a_trap_that_holds_every_run_is_left_or_exposed():
    def information(x):
        return (0.3 + (x[:, 0] + 1) ** 2) * np.tanh(3.5 - x[:, 0])

    options = {"delta": 1e-3, "method": "smc", "n_samples": 512, "n_starts": 2000, "rng": 0}
    prior = GaussianPrior(0, 1)
    result = disintegrate(prior, information, 0, **options)
    assert result.samples == pytest.approx(3.5, abs=1e-2)
    with pytest.warns(numerics.MixingWarning):
        assert not disintegrate(prior, information, 0, moves="pcn", **options).mixed
