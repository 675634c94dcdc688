import pickle

import numpy as np
import pytest
import scipy.optimize
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from optinfer import models
from optinfer.models.base import structure_of
from optinfer.models.fitting import local, search
from optinfer.models.functional import Quantity
from optinfer.models.quadratic import solve_quadratic

T = np.array([1.0, 2, 3, 5, 7, 10])
TRUTH = np.array([210.0, 0.55])
BOUNDS = ([0, 0], [1000, 5])


def fit_batch(model, y, *arguments, **options):
    structure, y = structure_of(model), np.atleast_2d(y)
    fits = local.fit_batch(structure, y, *arguments, **options)
    y = np.broadcast_to(y, (len(fits.x), y.shape[1]))
    local.settle(structure, y, fits, *arguments[1:])
    local.refuse_obstacles(structure, y, fits)
    return fits


def fit_global(model, y, rng):
    return search.GlobalFit(structure_of(model), y, rng).run()


def information(model, x):
    root = structure_of(model).information_root(x)[0]
    return root @ root.T


def saturation(x):
    return x[0] * (1 - np.exp(-x[1] * T))


def saturation_model(**options):
    return models.NonlinearGaussian(saturation, sigma=17.0, bounds=BOUNDS, **options)


def gamma_model():
    return models.Likelihood(
        lambda x, y: scipy.stats.gamma.logpdf(y, x[:, :1], scale=x[:, 1:]).sum(axis=1),
        lambda x, rng: rng.gamma(x[0], x[1], 20),
        bounds=([0.1, 0.01], [50, 50]),
        vectorized=True,
    )


@given(st.integers(0, 10**6), st.integers(1, 6), st.booleans())
def test_quadratic_programs_match_slsqp(seed, p, sliced):
    rng = np.random.default_rng(seed)
    rows = scipy.optimize.LinearConstraint(rng.normal(size=(2, p)), -0.3, [0.0, 0.5])
    space = models.ParameterSpace.parse(p, (-1.0 * rng.integers(0, 2, p), 1), rows)
    root, g, a = rng.normal(size=(p + 1, p)), 3 * rng.normal(size=p), rng.normal(size=p)
    B = root.T @ root + 0.01 * np.eye(p)
    if sliced:
        # The model whose deviance is twice the quadratic, plus a constant.
        R = np.linalg.cholesky(B).T
        bounds = (space.lower, space.upper)
        model = models.LinearGaussian(R, sigma=1, bounds=bounds, constraints=rows)
        y, h = np.linalg.solve(R.T, -g), Quantity(a, space)
        x = fit_batch(model, y, np.zeros(p), h, 0.0, tolerance=1e-10).x[0]
    else:
        x = solve_quadratic(space, np.zeros((1, p)), g[None], B[None])[0]
    constraints = [rows, scipy.optimize.LinearConstraint(a, 0, 0)][: 1 + sliced]
    reference = scipy.optimize.minimize(
        lambda d: g @ d + d @ B @ d / 2,
        np.zeros(p),
        bounds=scipy.optimize.Bounds(space.lower, space.upper),
        constraints=constraints,
        method="SLSQP",
        tol=1e-12,
    )
    assert g @ x + x @ B @ x / 2 <= reference.fun + 1e-6
    assert all(np.min(c.residual(x)) > -1e-9 for c in constraints)


def test_batch_matches_least_squares_in_few_calls():
    calls = []
    model = models.NonlinearGaussian(
        lambda x: calls.append(1) or saturation(x), sigma=17.0, bounds=BOUNDS
    )
    Y = model.simulate(TRUTH, 500, rng=0)
    fits = fit_batch(model, Y, TRUTH, tolerance=1e-4)
    assert fits.converged.all()
    assert len(calls) < 10 * len(Y)
    for y, deviance in zip(Y[:20], fits.deviance, strict=False):
        peer = scipy.optimize.least_squares(
            lambda x, y=y: (saturation(x) - y) / 17, TRUTH, bounds=BOUNDS
        )
        assert deviance == pytest.approx(2 * peer.cost, abs=3e-4)


