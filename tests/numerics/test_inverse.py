import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from optinfer import kernels, numerics
from optinfer.numerics import (
    GaussianPrior,
    GaussianSketch,
    InverseProblem,
    Normal,
    ProbabilisticSolver,
    SparseSketch,
    hellinger_distance,
)

GRID = np.linspace(-6, 6, 2001)


def assert_moments(result, mean, variance):
    assert result.mixed
    for values, exact in ((result.samples, mean), ((result.samples - mean) ** 2, variance)):
        error = values.std(axis=0) / np.sqrt(result.effective_size)
        assert np.all(np.abs(values.mean(axis=0) - exact) < 4 * error)


def grid_moments(log_likelihood):
    weights = special.softmax(log_likelihood - GRID**2 / 2)
    mean = weights @ GRID
    return mean, weights @ (GRID - mean) ** 2


def linear_problem(n_data, seed=0):
    rng = np.random.default_rng(seed)
    G, sigma = rng.standard_normal((n_data, 3)), rng.uniform(0.5, 2, n_data)
    y = G @ [1, -1, 0.5] + sigma * rng.standard_normal(n_data)
    cov = np.linalg.inv(np.eye(3) + G.T / sigma**2 @ G)
    return G, y, sigma, Normal(cov @ G.T @ (y / sigma**2), cov)


@pytest.mark.parametrize("sketch", [GaussianSketch(5), SparseSketch(5, 0.7), SparseSketch(5)])
def test_sketches_are_unbiased(sketch):
    rng, r = np.random.default_rng(0), np.arange(10.0)
    draws = np.array([np.sum((sketch.draw(10, rng=rng) @ r) ** 2) for _ in range(1000)])
    assert abs(draws.mean() - r @ r) < 4 * draws.std() / np.sqrt(1000)


def test_sparse_entries_have_their_law():
    entries = SparseSketch(100, 0.75).draw(400, rng=0).toarray() * 10
    values, counts = np.unique(entries, return_counts=True)
    assert values == pytest.approx([-2, 0, 2])
    assert counts / entries.size == pytest.approx([1 / 8, 3 / 4, 1 / 8], abs=0.01)


@given(st.integers(0, 10**6), st.sampled_from([None, GaussianSketch(4), SparseSketch(9, 0.9)]))
def test_every_form_of_a_model_has_the_same_misfit(seed, sketch):
    G, y, sigma, _ = linear_problem(30, seed)
    prior, u = GaussianPrior(np.zeros(3), 1), np.arange(6).reshape(2, 3)
    matrix = np.eye(30) if sketch is None else sketch.draw(30, rng=seed)
    expected = ((matrix @ ((u @ G.T - y) / sigma).T) ** 2).sum(axis=0) / 2
    for problem in [
        InverseProblem(prior, np.asfortranarray(G), y, sigma=sigma),
        InverseProblem(prior, lambda u: u @ G.T, y, cov=np.diag(sigma**2)),
        InverseProblem(prior, lambda u, rows: u @ G[rows].T, y, sigma=sigma, rowwise=True),
    ]:
        assert problem.misfit(u, sketch=sketch, rng=seed) == pytest.approx(expected)


def test_hellinger_distance_of_gaussians_matches_a_grid():
    logs = stats.norm(0, 1).logpdf(GRID), stats.norm(0.5, 0.7).logpdf(GRID) + 1e4
    exact = hellinger_distance(Normal(0, 1), Normal(0.5, 0.49))
    assert hellinger_distance(*logs) == pytest.approx(exact, abs=1e-6)
    assert hellinger_distance([0, -np.inf], [-np.inf, 0]) == pytest.approx(1)
    assert hellinger_distance([0, 0], [0, -np.inf], weights=[1, 3]) == pytest.approx(0.5**0.5)


def test_a_normal_refuses_what_is_no_covariance():
    # Two eigenvalues are negative, so the determinant is positive.
    with pytest.raises(ValueError, match="cov must be positive definite or singular"):
        Normal(np.zeros(3), 2 - np.eye(3))
    with pytest.raises(ValueError, match="cov must be symmetric"):
        Normal(np.zeros(2), [[1, 0.5], [0, 1]])


@pytest.mark.parametrize("cov", [np.ones((2, 2)), np.diag([1, 0]), np.zeros((2, 2))])
def test_a_singular_normal_has_draws_but_no_hellinger_distance(cov):
    singular = Normal(np.zeros(2), cov)
    assert np.cov(singular.sample(20_000, rng=0).T) == pytest.approx(cov, abs=0.05)
    with pytest.raises(ValueError, match="positive definite"):
        hellinger_distance(singular, singular)


