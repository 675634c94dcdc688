"""Categories, gaps, labels and formulas."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from optinfer import graphs


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    (a, b, e), site = rng.standard_normal((3, 300)), rng.choice(["east", "north", "west"], 300)
    y = np.where(site == "north", 2 * a, 0) + 3 * (site == "west") + 0.01 * e
    columns = {"a": a, "b": b, "site": site, "y": y, "sign": np.where(b > 0, "plus", "minus")}
    return pd.DataFrame(columns).assign(shift=rng.choice(["day", "night", "dawn"], 300))


def test_categories_as_ancestors_and_targets(frame):
    graph = pickle.loads(pickle.dumps(graphs.discover(frame, targets=["y", "sign", "shift"])))
    assert graph.ancestors == {"y": {"a", "site"}, "sign": {"b"}, "shift": set()}
    assert not graph.redundant
    expected = {("a", "[site=north]"): 2, ("[site=west]",): 3}
    assert graph["y"].formula.terms == pytest.approx(expected, abs=0.01)
    new = {"a": [1, 1, 1], "site": ["north", "west", None], "b": [1, -1, np.nan]}
    np.testing.assert_allclose(graph["y"].predict(new), [2, 3, np.nan], atol=0.01)
    assert graph["sign"].predict(new).tolist() == ["plus", "minus", None]
    with pytest.raises(ValueError, match="holds 'south', but its categories are"):
        graph["y"].predict({"a": [1], "site": ["south"]})


def test_numbered_categories_and_a_target_of_three_levels(frame):
    third = pd.Categorical(np.digitize(frame.a, [-0.5, 0.5]))
    relation = graphs.discover(frame[["a", "b"]].assign(third=third), targets="third")["third"]
    assert relation.ancestors == {"a"}
    assert relation.predict({"a": [-1, 0, 1]}).tolist() == [0, 1, 2]


@pytest.mark.parametrize("share", [0.005, 0.25])
def test_gaps_cost_only_the_rows_that_a_relation_lacks(share):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((400, 12))
    x[:, 10] = x[:, 0] + 0.3 * x[:, 10]  # It could stand in where column 0 is missing.
    x[:, 11] = x[:, 0] * x[:, 1] + x[:, 2]
    x[rng.random(x.shape) < share] = np.nan
    graph = graphs.discover(x, targets=[5, 11])
    assert graph.ancestors == {5: set(), 11: {0, 1, 2}}
    assert graph[11].error < 1e-10
    assert graph[11].n_rows >= 0.9 * np.isfinite(x[:, [0, 1, 2, 11]]).all(axis=1).sum()


@pytest.mark.parametrize("ranks", [False, True])
def test_a_target_that_is_constant_on_the_complete_rows_predicts_that_constant(frame, ranks):
    table = {"a": np.where(frame.index < 10, np.nan, frame.a), "y": np.minimum(frame.index, 7)}
    assert graphs.discover(table, ranks=ranks)["y"].predict({"a": [0.0]}) == pytest.approx([7])


def test_one_lag_or_number_stands_for_a_list_of_one(frame):
    table = {0: frame.a, 1: frame.b, 2.5: np.roll(frame.a, 1) + 0.3 * frame.b}
    graph = graphs.discover(table, lags=1, candidates=graphs.Lag(0, 1), targets=2.5)
    assert graph.ancestors == {2.5: {graphs.Lag(0, 1)}}


def test_equations_leave_out_rows_with_gaps():
    angle = np.linspace(0, 6, 100)
    table = {"x": np.where(angle < 5, np.cos(angle), np.nan), "y": np.sin(angle)}
    assert str(graphs.implicit_relations(table)) == "[x^2 + y^2 - 1 = 0]"


def test_series_are_matched_by_their_index(frame):
    table = {"a": frame.a, "twice": (2 * frame.a).sort_values()}
    assert str(graphs.discover(table)["twice"].formula) == "twice = 2 a"
    edges = [graphs.Known("square", "root", np.square)]
    guess = {"root": frame.a.sort_values()}
    root = graphs.complete({"square": frame.a**2}, edges, guess=guess).table["root"]
    np.testing.assert_allclose(root, frame.a, atol=1e-2)


@settings(max_examples=15)
@given(st.integers(0, 2**32))
def test_formulas_are_in_the_units_of_the_table(seed):
    rng = np.random.default_rng(seed)
    units = 10 ** rng.uniform(-6, 6, 3)
    a, b, c = units[:, None] * (rng.standard_normal((3, 100)) + rng.uniform(-3, 3, (3, 1)))
    terms = {("a", "b"): -2 / (units[0] * units[1]), ("c",): 3 / units[2], (): 5}
    y = terms["a", "b"] * a * b + terms["c",] * c + 5
    formula = graphs.discover({"a": a, "b": b, "c": c, "y": y}, targets="y")["y"].formula
    assert formula.terms == pytest.approx(terms, rel=1e-6)


def test_how_formulas_print(frame):
    def formula(y, x=frame.a, **options):
        return str(graphs.discover({"x": x, "y": y}, targets="y", **options)["y"].formula)

    assert formula(1 - frame.a**2) == "y = -x^2 + 1"
    assert formula(1e6 + 0.25 + frame.a) == "y = x + 1000000.25"
    assert formula(frame.a**2, 2450000 + frame.a) == "y = (x - 2450000)^2"
    assert formula(np.sin(3 * frame.a)) == formula(frame.a, ranks=True) == "None"
