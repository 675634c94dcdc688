import pickle

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from optinfer import examples, graphs, kernels
from optinfer.graphs import Known, Unknown


def with_gaps(table, share, rng):
    return {k: np.where(rng.random(len(v)) < share, np.nan, v) for k, v in table.items()}


def assert_calibrated(problem, seeds, least_median=0.25):
    """Each variable's filled entries lie within two std, and the bars are not far too wide."""
    scores = {}
    for rng in map(np.random.default_rng, range(seeds)):
        table, edges, truth = problem(rng)
        result = graphs.complete(table, edges)
        for name, true in truth.items():
            gaps = result.missing[name]
            errors = np.abs(result.table[name] - true)[gaps]
            scores.setdefault(name, []).extend(errors / result.std[name][gaps])
    for name, z in scores.items():
        assert np.mean(np.less(z, 2)) >= 0.92, name
    assert np.median(np.concatenate(list(scores.values()))) > least_median
    return result


@pytest.mark.parametrize(("noise", "tolerance"), [(0, 2e-3), (0.01, 0.05)])
def test_circuit_laws_from_sparse_currents_and_voltages(noise, tolerance):
    circuit = examples.nonlinear_circuit(n_rows=100, measured=0.5, noise=noise, rng=0)
    hidden = {name: true for name, true in circuit.truth.items() if name not in ("t", "source")}
    result = assert_calibrated(lambda _: (circuit.table, circuit.edges, hidden), 1, 0.15)
    grid = np.linspace(-1, 1, 9)
    for name, law in circuit.laws.items():
        np.testing.assert_allclose(result.functions[name](grid), law(grid), atol=tolerance)
    for name in "iv":
        np.testing.assert_allclose(result.table[name], circuit.truth[name], atol=tolerance)
        seen = ~result.missing[name]
        np.testing.assert_array_equal(result.table[name][seen], circuit.table[name][seen])
        assert not result.std[name][seen].any()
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

    def problem(rng):
        seen = {k: truth[k] + rng.normal(0, noise, len(t)) for k in ("angle", "speed")}
        return {"t": t} | with_gaps(seen, 0.6, rng), edges, truth

    assert_calibrated(problem, 3, 0.35 if noise else 0.15)


def test_a_noisy_input_does_not_bias_a_growth_law():
    t = np.linspace(-4, 4, 80)
    size = 1 / (1 + np.exp(-t))
    edges = [Unknown("size", "t", derivative="rate"), Unknown("rate", "size")]

    def problem(rng):
        table = {"t": t} | with_gaps({"size": rng.normal(size, 0.01)}, 0.6, rng)
        return table, edges, {"size": size, "rate": size * (1 - size)}

    result = assert_calibrated(problem, 3)
    assert result.measurement_noise == {"size": pytest.approx(0.01, rel=0.3)}
    assert result.functions["rate"](0.5) == pytest.approx(0.25, abs=0.015)


@pytest.mark.parametrize(("passed_on", "error"), [(0.1, 0), (0, 0.1), (0.1, 0.1)])
def test_noise_that_passes_on_is_told_from_errors_of_measurement(passed_on, error):
    def problem(rng):
        x = rng.uniform(-2, 2, 300)
        y = rng.normal(x / 2, passed_on)
        z = rng.normal(np.tanh(2 * y), 0.03)
        table = {"x": x} | with_gaps({"y": rng.normal(y, error), "z": z}, 0.3, rng)
        return table, [Unknown("y", "x"), Unknown("z", "y")], {"y": y, "z": z}

    result = assert_calibrated(problem, 1)
    assert dict(result.noise)["y"] == pytest.approx(passed_on, abs=0.02)
    assert result.measurement_noise["y"] == pytest.approx(error, abs=0.025)
    grid = np.linspace(-0.8, 0.8, 9)
    np.testing.assert_allclose(result.functions["z"](grid), np.tanh(2 * grid), atol=0.06)


@pytest.mark.parametrize("error", [0, 0.1])
def test_the_error_of_an_input_shows_in_the_edges_that_share_it(error):
    def problem(rng):
        x = rng.uniform(-2, 2, 150)
        table = {"x": rng.normal(x, error), "a": rng.normal(np.sin(2 * x), 0.05)}
        edges = [Unknown("a", "x"), Unknown("b", "x"), Known("e", "x", np.exp)]
        return table | {"b": rng.normal(x**3, 0.05)}, edges, {"e": np.exp(x)}

    result = assert_calibrated(problem, 1, 0.25 if error else -1)
    assert result.measurement_noise == ({"x": pytest.approx(0.1, rel=0.2)} if error else {})
    assert error or result.std["e"].max() < 1e-4


def test_many_gaps_in_one_place_do_not_pass_for_data():
    def problem(rng):
        x = rng.uniform(0, 4, 200)
        y = rng.normal(x**2, 0.05)
        return {"x": x, "y": np.where(x > 2.5, np.nan, y)}, [Unknown("y", "x")], {"y": y}

    result = assert_calibrated(problem, 3, 0.15)
    assert result.functions["y"](3.5) == pytest.approx(12.25, rel=0.2)


def test_errors_allow_for_a_second_branch_and_for_the_top_of_a_curve():
    def problem(rng):
        x = rng.uniform(-2, 2, 100)
        truth = {"x": x, "y": rng.normal(np.cos(x), 0.02)}
        return with_gaps(truth, 0.3, rng), [Unknown("y", "x")], truth

    assert_calibrated(problem, 3)


def test_errors_are_wider_near_a_kink():
    def problem(rng):
        x = rng.uniform(-2, 2, 80)
        truth = {"y": np.abs(x - 0.3)}
        return {"x": x} | with_gaps(truth, 0.4, rng), [Unknown("y", "x")], truth

    assert_calibrated(problem, 20, 0.04)


def test_a_cycle_and_a_sum_of_unknown_functions():
    def problem(rng):
        x, w = rng.uniform(0.5, 2, (2, 80))
        truth = {"y": x**2, "total": rng.normal(np.sin(3 * x) + w**2, 0.05)}
        table = {"x": rng.normal(x, 0.01), "w": w, "x2": x}
        table |= with_gaps(truth | {"y": rng.normal(x**2, 0.01)}, 0.3, rng)
        edges = [Unknown("y", "x"), Unknown("x", "y"), Unknown("a", "x2"), Unknown("b", "w")]
        return table, [*edges, Known("total", ["a", "b"], np.add)], truth

    assert assert_calibrated(problem, 1).std["total"].max() < 0.15


def test_what_nothing_determines_has_a_huge_error():
    result = graphs.complete({"t": [1.0, 2]}, [Known("y", "x", lambda x: 2 * x)])
    assert min(result.std["x"].min(), result.std["y"].min()) > 10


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
