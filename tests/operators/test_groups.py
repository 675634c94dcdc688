"""Groups, channels, trajectories, labels and nested options."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV

from optinfer import ConvergenceError, kernels
from optinfer.operators import (
    CholeskyPreconditioner,
    Grid,
    KernelOperator,
    PCAPreconditioner,
    regression,
    relative_errors,
)

KERNEL = kernels.Matern(2.5, 2.0)
X = np.arange(32) / 32


def plain(**options):
    return KernelOperator(**{"kernel": KERNEL, "preconditioner": "none", "nugget": 1e-6} | options)


def waves(count, n_times, seed=0, step=0.002):
    """Travelling waves, of shape (count, n_times, 32)."""
    rng, k = np.random.default_rng(seed), np.arange(1, 5)[:, None]
    sizes, phases = rng.normal(size=(count, 1, 4, 1)) / k, rng.uniform(0, 7, (count, 1, 4, 1))
    places = X - step * np.arange(n_times)[:, None, None]
    return (sizes * np.sin(2 * np.pi * k * places + phases)).sum(axis=2)


def test_inducing_points_among_near_twins_know_their_error():
    U, new = waves(20, 20).reshape(-1, 32), waves(100, 1, seed=1)[:, 0]
    operator = plain(nugget=1e-9, n_inducing=100).fit(U, np.tanh(U))
    assert 0.5 < operator.cv_error_ / -operator.score(new, np.tanh(new)) < 2


def test_twins_are_found_in_a_part_of_the_rows():
    U = np.r_[waves(4, 20, step=0.001).reshape(-1, 32), waves(150, 1, seed=1)[:, 0]]
    U = np.random.default_rng(0).permutation(U)
    assert plain().fit(U, np.tanh(U)).n_groups_ <= 160


def logistic(count, n_times, seed=0):
    """Exact solutions of u′ = u (1 − u)."""
    return 1 / (1 + np.exp(1 + waves(count, 1, seed) - 0.1 * np.arange(n_times)[:, None]))


@pytest.mark.parametrize("small_fit", [0, 2000])
@pytest.mark.parametrize("options", [{}, {"kernel": kernels.Linear()}, {"n_inducing": 12}])
def test_held_out_error_is_that_of_refitting_without_the_group(options, small_fit, monkeypatch):
    monkeypatch.setattr(regression, "_SMALL_FIT", small_fit)
    rng = np.random.default_rng(0)
    U, groups = rng.normal(size=(50, 3)), rng.permutation(np.repeat(range(5), [1, 4, 4, 11, 30]))
    V = 2 + np.sin(U)
    operator = plain(nugget=1e-3, **options).fit(U, V, groups=groups)
    expert = operator._model.experts[0]
    x, kernel = expert.feature_map(U), operator.kernel_
    gram = kernel(x)
    noise = 1e-3 * gram.diagonal().mean() * np.eye(50)
    if "n_inducing" in options:
        cross = kernel(expert.regression.points, x)
        gram = cross.T @ np.linalg.solve(kernel(expert.regression.points), cross)
        noise += (1 - gram.diagonal().mean()) * np.eye(50)
    guesses = np.empty_like(V)
    for out in groups == np.arange(5)[:, None]:
        weights = np.linalg.solve((gram + noise)[~out][:, ~out], V[~out] - V.mean(axis=0))
        guesses[out] = gram[out][:, ~out] @ weights + V.mean(axis=0)
    assert operator.n_groups_ == 5
    assert operator.cv_error_ == pytest.approx(relative_errors(guesses, V).mean())


@pytest.mark.parametrize("shuffle", [False, True])
def test_snapshots_are_found_and_bands_cover_new_trajectories(shuffle):
    U, U_new = waves(20, 8).reshape(-1, 32), waves(200, 1, seed=1)[:, 0]
    U = np.random.default_rng(0).permutation(U) if shuffle else U
    operator = KernelOperator().fit(U, np.tanh(2 * U))
    mean, std = operator.predict(U_new, return_std=True)
    assert operator.n_groups_ == 20
    assert 0.9 < np.mean(np.abs(mean - np.tanh(2 * U_new)) < 1.96 * std) < 0.99
    assert operator.cv_error_ == pytest.approx(-operator.score(U_new, np.tanh(2 * U_new)), rel=0.4)
    assert plain().fit(U, np.tanh(2 * U), groups=range(160)).cv_error_ < operator.cv_error_ / 20


def test_other_kinds_of_twins():
    rng = np.random.default_rng(0)
    copies = rng.permutation(np.repeat(waves(30, 1)[:, 0], 4, axis=0))
    copies += 0.01 * rng.normal(size=copies.shape)
    assert plain().fit(copies, copies**2).n_groups_ == 30
    paths, order = waves(10, 7, step=0.13), rng.permutation(60)
    before, after = paths[:, :-1].reshape(-1, 32), paths[:, 1:].reshape(-1, 32)
    assert plain().fit(before[order], after[order]).n_groups_ == 10
    U = waves(12, 6).reshape(-1, 32)
    assert plain(symmetries="shifts").fit(U, U**2).n_groups_ == 12


@pytest.mark.parametrize("dimension", [1, 2, 3, 8])
def test_independent_inputs_are_left_alone(dimension):
    rng = np.random.default_rng(0)
    parameters = rng.uniform(size=(200, dimension))
    for p in (parameters, parameters[parameters[:, 0].argsort()]):
        U = p @ rng.normal(size=(dimension, 20))
        assert plain().fit(U, np.sin(U)).n_groups_ is None


def test_regimes_are_no_groups():
    rng = np.random.default_rng(0)
    U = rng.normal(size=(200, 6)) + 10 * rng.normal(size=(4, 6))[rng.integers(4, size=200)]
    assert plain().fit(U, np.sin(U)).n_groups_ is None


@settings(max_examples=4)
@given(seed=st.integers(0, 1000))
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"input_mesh": Grid(32), "output_mesh": Grid(32), "output_components": 10},
        dict.fromkeys(["input_mesh", "output_mesh"], Grid(32, periodic=True))
        | {"symmetries": "shifts", "patches": 1},
    ],
)
def test_units_of_channels_do_not_matter(options, seed):
    a, b = waves(2 * 45, 1, seed).reshape(2, 45, 32)
    U, V = np.stack([a, b], axis=-1), np.stack([a * b, np.sin(b)], axis=-1)
    into, out = 10 ** np.random.default_rng(seed).uniform(-5, 5, (2, 2))
    expected = KernelOperator(**options).fit(U[:40], V[:40]).predict(U[40:], return_std=True)
    operator = KernelOperator(**options).fit(into * U[:40], out * V[:40])
    assert_allclose(operator.predict(into * U[40:], return_std=True) / out, expected, atol=1e-4)


def test_a_small_channel_survives_compression():
    U = np.random.default_rng(0).normal(size=(60, 4))
    shapes = np.cos(np.outer(range(2), np.linspace(0, 3, 200)))
    V = np.stack([U[:, :2] @ shapes, 1e-9 * U[:, 2:] @ shapes], axis=1)
    operator = KernelOperator().fit(U[:50], V[:50])
    assert relative_errors(operator.predict(U[50:])[:, 1], V[50:, 1]).max() < 1e-6


def test_rollouts_follow_the_solution_and_know_their_error():
    paths = [path[: 6 + k % 6] for k, path in enumerate(logistic(30, 11))]
    operator, truth = KernelOperator().fit_trajectories(paths), logistic(100, 16, seed=1)
    mean, std = operator.rollout(truth[:, 0], 15, return_std=True)
    assert_array_equal(mean[:, 0], truth[:, 0])
    assert_allclose(operator.rollout(truth[0, 0], 1)[1], operator.predict(truth[0, 0]))
    error = relative_errors(mean[:, 6], truth[:, 6]).mean()
    assert error < 0.02
    assert (len(operator.rollout_error_), operator.n_groups_) == (10, 30)
    assert operator.rollout_error_[5] == pytest.approx(error, rel=0.7)
    assert operator.cv_error_ == pytest.approx(operator.rollout_error_[0], rel=0.7)
    assert 0.9 < np.mean(np.abs(mean - truth)[:, 1:] <= 1.96 * std[:, 1:]) < 0.995


def test_one_long_trajectory():
    (path,) = waves(1, 130, step=0.031)
    operator = KernelOperator().fit_trajectories([path[:100]])
    assert_allclose(operator.rollout(path[99], 30), path[99:], atol=1e-6)


def test_bad_groups_and_trajectories():
    U = waves(12, 1)[:, 0]
    for job, message in [
        (lambda: plain().fit(U, U, groups=[1, 2]), "each of 12 pairs"),
        (lambda: plain().fit(U, U, groups=[1] * 11 + [np.nan]), "missing in row 11"),
        (lambda: plain().fit(U, U, groups=["a", "b", np.nan] * 4), "missing in row 2"),
        (lambda: plain().fit_trajectories([U, U[:3]]), "too short"),
        (lambda: plain().fit_trajectories(U), r"\(n, times, \*grid\)"),
        (lambda: plain().fit_trajectories([U, U[:, 1:]]), "number 1 has"),
        (lambda: plain().fit(U, U[:, 1:]).rollout(U, 2), "one shape"),
        (lambda: plain().fit(U, U).rollout(U, 2, return_std=True), "fit_trajectories"),
    ]:
        with pytest.raises(ValueError, match=message):
            job()
    with pytest.raises(ConvergenceError, match="blow up"):
        KernelOperator("linear").fit(U, 10 * U).rollout(U, 100)


def test_pandas_labels_are_matched(tmp_path):
    U = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=list("abc"))
    V, groups = np.sin(U).set_axis(pd.date_range("2020", periods=3), axis=1), U.a > 0
    expected = plain().fit(U.values, V.values, groups=groups.values)
    plain().fit(U, V[::-1], groups=groups[::-1]).save(tmp_path / "model")
    operator = KernelOperator.load(tmp_path / "model")
    assert operator.cv_error_ == pytest.approx(expected.cv_error_)
    assert_allclose(operator.predict(U[list("cab")] / 2), expected.predict(U.values / 2))
    assert_allclose(operator.predict(U.iloc[0, ::-1]), expected.predict(U.values[0]))
    assert operator.score(U, V.iloc[::-1, ::-1]) > -1e-3
    with pytest.raises(ValueError, match="'c' is missing"):
        operator.predict(U.rename(columns={"c": "d"}))


def test_nested_options():
    operator = plain(preconditioner=CholeskyPreconditioner(), input_mesh=Grid(32))
    operator.set_params(
        kernel__length_scale=3.0, preconditioner__kernel__nu=2.5, input_mesh__periodic=True
    )
    assert (operator.kernel, KERNEL) == (kernels.Matern(2.5, 3.0), kernels.Matern(2.5, 2.0))
    assert operator.get_params()["preconditioner__kernel__nu"] == 2.5
    assert operator.input_mesh == Grid(32, periodic=True)
    with pytest.raises(ValueError, match="cannot set kernel__nu"):
        KernelOperator().set_params(kernel__nu=0.5)
    U = waves(40, 1)[:, 0]
    grid = {"preconditioner__n_components": [1, 8]}
    search = GridSearchCV(plain(preconditioner=PCAPreconditioner()), grid, cv=2).fit(U, U)
    assert search.best_estimator_.preconditioner_.n_components == 8


def test_one_shuffled_trajectory_is_cut_in_its_own_order():
    path = logistic(1, 41)[0]
    order = np.random.default_rng(0).permutation(40)
    found = plain().fit(path[:-1][order], path[1:][order])
    given = plain().fit(path[:-1][order], path[1:][order], groups=order // 5)
    assert found.n_groups_ == 8
    assert found.cv_error_ == pytest.approx(given.cv_error_)


@pytest.mark.parametrize("axis", [1, 2])
@pytest.mark.parametrize("symmetry", ["shifts", "reflections"])
def test_symmetries_do_not_exchange_undeclared_channels(symmetry, axis):
    a, b = waves(2 * 45, 1).reshape(2, 45, 32)
    U, V = np.stack([a, b], axis=-1), np.stack([a * b, np.sin(b)], axis=-1)
    grid = Grid(32, periodic=symmetry == "shifts")
    options = {"symmetries": symmetry, "preconditioner": "none"}
    declared = plain(input_mesh=grid, output_mesh=grid, **options).fit(U[:40], V[:40])
    expected = np.moveaxis(declared.predict(U[40:]), 2, axis)
    U, V = np.moveaxis(U, 2, axis), np.moveaxis(V, 2, axis)
    assert_allclose(plain(**options).fit(U[:40], V[:40]).predict(U[40:]), expected, atol=1e-6)


def test_steps_are_linked_where_most_values_are_zero():
    paths, order = np.zeros((10, 7, 2000)), np.random.default_rng(0).permutation(60)
    paths[..., 100:132] = waves(10, 7, step=0.13)
    before, after = paths[:, :-1].reshape(60, -1), paths[:, 1:].reshape(60, -1)
    assert plain().fit(before[order], after[order]).n_groups_ == 10
