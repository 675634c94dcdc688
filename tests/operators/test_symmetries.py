"""Declared symmetries hold exactly and lower the error."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from optinfer import kernels
from optinfer.operators import Grid, KernelOperator, Reflections, Rotations, Shifts, SymmetryWarning

FIXED = {"kernel": kernels.Matern(2.5, 2.0), "preconditioner": "none", "nugget": 1e-8}
BURGERS = ["shifts", Reflections(input_sign=-1, output_sign=-1)]


@pytest.fixture(scope="module")
def symmetric(burgers):
    return KernelOperator(symmetries=BURGERS).fit(burgers[0][:150], burgers[1][:150])


def test_symmetries_beat_twice_the_data(burgers, fitted, symmetric):
    assert -symmetric.score(*burgers[2:]) < -fitted.score(*burgers[2:]) / 3
    mean, std = symmetric.predict(burgers[2], return_std=True)
    assert 0.9 < np.mean(np.abs(mean - burgers[3]) < 1.96 * std) < 0.995
    fine = symmetric.predict(burgers[2][:5], output_mesh=Grid(128, periodic=True), return_std=True)
    assert_allclose(fine[1][:, ::2], std[:5], rtol=1e-2)


@given(shift=st.integers(0, 63), row=st.integers(0, 99))
def test_shifts_and_signed_reflections_commute(burgers, symmetric, shift, row):
    u = burgers[2][row]
    mean, std = symmetric.predict(u, return_std=True)
    moved = symmetric.predict(-np.roll(u[::-1], shift), return_std=True)
    assert_allclose(moved[0], -np.roll(mean[::-1], shift), atol=1e-8)
    assert_allclose(moved[1], np.roll(std[::-1], shift), rtol=1e-6)


def test_a_symmetric_input_gets_a_symmetric_output(symmetric):
    u = np.tile(np.sin(np.arange(32) * np.pi / 16) + 0.3 * np.cos(np.arange(32) * np.pi / 8), 2)
    periodic, flat = symmetric.predict([u, np.zeros(64)])
    assert_allclose(periodic[:32], periodic[32:], atol=1e-8)
    assert_allclose(flat, 0, atol=1e-8)


@pytest.mark.parametrize(
    ("shape", "symmetries", "move"),
    [
        ((5, 5), "rotations", lambda u: np.rot90(u, axes=(1, 2))),
        ((4, 6), Reflections(1), lambda u: u[:, :, ::-1]),
        ((3, 3, 3), "rotations", lambda u: np.rot90(u, axes=(1, 3))),
        ((4, 6), Shifts(1), lambda u: np.roll(u, 2, axis=2)),
        ((4, 6), "shifts", lambda u: np.roll(u, (1, 2), axis=(1, 2))),
        ((6, 6), ["shifts", "rotations", "reflections"], lambda u: np.roll(u.swapaxes(1, 2), 1, 1)),
    ],
)
def test_groups_in_several_dimensions(shape, symmetries, move):
    U, U_new = np.random.default_rng(0).normal(size=(2, 20, *shape))
    operator = KernelOperator(symmetries=symmetries, **FIXED).fit(U, U**3)
    assert_allclose(operator.predict(move(U_new)), move(operator.predict(U_new)), atol=1e-9)
    assert_allclose(operator.predict(move(U)), move(U) ** 3, atol=1e-3)


def test_outputs_on_a_coarser_grid_and_inputs_with_channels():
    U = np.random.default_rng(0).normal(size=(30, 12, 2))
    V = U.prod(axis=2)[:, ::3]
    meshes = {"input_mesh": Grid(12, periodic=True), "output_mesh": Grid(4, periodic=True)}
    operator = KernelOperator(symmetries=["shifts", "reflections"], **meshes, **FIXED).fit(U, V)
    moved = np.roll(U[:, ::-1], 4, axis=1)
    assert_allclose(operator.predict(moved), moved.prod(axis=2)[:, ::3], atol=1e-4)


def test_a_false_symmetry_is_reported(burgers):
    with pytest.warns(SymmetryWarning, match="check their signs"):
        KernelOperator(symmetries="reflections", **FIXED).fit(*burgers[:2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"symmetries": "rotations"}, "like axes"),
        ({"symmetries": Reflections(2)}, "names axis 2"),
        ({"symmetries": Rotations([0])}, "two or more"),
        ({"symmetries": [Reflections(0), Reflections(0, output_sign=-1)]}, "signs conflict"),
        (
            {"symmetries": "shifts", "input_mesh": Grid((4, 6)), "output_mesh": Grid((4, 6))},
            "periodic",
        ),
        ({"symmetries": "reflections", "input_mesh": Grid((4, 6), endpoint=False)}, "endpoint"),
        ({"symmetries": "reflections", "input_mesh": np.arange(4.0)}, "two Grid meshes"),
    ],
)
def test_impossible_symmetries(options, message):
    U = np.random.default_rng(0).normal(size=(5, 4, 6))
    with pytest.raises(ValueError, match=message):
        KernelOperator(**options).fit(U, U)
