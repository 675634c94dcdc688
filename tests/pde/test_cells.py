"""The adaptive solver, on problems with known solutions."""

import functools
import pickle

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from bench.pde import problems
from bench.pde.problems import ELL, PROBLEMS, SQUARE, plane, true_error
from optinfer import ConvergenceError, pde

SLOW = {"Helmholtz, k = 120", "notch of 20°", "layers, 2e-3, square", "wave, 10 periods", "soliton"}
X = SQUARE.sample(50, rng=1).points


@functools.cache
def ell():
    return problems.corner().solve(rng=0)


def zero(x, u):
    return u.value


def assert_knows_its_error(problem, tol=1e-3, **options):
    solution = problem.solve(rng=0, **options)
    error = true_error(problem, solution, 1500)
    assert solution.error <= tol
    assert error / 3 < solution.error < 30 * error
    return solution


@pytest.mark.parametrize("name", [name for name in PROBLEMS if name not in SLOW])
def test_defaults_meet_the_tolerance_and_know_the_error(name):
    assert assert_knows_its_error(PROBLEMS[name]()).method == "cells"


@pytest.mark.parametrize(
    ("name", "tol"), [("L", 1e-4), ("Kovasznay", 1e-7), ("elliptic test", 1e-9)]
)
def test_tighter_tolerances(name, tol):
    problem = PROBLEMS[name]()
    solution = problem.solve(tol=tol, rng=0)
    assert true_error(problem, solution) / 3 < solution.error <= tol


def test_cells_shrink_toward_the_corner_and_the_deviation_sums_to_the_error():
    solution = ell()
    low, high = solution.cells.transpose(1, 0, 2)
    areas = (high - low).prod(axis=1)
    assert_allclose(areas.sum(), 3)
    assert (abs(low + high)[areas == areas.min()] < 0.5).all()
    x = ELL.sample(20_000, rng=0).points
    relative = np.linalg.norm(solution.std(x)) / np.linalg.norm(solution(x))
    assert_allclose(relative, solution.error, rtol=0.3)


def test_a_travelling_front_is_marched():
    problem = problems.given(
        lambda s: expit((s[:, 0] - 0.8) / (0.01 * np.sqrt(2)) + 0.3 * s[:, 1]),
        lambda s, u: u.dt - 1e-4 * u.laplacian - u.value * (1 - u.value) * (u.value - 0.2),
        problems.strip(0, 1, 60),
    )
    solution = assert_knows_its_error(problem)
    assert np.diff(solution.cells[:, :, 1]).max() < 60


def test_waves_hand_over_their_rate_and_repeat_in_space():
    solution = assert_knows_its_error(problems.wave(3))
    assert_allclose(solution([[0.25, 2.0], [3.25, 2.0], [-0.75, 2.0]]), 2, rtol=3e-3)


def test_one_periodic_axis():
    box = pde.Box([0, 0], [2 * np.pi, 1], periodic=[0])
    problem = problems.harmonic(lambda x: np.exp(3j * plane(x)).real, box)
    assert (assert_knows_its_error(problem).points["boundary"][:, 1] % 1 == 0).all()


def test_a_singularity_between_the_boundary_points_is_found():
    problem = problems.harmonic(lambda x: np.sqrt(1 - plane(x)).real, pde.Ball([0, 0]))
    solution = problem.solve(rng=0)
    assert true_error(problem, solution) < solution.error <= 1e-3


@settings(max_examples=8, phases=[Phase.generate])
@given(
    st.sampled_from([0, -2.45e6, 1.7e9]),
    st.integers(-9, 9),
    st.integers(-30, 30),
    st.integers(-12, 12),
)
def test_offsets_and_units_do_not_matter(offset, length, size, weight):
    b, a, corner = 30 * 10.0**length, 10.0**size, problems.corner().truth
    origin = offset * 10.0**length
    problem = problems.given(
        lambda x: a * corner((x - origin) / b),
        lambda x, u: 10.0**weight * u.laplacian,
        pde.Polygon(origin + b * ELL.vertices),
    )
    assert_allclose(problem.solve(rng=0).error, ell().error, rtol=1e-3)


