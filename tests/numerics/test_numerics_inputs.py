"""Every array argument of `numerics`, in every form and with every fault."""

from functools import partial

import numpy as np
import pytest

from optinfer import kernels, numerics

KERNEL, PRIOR = kernels.Matern(1.5, 2.0), numerics.GaussianPrior([0, 1], 1)
COV, MATRIX = [[2, 1], [1, 3]], [[2, 1], [1, 3], [0, 1]]
SERIES = numerics.ChebyshevSeries(3, (0, 4))
DIE = numerics.Discrete([1, 2, 3, 4])
PROBLEM = numerics.InverseProblem(PRIOR, MATRIX, [1, 2, 1], sigma=1)


def draws(distribution):
    return distribution.sample(3, rng=0)


def two_steps(first, second, third):
    nodes = {"first": first, "second": second, "third": third}
    return numerics.Pipeline(PRIOR, nodes, {"second": "first", "third": "second"})


def disintegration(observed, ladder):
    options = {"delta": 1, "method": "smc", "n_samples": 512, "n_starts": 2, "moves": "pcn"}
    return numerics.disintegrate(PRIOR, lambda x: x, observed, ladder=ladder, rng=0, **options)


def case(call, arrays, read=lambda result: result, names=None, **accepts):
    return call, arrays, {"read": read, "accepts": accepts, "names": names}


CASES = {
    "bayesian_quadrature": case(
        partial(numerics.bayesian_quadrature, kernel=KERNEL),
        {"x": [0, 1, 3, 4], "values": [1, 2, 0, 1], "domain": [0, 4]},
        names={"x": "x|values"},
    ),
    "in a plane": case(
        partial(numerics.bayesian_quadrature, kernel=KERNEL, fit=False),
        {"x": MATRIX, "values": [1, 2, 0], "domain": [[0, 0], [3, 4]]},
        names={"x": "x|values"},
    ),
    "optimal_nodes": case(partial(numerics.optimal_nodes, 1, kernel=KERNEL), {"domain": [0, 4]}),
    "GaussianPrior": case(numerics.GaussianPrior, {"mean": [0, 1], "std": [1, 2]}, draws),
    "GaussianMeasure": case(numerics.GaussianMeasure, {"mean": [0, 1], "cov": COV}, draws),
    "CauchyPrior": case(numerics.CauchyPrior, {"location": [0, 1], "scale": [1, 2]}, draws),
    "Normal": case(numerics.Normal, {"mean": [0, 1], "cov": COV}, draws),
    "Empirical": case(numerics.Empirical, {"samples": MATRIX}, draws, samples="longer wider"),
    "Discrete": case(
        numerics.Discrete, {"values": [1, 2, 4], "probabilities": [1, 2, 1]}, values="text"
    ),
    "ChebyshevSeries": case(partial(numerics.ChebyshevSeries, 3), {"domain": [0, 4]}),
    "series": case(SERIES, {"coefficients": [1, 2, 3], "t": [0, 1]}, t="longer"),
    "hellinger_distance": case(
        numerics.hellinger_distance, {"p": [0, 1, 2], "q": [2, 1, 1], "weights": [1, 2, 1]}
    ),
    "kernel method": case(
        lambda information, domain: numerics.BayesianMethod(
            KERNEL, information, numerics.Integral(domain)
        ),
        {"information": [0, 1, 3], "domain": [0, 4]},
        lambda method: (method([1, 2, 1]), numerics.information_loss(method)),
        names={"information": "information|observed"},
    ),
    "matrix method": case(
        partial(numerics.BayesianMethod, PRIOR),
        {"information": [1, 1], "quantity": MATRIX},
        lambda method: method(1),
        quantity="longer",
    ),
    "finite method": case(
        partial(numerics.BayesianMethod, numerics.Discrete(MATRIX)),
        {"information": [1, 1], "quantity": [1, 0]},
        lambda method: method(4),
    ),
    "observed": case(numerics.BayesianMethod(KERNEL, [0, 1], [2, 3]), {"observed": [1, 2]}),
    "information_loss": case(
        partial(numerics.information_loss, numerics.BayesianMethod(DIE, lambda x: x > 1, np.abs)),
        {"decisions": [1, 3]},
        decisions="longer",
    ),
    "disintegrate": case(
        disintegration,
        {"observed": [0, 1], "ladder": [4, 2]},
        names={"observed": "observed"},
        ladder="longer",
    ),
    "Pipeline": case(
        two_steps,
        {"first": [1, 1], "second": [1, 0], "third": [0, 1]},
        lambda pipeline: pipeline({"first": 1}),
    ),
    "sources": case(
        lambda observed: two_steps(np.eye(2), [1, 0], [0, 1])({"first": observed}),
        {"observed": [1, 2]},
    ),
    "InverseProblem": case(
        partial(numerics.InverseProblem, PRIOR),
        {"forward": MATRIX, "data": [1, 2, 1], "sigma": [1, 2, 1]},
        lambda problem: problem.misfit([1, 1]),
    ),
    "misfit": case(PROBLEM.misfit, {"u": MATRIX}, u="longer"),
}


@pytest.mark.parametrize("name", CASES)
def test_arrays(sweep, name):
    call, arrays, options = CASES[name]
    sweep(call, arrays, **options)
