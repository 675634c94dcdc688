"""Series, groups and repeats make no edges, and hide none."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import odeint
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from bench.graphs.dependent_rows import at_times
from optinfer import graphs
from optinfer.graphs.discovery.clocks import Clock
from optinfer.graphs.discovery.whitening import Filter


def normal(n, d=4, seed=0):
    return np.random.default_rng(seed).standard_normal((n, d))


def standardised(x):
    return (x - x.mean(axis=0)) / x.std(axis=0)


SERIES = {
    "autoregressive": lambda e: lfilter([1], [1, -0.95], e, axis=0),
    "walk": lambda e: e.cumsum(axis=0),
    "drifting walk": lambda e: (e + 0.5).cumsum(axis=0),
    "smooth": lambda e: gaussian_filter1d(e, 6, axis=0),
    "batches": lambda e: np.repeat(e[::15], 15, axis=0) + 0.3 * e[::-1],
}


@pytest.mark.parametrize("kind", SERIES)
def test_series_show_the_true_edge_alone(kind):
    x = standardised(SERIES[kind](normal(240)))
    assert not graphs.discover(x, targets=[0, 3]).edges
    assert graphs.discover(x, targets=[0, 3], independent=True).edges
    x[:, 3] = x[:, 0] ** 2 + 0.3 * x[:, 3]
    relation = graphs.discover(x, targets=3)[3]
    assert (relation.ancestors, relation.dependent_rows) == ({0}, True)


@pytest.mark.parametrize("declared", [False, True])
def test_smooth_series_at_uneven_times(declared):
    rng = np.random.default_rng(0)
    times = np.sort(rng.random(200))
    options = {"time": times} if declared else {}
    assert not graphs.discover(at_times(rng, times, 8)[:, :4], targets=[0, 1], **options).edges
    x = standardised(at_times(rng, times, 25)[:, :4])
    x[:, 3] = 2 * x[:, 0] + 0.3 * x[:, 3]
    assert graphs.discover(x, targets=3, **options)[3].ancestors == {0}


def test_the_filter_for_uneven_times_whitens_and_works_in_blocks():
    rng = np.random.default_rng(0)
    times, groups = np.tile(rng.exponential(size=200).cumsum(), 2), np.repeat([0, 1], 200)
    covariance = np.exp(-abs(times[:, None] - times) / 8) * (groups[:, None] == groups)
    x = np.linalg.cholesky(covariance) @ (innovations := rng.standard_normal(400))
    filter = Clock(times, groups, is_guessed=False).fit(x)
    assert np.corrcoef(filter(x), innovations)[0, 1] > 0.98
    assert filter(x[128:], 128)[filter.reach :] == pytest.approx(filter(x)[128 + filter.reach :])


@pytest.mark.parametrize("noise", [0, 0.003])
def test_the_damping_of_a_pendulum_is_found(noise):
    def acceleration(x, v):
        return -np.sin(x) - 0.1 * v

    times = np.linspace(0, 40, 400)
    x, v = odeint(lambda y, t: [y[1], acceleration(*y)], [2, 0], times, rtol=1e-11, atol=1e-12).T
    a = acceleration(x, v) + noise * np.random.default_rng(0).normal(size=400)
    table = {"x": x, "v": v, "z": np.sin(0.37 * times), "a": a}
    assert graphs.discover(table, targets="a")["a"].ancestors == {"x", "v"}


@pytest.mark.parametrize("method", ["threshold", "inflection"])
def test_the_papers_algorithms_allow_for_series(method):
    x = standardised(normal(200).cumsum(axis=0))
    x[:, 3] = 2 * x[:, 0] + 0.2 * x[:, 3]
    graph = graphs.discover(x, method=method)
    assert graph.ancestors == {0: {3}, 1: set(), 2: set(), 3: {0}}
    assert set(graph[3].curve.ancestors[graph[3].curve.chosen]) == {0}


def test_the_papers_curve_goes_on_from_the_ancestors_that_are_confirmed():
    x = np.random.default_rng(2).standard_normal((300, 5)).cumsum(axis=0)
    x[:, 4] += 2 * x[:, 0]
    options = {"targets": 4, "method": "threshold"}
    assert graphs.discover(x, independent=True, **options)[4].ancestors == {0, 1}
    curve = graphs.discover(x, **options)[4].curve
    assert curve.ancestors[curve.chosen - 1 :] == ((0, 1), (0,), ())


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_repeats_count_once_in_any_order(jitter):
    rows = normal(50, 5)
    rows[:, 4] = rows[:, 0] ** 2 + 0.2 * rows[:, 4]
    taken = np.random.default_rng(1).permutation(np.repeat(np.arange(50), 3 + np.arange(50) % 7))
    graph = graphs.discover(rows[taken] + jitter * normal(len(taken), 5, seed=2))
    assert (graph.n_rows, graph.n_repeats) == (50, len(taken) - 50)
    assert graph.ancestors == graphs.discover(rows).ancestors
    assert graph[4].ancestors == {0}


def test_rows_that_meet_by_chance_are_kept():
    x = normal(600, 6) > 0
    x[:, 5] = x[:, 0] ^ (normal(600, 1, seed=1)[:, 0] > 1.5)
    graph = graphs.discover(x, targets=5)
    assert (graph.n_repeats, graph[5].ancestors) == (0, {0})


@pytest.mark.parametrize(
    "times",
    [
        np.arange(200) / 10,
        pd.date_range("2020", periods=200, freq="MS"),
        pd.date_range("2020", periods=200, tz="Europe/Paris"),
        pd.period_range("2020", periods=200, freq="M"),
        pd.date_range("2020", periods=200).strftime("%Y-%m-%d"),
    ],
)
def test_time_orders_shuffled_rows(times):
    frame = pd.DataFrame((normal(200) + 0.5).cumsum(axis=0)).assign(when=times)
    options = {"kernels": "linear", "targets": 0}
    shuffled = frame.sample(frac=1, random_state=0)
    assert graphs.discover(shuffled.drop(columns="when"), **options).edges
    assert not graphs.discover(shuffled, time="when", **options).edges
    assert not graphs.discover(shuffled.drop(columns="when"), time=frame.when, **options).edges
    assert graphs.discover(shuffled, time="when", lags=1, **options)[0].n_rows == 199


def test_dates_are_the_time_unasked():
    frame = pd.DataFrame(normal(200).cumsum(axis=0), index=pd.date_range("2020", periods=200))
    for table in (frame, frame.reset_index()):
        assert not graphs.discover(table.sample(frac=1, random_state=0), kernels="linear").edges


def test_groups():
    patient = np.random.default_rng(0).integers(12, size=240)
    frame = pd.DataFrame(normal(12)[patient] + 0.3 * normal(240, seed=1))
    assert graphs.discover(frame).edges
    frame[3] = 2 * frame[2] + 0.3 * frame[3]
    graph = graphs.discover(frame.assign(id=patient), groups="id", targets=[0, 1, 3])
    assert graph.ancestors == {0: set(), 1: set(), 3: {2}}


def test_lags_stay_within_groups_and_skip_missing_times():
    x, e, walk = normal(300, 3).T.reshape(3, 3, 100)
    y = lfilter([0, 0, 1], [1, -0.6], x) + lfilter([0.1], [1, -0.6], e)
    columns = {"x": x, "y": y, "walk": walk.cumsum(axis=1), "t": [range(100)] * 3}
    frame = pd.DataFrame({name: np.ravel(values) for name, values in columns.items()})
    frame = frame.assign(run=np.repeat(list("abc"), 100)).drop(50).sample(frac=1, random_state=0)
    graph = graphs.discover(frame, groups="run", time="t", lags=2)
    assert graph.ancestors == {"x": set(), "y": {("y", 1), ("x", 2)}, "walk": {("walk", 1)}}
    assert graph["y"].formula.terms == pytest.approx({(("y", 1),): 0.6, (("x", 2),): 1}, abs=0.02)
    errors = graph["y"].predict(frame) - frame.y
    assert (errors.isna().sum(), errors.std()) == (8, pytest.approx(0.1, rel=0.15))
    assert graph["y"].predict({("y", 1): [1], ("x", 2): [1]}) == pytest.approx([1.6], abs=0.05)
    assert '"x[t-2]"' in graph.to_dot()
    assert len(graph.plot().texts) == 6 + 3


def test_sorted_tables_keep_their_relations():
    a, b, z, e = normal(200).T
    table = pd.DataFrame({"a": a, "b": b, "z": z, "y": a + b + 0.2 * e})
    for key in "ay":
        assert graphs.discover(table.sort_values(key)).ancestors == graphs.discover(table).ancestors
    x = np.linspace(-3, 3, 200)
    table = {"x": x, "kink": abs(x), "step": x > 1, "wave": np.sin(2 * x) + 0.1 * e}
    assert len(graphs.discover(table, candidates="x").edges) == 3
    a, b = np.mgrid[-2:2:16j, -2:2:16j].reshape(2, -1)
    table = {"a": a, "b": b, "y": np.sin(a) * np.exp(b / 2)}
    assert graphs.discover(table, targets="y")["y"].ancestors == {"a", "b"}


def test_a_smooth_signal_is_not_filtered_away():
    t = np.linspace(0, 18, 300)
    table = {"x": np.sin(t), "z": np.cos(1.43 * t), "y": np.sin(t) ** 2 + 0.1 * normal(300)[:, 0]}
    assert graphs.discover(table, targets="y")["y"].ancestors == {"x"}


@pytest.mark.parametrize("seed", range(4))
def test_the_law_of_a_regular_motion_is_found_under_smooth_noise(seed):
    t, noise = np.linspace(0, 40, 500), np.random.default_rng(seed).normal(size=500)
    x, noise = np.sin(t + seed), gaussian_filter1d(noise, 10)
    table = {"x": x, "z": np.sin(1.37 * t), "y": x**2 + x + 0.1 * noise / noise.std()}
    assert graphs.discover(table, targets="y")["y"].ancestors == {"x"}


def test_the_filter_recovers_the_innovations_and_works_in_blocks():
    e = normal(6000, 2)
    x = lfilter([1], [1, -1.2, 0.4], e[:, 0])
    assert np.corrcoef(Filter(x, np.arange(6000))(x), e[:, 0])[0, 1] > 0.995
    table = {"x": x, "y": 3 * x + 0.1 * e[:, 1].cumsum()}
    formula = graphs.discover(table, targets="y", kernels="linear")["y"].formula
    assert formula.terms["x",] == pytest.approx(3, abs=0.004)