@pytest.mark.parametrize("kind", [GaussianSketch, lambda n: SparseSketch(n, 0.8)])
def test_hellinger_error_falls_as_the_root_of_the_size(kind):
    t = np.linspace(0, 1, 20)
    problem = InverseProblem(GaussianPrior(0, 1), lambda u: np.sin(u * t), np.cos(7 * t), sigma=1)
    u, rng, sizes = GRID[::20, None], np.random.default_rng(0), [25, 100, 400, 1600]

    def error(sketch):
        misfits = problem.misfit(u), problem.misfit(u, sketch=sketch, rng=rng)
        return hellinger_distance(*(-m - u[:, 0] ** 2 / 2 for m in misfits))

    errors = [np.sqrt(np.mean([error(kind(n)) ** 2 for _ in range(60)])) for n in sizes]
    assert np.polyfit(np.log(sizes), np.log(errors), 1)[0] == pytest.approx(-0.5, abs=0.08)


def test_whole_and_sketched_posteriors():
    G, y, sigma, exact = linear_problem(30000)
    prior = GaussianPrior(np.zeros(3), 1)
    assert_moments(InverseProblem(prior, G, y, sigma=sigma).sample(rng=0), exact.mean, exact.std**2)
    problem = InverseProblem(prior, lambda u, rows: u @ G[rows].T, y, sigma=sigma, rowwise=True)
    result = problem.sample(sketch=SparseSketch(1000), rng=0)
    error = hellinger_distance(Normal(result.mean, np.cov(result.samples.T)), exact)
    assert error < 0.15
    assert result.hellinger == pytest.approx(error, abs=0.04)
    with pytest.warns(numerics.SketchWarning):
        plain = problem.sample(sketch=SparseSketch(1000), corrected=False, rng=0)
    assert plain.hellinger > 0.6


def test_a_sketch_keeps_the_weights_of_two_modes():
    t = np.linspace(0, 1, 20000)
    y = t + np.random.default_rng(0).standard_normal(len(t))
    prior = GaussianPrior(0.5, 1)
    problem = InverseProblem(prior, lambda u, rows: u**2 * t[rows], y, sigma=1, rowwise=True)
    result = problem.sample(sketch=SparseSketch(500), rng=0)
    assert np.mean(result.samples > 0) == pytest.approx(special.expit(1), abs=0.04)
    assert result.hellinger < 0.1


def test_a_curved_posterior():
    problem = InverseProblem(
        GaussianPrior([0, 0], 1), lambda u: u[:, 1] - u[:, 0] ** 2, 0, sigma=0.2
    )
    result = problem.sample(rng=0)
    first = numerics.PosteriorSamples(**{**vars(result), "samples": result.samples[:, 0]})
    assert_moments(first, *grid_moments(-(GRID**4) / 2.08))


def test_marginal_posterior_of_a_gaussian_sketch():
    problem = InverseProblem(GaussianPrior(0, 1), [[1], [2]], [2, 3], sigma=1)
    with pytest.warns(numerics.SketchWarning):
        result = problem.sample(
            1000, sketch=GaussianSketch(1), posterior="marginal", corrected=False, rng=0
        )
    # Φ_N is Φ times a chi-squared variable.
    assert_moments(result, *grid_moments(-np.log1p(2 * problem.misfit(GRID[:, None])) / 2))


@pytest.mark.parametrize("as_distribution", [True, False])
def test_a_probabilistic_solver_widens_the_posterior(as_distribution):
    t = np.array([0.5, 1.0])
    quadrature = numerics.BayesianMethod(12 * kernels.Brownian(), t, numerics.Integral((0, 1)))

    def solve(u, rng):
        belief = quadrature(2 * u * t)
        return belief if as_distribution else rng.normal(belief.mean, belief.std)

    problem = InverseProblem(GaussianPrior(0, 1), ProbabilisticSolver(solve), 1, sigma=0.5)
    assert_moments(problem.sample(1000, rng=0), 2 / 3, 1 / 3)
    one_draw = problem.sample(500, posterior="sample", rng=0)
    assert one_draw.std == pytest.approx(np.sqrt(1 / 5), rel=0.15)


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (lambda u: np.log(u) * [1, 1], "forward returned NaN"),
        (lambda u: u, r"forward must return shape \(16, 2\)"),
        (lambda u: u + np.full(2, np.inf), "infinite"),
        (ProbabilisticSolver(lambda u, rng: u), "must predict 2 data"),
        (ProbabilisticSolver(lambda u, rng: [np.nan, 0]), "NaN"),
        (np.ones((3, 1)), "forward must have shape"),
    ],
)
def test_bad_forward_models(forward, message):
    with pytest.raises(ValueError, match=message):
        InverseProblem(GaussianPrior(0, 1), forward, [1, 2], sigma=1).sample(rng=0)
