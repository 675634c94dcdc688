"""Every array argument of the minimax functions, in every form and with every fault."""

from functools import partial

import pytest

from optinfer import minimax, models

MODEL = models.LinearGaussian([[2, 1], [1, 3], [0, 1]], sigma=1, bounds=(0, 9))
Y, QUANTITY = {"y": [3, 5, 1]}, {"quantity": [[1, -1], [0, 1]]}
ANY_LENGTH = dict.fromkeys(["quantity", "confidence_level", "relative_likelihood"], "longer")

CASES = {
    "miniball": (minimax.miniball, {"points": [[0, 0], [4, 1], [1, 3], [1, 1]]}),
    "estimate": (partial(minimax.estimate, MODEL, rng=0), Y | QUANTITY),
    "levels": (partial(minimax.tradeoff, MODEL, rng=0), Y | {"confidence_level": [0.5, 0.75]}),
    "likelihoods": (
        partial(minimax.tradeoff, MODEL, rng=0),
        Y | {"relative_likelihood": [0.5, 0.75]},
    ),
    "prediction_band": (
        partial(minimax.prediction_band, MODEL, minimax.estimate(MODEL, **Y, rng=0), rng=0),
        QUANTITY,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_arrays(sweep, name):
    sweep(*CASES[name], accepts={"points": "longer wider", **ANY_LENGTH})


def test_prediction_band_checks_its_objects():
    with pytest.raises(TypeError, match="estimate must be"):
        minimax.prediction_band(MODEL, Y["y"])
    with pytest.raises(TypeError, match="model must be"):
        minimax.prediction_band(None, minimax.estimate(MODEL, **Y))
