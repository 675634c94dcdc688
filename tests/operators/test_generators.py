"""The data generators, each against a solver written another way."""

import numpy as np
import pytest
import scipy.sparse as sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp
from scipy.sparse.linalg import spsolve

from optinfer import examples
from optinfer.examples import operator_solvers as solvers

NAMES = ["burgers", "darcy", "advection1", "advection2", "helmholtz", "navier_stokes"]


@pytest.mark.parametrize("name", NAMES)
def test_a_smaller_set_starts_a_larger_one(name):
    generate = getattr(examples, f"{name}_pairs")
    small, large = generate(2, rng=3), generate(5, rng=3)
    for first, second in zip(small, large, strict=True):
        assert_allclose(first, second[:2], atol=1e-12)
    assert not np.allclose(generate(2, rng=4)[1], small[1], atol=0)
    with pytest.raises(ValueError, match="n_pairs"):
        generate(0)
    with pytest.raises(MemoryError, match="fewer"):
        generate(10**12)


def test_burgers_matches_time_stepping():
    U, V = examples.burgers_pairs(1, resolution=1024, rng=0)
    k = 2 * np.pi * np.arange(513)
    decay, state = np.exp(-0.1 / (2 * np.pi) * k**2 / 2000), np.fft.rfft(U[0])

    def rate(w):
        return -0.5j * k * np.fft.rfft(np.fft.irfft(w) ** 2)

    for _ in range(2000):
        guess = decay * (state + rate(state) / 2000)
        state = decay * (state + rate(state) / 4000) + rate(guess) / 4000
    assert_allclose(V[0], np.fft.irfft(state), atol=1e-5)


def test_burgers_inputs_have_the_stated_variance():
    U, _ = examples.burgers_pairs(1000, rng=0)
    variance = 2 * np.sum(625 / ((2 * np.pi * np.arange(1, 1000)) ** 2 + 25) ** 2)
    assert U.var() == pytest.approx(variance, rel=0.1)


def test_burgers_refuses_a_viscosity_it_cannot_resolve():
    with pytest.raises(ValueError, match="too small"):
        examples.burgers_pairs(20, viscosity=1e-4, rng=0)


def test_darcy_has_the_torsion_value_and_conserves_flux():
    assert solvers.solve_darcy(np.ones((1, 85, 85)))[0, 42, 42] == pytest.approx(
        0.0736713, rel=2e-4
    )
    (a,), (v,) = examples.darcy_pairs(1, resolution=85, rng=0)
    assert set(np.unique(a)) == {3, 12}

    def divergence(a, v):
        return np.diff((a[1:] + a[:-1]) / 2 * np.diff(v, axis=0), axis=0)[:, 1:-1] * 84**2

    assert_allclose(divergence(a, v) + divergence(a.T, v.T).T, -1, rtol=1e-8)


def test_advection_carries_waves_half_way():
    U, V = examples.advection1_pairs(50, rng=0)
    assert_array_equal(V, np.roll(U, 20, axis=1))
    U, V = examples.advection2_pairs(50, resolution=201, rng=0)
    assert_array_equal(V[:, :-1], np.roll(U[:, :-1], 100, axis=1))


def test_helmholtz_matches_a_direct_finite_element_solve():
    (speed,), (field,) = examples.helmholtz_pairs(1, resolution=41, rng=0)
    h, middle = 1 / 40, np.r_[1, np.full(39, 2.0), 1]
    stiffness = sparse.diags([-1, middle, -1], [-1, 0, 1], shape=(41, 41)) / h
    mass = sparse.diags([1, 2 * middle, 1], [-1, 0, 1], shape=(41, 41)) * h / 6
    matrix = sparse.kron(stiffness, mass) + sparse.kron(mass, stiffness)
    matrix = matrix - sparse.kron(mass, mass) @ sparse.diags((1000 / speed.ravel()) ** 2)
    load = np.zeros((41, 41))
    load[14:27, -1] = np.r_[h / 2, np.full(11, h), h / 2]
    assert_allclose(field.ravel(), spsolve(matrix.tocsc(), load.ravel()), atol=1e-7)


def test_navier_stokes_matches_an_adaptive_solver_of_the_convective_form():
    (forcing, initial), _ = examples.navier_stokes_pairs(2, resolution=32, rng=0)
    k1, k2 = np.meshgrid(*[np.fft.fftfreq(32, 1 / 32)] * 2, indexing="ij")
    squared = k1**2 + k2**2

    def rate(_, flat):
        w = np.fft.fft2(flat.reshape(32, 32))
        psi = w / np.maximum(squared, 1)
        u, v, wx, wy, laplacian = np.fft.ifft2(
            [1j * k2 * psi, -1j * k1 * psi, 1j * k1 * w, 1j * k2 * w, -squared * w]
        ).real
        return (forcing - u * wx - v * wy + laplacian / 40).ravel()

    truth = solve_ivp(rate, (0, 10), initial.ravel(), rtol=1e-8, atol=1e-11).y[:, -1]
    ours = solvers.solve_navier_stokes(forcing[None], initial, 1 / 40, 10, n_steps=10)
    assert np.linalg.norm(ours.ravel() - truth) < 1e-4 * np.linalg.norm(truth)
