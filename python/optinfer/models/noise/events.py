"""The events of a Poisson process.

The parameters take the place of the mean, and observations are padded with NaN to equal length.
"""

import functools
from collections.abc import Iterator

import numpy as np

from optinfer._resources import batches, require_memory
from optinfer._typing import Array
from optinfer.models.callables import BatchFunction
from optinfer.models.intensity import Intensity
from optinfer.models.noise.base import Noise
from optinfer.models.noise.poisson import poisson_cumulant
from optinfer.models.noise.tails import ChernoffTail
from optinfer.models.space import ParameterSpace

# The intensity is evaluated for this many events at a time.
_BATCH_EVENTS = 1 << 18
# The error allowed in the expected number of events, at a best fit.
_ABSOLUTE_ERROR, _RELATIVE_ERROR = 0.01, 1e-6
# Each bin of the goodness-of-fit test expects at least this many events.
_LEAST_EXPECTED = 5


class EventNoise(Noise):
    discrete = True  # seeing no event has a finite probability
    has_mean = False
    padded = True
    size = 1

    def __init__(self, intensity: Intensity, space: ParameterSpace, guess: Array | None) -> None:
        self.intensity, self._space = intensity, space
        self._total = BatchFunction(
            "integral", intensity.total, space, vectorized=True, guess=guess
        )

    @functools.cached_property
    def tail(self) -> ChernoffTail:
        return _RelativeTail(self._space.size, self._space.size * poisson_cumulant())

    def deviance(self, mean: Array, y: Array) -> Array:
        shape = np.broadcast_shapes(mean.shape[:-1], y.shape[:-1])
        x, y = (
            np.broadcast_to(v, (*shape, v.shape[-1])).reshape(-1, v.shape[-1]) for v in (mean, y)
        )
        values = np.empty(len(x))
        for rows, events, real in self._batches(y):
            logs = np.log(self.intensity(x[rows], events))
            values[rows] = self.intensity.total(x[rows]) - logs.sum(axis=1, where=real)
        return np.where(values == -np.inf, np.nan, 2 * values).reshape(shape)

    def draw(self, mean: Array, n: int, rng: np.random.Generator) -> Array:
        grid, below = self.intensity.cumulative(mean)
        if not (np.isfinite(below[-1]) and np.diff(below).min() >= 0):
            cause = self.intensity.failure(mean, grid) or "the intensity is negative or undefined"
            raise ValueError(f"cannot simulate: {cause} at {self._space.describe_point(mean)}")
        job = f"simulating {n:,} times {below[-1]:.3g} events"
        require_memory(48.0 * n * below[-1], job, "use method='osb', or bin the events")
        counts = rng.poisson(below[-1], n)
        events, waiting = np.empty(counts.sum()), np.arange(counts.sum())
        # An event may fall just past a step of the intensity to zero, and is then drawn again.
        while len(waiting):
            events[waiting] = np.interp(below[-1] * rng.random(len(waiting)), below, grid)
            waiting = waiting[self.intensity(mean[None], events[None, waiting])[0] == 0]
        y = np.full((n, counts.max(initial=1)), np.nan)
        y[np.arange(y.shape[1]) < counts[:, None]] = events
        return y

    def derivatives(
        self, mean: Array, y: Array, slopes: Array, deviance: Array | None, spread: Array
    ) -> tuple[Array, Array]:
        """The curvature is the outer product of the events' scores, which is exact for yields."""
        gradient, curvature = np.empty(mean.shape), np.empty((*mean.shape, mean.shape[1]))
        for rows, events, real in self._batches(y):
            x, lengths = mean[rows], spread[rows] * np.sqrt(1 + real.sum(axis=1, keepdims=True))
            values = self.intensity(x, events)
            scores = self._slopes(x, events, values, lengths) / values[:, None]
            scores = np.where(real[:, None], scores, 0)
            totals = self._total.slopes(x, self._total(x), lengths)[..., 0]
            gradient[rows] = totals - scores.sum(axis=2)
            curvature[rows] = scores @ scores.swapaxes(1, 2)
        return 2 * gradient, 2 * curvature

    def information_root(self, mean: Array, slopes: Array, spread: Array) -> Array:
        nodes, weights = self.intensity.fine_rule
        values = self.intensity(mean[None], nodes[None])
        changes = self._slopes(mean[None], nodes[None], values, spread[None])[0]
        # Where no events are expected the information would be infinite, so a small floor is added
        # to the intensity.
        floor = max(0.25 - values[0] @ weights, 1e-9) / weights.sum()
        root = changes * np.sqrt(weights / (values[0] + floor))
        return np.asarray(np.linalg.qr(np.nan_to_num(root).T, mode="r")).T

    def binned(self, mean: Array, y: Array) -> tuple[Array, Array]:
        """Check the integral, and return counts and their means in bins of equal expectation."""
        (grid, below), total = self.intensity.cumulative(mean), self.intensity.total(mean[None])[0]
        if not abs(total - below[-1]) <= _ABSOLUTE_ERROR + _RELATIVE_ERROR * total:
            raise ValueError(
                f"at {self._space.describe_point(mean)} the likelihood expects {total:.8g} events, "
                f"but a fine grid finds {below[-1]:.8g}. Check the function given as integral; or "
                "if the intensity has a sharp feature that moves, give integral or narrow the "
                "bounds"
            )
        bins = int(max(min(2 * total**0.4, total / _LEAST_EXPECTED), 1))
        shares = np.interp(y[~np.isnan(y)], grid, below) / max(below[-1], 1e-300)
        return np.histogram(shares.clip(0, 1), bins, (0, 1))[0], np.full(bins, total / bins)

    def residuals(self, mean: Array, y: Array) -> Array:
        return np.full(y.shape, np.nan)

    def signal_to_noise(self, mean: Array) -> Array:
        return np.zeros(mean.shape[:-1])

    def check_data(self, y: Array) -> None:
        low, high = self.intensity.support
        if (outside := (y < low) | (y > high)).any():
            raise ValueError(
                f"y has {outside.sum()} event(s) outside the support, {low:g} to {high:g}, such as "
                f"{y[outside][0]:g}; leave them out, or widen the support"
            )

    def failure(self, mean: Array, y: Array) -> str | None:
        cause = self.intensity.failure(mean, y[~np.isnan(y)])
        return self._space.at_point(cause, mean)

    def _batches(self, y: Array) -> Iterator[tuple[slice, Array, Array]]:
        """Yield rows, their events with the padding filled, and which of those are real."""
        for rows in batches(len(y), _BATCH_EVENTS // y.shape[1] + 1):
            real = ~np.isnan(y[rows])
            yield rows, np.where(real, y[rows], self.intensity.support.mean()), real

    def _slopes(self, x: Array, events: Array, values: Array, lengths: Array) -> Array:
        """Return the intensity's derivatives (n, p, k), by differences inside the bounds."""
        lower, upper, slopes = self._space.lower, self._space.upper, []
        steps = np.maximum(self._total.step * lengths, 64 * np.spacing(np.abs(x)))
        steps = np.minimum(steps, (upper - lower) / 2)
        ends = x + np.where(x + steps > upper, -steps, steps)
        for j in range(x.shape[1]):
            moved = np.where(np.arange(x.shape[1]) == j, ends, x)
            step = np.where(upper[j] > lower[j], (ends - x)[:, [j]], np.inf)
            slopes.append((self.intensity(moved, events) - values) / step)
        return np.stack(slopes, axis=1)


class _RelativeTail(ChernoffTail):
    """Bounds the LLR of all p parameters by the deviance of p Poisson counts.

    That is proved only where the parameters are the yields of components that do not overlap.
    """

    relative = True

    def pvalue(self, deviance: Array) -> Array:
        return np.full(np.shape(deviance), np.nan)
