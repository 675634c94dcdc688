"""The interior-point solver for simulations, against the exact active-set engine."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from optinfer import intervals, models
from optinfer.models.fitting.solvers import banded, choice, interior
from optinfer.models.fitting.solvers.base import Options
from optinfer.models.fitting.solvers.interior import InteriorFits
from optinfer.models.functional import Quantity


def problem(seed):
    """Return a model of any shape, noise, bounds and units; a truth; and a functional."""
    rng = np.random.default_rng(seed)
    m, p = rng.integers(4, 45, 2)
    distance = np.linspace(0, 1, m)[:, None] - np.linspace(0, 1, p)
    K = np.exp(-0.5 * (distance / rng.uniform(0.02, 0.2)) ** 2)
    K[:, rng.random(p) < 0.05] = 0
    x = 10 ** rng.uniform(-1, 4) * rng.random(p) * (rng.random(p) < rng.uniform(0.2, 1.5))
    kind, units = rng.choice(4, p, p=[0.8, 0.1, 0.05, 0.05]), 10 ** rng.uniform(-5, 5, p)
    lower, upper = np.where(kind == 2, x, 0), np.choose(kind, [np.inf, 2 * x + 1, x, np.inf])
    h = rng.choice([1.0, -0.5], p, p=[0.8, 0.2]) * (np.abs(np.arange(p) - p / 2) < 1 + p / 6)
    if rng.random() < 0.5:
        bounds = (lower / units, upper / units)
        model = models.LinearPoisson(K * units, background=rng.choice([0, 2]), bounds=bounds)
    else:
        bounds = (np.where(kind == 3, -np.inf, lower) / units, upper / units)
        model = models.LinearGaussian(K * units, sigma=1, bounds=bounds)
    return model, x / units, h * units


def both_ways(model, x, h, n=40, workers=1):
    solver = model.solver
    draws = solver.draw(x, n, np.random.default_rng(0))
    fits = InteriorFits(solver.K, model.background if solver.discrete else None, solver.space)
    quantity, options = Quantity(h, solver.space), Options(True, workers, x[None])
    exact = solver.profile(draws, quantity, h @ x, points=True)
    return *fits.rough_profile(draws, quantity, np.full(n, h @ x), options), exact


@settings(max_examples=80, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
@example(235020)
@example(155)
def test_llrs_are_close_and_never_much_too_small(seed):
    rough, doubtful, exact = both_ways(*problem(seed))
    error = np.delete(rough.llr - exact.llr, doubtful)
    assert (np.abs(error) < 5e-3).all()
    assert (error[np.delete(rough.llr, doubtful) > 0] > -2e-3).all()


def test_costly_fits_of_the_ascent_are_right_to_about_a_tenth(monkeypatch):
    monkeypatch.setattr(interior, "_COSTLY", 0)
    errors = []
    for seed in range(60):
        rough, doubtful, exact = both_ways(*problem(seed))
        errors.append(np.square(np.delete(rough.llr - exact.llr, doubtful)).sum() / 40)
    assert 0.01 < np.sqrt(max(errors)) < 0.25


def test_a_large_tangent_projects_a_batch_as_the_engine_does():
    K = np.exp(-0.5 * (np.arange(120)[:, None] - np.arange(480) / 4) ** 2)
    x, h = 5 * np.sin(np.arange(480) / 40).clip(0) ** 2, 1.0 * (np.arange(480) // 40 == 1)
    tangent = models.LinearPoisson(K).solver.tangent(x)
    targets, h = tangent.draw(x, 3, np.random.default_rng(0)), Quantity(h, tangent.space)
    found = tangent.profile(targets, h, 100.0, points=True).slice_x
    assert "core" not in vars(tangent)
    exact = np.vstack([tangent.profile(y[None], h, 100.0, points=True).slice_x for y in targets])
    assert (found - exact) @ tangent.K.T == pytest.approx(0, abs=0.01)
    assert h(found) == pytest.approx(100.0, rel=1e-4)


def test_it_seldom_fails():
    assert np.mean([np.isnan(both_ways(*problem(seed))[0].llr) for seed in range(60)]) < 0.05


def test_a_draw_does_not_depend_on_its_batch_or_the_threads():
    few, many = both_ways(*problem(3), n=21)[0], both_ways(*problem(3), n=70, workers=2)[0]
    assert np.array_equal(few.llr, many.llr[:21])
    assert np.array_equal(few.slice_x, many.slice_x[:21])


@pytest.mark.parametrize("strength", [0.0, 0.7])
def test_ties_of_counts_stay_exact(strength):
    model, x, h = models.LinearPoisson(np.eye(30), background=0.5), np.full(30, 9.0), np.eye(30)[:1]
    x[0], solver = strength, model.solver
    draws, h = solver.draw(x, 300, np.random.default_rng(0)), Quantity(h, solver.space)
    found = solver.profile(draws, h, strength, near=x[None], rough=True).llr
    common = draws[:, 0] == 2
    assert found[common] == pytest.approx(solver.profile(draws, h, strength).llr[common], abs=1e-9)


def test_large_banded_counts_match_the_engine(monkeypatch):
    K = np.exp(-0.5 * (np.arange(150)[:, None] - np.arange(300) / 2) ** 2)
    x, h = 400 * np.sin(np.arange(300) / 20).clip(0) ** 2, 1.0 * (np.arange(300) // 10 == 15)
    exact = models.LinearPoisson(K)
    monkeypatch.setattr(choice, "_LARGEST_COUNTS", 0)
    monkeypatch.setattr(banded, "_STEP_PRICE", 1)
    large, y = models.LinearPoisson(K), exact.simulate(x, rng=0)
    expected, found = (intervals.confidence_interval(m, y, h, method="osb") for m in (exact, large))
    assert "core" not in vars(large.solver)
    assert tuple(found) == pytest.approx(tuple(expected), rel=1e-6)
    assert found.goodness_of_fit.statistic == pytest.approx(expected.goodness_of_fit.statistic)
    assert found.goodness_of_fit.dof == pytest.approx(expected.goodness_of_fit.dof, abs=5)
    assert intervals.llr(large, y, h, -1.0) == np.inf


@pytest.mark.parametrize("counts", [False, True])
def test_a_flat_background_keeps_the_steps_cheap(counts):
    K = np.exp(-0.5 * (np.arange(90)[:, None] - np.arange(135) / 1.5) ** 2)
    x, h = 200 * np.sin(np.arange(136) / 15 + 1).clip(0) ** 2, 1.0 * (np.arange(136) // 8 == 12)
    both = np.column_stack([np.full(90, 0.1), K])
    model = (
        models.LinearPoisson(both)
        if counts
        else models.LinearGaussian(both, sigma=1, bounds=(0, None))
    )
    rough, doubtful, exact = both_ways(model, x, h)
    assert len(doubtful) <= 2
    assert np.delete(rough.llr - exact.llr, doubtful) == pytest.approx(0, abs=5e-3)
    assert np.delete(rough.slice_x - exact.slice_x, doubtful, 0) @ both.T == pytest.approx(
        0, abs=0.5
    )
    assert InteriorFits(both, None, model.space).work < 90**3 / 6
