import numpy as np
import pytest

from optinfer import examples, graphs

RNG = np.random.default_rng(0)
ANGLE, FREE, *ERRORS = RNG.uniform(0, 2 * np.pi, 400), *RNG.standard_normal((3, 400))


@pytest.mark.parametrize("noise", [0, 0.02])
def test_ellipse(noise):
    x, y = np.cos(ANGLE) + noise * ERRORS[0], 3 * (np.sin(ANGLE) + noise * ERRORS[1])
    (equation,) = graphs.implicit_relations({"y": y, "free": FREE, "x": x})
    expected = {("x", "x"): 1, ("y", "y"): 1 / 9, (): -1}
    assert equation.terms == pytest.approx(expected, rel=noise + 1e-9)
    assert equation.distance == pytest.approx(noise / 0.88, rel=0.2, abs=1e-12)
    assert equation({"x": [0, 1], "y": [0, 0]}) == pytest.approx([-1, 0], abs=0.02)


def test_echelon_form_of_equation_7_17_without_its_multiples():
    table = {"x1": 1 - 2 * FREE, "x2": 1 - FREE, "x3": FREE}
    found = set(map(repr, graphs.implicit_relations(table, degree=3)))
    assert found == {"x1 + 2 x3 - 1 = 0", "x2 + x3 - 1 = 0"}


def test_variable_far_from_zero():
    table = {"x": 1e7 + np.cos(ANGLE), "y": np.sin(ANGLE)}
    (equation,) = graphs.implicit_relations(table)
    assert np.abs(equation(table)).max() < 1e-7
    assert equation({"x": [1e7], "y": [0]}) == pytest.approx(-1)


def test_rate_laws_and_conservation_of_the_chemical_network():
    table = examples.ethylene_hydrogenation(rng=0).table
    equations = graphs.implicit_relations(table, tolerance=1e-3)
    assert repr(equations[0]) == "dC2H4/dt + 0.5 dC2H5/dt - 0.5 dH/dt - dH2/dt = 0"
    assert "H^2 - H2 - dH2/dt = 0" in map(repr, equations)
    assert max(np.abs(equation(table)).max() for equation in equations) < 1e-10


@pytest.mark.parametrize("draw", ["random", "standard_normal", "standard_cauchy", "lognormal"])
def test_independent_columns(draw):
    table = getattr(np.random.default_rng(1), draw)(size=(200, 4))
    assert graphs.implicit_relations(table, degree=3) == []


def test_too_many_monomials():
    with pytest.raises(ValueError, match="30 distinct rows are too few"):
        graphs.implicit_relations(RNG.random((30, 6)))


def test_repeated_rows_are_no_evidence_of_an_equation():
    with pytest.raises(ValueError, match="8 distinct rows are too few"):
        graphs.implicit_relations(np.tile(np.transpose([*ERRORS, FREE])[:8], (30, 1)))
    x, y = np.tile([[0, 0, 1, 1], [0, 1, 0, 1]], 10)
    found = graphs.implicit_relations({"x": x, "y": y, "z": x * y})
    assert "x y - z = 0" in map(repr, found)
