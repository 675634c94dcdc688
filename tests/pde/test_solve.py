import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from optinfer import ConvergenceError, examples, kernels, pde
from optinfer.pde.linear import LinearizeThenOptimize

SQUARE = pde.Box([0, 0], [1, 1])
FRESH = SQUARE.sample(100, rng=99).points
METHODS = ["linearize", "gauss-newton", "sparse"]


def truth(x):
    return np.sin(2 * x[:, 0]) * np.exp(x[:, 1])


def true_gradient(x):
    return np.c_[2 * np.cos(2 * x[:, 0]) * np.exp(x[:, 1]), truth(x)]


def cubic(x, u):
    return -u.laplacian + u.value**3 - 3 * truth(x) - truth(x) ** 3


def dirichlet(x, u):
    return u.value - truth(x)


def neumann(x, u):
    return u.normal_derivative - np.sum(true_gradient(x) * u.normal, axis=1)


def solve(interior=cubic, boundary=dirichlet, domain=SQUARE, **options):
    defaults = {"kernel": kernels.Matern(4.5, 0.8), "n_interior": 200, "rng": 0}
    return pde.solve(interior, boundary, domain, **defaults | options)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "boundary",
    [
        dirichlet,
        neumann,
        lambda x, u: neumann(x, u) + 2 * dirichlet(x, u),
        lambda x, u: np.where(x[:, 0] == 0, dirichlet(x, u), neumann(x, u)),
    ],
    ids=["dirichlet", "neumann", "robin", "mixed"],
)
def test_boundary_conditions(method, boundary):
    solution = solve(boundary=boundary, method=method, guess=1.0)
    assert_allclose(solution(FRESH), truth(FRESH), atol=5e-4)
    assert_allclose(solution.gradient(FRESH), true_gradient(FRESH), atol=5e-3)
    assert_allclose(solution.laplacian(FRESH), -3 * truth(FRESH), atol=0.1)
    assert_allclose(solution.residual(FRESH), 0, atol=0.1)


def test_the_elliptic_test_of_the_thesis():
    problem = examples.elliptic_pde()
    assert problem.error(problem.solve(rng=0)) < 2e-7
    assert problem.error(problem.solve(rng=0, spread=False)) < 2e-6


def test_the_last_step_reuses_the_factor_and_gives_the_same_solution(monkeypatch):
    problem, factors = examples.elliptic_pde(), []
    solve = LinearizeThenOptimize.solve
    monkeypatch.setattr(LinearizeThenOptimize, "solve", lambda *a: factors.append(1) or solve(*a))
    quick = problem.solve(n_interior=500, rng=0)
    assert len(factors) == quick.iterations - 1
    monkeypatch.setattr(LinearizeThenOptimize, "solve_again", lambda *a: None)
    plain, x = problem.solve(n_interior=500, rng=0), quick.domain.sample(50, rng=1).points
    assert np.abs(quick(x) - plain(x)).max() < 0.5 * problem.error(plain)


def test_the_sparse_factor_is_chosen_for_many_points():
    problem = examples.rough_elliptic_pde(63)
    solution = problem.solve()
    assert solution.method == "sparse"
    assert problem.error(solution, 200) < 2e-5


def test_gauss_newton_is_the_iteration_with_elimination():
    kernel = kernels.Matern(2.5, 0.8)
    solution = solve(
        method="gauss-newton", kernel=kernel, n_interior=60, nugget=1e-6, tol=1, tolerance=1e-12
    )
    x, edge = solution.points["interior"], solution.points["boundary"]
    M = kernels.Measurements
    measured = M.concatenate([M(x), M(x, laplacian=1), M(edge)])
    gram = kernel(measured)
    inverse = np.linalg.inv(gram + 1e-6 * np.diag(gram.diagonal()))
    w = np.zeros(60)
    for _ in range(20):
        z = np.r_[w, w**3 - 3 * truth(x) - truth(x) ** 3, truth(edge)]
        slope = np.vstack([np.eye(60), np.diag(3 * w**2), np.zeros((len(edge), 60))])
        w = w - np.linalg.solve(slope.T @ inverse @ slope, slope.T @ inverse @ z)
    assert_allclose(solution(FRESH), kernel(FRESH, measured) @ inverse @ z, atol=2e-6)


