"""Counts of successes in independent trials."""

from typing import Any

import numpy as np
import scipy.special

from optinfer._checks import as_array
from optinfer._typing import Array
from optinfer.models.base import as_vectors
from optinfer.models.counts import check_counts
from optinfer.models.smooth import MeanModel
from optinfer.models.space import ParameterSpace


class Binomial(MeanModel):
    """Coins: ``y[i]`` heads in ``trials[i]`` tosses of a coin whose chance of heads is ``x[i]``.

    Parameters
    ----------
    trials : int or array_like of int
        The number of tosses of each coin.
    bounds : (lower, upper)
        Limits of the chances, within [0, 1].
    constraints : scipy.optimize.LinearConstraint or list of them, optional
        Further limits, such as an order among the coins.
    """

    def __init__(self, trials: Any, *, bounds: Any = (0, 1), constraints: Any = None) -> None:
        self.trials = np.array(as_array("trials", trials, ndim=(0, 1)), ndmin=1)
        wrong = (self.trials < 1) | (self.trials % 1 != 0)
        if wrong.any():
            raise ValueError(
                f"trials must be positive whole numbers; got {self.trials[wrong][0]:g}"
            )
        self.n_data = len(self.trials)
        self.space = ParameterSpace.parse(self.n_data, bounds, constraints)
        if self.space.lower.min() < 0 or self.space.upper.max() > 1:
            raise ValueError(f"bounds of a chance must lie within [0, 1]; got {bounds!r:.60}")

    def check_data(self, y: Any) -> Array:
        counts = check_counts(super().check_data(y))
        for count in counts[counts > self.trials][:1]:
            raise ValueError(f"the counts y must not exceed trials; got {count:g}")
        return counts

    def predict(self, x: Array) -> Array:
        return np.asarray(self.trials * as_vectors("x", x, self.n_parameters))

    def misfit(self, mean: Array, y: Array) -> Array:
        # kl_div's linear terms cancel between heads and tails.
        tails = scipy.special.kl_div(self.trials - y, self.trials - mean)
        return np.asarray(2 * (scipy.special.kl_div(y, mean) + tails).sum(axis=-1))

    def misfit_derivatives(
        self, x: Array, y: Array, mean: Array, spread: Array
    ) -> tuple[Array, Array]:
        chances = np.maximum([x, 1 - x], 1e-100)
        rates = np.array([y, self.trials - y]) / chances
        curvature = 2 * (rates / chances).sum(axis=0)
        return 2 * (rates[1] - rates[0]), curvature[:, None] * np.eye(self.n_data)

    def draw(self, x: Array, n: int, rng: np.random.Generator) -> Array:
        """Invert the distribution, so that for one `rng` the counts rise with the chances."""
        draws = rng.random((n, self.n_data))
        for i, (trials, chance) in enumerate(zip(self.trials, x, strict=True)):
            reach = 9 * np.sqrt(trials * chance * (1 - chance)) + 30
            first = max(np.floor(trials * chance - reach), 0)
            counts = np.arange(first, min(trials * chance + reach, trials))
            below = scipy.special.betainc(trials - counts, counts + 1, 1 - chance)
            draws[:, i] = first + np.searchsorted(below, draws[:, i], side="right")
        return draws

    def best_guess(self, y: Array) -> Array:
        """Return the best fit within the bounds alone."""
        return np.asarray(np.clip(y / self.trials, self.space.lower, self.space.upper))