def test_each_axis_may_have_its_own_unit():
    def truth(s):
        return np.sin(np.pi * s[:, 0] / 1e-6) * np.exp(-(s[:, 1] - 1.7e9) / 3600)

    rate = 1e-12 / (3600 * np.pi**2)
    domain = pde.SpaceTime(pde.Box(0, 1e-6), (1.7e9, 1.7e9 + 7200))
    problem = problems.given(truth, lambda s, u: u.dt - rate * u.laplacian, domain)
    assert true_error(problem, problem.solve(rng=0)) < 1e-5


def test_fields_of_any_size_and_one_that_is_zero():
    def stokes(x, u, v, p):
        divergence = u.gradient[:, 0] + v.gradient[:, 1]
        return [*(1e7 * w.laplacian - p.gradient[:, k] for k, w in enumerate((u, v))), divergence]

    def walls(x, u, v, p):
        return [u.value - 1e-3 * x[:, 1] * (1 - x[:, 1]), v.value]

    flow = pde.solve(stokes, walls, SQUARE, fields=("u", "v", "p"), rng=0)
    assert_allclose(flow["u"](X), 1e-3 * X[:, 1] * (1 - X[:, 1]), atol=1e-10)
    assert_allclose(flow[1](X), 0, atol=1e-10)
    assert_allclose(flow(X)[:, 2], 2e4 * (0.5 - X[:, 0]), atol=1e-2)
    assert_allclose(flow["p"].gradient(X)[:, 0], -2e4, rtol=1e-6)
    assert flow.residual(X).shape == flow.std(X).shape == (50, 3)
    assert flow.error == max(flow[k].error for k in "uvp")
    assert "of p" in repr(flow)
    with pytest.raises(ValueError, match=r"solution\['u'\]"):
        flow.gradient(X)


def test_the_pressure_of_an_unsteady_flow_is_free_at_each_time():
    def velocity(s):
        x, y, decay = s[:, 0], s[:, 1], np.exp(-0.2 * s[:, 2])
        return np.array([np.cos(x) * np.sin(y), -np.sin(x) * np.cos(y)]) * decay

    def interior(s, u, v, p):
        momentum = [
            w.dt
            + u.value * w.gradient[:, 0]
            + v.value * w.gradient[:, 1]
            + p.gradient[:, k]
            - 0.1 * w.laplacian
            for k, w in enumerate((u, v))
        ]
        return [*momentum, u.gradient[:, 0] + v.gradient[:, 1]]

    def known(s, u, v, p):
        return np.array([u.value, v.value]) - velocity(s)

    domain = pde.SpaceTime(SQUARE, (0, 1))
    flow, s = (
        pde.solve(interior, known, domain, initial=known, fields=3, rng=0),
        np.c_[X, X[::-1, 0]],
    )
    assert_allclose(flow(s)[:, :2], velocity(s).T, atol=1e-5)
    slope = np.sin(2 * s[:, :2]) * np.exp(-0.4 * s[:, 2:]) / 2
    assert_allclose(flow[2].gradient(s), slope, atol=1e-3)


def test_derivatives_and_a_guess():
    def bowl(x):
        return np.exp(np.sum(x**2, axis=1) / 2)

    problem = problems.given(
        bowl, lambda x, u: np.linalg.det(u.hessian) - (1 + np.sum(x**2, axis=1)) * bowl(x) ** 2
    )
    solution = problem.solve(guess=lambda x: np.sum(x**2, axis=1), tol=1e-7, rng=0)
    assert_allclose(solution.gradient(X), X * bowl(X)[:, None], atol=1e-5)
    assert_allclose(solution.at(X).hessian[:, 0, 1], X.prod(axis=1) * bowl(X), atol=1e-4)
    assert problem.solve(guess=solution, tol=1e-7, rng=0).iterations < solution.iterations


def test_solutions_pickle_and_ignore_workers():
    first, second = (problems.holes().solve(rng=0, workers=n) for n in (1, 3))
    loaded = pickle.loads(pickle.dumps(first))
    assert_array_equal(loaded(X), second(X))
    assert loaded.error == second.error
    assert f"{first.error:.1e}" in repr(loaded)