@pytest.mark.parametrize(
    ("h", "mu", "on_slice"),
    [
        ([0, 1], 0.9, lambda t, mu: [t, mu]),
        (lambda x: x[0] * x[1], 150.0, lambda t, mu: [t, mu / t]),
        (lambda x: np.log(2) / x[1], 0.3, lambda t, mu: [t, np.log(2) / mu]),
    ],
)
def test_slices_match_a_search_along_them(h, mu, on_slice):
    model = saturation_model()
    Y = model.simulate(TRUTH, 200, rng=1)
    quantity = Quantity(h, model.space)
    fits = fit_batch(model, Y, TRUTH, quantity, mu)
    assert fits.converged.all()
    for y, deviance in zip(Y[:10], fits.deviance, strict=False):
        peer = scipy.optimize.minimize_scalar(
            lambda t, y=y: model.deviance(np.array(on_slice(t, mu)), y), bounds=(100, 400)
        )
        assert deviance == pytest.approx(peer.fun, abs=1e-6)
    shifted = fit_batch(model, Y, TRUTH, quantity, mu * (1 + 1e-4))
    slope = (shifted.deviance - fits.deviance) / (1e-4 * mu)
    np.testing.assert_allclose(fits.slope, slope, atol=0.01 * np.abs(slope).max())


def test_an_empty_slice_has_infinite_deviance():
    model = saturation_model()
    fits = fit_batch(
        model, saturation(TRUTH), TRUTH, Quantity([0, 1], model.space), np.array([-1, 5, 6])
    )
    assert np.isinf(fits.deviance).tolist() == [True, False, True]
    assert fits.converged.all()


def test_coins_on_a_slice_and_at_the_edges():
    model = models.Binomial([4, 6])
    Y = np.array([(i, j) for i in range(5) for j in range(7)], dtype=float)
    difference = Quantity([-1, 1], model.space)
    grid = np.linspace(0, 0.7, 20001)
    expected = model.deviance(np.c_[grid, grid + 0.3][:, None], Y).min(axis=0)
    for start in ([0.0, 0.0], [0.5, 0.5], [1.0, 0.0]):
        fits = fit_batch(model, Y, np.array(start), difference, 0.3)
        assert fits.converged.all()
        np.testing.assert_allclose(fits.deviance, expected, atol=1e-6)
    np.testing.assert_allclose(fit_batch(model, Y, np.zeros(2)).x, Y / [4, 6])
    corner = fit_batch(model, Y, np.full(2, 0.5), difference, 1.0)
    assert corner.converged.all()
    assert (corner.deviance < 30).tolist() == [tuple(y) == (0, 6) for y in Y]


def test_ordered_coins_pool():
    model = models.Binomial([4, 6], constraints=scipy.optimize.LinearConstraint([1, -1], ub=0))
    fits = fit_batch(model, np.array([[3.0, 2], [1, 5], [4, 0]]), np.full(2, 0.5))
    np.testing.assert_allclose(fits.x, [[0.5, 0.5], [0.25, 5 / 6], [0.4, 0.4]], atol=1e-4)


def test_binomial_draws_follow_the_law_and_rise_with_the_chance():
    model = models.Binomial([5, 10**6])
    low, high = (model.simulate([x, x], 20000, rng=0) for x in (0.3, 0.31))
    assert (high >= low).all()
    shares = np.bincount(low[:, 0].astype(int)) / len(low)
    np.testing.assert_allclose(shares, scipy.stats.binom.pmf(range(6), 5, 0.3), atol=0.01)
    assert low[:, 1].std() == pytest.approx(np.sqrt(0.21e6), rel=0.02)
    assert (model.simulate([0, 1], 50, rng=0) == [0, 10**6]).all()


@pytest.mark.parametrize(("y", "cause"), [(-1, "negative"), (6, "exceed")])
def test_impossible_counts_are_named(y, cause):
    with pytest.raises(ValueError, match=cause):
        models.Binomial(5).check_data(y)


def test_any_likelihood_matches_scipy():
    model = gamma_model()
    Y = model.simulate([2, 3], 30, rng=0)
    fits = fit_batch(model, Y, np.array([2.0, 3]))
    assert fits.converged.all()
    expected = [scipy.stats.gamma.fit(y, floc=0)[::2] for y in Y]
    np.testing.assert_allclose(fits.x, expected, rtol=1e-3)
    best = fit_global(model, Y[0], np.random.default_rng(0))
    np.testing.assert_allclose(best.x, expected[0], rtol=1e-5)


