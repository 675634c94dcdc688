"""Every array argument of the models, in every form and with every fault."""

import numpy as np
import pytest

from optinfer import models

K = [[2, 1], [1, 3], [0, 1]]
COV = [[4, 1, 0], [1, 3, 1], [0, 1, 2]]


def behaviour(model):
    x = np.full(model.n_parameters, 0.75)
    y = model.simulate(x, rng=0)
    return y, model.deviance(x, y), model.space.lower, model.space.upper


CASES = {
    "LinearGaussian": (
        models.LinearGaussian,
        {"K": K, "sigma": [1, 2, 3], "background": [1, 0, 2]},
        {"accepts": {"K": "wider"}},
    ),
    "correlated": (lambda cov: models.LinearGaussian(K, cov=cov), {"cov": COV}, {}),
}


@pytest.mark.parametrize("name", CASES)
def test_arrays(sweep, name):
    call, arrays, options = CASES[name]
    sweep(call, arrays, **{"read": behaviour, **options})
