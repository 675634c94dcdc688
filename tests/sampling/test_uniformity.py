"""The samplers against exact moments. Tolerances are 4.5 standard errors."""

import numpy as np
import pytest
from scipy.special import gammaln
from scipy.stats import beta, kstest

from optinfer import sampling

WALKS = {
    "vaidya": lambda A, b, x0: sampling.vaidya_walk(A, b, x0, 600_000, radius=1, thin=10, rng=0),
    "hit-and-run": lambda A, b, x0: sampling.hit_and_run(A, b, x0, 300_000, thin=5, rng=0),
}


def assert_means(values, expected, least_size=1000):
    sizes = sampling.effective_sample_size(values)
    assert sizes.min() > least_size
    errors = (values.mean(axis=0) - expected) / values.std(axis=0) * np.sqrt(sizes)
    assert np.abs(errors).max() < 4.5


def assert_moments(points, mean, square, product, least_size=1000):
    assert_means(points, mean, least_size)
    assert_means(points**2, square, least_size)
    assert_means(points * np.roll(points, 1, axis=1), product, least_size)


def simplex(d):
    return np.vstack([-np.eye(d), np.ones(d)]), np.append(np.zeros(d), 1)


@pytest.mark.parametrize("walk", WALKS)
def test_cube(walk):
    # Repeating a face changes the Vaidya metric but not the distribution.
    A = np.vstack([np.eye(3), -np.eye(3), np.tile([1, 0, 0], (5, 1))])
    points = WALKS[walk](A, (A.sum(axis=1) > 0) * 1.0, np.full(3, 0.5)).points
    assert_moments(points, 1 / 2, 1 / 3, 1 / 4)
    assert_means((points < 0.05) * 1.0, 0.05)


@pytest.mark.parametrize("walk", WALKS)
def test_simplex(walk):
    points = WALKS[walk](*simplex(3), np.full(3, 0.1)).points
    assert_moments(points, 1 / 4, 1 / 10, 1 / 20)


@pytest.mark.parametrize("walk", WALKS)
def test_thin_distant_rotated_simplex(walk):
    rotation = np.linalg.qr(np.random.default_rng(1).standard_normal((3, 3)))[0]
    to_simplex, shift = np.diag([1e-3, 1, 1e6]) @ rotation, np.array([50, -20, 10])
    A, b = simplex(3)
    points = WALKS[walk](A @ to_simplex, b + A @ to_simplex @ shift, None).points
    assert_moments((points - shift) @ to_simplex.T, 1 / 4, 1 / 10, 1 / 20)


def test_vaidya_chains_in_single_precision_stay_uniform():
    # Exact starts, some very near a face, make the last states independent exact draws.
    starts = np.random.default_rng(0).dirichlet(np.ones(17), 1000)[:, :16]
    last = sampling.vaidya_walk(*simplex(16), starts, 400, lazy=False, thin=400, rng=0).pooled
    assert np.all(last != starts)
    gaps = np.column_stack([last, 1 - last.sum(axis=1)])
    assert kstest(gaps.ravel(), beta(1, 16).cdf).pvalue > 0.001


def test_large_simplex():
    points = sampling.hit_and_run(*simplex(80), None, 4_000_000, thin=400, burn_in=10**5, rng=0)
    assert_moments(points.points, 1 / 81, 2 / (81 * 82), 1 / (81 * 82))


@pytest.mark.parametrize(("sampler", "d"), [("vgs", 3), ("hit-and-run", 3), ("hit-and-run", 40)])
def test_ellipsoid_cut_by_an_orthant(sampler, d):
    scales = np.logspace(-4, 4, d)
    ellipsoid = sampling.Ellipsoid(np.diag(2 * scales), np.zeros(d), 2)
    A, b = -np.eye(d), np.zeros(d)
    if sampler == "vgs":
        samples = sampling.vgs_sample(ellipsoid, 50_000, A=A, b=b, rng=0)
        assert samples.acceptance == pytest.approx(1 / 8, abs=0.003)
        assert np.all(samples.effective_sample_size == 50_000)
    else:
        samples = sampling.hit_and_run(
            A, b, None, 50_000 * d, ellipsoid=ellipsoid, thin=2 * d, burn_in=1000, rng=0
        )
        assert samples.acceptance == 1
    assert ellipsoid.contains(samples.points).all()
    assert samples.points.min() >= 0
    mean = np.exp(gammaln(d / 2 + 1) - gammaln(d / 2 + 1.5)) / np.sqrt(np.pi)
    assert_moments(samples.points * scales, mean, 1 / (d + 2), 2 / np.pi / (d + 2))


