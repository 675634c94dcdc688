import numpy as np
import pytest
from numpy.testing import assert_allclose

from optinfer import pde


def control(t, x, value, gradient):
    return -np.einsum("ij,ij->i", gradient, gradient)


def test_the_control_problem_in_100_dimensions():
    def terminal(x):
        return np.log(0.5 + 0.5 * np.sum(x**2, axis=1))

    result = pde.solve_hjb(control, terminal, np.zeros(100), n_steps=10, n_paths=400, rng=0)
    assert_allclose([result.value, result.check], 4.589992, rtol=4e-3)
    assert "fresh paths" in repr(result)


def test_a_linear_solution_with_every_argument_in_use():
    # V = a·x − |a|² (T − t) + (T² − t²) / 2, up to the Euler sum for the last term.
    a, x0 = np.array([1.0, -0.5, 0.25]), np.array([1.0, 2, 3])
    result = pde.solve_hjb(
        lambda t, *rest: control(t, *rest) + t, lambda x: x @ a, x0,
        horizon=2, diffusion=0.3, n_steps=10, n_paths=100, rng=0,
    )  # fmt: skip
    assert_allclose([result.value, result.check], a @ x0 - 2 * a @ a + 1.8, atol=2e-3)
    assert_allclose(result.gradient, a, atol=2e-3)


def test_discounting_a_constant():
    result = pde.solve_hjb(
        lambda t, x, value, gradient: -value, lambda x: np.ones(len(x)), [0, 0],
        n_steps=10, n_paths=50, rng=0,
    )  # fmt: skip
    assert_allclose(result.value, 1.1**-10, rtol=1e-4)


def test_bad_functions_are_named():
    with pytest.raises(ValueError, match=r"terminal\(x\) must have shape"):
        pde.solve_hjb(control, lambda x: x, [0, 0])
    with pytest.raises(ValueError, match="hamiltonian must return shape"):
        pde.solve_hjb(lambda t, x, v, p: p, lambda x: x[:, 0], [0, 0])


def test_a_hamiltonian_that_returns_nothing_is_named():
    with pytest.raises(ValueError, match="hamiltonian must return"):
        pde.solve_hjb(lambda *_: None, lambda x: x[:, 0], [0, 0], n_steps=2, n_paths=20)