def test_information_matches_closed_forms():
    np.testing.assert_allclose(information(models.Binomial(10), np.array([0.2])), [[62.5]])
    J = np.c_[saturation(TRUTH) / TRUTH[0], TRUTH[0] * T * np.exp(-TRUTH[1] * T)] / 17
    np.testing.assert_allclose(information(saturation_model(), TRUTH), J.T @ J, rtol=1e-5)
    exact = 20 * np.array([[scipy.special.polygamma(1, 2), 1 / 3], [1 / 3, 2 / 9]])
    np.testing.assert_allclose(information(gamma_model(), np.array([2.0, 3])), exact, rtol=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_global_fit_finds_every_mode(seed):
    model = models.NonlinearGaussian(lambda x: x**2, sigma=0.1, bounds=([-5, -5], [5, 5]))
    modes = fit_global(model, np.array([1.0, 4.0]), np.random.default_rng(seed)).modes
    assert sorted(np.round(modes.x, 5).tolist()) == [[-1, -2], [-1, 2], [1, -2], [1, 2]]


def test_a_fold_is_a_minimum():
    model = models.NonlinearGaussian(lambda x: x**2, sigma=1, bounds=(-5, 5))
    fits = fit_batch(model, np.array([[-1.0], [-0.01], [-20]]), np.array([1.0]))
    assert fits.converged.all()
    np.testing.assert_allclose(fits.deviance, [1, 1e-4, 400], atol=1e-6)


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize(("raises", "cause"), [(True, "too stiff"), (False, "returned NaN")])
def test_failures_of_forward_matter_only_near_the_fit(raises, cause, vectorized):
    def forward(x):
        if raises and (x > 2).any():
            raise RuntimeError("too stiff")
        return np.where(x > 2, np.nan, x)

    model = models.NonlinearGaussian(
        forward, sigma=0.1, bounds=([0, 0], [9, 9]), vectorized=vectorized
    )
    rng = np.random.default_rng(0)
    np.testing.assert_allclose(fit_global(model, np.array([1.0, 1.9]), rng).x, [1, 1.9])
    with pytest.raises(ValueError, match=cause):
        fit_global(model, np.array([1.0, 3.0]), rng)
    with pytest.raises(ValueError, match=cause):
        fit_batch(model, np.array([1.0, 2.01]), np.ones(2))
    with pytest.raises(ValueError, match=cause):
        model.simulate([3, 3])


def test_mistakes_in_a_model_are_named():
    with pytest.raises(ValueError, match=r"1 parameter.*IndexError"):
        models.NonlinearGaussian(saturation, sigma=1, bounds=(0, 10))
    with pytest.raises(ValueError, match="sigma must"):
        models.NonlinearGaussian(saturation, sigma=[1, 2], bounds=BOUNDS)
    with pytest.raises(ValueError, match="sum over the data"):
        models.Likelihood(lambda x, y: -((y - x) ** 2), lambda x, r: r.random(3), bounds=(0, 1))
    wrong = saturation_model(jacobian=lambda x: np.c_[saturation(x) / x[0], T])
    with pytest.raises(ValueError, match=r"jacobian disagrees.*parameter 1"):
        fit_global(wrong, saturation(TRUTH), np.random.default_rng(0))


def test_single_precision_forward_and_pickling():
    model = models.NonlinearGaussian(
        lambda x: saturation(x).astype(np.float32), sigma=17.0, bounds=BOUNDS
    )
    double = pickle.loads(pickle.dumps(saturation_model()))
    Y = double.simulate(TRUTH, 50, rng=0)
    np.testing.assert_allclose(
        fit_batch(model, Y, TRUTH).deviance, fit_batch(double, Y, TRUTH).deviance, atol=1e-3
    )


def test_a_solver_that_gives_up_early_is_a_failure():
    model = models.NonlinearGaussian(
        lambda x: np.full(3 if x[0] < 5 else 2, x[0]), sigma=1, bounds=(0, 10)
    )
    rng = np.random.default_rng(0)
    assert fit_global(model, np.array([1.0, 2, 3]), rng).x == pytest.approx(2)
    with pytest.raises(ValueError, match="returned 2 values, not 3"):
        fit_global(model, np.full(3, 7.0), rng)


@pytest.mark.parametrize("rows", [1, 40])
def test_the_compiled_sum_of_squares_fits_as_the_general_expansion_does(rows):
    def forward(x):
        # It is undefined just above the start, where the first differences must go the other way.
        return x[0] * (1 - np.exp(-x[1] * T)) + x[2] + 0 * np.sqrt(1 - x[1])

    options = {"sigma": np.linspace(5, 20, 6), "bounds": ([0, 0, 3], [1000, 5, 3])}
    compiled = models.NonlinearGaussian(forward, **options)
    general = models.NonlinearGaussian(lambda x: forward(list(map(float, x))), **options)
    assert structure_of(compiled).mean.bare and not structure_of(general).mean.bare
    y = compiled.simulate([*TRUTH, 3], rows, rng=0)
    starts = np.column_stack([np.linspace(100, 300, 40), np.ones(40), np.full(40, 3)])
    first, second = (
        local.fit_batch(structure_of(model), y, starts) for model in (compiled, general)
    )
    assert first.converged.mean() > 0.9
    assert first.deviance == pytest.approx(second.deviance, abs=1e-6)
    assert first.x == pytest.approx(second.x, rel=1e-4)
