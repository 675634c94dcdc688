"""Recovery between meshes, against functions known in closed form."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from optinfer import examples, kernels
from optinfer.operators import Functionals, Grid, KernelOperator, Points, Recovery, relative_errors

CLOUD = np.random.default_rng(0).uniform(size=(400, 2))
SMOOTH = kernels.Matern(4.5, 0.5)


def wave(mesh):
    x, y = mesh.points.T
    return (20 + np.sin(2 * np.pi * x) * np.exp(y)).reshape(1, *mesh.shape)


@pytest.mark.parametrize(
    "source", [Grid((20, 15)), Grid((20, 15), periodic=(True, False)), Points(CLOUD)]
)
@pytest.mark.parametrize(
    "target", [Grid((7, 9), bounds=(0.1, 0.9)), Points(0.1 + 0.8 * CLOUD[:30])]
)
def test_recovery_interpolates(source, target):
    assert_allclose(Recovery(source, target, kernel=SMOOTH)(wave(source)), wave(target), atol=1e-3)


def test_the_grid_shortcut_equals_the_dense_solve():
    grid, kernel = Grid((8, 6)), kernels.Matern(1.5, 0.3)
    values = np.random.default_rng(0).normal(size=(3, 8, 6, 2))
    target = np.vstack([CLOUD[:20], [[0, 0], [1, 1]]])
    dense = Recovery(grid.points, target, kernel=kernel)(values.reshape(3, 48, 2))
    assert_allclose(Recovery(grid, target, kernel=kernel)(values), dense, atol=1e-7)


@given(size=st.integers(2, 30), periodic=st.booleans(), level=st.floats(-1e6, 1e6))
def test_refining_keeps_the_nodes_and_constants(size, periodic, level):
    coarse, fine = Grid(size, periodic=periodic), Grid(2 * size - (not periodic), periodic=periodic)
    recover = Recovery(coarse, fine, kernel=kernels.Matern(1.5, 0.3))
    values = np.random.default_rng(size).normal(size=(2, size))
    assert_allclose(recover(values)[:, ::2], values, atol=1e-6)
    assert_allclose(recover(values + level), recover(values) + level, atol=1e-8)


def test_derivatives_and_integrals():
    grid, x = Grid(30), np.linspace(0.2, 0.8, 5)
    values = np.exp(grid.points.T)
    slopes = Recovery(grid, kernels.Measurements(x, gradient=1.0), kernel=SMOOTH)(values)
    assert_allclose(slopes[0], np.exp(x), rtol=1e-4)
    nodes, weights = np.polynomial.legendre.leggauss(8)
    integral = Recovery(grid, Functionals([weights / 2], (nodes + 1) / 2), kernel=SMOOTH)(values)
    assert integral.item() == pytest.approx(np.e - 1, rel=1e-6)


def fourier(size, count):
    grid = Grid(size, periodic=True)
    phases = 2 * np.pi * np.outer(np.arange(1, count + 1), grid.axes[0])
    return Functionals(np.vstack([np.cos(phases), np.sin(phases)]) / size, grid)


def test_prediction_from_and_onto_unseen_measurements(burgers, fitted):
    baseline = -fitted.score(*burgers[2:])
    U, V = (part[300:] for part in examples.burgers_pairs(400, resolution=256, rng=0))
    fine, coefficients = Grid(256, periodic=True), fourier(256, 12)
    some = np.sort(np.random.default_rng(0).choice(256, 150, replace=False))
    for inputs, input_mesh, outputs, output_mesh in [
        (U, fine, V, fine),
        (U[:, ::8], Grid(32, periodic=True), V[:, some], fine.points[some]),
        (U[:, some], fine.points[some], V @ coefficients.weights.T, coefficients),
        (U @ coefficients.weights.T, coefficients, V[:, ::4], None),
    ]:
        mean, std = fitted.predict(
            inputs, input_mesh=input_mesh, output_mesh=output_mesh, return_std=True
        )
        assert relative_errors(mean, outputs).mean() < 1.3 * baseline
        assert np.mean(np.abs(mean - outputs) < 1.96 * std) > 0.85


def test_training_on_functionals_and_scattered_points(burgers, fitted):
    U, V, U_new, V_new = burgers
    coefficients, grid = fourier(64, 10), Grid(64, periodic=True)
    order = np.random.default_rng(0).permutation(64)
    operator = KernelOperator(input_mesh=coefficients, output_mesh=grid.points[order])
    operator.fit(U @ coefficients.weights.T, V[:, order])
    mean = operator.predict(U_new, input_mesh=grid, output_mesh=grid)
    assert relative_errors(mean, V_new).mean() < -1.3 * fitted.score(U_new, V_new)


def test_channels_in_different_units(burgers):
    U, V, U_new, V_new = burgers

    def split(u):
        return np.stack([1e-6 * u[:, ::2].clip(min=0), 1e6 * u[:, ::2].clip(max=0)], axis=-1)

    operator = KernelOperator(input_mesh=Grid(32, periodic=True)).fit(split(U), V)
    assert operator.preconditioner_.standardize
    assert operator.score(split(U_new), V_new) > -0.1


def test_bad_meshes(burgers, fitted):
    with pytest.raises(ValueError, match="beyond the training domain"):
        fitted.predict(burgers[2], output_mesh=np.linspace(0, 2 * np.pi, 9))
    with pytest.raises(ValueError, match="1-dimensional"):
        fitted.predict(burgers[2], output_mesh=CLOUD)
    with pytest.raises(ValueError, match="same periods"):
        fitted.predict(burgers[2], output_mesh=Grid(8, bounds=(0, 0.5), periodic=True))
    with pytest.raises(ValueError, match="periodic domain"):
        fitted.predict(burgers[2], output_mesh=kernels.Measurements([0.5], gradient=1.0))
    with pytest.raises(TypeError, match=r"use Grid\(\(32, 32\)\)"):
        fitted.predict(burgers[2], output_mesh=(32, 32))
    with pytest.raises(ValueError, match="lower < upper"):
        Grid(4, bounds=(1, 0))
    with pytest.raises(ValueError, match=r"shape \(k, 4\)"):
        Functionals(np.ones((2, 5)), Grid(4))


def test_numbers_of_axes_are_not_taken_for_flags():
    with pytest.raises(TypeError, match="periodic must be True or False"):
        Grid((4, 5), periodic=[0, 1])