def test_monge_ampere_in_a_disc():
    def bowl(x):
        return np.exp(np.sum(x**2, axis=1) / 2)

    def interior(x, u):
        return np.linalg.det(u.hessian) - (1 + np.sum(x**2, axis=1)) * bowl(x) ** 2

    disc = pde.Ball([0, 0])
    solution = solve(
        interior, lambda x, u: u.value - bowl(x), disc, kernel=kernels.Gaussian(0.8),
        guess=lambda x: np.sum(x**2, axis=1),
    )  # fmt: skip
    x = disc.sample(50, rng=1).points
    assert_allclose(solution(x), bowl(x), atol=1e-4)
    assert_allclose(solution.at(x).hessian[:, 0, 1], x[:, 0] * x[:, 1] * bowl(x), atol=5e-3)


@pytest.mark.parametrize("convert", [np.array, np.float32, np.asfortranarray, np.ndarray.tolist])
def test_point_cloud(convert):
    inside, (edge, normals) = SQUARE.sample(300, rng=0).points, SQUARE.sample(80, "boundary", rng=0)
    cloud = pde.PointCloud(*map(convert, (np.r_[inside, inside[:5]], edge, 3 * normals)))
    solution = solve(boundary=neumann, domain=cloud, n_interior=None, guess=1)
    assert_allclose(solution(convert(FRESH)), truth(FRESH), atol=3e-3)


def test_defaults_fit_the_scales_of_heat_and_waves():
    strip = pde.SpaceTime(pde.Box(0, 1), (0, 1))
    shape, t = np.sin(np.pi * FRESH[:, 0]), FRESH[:, 1]
    options = {"boundary": lambda x, u: u.value, "domain": strip, "kernel": None, "n_interior": 400}

    def start(x, u):
        return u.value - np.sin(np.pi * x[:, 0])

    heat = solve(lambda x, u: u.dt - u.laplacian, initial=start, **options)
    assert_allclose(heat(FRESH), shape * np.exp(-(np.pi**2) * t), atol=5e-4)
    wave = solve(lambda x, u: u.dtt - u.laplacian, initial=[start, lambda x, u: u.dt], **options)
    assert_allclose(wave.at(FRESH).dt, -np.pi * shape * np.sin(np.pi * t), atol=5e-4)


@pytest.mark.parametrize(
    ("problem", "n", "bound"),
    [
        (examples.burgers_pde(), 1000, 1e-2),
        (examples.eikonal_pde(), 400, 3e-4),
        (examples.ball_pde(3), 1000, 1e-2),
        (examples.parametric_darcy_pde(3), 500, 1e-5),
    ],
    ids=["burgers", "eikonal", "ball", "parametric"],
)
def test_examples(problem, n, bound):
    assert problem.error(problem.solve(n_interior=n, tol=0.05, rng=0), 300) < bound


@given(st.integers(-30, 30), st.integers(-6, 6), st.integers(-12, 12))
def test_units_do_not_matter(size, length, weight):
    a, b = 10.0**size, 10.0**length

    def interior(x, u):
        exact = np.sin(3 * x[:, 0] / b)
        return 10.0**weight * (-u.laplacian * b**2 / a + (u.value / a) ** 3 - 9 * exact - exact**3)

    def boundary(x, u):
        return u.value - a * np.sin(3 * x[:, 0] / b)

    solution = solve(
        interior, boundary, pde.Box(0, b), kernel=kernels.Matern(4.5, b), n_interior=60
    )
    assert_allclose(solution(b * FRESH[:, 0]) / a, np.sin(3 * FRESH[:, 0]), atol=1e-5)


def test_the_line_search_tames_a_diverging_iteration():
    solution = solve(lambda x, u: np.arctan(u.value - truth(x)), None, guess=lambda x: truth(x) + 3)
    assert min(step.length for step in solution.history) < 1
    assert_allclose(solution(FRESH), truth(FRESH), atol=1e-3)


