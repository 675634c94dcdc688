"""Every array argument of the samplers, in every form and with every fault."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from optinfer import sampling

BOX = {"A": [[1, 0], [0, 1], [-1, 0], [0, -1], [1, 1]], "b": [3, 3, 0, 0, 5]}
DISC = sampling.Ellipsoid([[1, 0], [1, 2]], [1, 3], 2)
FACES = {"accepts": {"b": "inf", "x0": "longer"}, "names": {"A": "A|x0"}}
STARTS = {"x0": [[1, 1], [2, 1]]}

CASES = {
    "vaidya_walk": (partial(sampling.vaidya_walk, n_steps=9, rng=0), BOX | STARTS, FACES),
    "hit_and_run": (partial(sampling.hit_and_run, n_steps=9, rng=0), BOX | STARTS, FACES),
    "vgs_sample": (partial(sampling.vgs_sample, DISC, 9, rng=0), BOX, FACES),
    "bounding_polytope": (partial(sampling.bounding_polytope, DISC, n_random=2, rng=0), BOX, FACES),
    "chebyshev_center": (sampling.chebyshev_center, BOX, {"accepts": {"b": "inf", "A": "wider"}}),
    "chain_starts": (
        sampling.chain_starts,
        {"center": [1, 1], "ends": [[0, 0], [3, 2]]},
        {"names": {"center": "center|ends"}},
    ),
    "Ellipsoid": (
        partial(sampling.Ellipsoid, radius=2),
        {"K": DISC.K, "y": DISC.y},
        {"accepts": {"K": "wider"}},
    ),
    "contains": (
        DISC.contains,
        {"points": [[1, 1], [9, 9]]},
        {"accepts": {"points": "axes longer"}},
    ),
    "effective_sample_size": (
        sampling.effective_sample_size,
        {"draws": [[i % 7, i // 3] for i in range(30)]},
        {"accepts": {"draws": "longer wider"}},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_arrays(sweep, name):
    call, arrays, options = CASES[name]
    sweep(call, arrays, **options)


A = pd.DataFrame(BOX["A"], list("pqrst"), ["u", "v"])
B, START = pd.Series([3, 2, 0, 0, 4], A.index), pd.Series({"u": 1.5, "v": 0.25})
K, Y = pd.DataFrame(DISC.K, ["k", "l"], A.columns), pd.Series(DISC.y, ["k", "l"])
LINE = pd.DataFrame([[1, 3]], columns=A.columns)

LABELLED = {
    "b and x0": lambda turn: sampling.vaidya_walk(A, turn(B), turn(START), 9, rng=0).points,
    "A_eq": lambda turn: (
        sampling.hit_and_run(A, B, None, 9, A_eq=turn(LINE), b_eq=[3], rng=0).points
    ),
    "A and y": lambda turn: (
        sampling.vgs_sample(sampling.Ellipsoid(K, turn(Y), 2), 9, A=turn(A), b=B, rng=0).points
    ),
    "contains": lambda turn: sampling.Ellipsoid(K, Y, 1).contains(turn(START)),
    "plot": lambda turn: (
        sampling.hit_and_run(A, B, None, 9, rng=0).plot(turn(START)).lines[0].get_ydata()
    ),
    "chain_starts": lambda turn: sampling.chain_starts(START, turn(K).sort_index()),
}


@pytest.mark.parametrize("name", LABELLED)
def test_labels_are_matched(name):
    def reverse(table):
        return table.iloc[::-1] if table.ndim == 1 else table.iloc[::-1, ::-1]

    np.testing.assert_allclose(LABELLED[name](reverse), LABELLED[name](lambda table: table))


def test_labels_that_disagree_are_refused():
    with pytest.raises(ValueError, match="the labels of b must match"):
        sampling.chebyshev_center(A, B.rename({"p": "other"}))


@pytest.mark.parametrize(
    ("A_eq", "cause"), [([[0.1, 0]], "contradict row 0 of A$"), ([[0, 0]], "row 0 of A_eq")]
)
def test_an_equality_that_no_point_meets_is_named(A_eq, cause):
    square = np.vstack([np.eye(2), -np.eye(2)])
    with pytest.raises(ValueError, match=f"empty.*{cause}"):
        sampling.hit_and_run(square, np.ones(4), None, 9, A_eq=A_eq, b_eq=[1])


def test_a_list_of_series_is_matched_by_label():
    ends = [pd.Series({"v": 3.0, "u": 0.0}), pd.Series({"u": 6.0, "v": 0.0})]
    starts = sampling.chain_starts(pd.Series({"u": 2.0, "v": 1.0}), ends, 2)
    assert starts.tolist() == [[1, 2], [4, 0.5]]
