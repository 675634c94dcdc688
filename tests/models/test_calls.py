"""A function of one point is called on whole batches only where that gives the same values."""

import math

import numpy as np
import pytest

from optinfer import models

T = np.linspace(0.5, 3, 5)
BATCHED = {
    "formula": lambda x: x[0] * np.exp(-x[1] * T),
    "loop": lambda x: [x[0] * np.exp(-x[1] * t) for t in T],
    "entries": lambda x: np.array([x[0] + x[1], x[0] * x[1], x[1] ** 2]),
}
ONE_BY_ONE = {
    "math": lambda x: [x[0] * math.exp(-x[1] * t) for t in T],
    "normalised": lambda x: x[0] * T ** x[1] / np.sum(T ** x[1]),
    "cumulative": lambda x: np.cumsum(x[0] * T ** x[1]),
    "reversed": lambda x: (x[0] * T ** x[1])[::-1],
    "branching": lambda x: x[0] * T if x[1] > 1 else x[1] * T,
}


@pytest.mark.parametrize("name", BATCHED | ONE_BY_ONE)
@pytest.mark.parametrize("n", [1, 5, 200])
def test_batches_match_single_calls(name, n):
    function, calls = (BATCHED | ONE_BY_ONE)[name], []
    model = models.NonlinearGaussian(
        lambda x: calls.append(x) or function(x), sigma=1, bounds=([0, 0], [9, 2])
    )
    points = np.random.default_rng(0).uniform(0, [9, 2], (n, 2))
    calls.clear()
    np.testing.assert_allclose(model.predict(points), [function(x) for x in points], rtol=1e-13)
    assert len(calls) == (n if name in ONE_BY_ONE or n == 1 else 2)