def test_a_guess_selects_a_branch_of_bratu():
    def middle(guess):
        return solve(
            lambda x, u: u.laplacian + np.exp(u.value), lambda x, u: u.value, pde.Box(0, 1),
            kernel=kernels.Matern(4.5, 0.4), guess=guess,
        )  # fmt: skip

    upper = middle(lambda x: 16 * x[:, 0] * (1 - x[:, 0]))
    for solution, theta in ((middle(None), 1.5171645991), (middle(upper), 10.9387027721)):
        assert_allclose(solution(0.5), 2 * np.log(np.cosh(theta / 4)), rtol=1e-5)


def test_the_deviation_covers_the_error_and_sparse_agrees_with_dense():
    options = {"kernel": kernels.Matern(2.5, 0.5), "n_interior": 150, "tol": 1}
    dense, sparse = solve(**options), solve(method="sparse", **options)
    deviation, error = dense.std(FRESH), np.abs(dense(FRESH) - truth(FRESH))
    assert (error < 3 * deviation).all()
    assert deviation.mean() < 30 * error.mean()
    assert_allclose(sparse.std(FRESH), deviation, rtol=0.4)


@pytest.mark.parametrize("method", METHODS)
def test_solutions_pickle_print_and_ignore_workers(method):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda n: solve(method=method, workers=n), [1, 3])
    loaded = pickle.loads(pickle.dumps(first))
    assert_array_equal(loaded(FRESH), second(FRESH))
    assert_array_equal(loaded.residual(FRESH, cubic), second.residual(FRESH))
    assert "200 interior" in repr(loaded)


def test_zero_is_a_solution():
    solution = solve(lambda x, u: u.laplacian, lambda x, u: u.value, kernel=None)
    assert_array_equal(solution(FRESH), 0)
    assert_array_equal(solution.std(FRESH), 0)


def test_a_raised_nugget_is_reported():
    with pytest.warns(kernels.NuggetWarning):
        assert solve(kernel=kernels.Gaussian(), nugget=0).nugget > 0


@pytest.mark.parametrize(
    "options",
    [
        {"interior": lambda x, u: u.value**2 + 1},
        {
            "interior": lambda x, u: u.laplacian + 10 * np.exp(u.value),
            "boundary": lambda x, u: u.value,
        },
        {"boundary": [dirichlet, lambda x, u: u.value - 9]},
        {"kernel": kernels.Gaussian(1e-3)},
        {"max_iterations": 1},
        {
            "interior": lambda x, u: u.laplacian - 1,
            "boundary": lambda x, u: u.normal_derivative,
            "kernel": None,
        },
    ],
    ids=[
        "no root",
        "past the fold",
        "contradiction",
        "scale too short",
        "too few steps",
        "flux unbalanced",
    ],
)
def test_failure_is_an_error(options):
    with pytest.raises(ConvergenceError, match="no convergence"):
        solve(**options)


def test_too_few_points_are_reported():
    with pytest.warns(pde.ResolutionWarning, match="between the collocation points"):
        examples.ball_pde(3, 4).solve(n_interior=150, rng=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": kernels.Matern(1.5)}, "too rough for derivatives of order 2"),
        ({"interior": lambda x, u: u.gradient}, r"interior must return .* shape \(200,\)"),
        ({"interior": lambda x, u: np.log(u.value)}, "not finite at the start"),
        ({"interior": lambda x, u: u.dt}, "SpaceTime"),
        ({"interior": lambda x, u: u.normal_derivative}, "only on a boundary"),
        ({"boundary": lambda x, u: truth(x)}, "boundary does not use u"),
        ({"kernel": kernels.Gaussian(), "method": "sparse"}, "needs a Matern kernel"),
        ({"initial": dirichlet}, "guess="),
        ({"n_boundary": 0}, "n_boundary must be at least 1"),
        ({"guess": lambda x: x}, r"guess\(x\) must have shape"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        solve(**options)


def test_a_dense_solve_too_large_is_refused():
    with pytest.raises(MemoryError, match="sparse"):
        solve(kernel=kernels.Gaussian(), n_interior=10**6)


def test_a_guess_from_another_dimension_is_refused():
    residuals = lambda x, u: u.laplacian + 1, lambda x, u: u.value
    line = pde.solve(*residuals, pde.Box(0, 1), rng=0)
    with pytest.raises(ValueError, match="guess must have 2 coordinates"):
        pde.solve(*residuals, pde.Box([0, 0], [1, 1]), guess=line, n_interior=50)
