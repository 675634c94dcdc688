import pickle

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from optinfer import examples, graphs, kernels
from optinfer.graphs import Known, Unknown


def with_gaps(table, share, rng):
    return {k: np.where(rng.random(len(v)) < share, np.nan, v) for k, v in table.items()}


def test_circuit_laws_from_sparse_currents_and_voltages():
    circuit = examples.nonlinear_circuit(n_rows=100, measured=0.5, rng=0)
    result = graphs.complete(circuit.table, circuit.edges)
    grid = np.linspace(-1, 1, 9)
    for name, law in circuit.laws.items():
        np.testing.assert_allclose(result.functions[name](grid), law(grid), atol=0.03)
    for name in "iv":
        np.testing.assert_allclose(result.table[name], circuit.truth[name], atol=0.02)
        seen = ~result.missing[name]
        np.testing.assert_array_equal(result.table[name][seen], circuit.table[name][seen])
        assert not result.std[name][seen].any()
        errors = np.abs(result.table[name] - circuit.truth[name])
        assert np.mean((errors < 2 * result.std[name])[~seen]) > 0.85
    assert len(result.plot().axes) == 5


@pytest.mark.parametrize("unit", [1, 1e6])
def test_gaps_are_filled_forwards_and_backwards(unit):
    rng = np.random.default_rng(0)
    x, w = rng.uniform(1, 3, (2, 100))
    truth = {"x": x / unit, "w": w, "y": unit * np.log(1 + x), "z": unit * np.log(1 + x) * w}
    table = with_gaps(truth, 0.2, rng)
    kept = {name: column.copy() for name, column in table.items()}
    result = graphs.complete(table, [Unknown("y", "x"), Known("z", ["y", "w"], np.multiply)])
    result = pickle.loads(pickle.dumps(result))
    determined = sum(result.missing.values()) == 1
    for name, column in truth.items():
        np.testing.assert_allclose(result.table[name][determined], column[determined], rtol=1e-3)
        np.testing.assert_array_equal(table[name], kept[name])
    undetermined = result.missing["w"] & result.missing["z"]
    np.testing.assert_allclose(result.std["w"][undetermined], w.std(), rtol=0.3)


@pytest.mark.parametrize("kernel", [None, kernels.Matern(length_scale=2.0)])
def test_noise_level_and_error_bars_match_the_simulation(kernel):
    rng = np.random.default_rng(1)
    x = rng.uniform(-3, 3, 400)
    y = np.sin(x) + 0.1 * rng.standard_normal(400)
    table = {"x": x} | with_gaps({"y": y}, 0.5, rng)
    result = graphs.complete(table, [Unknown("y", "x", derivative="slope", kernel=kernel)])
    gaps = result.missing["y"]
    assert result.noise[0] == ("y", pytest.approx(0.1, rel=0.15))
    assert np.std((result.table["y"] - y)[gaps] / result.std["y"][gaps]) == pytest.approx(1, 0.2)
    assert np.std(result.table["slope"] - np.cos(x)) < 0.1
    assert result.functions["y"](1.0) == pytest.approx(np.sin(1), abs=0.05)


@pytest.mark.parametrize("noise", [0, 0.02])
def test_two_std_hold_about_95_percent_of_a_pendulums_entries(noise):
    t = np.linspace(0, 8, 60)
    swing = solve_ivp(
        lambda _, s: [s[1], -np.sin(s[0])], (0, 8), [2, 0], "DOP853", t, rtol=1e-11, atol=1e-12
    )
    truth = {"angle": swing.y[0], "speed": swing.y[1], "force": -np.sin(swing.y[0])}
    edges = [
        Unknown("angle", "t", derivative="speed"),
        Unknown("speed", "t", derivative="force"),
        Unknown("force", "angle"),
    ]
    scores = []
    for rng in map(np.random.default_rng, range(3)):
        seen = {k: truth[k] + rng.normal(0, noise, len(t)) for k in ("angle", "speed")}
        result = graphs.complete({"t": t} | with_gaps(seen, 0.6, rng), edges)
        for name, gaps in ((k, result.missing[k]) for k in truth):
            scores.extend(np.abs(result.table[name] - truth[name])[gaps] / result.std[name][gaps])
    assert np.mean(np.less(scores, 2)) > 0.92
    # Exact data get wider bars than they need, as no noise level falls below 1e-5.
    assert np.median(scores) > (0.25 if noise else 0.05)


def test_guess_picks_a_branch():
    edges = [Known("y", "x", np.square)]
    for sign in (1, -1):
        result = graphs.complete({"y": [1, 4, 9.0]}, edges, guess={"x": sign})
        np.testing.assert_allclose(result.table["x"], sign * np.array([1, 2, 3]), rtol=1e-3)


TABLE = {"x": [1, 2, 3.0, 4], "y": [1, np.nan, 3, 4]}


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        (lambda: [Unknown("y", "X")], "'X' is never measured"),
        (lambda: [Known("z", "x", np.sin)], "'y' has gaps, but no edge"),
        (lambda: [Unknown("y", "y")], "other variables"),
        (lambda: [Unknown("y", "x")] * 2, "two unknown functions"),
        (lambda: [Known("y", "x", lambda x: 1.0)], "must return . values"),
        (lambda: [Known("y", "x", lambda x: np.log(x - 2.5))], "not finite in row 0"),
    ],
)
def test_bad_structure(edges, message):
    with pytest.raises(ValueError, match=message):
        graphs.complete(TABLE, edges())
