"""The default search on systems whose structure is known."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import threadpoolctl
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

from optinfer import examples, graphs


def normal(d, n=400, seed=0):
    return np.random.default_rng(seed).standard_normal((d, n))


def dependent(system, **options):
    options = {"targets": system.ancestors, "candidates": system.inputs, **options}
    return graphs.discover(system.table, **options)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_algebraic_examples(number, seed):
    system = examples.algebraic_system(number, rng=seed)
    graph = graphs.discover(system.table, targets=system.ancestors)
    assert graph.ancestors == system.ancestors


def test_chemistry_is_quadratic_and_exact():
    system = examples.ethylene_hydrogenation(rng=0)
    graph = dependent(system)
    assert graph.ancestors == system.ancestors
    assert {relation.kernel for relation in graph.relations.values()} == {"quadratic"}
    assert graph.redundant == (tuple(system.ancestors),)  # Hydrogen is conserved.


def test_errors_of_numerical_derivatives_draw_in_no_bystanders():
    system, t = examples.ethylene_hydrogenation(rng=1), np.linspace(0, 5, 50)
    for name in system.inputs:
        spline = CubicSpline(t, system.table[name].reshape(50, 50), axis=1)
        system.table[f"d{name}/dt"] = spline(t, 1).ravel()
    assert dependent(system).ancestors == system.ancestors


def test_fput_neighbours():
    system = examples.fput_chain(n_masses=5, n_rows=500, rng=0)
    assert dependent(system).ancestors == system.ancestors


def test_an_acceleration_that_stands_in_for_a_position_is_exchanged():
    system = examples.fput_chain(rng=1)
    found = graphs.discover(system.table, targets=["a1", "a8"]).ancestors
    assert found == {name: system.ancestors[name] for name in found}


def test_network_with_far_more_quadratic_terms_than_rows():
    system = examples.reaction_network(n_species=60, n_rows=500, rng=0)
    targets = list(system.ancestors)[:8]
    found = dependent(system, targets=targets).ancestors
    assert found == {name: system.ancestors[name] for name in targets}


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize(
    ("shape", "function", "kernel", "ancestors"),
    [
        (np.positive, lambda x: x[0] - 0.5 * x[3], "linear", {0, 3}),
        (np.positive, lambda x: x[0] * x[1], "quadratic", {0, 1}),
        (np.positive, lambda x: x[0] * x[1] * x[2], "nonlinear", {0, 1, 2}),
        (np.positive, lambda x: np.sin(4 * x[2]), "nonlinear", {2}),
        (np.positive, lambda x: 1.0 * (x[1] > 1.3), "nonlinear", {1}),
        (np.sign, lambda x: x[0] * x[1] * x[2], "nonlinear", {0, 1, 2}),
        (np.exp, lambda x: x[0] / x[1], "nonlinear", {0, 1}),
        (np.reciprocal, lambda x: np.tanh(x[0]) + np.arctan(x[1]), "nonlinear", {0, 1}),
    ],
)
def test_functions_of_inputs_of_any_shape(shape, function, kernel, ancestors, noise):
    x = shape(normal(6))
    y = function(x)
    y = y + noise * y.std() * normal(1, seed=1)[0]
    relation = graphs.discover(np.vstack([x, y]).T, targets=6)[6]
    assert (relation.kernel, relation.ancestors) == (kernel, ancestors)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, shape: rng.standard_normal(shape),
        lambda rng, shape: rng.lognormal(0, 1.5, shape),
        lambda rng, shape: rng.standard_cauchy(shape),
        lambda rng, shape: rng.random(shape) < 0.3,
    ],
)
def test_independent_columns_show_no_edges(draw):
    rng = np.random.default_rng(0)
    tables = (draw(rng, (60, 5)) for _ in range(20))
    assert sum(bool(graphs.discover(table, workers=1).edges) for table in tables) <= 1


def test_outliers_that_meet_in_one_row_make_no_edge():
    x = normal(4)
    x[:2, 7] = 1e3
    assert np.corrcoef(x)[0, 1] > 0.99
    assert not graphs.discover(x.T).edges


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.sampled_from(["stepwise", "inflection"]))
def test_units_and_order_do_not_matter(seed, method):
    rng = np.random.default_rng(seed)
    table = examples.random_system(n_inputs=3, n_outputs=2, n_rows=120, rng=rng).table
    table["copy"] = table["w0"]
    rows, names = rng.permutation(120), rng.permutation(list(table)).tolist()
    factors = rng.choice([-1, 1], 6) * 10 ** rng.uniform(-200, 200, 6)
    changed = np.column_stack([table[name][rows] + rng.normal(0, 100) for name in names]) * factors
    found = graphs.discover(changed, method=method).ancestors
    renamed = {names[j]: {names[i] for i in ancestors} for j, ancestors in found.items()}
    assert renamed == graphs.discover(table, method=method).ancestors


@pytest.fixture(scope="module")
def table():
    a, b, c, d, e = normal(5)
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "y": 50 + 10 * (a * b + c + 0.05 * e)})


def test_edges_can_be_restricted(table):
    def ancestors(**options):
        loose = graphs.Stepwise(max_error=0.9)
        return graphs.discover(table, targets="y", method=loose, **options).ancestors

    assert ancestors() == {"y": {"a", "b", "c"}}
    assert ancestors(forbidden=[("c", "y")]) == {"y": {"a", "b"}}
    assert ancestors(forbidden=[("y", "c")]) == {"y": {"a", "b", "c"}}
    assert ancestors(allowed=[("c", "y"), ("d", "y"), ("y", "a")]) == {"y": {"c"}}
    assert ancestors(candidates=["a", "b"]) == {"y": {"a", "b"}}
    assert ancestors(kernels="linear") == {"y": {"c"}}
    assert ancestors(kernels="nonlinear") == {"y": {"a", "b", "c"}}
    assert ancestors(clusters=[["c", "d"]]) == {"y": {"a", "b", "c", "d"}}
    assert ancestors(clusters=[["c", "y"]]) == {"y": {"a", "b"}}


@pytest.mark.parametrize("method", ["stepwise", "threshold", "inflection"])
def test_no_candidates(table, method):
    assert not graphs.discover(table, allowed=[], method=method).edges


def test_redundant_columns():
    a, b, c, d = normal(4)
    table = {"a": a, "b": b, "sum": a + b, "c": c, "celsius": d, "fahrenheit": 32 + 1.8 * d}
    graph = graphs.discover(table | {"y": c * d})
    assert graph.redundant == (("a", "b", "sum"), ("celsius", "fahrenheit"))
    assert graph["y"].ancestors == {"c", "celsius", "fahrenheit"}
    assert graph["celsius"].ancestors == {"fahrenheit"}


def test_two_stages_find_clusters_and_then_the_weak_tie():
    u, v, w, *errors = normal(7, 800)
    v = v + 0.5 * (u**2 - 1)
    table = {"u1": u + 0.1 * errors[0], "u2": u + 0.1 * errors[1], "w": w}
    table |= {"v1": v + 0.1 * errors[2], "v2": v + 0.1 * errors[3]}
    stages = graphs.discover_in_stages(table)
    assert stages.within.clusters == [("u1", "u2"), ("v1", "v2")]
    assert stages.between["v1"].ancestors == {"u1", "u2"}
    assert not stages.between["w"].ancestors
    assert {edge.source[0] == edge.target[0] for edge in stages.edges[:4]} == {True}


@pytest.mark.parametrize("method", ["stepwise", graphs.Inflection(threshold=1)])
@pytest.mark.parametrize("kernels", ["quadratic", "nonlinear"])
def test_prediction_on_new_rows(table, method, kernels):
    graph = graphs.discover(table, targets=["y", "d"], method=method, kernels=kernels)
    graph = pickle.loads(pickle.dumps(graph))
    a, b, c, d = np.random.default_rng(2).uniform(-1, 1, (4, 3000))
    new = {"d": d, "c": c, "b": b, "a": a}
    assert np.std(graph["y"].predict(new) - (50 + 10 * (a * b + c))) < 0.25
    assert list(graph.predict(new)) == ["y"]
    np.testing.assert_allclose(graph["d"].predict(new), np.full(3000, table.d.mean()))
    np.testing.assert_array_equal(graph["y"].predict(table.values), graph["y"].predict(table))
    with pytest.raises(ValueError, match="no column 'a'"):
        graph["y"].predict({"b": b, "c": c})


def test_error_estimates_that_of_new_rows(table):
    relation = graphs.discover(table, targets="y")["y"]
    assert relation.error == pytest.approx(0.25 / table.y.var(), rel=0.2)


def test_ranks_see_through_monotone_changes_and_predict_in_the_original_units():
    x, e = normal(2)
    table = {"x": np.exp(3 * x), "y": np.exp(x + 0.05 * e)}
    relation = graphs.discover(table, ranks=True)["y"]
    assert (relation.kernel, relation.ancestors) == ("linear", {"x"})
    np.testing.assert_allclose(relation.predict({"x": [1, 8]}), [1, 2], rtol=0.05)


def test_workers_and_threads_change_nothing(table):
    def run(workers):
        curve = graphs.discover(table, rng=0, workers=workers)["y"].curve
        return [*curve.noise_ratio, *curve.z_score]

    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(run, [1, 2, 3])
    np.testing.assert_allclose(others, [first, first], rtol=1e-9)


def test_blas_gets_its_threads_back(table):
    with threadpoolctl.threadpool_limits(2, "blas"):
        before = threadpoolctl.threadpool_info()
        graphs.discover(table, targets="y", kernels="linear")
        assert threadpoolctl.threadpool_info() == before


def test_predictions_stay_tame_beyond_the_rows():
    rng = np.random.default_rng(0)
    x, w = rng.standard_normal((2, 500))
    table = {"x": x, "w": w, "y": rng.normal(np.tanh(2 * x) * w, 0.1)}
    far = {"x": np.array([-4.5, 4.5, 0.5]), "w": np.array([1, 1, 4.5])}
    predicted = graphs.discover(table, targets="y")["y"].predict(far)
    assert np.abs(predicted).max() < 5
    assert predicted[2] == pytest.approx(4.5 * np.tanh(1), abs=0.3)
