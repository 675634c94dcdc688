"""The default on large models: windows, merged bins and the proved stand-ins."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
import scipy.special
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint

from optinfer import intervals, models
from optinfer._errors import ConvergenceError
from optinfer._nnls import nnls
from optinfer.intervals import confidence_interval
from optinfer.intervals.arguments import make_request
from optinfer.intervals.methods.reduction import choice, part_for
from optinfer.models.base import structure_of
from optinfer.models.fitting.solvers.sparse import SparseSolver

QUICK = intervals.Calibrated(effort=0.25)


def blur(m, p, width):
    distance = np.abs(np.arange(m)[:, None] + 0.5 - (np.arange(p) + 0.5) * m / p) / width
    return scipy.special.ndtr(0.5 / width - distance) - scipy.special.ndtr(-0.5 / width - distance)


def box(p, first, width):
    return 1.0 * ((np.arange(p) >= first) & (np.arange(p) < first + width))


def part_of(model, y, h):
    quantity = structure_of(model).quantity(h)
    request = make_request(model, quantity, model.check_data(y), confidence_level=0.9)
    return part_for(request, 0).request


def on_off(m, p):
    K = np.block([[blur(m, p, 4), 0.05 * np.eye(m)], [np.zeros((m, p)), np.eye(m)]])
    return models.LinearPoisson(K)


NARROW = models.LinearGaussian(blur(120, 240, 1), sigma=3, bounds=(0, np.inf))
H = box(240, 100, 8)
MODELS = {
    "narrow": NARROW,
    "wide": models.LinearGaussian(blur(120, 240, 4), sigma=np.linspace(1, 4, 120), bounds=(0, 500)),
    "counts": models.LinearPoisson(blur(300, 240, 6), background=0.5),
    "on-off": on_off(100, 140),
    "correlated": models.LinearGaussian(
        NARROW.K, cov=0.3 ** np.abs(np.subtract.outer(*2 * [np.arange(120)])), bounds=(0, np.inf)
    ),
}


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 2**32))
def test_every_truth_has_a_twin_in_the_smaller_model(name, seed):
    model, rng = MODELS[name], np.random.default_rng(seed)
    x = rng.uniform(0, 500, 240) * (rng.random(240) < rng.uniform(0.02, 0.5))
    h = box(240, 70, 12)
    part = part_of(model, model.predict(x), h)
    K, y = part.structure.mean.matrix, part.y[0] - part.structure.mean.offset
    assert K.size < 0.3 * model.K.size
    stacked = np.vstack([K, part.h.matrix])
    unit = stacked / np.linalg.norm(stacked, axis=0)
    twin = nnls(unit, target := np.append(y, h @ x))[0]
    assert twin.min() >= 0 and np.linalg.norm(unit @ twin - target) < 1e-6


@pytest.mark.parametrize("name", MODELS)
def test_smaller_model_has_the_law_of_the_summed_data_and_loses_little(name):
    model, x, h = MODELS[name], np.full(240, 60.0), box(240, 70, 12)
    exact, part = (
        part_of(model, model.predict(x), h),
        part_of(model, model.simulate(x, 2000, rng=0), h),
    )
    noise, mean = part.structure.noise, exact.y[0]
    assert noise.deviance(mean, part.y).mean() == pytest.approx(noise.size, rel=0.03)
    lengths = np.ptp(replace(part, y=part.y[:8]).extremes(3.84).values, axis=-1)
    whole = confidence_interval(model, model.simulate(x, 2000, rng=0)[:8], h, method="osb")
    assert lengths.mean() < 1.05 * whole.length.mean()


def test_window_needs_no_order_and_no_units():
    rng = np.random.default_rng(0)
    rows, columns, units = rng.permutation(120), rng.permutation(240), 10 ** rng.uniform(-6, 6, 240)
    mixed = models.LinearGaussian((NARROW.K * units)[rows][:, columns], sigma=3, bounds=(0, np.inf))
    y = np.arange(120.0)
    plain, other = part_of(NARROW, y, H), part_of(mixed, y[rows], (H * units)[columns])
    assert sorted(plain.y[0]) == sorted(other.y[0])


def test_far_information_is_kept(monkeypatch):
    monkeypatch.setattr(choice, "_SMALL", 0)
    # The rows of a polynomial are all nearly proportional, and their differences are the signal.
    t = np.linspace(10, 11, 400)[:, None]
    model = models.LinearPoisson(t ** np.arange(3), bounds=(-1e4, 1e4))
    y = model.predict(np.array([50.0, 3, 1]))
    whole = confidence_interval(model, y, [0, 0, 1], method="osb").length
    assert np.ptp(part_of(model, y, [0, 0, 1]).extremes(3.84).values) < 1.03 * whole
    # A known total ties the functional to every bin.
    total = LinearConstraint(np.ones(60), 600, 600)
    tied = models.LinearGaussian(np.eye(60), sigma=1, bounds=(0, np.inf), constraints=total)
    assert part_of(tied, np.full(60, 10.0), box(60, 0, 30)).structure.noise.size == 60


def test_interval_keeps_the_meaning_of_its_fields_and_agrees_with_the_pvalue():
    y = NARROW.simulate(np.full(240, 30.0), rng=1)
    ci = confidence_interval(NARROW, y, H, confidence_level=0.9, rng=0)
    osb = confidence_interval(NARROW, y, H, confidence_level=0.9, method="osb")
    assert ci.method == "calibrated"
    assert ci.low <= osb.low < osb.high <= ci.high
    assert (ci.estimate, ci.goodness_of_fit) == (osb.estimate, osb.goodness_of_fit)
    assert intervals.llr(NARROW, y, H, [ci.low, ci.high]) == pytest.approx(ci.threshold)
    for end, threshold in zip(ci, ci.threshold, strict=True):
        test = intervals.pvalue(NARROW, y, H, end, n_draws=3000, rng=0)
        assert test.statistic == pytest.approx(threshold)
        assert 0.06 < test.pvalue < 0.15
    again = confidence_interval(
        pickle.loads(pickle.dumps(NARROW)), y, H, confidence_level=0.9, rng=0, workers=1
    )
    assert tuple(again) == tuple(ci)


def test_covers_with_spikes_at_the_edge_of_the_window():
    rows = part_of(NARROW, np.arange(120.0), H).y[0].astype(int)
    x = np.zeros(240)
    x[[2 * rows[0] - 3, 2 * rows[-1], 2 * rows[-1] + 8]] = 1e5
    x[[99, 103, 108]] = 60
    study = intervals.coverage_study(
        NARROW, x, H, method=QUICK, confidence_level=0.68, n_replicates=100, lengths=False, rng=0
    )
    assert np.min(study.coverage) > 0.68 - 2 * np.sqrt(0.68 * 0.32 / 100)


def test_one_sided_limits_of_several_observations_and_functionals():
    model = models.LinearPoisson(NARROW.K, background=0.5)
    y, h = model.simulate(np.full(240, 5.0), 2, rng=0), [box(240, 0, 6), box(240, 150, 6)]
    options = {"confidence_level": 0.8, "alternative": "less"}
    ci = confidence_interval(model, y, h, method=QUICK, rng=0, **options)
    osb = confidence_interval(model, y, h, method="osb", **options)
    assert (ci.low == 0).all()
    assert (osb.high <= ci.high + 1e-6).all()
    assert (ci.high < 1.4 * osb.high).all()


def test_sparse_model_gets_the_interval_of_its_neighbourhood():
    K = scipy.sparse.csr_array(np.where(NARROW.K > 1e-7, NARROW.K, 0))
    small = models.LinearGaussian(K, sigma=3, bounds=(0, np.inf))
    large = models.LinearGaussian(scipy.sparse.block_diag([K] * 9), sigma=3, bounds=(0, np.inf))
    y = large.simulate(np.full(9 * 240, 30.0), rng=0)
    found = confidence_interval(large, y, np.pad(H, (0, 8 * 240)), method=QUICK, rng=0)
    expected = confidence_interval(small, y[:120], H, method=QUICK, rng=0)
    assert found.method == "calibrated"
    assert tuple(found) == pytest.approx(tuple(expected), rel=0.02)
    total = confidence_interval(large, y, np.ones(9 * 240))
    assert total.method == "ssb"
    ends = intervals.llr(large, y, np.ones(9 * 240), list(total))
    assert ends == pytest.approx(total.threshold, rel=1e-3)


def test_a_huge_array_that_is_mostly_zeros_is_fitted_as_sparse():
    model = models.LinearGaussian(np.eye(2300), sigma=1, bounds=(0, np.inf))
    assert isinstance(model.solver, SparseSolver)
    found = confidence_interval(model, np.full(2300, 9.0), box(2300, 5, 1), method="osb")
    assert tuple(found) == pytest.approx((9 - 1.96, 9 + 1.96), abs=1e-3)


@pytest.mark.parametrize("cone_fails", [False, True])
def test_sparse_ends_of_a_bright_spectrum_match_the_dense_ones(cone_fails, monkeypatch):
    def fail(*arguments):
        raise ConvergenceError

    K = np.where(NARROW.K > 1e-7, NARROW.K, 0)
    model = models.LinearGaussian(K, sigma=1, bounds=(0, np.inf))
    y, h = model.simulate(1e4 * (1 + np.sin(np.arange(240) / 30)) ** 2, rng=0), box(240, 50, 99)
    expected, structure = confidence_interval(model, y, h, method="osb"), structure_of(model)
    if cone_fails:
        monkeypatch.setattr(SparseSolver, "_extreme", fail)
    solver, level = SparseSolver(structure, structure.noise), expected.threshold[0]
    found = solver.extremes(y[None], structure.quantity(h), level, relative=True)
    assert found.values[0, 0] == pytest.approx(tuple(expected), abs=2e-3 * expected.length)


@pytest.mark.parametrize(("counts", "name"), [(False, "conditional"), (True, "ssb")])
def test_proved_method_stands_in_and_is_named(counts, name, monkeypatch):
    monkeypatch.setattr(choice, "_AFFORDABLE", 10)
    K, h = blur(20, 30, 1), box(30, 10, 6)
    model = models.LinearPoisson(K) if counts else models.LinearGaussian(K, sigma=4, bounds=(0, 99))
    y = model.simulate(np.full(30, 25.0), rng=0)
    ci = confidence_interval(model, y, h)
    assert ci.method == name
    assert tuple(ci) == pytest.approx(tuple(confidence_interval(model, y, h, method=name)))
    assert intervals.pvalue(model, y, h, ci.high).pvalue == pytest.approx(0.05, rel=0.05)
    study = intervals.coverage_study(
        model, np.full(30, 25.0), h, n_replicates=9, lengths=False, rng=0
    )
    assert np.min(study.coverage) == 1
    whole = confidence_interval(model, y, h, method=replace(QUICK, reduce=False), rng=0)
    assert whole.method == "calibrated"
    assert whole.length < ci.length


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_columns_that_differ_only_in_small_entries_stay_apart(scale):
    K, h = np.repeat(NARROW.K, 2, axis=1), box(480, 200, 16) * np.tile([1, 2], 240)
    shapes = [
        part_of(models.LinearPoisson(K), np.ones(120), factor * h).structure.mean.matrix.shape
        for factor in (1, scale)
    ]
    assert shapes[0] == shapes[1]


@pytest.mark.parametrize(("size", "brightness"), [(200, 1e4), (200, 1e6), (3000, 1e4)])
def test_a_bright_resolved_spectrum_gets_nearly_the_classical_interval(size, brightness):
    blur = np.exp(-0.5 * (np.arange(-6, 7) / 0.6) ** 2)
    K = scipy.sparse.diags_array(blur, offsets=range(-6, 7), shape=(size, size)).tocsc()
    model, h = models.LinearGaussian(K, sigma=1, bounds=(0, np.inf)), np.arange(size) // 8 == 12
    y = model.simulate(np.full(size, brightness), rng=0)
    classical = 2 * 1.96 * np.linalg.norm(scipy.sparse.linalg.spsolve(K, 1.0 * h))
    ci = intervals.confidence_interval(model, y, 1.0 * h, rng=0)
    assert ci.length == pytest.approx(1.04 * classical, rel=0.05)
    assert ci.goodness_of_fit.dof == 0
