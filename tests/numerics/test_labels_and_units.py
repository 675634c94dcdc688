import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from optinfer import kernels, numerics

MEAN, STD = pd.Series({"a": 1.0, "b": -2.0}), pd.Series({"a": 0.5, "b": 3.0})
COV = pd.DataFrame([[1, 0.5], [0.5, 4]], MEAN.index, MEAN.index)
MATRIX = pd.DataFrame([[2.0, 1], [1, 3]], ["p", "q"], MEAN.index)
DATA = pd.Series({"p": 1.0, "q": 2.0})
PRIOR = numerics.GaussianPrior(MEAN, STD)
POINTS = pd.DataFrame(np.random.default_rng(0).random((9, 2)), columns=MEAN.index)
CORNERS = pd.DataFrame([[0.6, 0], [1, 0.5]], ["low", "high"], MEAN.index)


def within(points, domain):
    options = {"kernel": kernels.Matern(), "domain": domain, "tune": False}
    return numerics.bayesian_quadrature(points, POINTS.a, **options).mean


def pipeline(turn):
    nodes = {"seen": MATRIX, "sum": turn(STD)}
    return numerics.Pipeline(PRIOR, nodes, {"sum": "seen"})({"seen": turn(DATA)})["sum"].mean


def finite(turn):
    prior = numerics.Discrete(POINTS)
    return numerics.BayesianMethod(prior, lambda x: x[:, 0] > 0.5, turn(STD))(1).mean


def process_pipeline(turn):
    nodes = {"seen": POINTS[:6], "asked": turn(POINTS[6:7])}
    steps = numerics.Pipeline(kernels.Matern(), nodes, {"asked": "seen"})
    return steps({"seen": np.arange(6)})["asked"].mean


CALLS = {
    "std": lambda turn: numerics.GaussianPrior(MEAN, turn(STD)).cov,
    "cov": lambda turn: numerics.GaussianPrior(MEAN, cov=turn(COV)).cov,
    "Cauchy": lambda turn: numerics.CauchyPrior(MEAN, turn(STD)).scale,
    "Normal": lambda turn: numerics.Normal(MEAN, turn(COV)).cov,
    "Discrete": lambda turn: numerics.Discrete(MEAN, turn(STD)).mean,
    "Hellinger": lambda turn: numerics.hellinger_distance(MEAN, turn(STD)),
    "method": lambda turn: numerics.BayesianMethod(PRIOR, turn(MATRIX), STD)(DATA).mean,
    "unlabelled prior": lambda turn: (
        numerics.BayesianMethod(numerics.GaussianPrior([0, 1], 1), MATRIX, turn(STD))(DATA).mean
    ),
    "points on a line": lambda turn: (
        numerics.BayesianMethod(kernels.Matern(0.5), POINTS.a, 0.5)(turn(POINTS.b)).mean
    ),
    "finite prior": finite,
    "integral": lambda turn: (
        numerics.BayesianMethod(kernels.Matern(), turn(POINTS), numerics.Integral((0 * STD, STD)))(
            POINTS.a
        ).mean
    ),
    "pipeline": pipeline,
    "pipeline of a process": process_pipeline,
    "inverse": lambda turn: numerics.InverseProblem(
        PRIOR, turn(MATRIX), DATA, sigma=turn(DATA + 1)
    ).misfit(turn(MEAN)),
    "inverse with an unlabelled prior": lambda turn: numerics.InverseProblem(
        numerics.GaussianPrior([0, 1], 1), MATRIX, DATA, sigma=1
    ).misfit(turn(MEAN)),
    "table of corners": lambda turn: within(turn(POINTS), CORNERS),
    "table of pairs": lambda turn: within(turn(POINTS), CORNERS.T),
    "quadrature": lambda turn: (
        numerics.bayesian_quadrature(
            POINTS,
            turn(POINTS.a**2),
            kernel=kernels.Matern(),
            domain=(0 * STD, turn(STD)),
            tune=False,
        ).mean
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_labels_are_matched(name):
    def reverse(table):
        return table.iloc[::-1] if table.ndim == 1 else table.iloc[::-1, ::-1]

    assert_allclose(CALLS[name](reverse), CALLS[name](lambda table: table))


def test_other_labels_are_refused():
    with pytest.raises(ValueError, match=r"labels of std.*'a' is missing"):
        numerics.GaussianPrior(MEAN, DATA)


@pytest.mark.parametrize(
    ("prior", "operator"),
    [
        (kernels.Matern(), lambda order: numerics.Integral((0 * STD[order], STD[order]))),
        (
            kernels.Matern(),
            lambda order: numerics.Integral(numerics.GaussianMeasure(MEAN[order], 1)),
        ),
        (kernels.Matern(), lambda order: [POINTS[order], kernels.Measurements([[2, 2]])]),
        (kernels.Matern(), lambda order: [MEAN[order], STD[order]]),
        (PRIOR, lambda order: [MEAN[order], STD[order]]),
    ],
)
def test_integrals_and_lists_in_another_order_are_refused(prior, operator):
    numerics.BayesianMethod(prior, operator(["a", "b"]), operator(["a", "b"]))
    with pytest.raises(ValueError, match=r"coordinates of quantity must be \('a', 'b'\)"):
        numerics.BayesianMethod(prior, operator(["a", "b"]), operator(["b", "a"]))


def test_a_finite_prior_takes_a_column_of_text():
    assert set(numerics.Discrete(pd.Series(["x", "y"])).sample(50, rng=0)) == {"x", "y"}


def test_draws_keep_components_of_any_size():
    units, correlations = np.array([1e-12, 1, 1e12]), 0.5 + 0.5 * np.eye(3)
    draws = numerics.Normal(0 * units, correlations * np.outer(units, units)).sample(4000, rng=0)
    assert_allclose(np.cov((draws / units).T), correlations, atol=0.08)


@pytest.mark.parametrize(("offset", "unit"), [(2.46e6, 1e-4), (0, 1e-15), (-1e20, 1e11)])
def test_samplers_ignore_offsets_and_units(offset, unit):
    prior = numerics.GaussianPrior([offset + 0.5 * unit, 0], [unit, 1])
    result = numerics.disintegrate(
        prior, lambda x: ((x[:, 0] - offset) / unit) ** 2, 1.0, delta=1e-2, n_samples=1000, rng=0
    )
    assert np.mean(result.samples[:, 0] > offset) == pytest.approx(1 / (1 + np.exp(-1)), abs=0.06)
    problem = numerics.InverseProblem(prior, [[1, unit]], offset + unit, sigma=unit)
    z = (problem.sample(2000, rng=0).samples[:, 0] - offset) / unit
    assert (z.mean(), z.var()) == pytest.approx((2 / 3, 2 / 3), abs=0.08)


@pytest.mark.parametrize(("offset", "unit"), [(2.46e6, 1), (0, 1e-30), (-1e25, 1e20)])
def test_quadrature_ignores_offsets_and_units(offset, unit):
    def integral(offset, unit):
        def f(x):
            return np.exp(-3 * (x[:, 0] - offset) / unit) / (1 + x[:, 1])

        result = numerics.bayesian_quadrature(24, f, domain=([offset, 0], [offset + unit, 1]))
        nodes = numerics.optimal_nodes(
            3, kernel=kernels.Matern(1.5, unit / 3), domain=(offset, offset + unit)
        )
        return [result.mean / unit, result.std / unit, *(nodes - offset) / unit]

    assert_allclose(integral(offset, unit), integral(0, 1), rtol=1e-2)