@pytest.mark.parametrize("n_data", [2, 3, 30])
def test_likelihood_region_matches_rejection_from_a_box(n_data):
    rng = np.random.default_rng(n_data)
    K = rng.random((n_data, 3)) + np.eye(n_data, 3)
    y = K @ [0.5, 0, 0.2] + 0.1 * rng.standard_normal(n_data)
    ellipsoid, A, b = sampling.Ellipsoid(K, y, 1.0), -np.eye(3), np.zeros(3)
    box = rng.random((1_000_000, 3)) * np.min((y[:, None] + 1) / K, axis=0)
    exact = box[ellipsoid.contains(box)]
    runs = [sampling.hit_and_run(A, b, None, 30_000, ellipsoid=ellipsoid, thin=6, rng=0)]
    if n_data >= 3:
        runs.append(sampling.vgs_sample(ellipsoid, 5000, A=A, b=b, rng=0))
    for run in runs:
        assert_means(run.points, exact.mean(axis=0))
        assert_means(run.points**2, np.mean(exact**2, axis=0))


@pytest.mark.parametrize("order", [0.5, 0.8])
def test_boundary_weight_matches_the_rejection_step_of_algorithm_6(order):
    ellipsoid, A, b = sampling.Ellipsoid(np.eye(3), [0, 0, 1], 3.4), -np.eye(3), np.zeros(3)
    uniform = sampling.vgs_sample(ellipsoid, 400_000, A=A, b=b, rng=0).points
    kept = np.exp(-0.75 * np.linalg.norm(uniform, order, axis=1))
    weight = sampling.BoundaryWeight(0.75, order)
    run = sampling.hit_and_run(A, b, None, 100_000, ellipsoid=ellipsoid, weight=weight, rng=0)
    assert 0.1 < run.acceptance < 0.9
    assert_means(run.points, np.average(uniform, axis=0, weights=kept))


def test_boundary_weight_measures_from_the_nearer_bound():
    weight = sampling.BoundaryWeight(rate=2)
    x = sampling.hit_and_run([[3], [-1]], [21, -5], [6], 50_000, weight=weight, rng=0).points
    assert_means(1 - np.abs(x - 6), 1 / 2 - 1 / np.expm1(2))


# From 16 dimensions the metric is factored in single precision.
@pytest.mark.parametrize("d", [3, 16])
def test_vaidya_acceptance_matches_the_paper_s_formulas(d):
    rng = np.random.default_rng(0)
    A, b = simplex(d)

    def factor(x):
        """R such that RᵀR is the proposal's precision."""
        rows = A / (b - x @ A.T)[..., None]
        leverage = np.sum(np.linalg.qr(rows)[0] ** 2, axis=-1, keepdims=True)
        return np.linalg.qr(rows * np.sqrt(leverage + d / (d + 1)), "r") * A.size**0.25 / 0.5

    def log_density(R, step):
        return np.linalg.slogdet(R)[1] - np.sum((R @ step[..., None]) ** 2, axis=(1, 2)) / 2

    x = rng.dirichlet(np.ones(d + 1), 20_000)[:, :d]
    step = np.linalg.solve(factor(x), rng.standard_normal((len(x), d, 1)))[..., 0]
    ratio = np.exp(log_density(factor(x + step), step) - log_density(factor(x), step))
    expected = np.mean(np.minimum(ratio, 1) * np.all((x + step) @ A.T < b, axis=1))
    for lazy in (True, False):
        run = sampling.vaidya_walk(A, b, x[:500], 200, lazy=lazy, rng=0)
        assert run.acceptance == pytest.approx(expected, abs=0.01)
        moved = np.diff(run.points, axis=1).any(axis=2).mean()
        assert moved == pytest.approx(expected / (1 + lazy), abs=0.01)


def test_redundant_faces_do_not_slow_hit_and_run():
    A = np.vstack([np.eye(30), -np.eye(30), np.random.default_rng(0).random((300, 30))])
    b = np.append(np.ones(60), np.full(300, 12))
    run = sampling.hit_and_run(A, b, None, 60_000, thin=30, rng=0)
    assert run.effective_sample_size.min() > 1200
