"""Every array argument of the models, in every form and with every fault."""

from types import SimpleNamespace

import numpy as np
import pytest

from optinfer import models

K = [[2, 1], [1, 3], [0, 1]]
COV = [[4, 1, 0], [1, 3, 1], [0, 1, 2]]
BOX = {"lower": [0, -1], "upper": [1, 2]}
IN_BOUNDS = {
    "accepts": {"upper": "inf"},
    "names": {"lower": "bounds", "upper": "bounds", "guess": "guess|bounds"},
}
MODELS = {
    "LinearGaussian": models.LinearGaussian(K, cov=COV),
    "LinearPoisson": models.LinearPoisson(K),
    "NonlinearGaussian": models.NonlinearGaussian(
        lambda x: K @ x**2, sigma=1, bounds=([0, 0], [3, 3])
    ),
    "Binomial": models.Binomial([5, 7]),
    "Likelihood": models.Likelihood(
        lambda x, y: -np.abs(y - x).sum(), lambda x, rng: rng.laplace(x), bounds=([0, 0], [3, 3])
    ),
}


def behaviour(model):
    x = np.full(model.n_parameters, 0.75)
    y = model.simulate(x, rng=0)
    return y, model.deviance(x, y), model.space.inequalities(), getattr(model, "guess", None)


def constrained(A, lb, ub):
    return models.LinearGaussian(K, sigma=1, constraints=SimpleNamespace(A=A, lb=lb, ub=ub))


CASES = {
    "LinearGaussian": (
        models.LinearGaussian,
        {"K": K, "sigma": [1, 2, 3], "background": [1, 0, 2]},
        {"accepts": {"K": "wider"}},
    ),
    "cov": (lambda cov: models.LinearGaussian(K, cov=cov), {"cov": COV}, {}),
    "bounds": (
        lambda lower, upper: models.LinearGaussian(K, sigma=1, bounds=(lower, upper)),
        BOX,
        IN_BOUNDS,
    ),
    "constraints": (
        constrained,
        {"A": [[1, 1], [1, -1]], "lb": [0, -1], "ub": [3, 1]},
        {"accepts": {"ub": "inf"}, "names": dict.fromkeys(["A", "lb", "ub"], "constraints")},
    ),
    "LinearPoisson": (
        models.LinearPoisson,
        {"K": K, "background": [1, 0, 2]},
        {"accepts": {"K": "wider"}},
    ),
    "NonlinearGaussian": (
        lambda lower, upper, **arrays: models.NonlinearGaussian(
            lambda x: K @ x**2, bounds=(lower, upper), **arrays
        ),
        {**BOX, "sigma": [1, 2, 3], "guess": [1, 1]},
        IN_BOUNDS,
    ),
    "Likelihood": (
        lambda lower, upper, guess: models.Likelihood(
            lambda x, y: -np.square(y - x).sum(),
            lambda x, rng: rng.normal(x),
            bounds=(lower, upper),
            guess=guess,
        ),
        {**BOX, "guess": [1, 1]},
        IN_BOUNDS,
    ),
    "Binomial": (models.Binomial, {"trials": [5, 7]}, {"accepts": {"trials": "longer"}}),
    "convex": (
        lambda positions: models.convex(4, positions=positions),
        {"positions": [0, 1, 3, 7]},
        {"read": lambda constraint: constraint.A.toarray()},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_arrays(sweep, name):
    call, arrays, options = CASES[name]
    sweep(call, arrays, **{"read": behaviour, **options})


@pytest.mark.parametrize("name", MODELS)
def test_methods(sweep, name):
    model = MODELS[name]
    sweep(lambda x: model.simulate(x, 3, rng=0), {"x": [1, 0.5]})
    y = model.simulate([1, 0.5], 3, rng=0).round()
    sweep(lambda y: model.check_data(y).copy(), {"y": y}, accepts={"y": "longer"})


@pytest.mark.parametrize("name", MODELS)
def test_likelihood_takes_any_array_of_the_right_width(name):
    model, x = MODELS[name], np.array([1.0, 1.0])
    y = model.simulate(x, rng=0).round()
    assert model.deviance([1, 1], y.astype(int).tolist()) == model.deviance(x, y)
    for arguments, wrong in (((np.ones(4), y), "x"), ((x, y[:1]), "y"), ((x + 1j, y), "x")):
        with pytest.raises((ValueError, TypeError), match=f"^{wrong} must"):
            model.deviance(*arguments)
    if name != "Likelihood":
        np.testing.assert_array_equal(model.predict([1, 1]), model.predict(x))
        with pytest.raises(ValueError, match=r"x must have shape \(\.\.\., 2\)"):
            model.predict([1])