@pytest.mark.parametrize("guess", [None, 1.0])
def test_zero_is_a_solution(guess):
    solution = pde.solve(lambda x, u: u.laplacian - u.value**3, zero, SQUARE, guess=guess, rng=0)
    assert_allclose(solution(X), 0, atol=1e-10)


@pytest.mark.parametrize(
    ("interior", "boundary"),
    [
        (lambda x, u: u.value**2 + 1, zero),
        (lambda x, u: u.laplacian + 4 * np.exp(u.value), zero),
        (lambda x, u: u.laplacian - x[:, 0] + 0.49, lambda x, u: u.normal_derivative),
        (lambda x, u: u.laplacian + np.pi**2 * u.value - 1, zero),
    ],
    ids=["no root", "past the fold", "flux unbalanced", "resonance"],
)
def test_failure_is_an_error(interior, boundary):
    with pytest.raises(ConvergenceError, match="no convergence"):
        pde.solve(interior, boundary, pde.Box(0, 1), rng=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"fields": 2, "interior": lambda x, u, v: u.value + v.value, "boundary": None},
            "each of 2",
        ),
        ({"fields": "uv"}, "fields must be an integer"),
        ({"fields": ["u", "u"]}, "different names"),
        ({"fields": 2, "n_interior": 100}, "systems and periodic sides need"),
        ({"domain": pde.Box(0, 1, periodic=True)}, "boundary must be None"),
        ({"domain": pde.Ball(np.zeros(5)), "method": "cells"}, "at most four coordinates"),
        ({"interior": lambda x, u: np.log(u.value)}, "not finite at the start"),
        ({"interior": lambda x, u: u.gradient}, "one real number for each point"),
        ({"guess": lambda x: x}, r"guess\(x\) must have shape"),
        ({"tol": 1e-18}, "tol must be at least"),
    ],
)
def test_bad_input_is_named(options, message):
    problem = {"interior": lambda x, u: u.laplacian, "boundary": zero, "domain": SQUARE}
    with pytest.raises((ValueError, TypeError), match=message):
        pde.solve(**problem | options)


@pytest.mark.parametrize(
    ("interior", "boundary", "in_time"),
    [
        (lambda x, u: u.laplacian - 1, None, False),
        (lambda x, u: u.laplacian + 2 * np.pi**2 * u.value, lambda x, u: u.value, False),
        (lambda x, u: u.dt - u.laplacian, None, True),
        (lambda x, u: u.dtt - u.laplacian, lambda x, u: u.value, True),
    ],
    ids=["no boundary", "resonance", "heat without ends", "wave without a speed"],
)
def test_a_problem_with_many_solutions_is_refused(interior, boundary, in_time):
    where = {"domain": pde.Box([0, 0], [1, 1])}
    if in_time:
        where = {
            "domain": pde.SpaceTime(pde.Box(0, 1), (0, 0.7)),
            "initial": lambda s, u: u.value - np.sin(np.pi * s[:, 0]),
        }
    with pytest.raises(ConvergenceError, match="do not single out one solution"):
        pde.solve(interior, boundary, rng=0, **where)


def test_a_system_checks_its_guess_and_asks_for_one_field():
    arguments = {
        "interior": lambda x, u, v: [u.value**2 - 1, v.value**2 - 4],
        "boundary": None,
        "domain": pde.Box(0, 1),
        "fields": ("u", "v"),
        "rng": 0,
    }
    solution = pde.solve(**arguments, guess=[0.8, -1.5])
    assert np.allclose(solution([0.3]), [[1, -2]], atol=1e-3)
    with pytest.raises(ValueError, match="guess must be 1 or 2 numbers"):
        pde.solve(**arguments, guess=[1, 2, 3])
    with pytest.raises(ValueError, match=r"guess\(x\) must have shape"):
        pde.solve(**arguments, guess=lambda x: x[:, 0])
    with pytest.raises(ValueError, match=r"solution\['u'\].plot\(\)"):
        solution.plot()
