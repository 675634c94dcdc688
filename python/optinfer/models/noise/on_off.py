"""Counts over a background that is free in each bin, and counted in a region without signal."""

import functools
from typing import Self

import numpy as np

from optinfer._resources import batches
from optinfer._typing import Array
from optinfer.models.noise.base import FromScores, Noise
from optinfer.models.noise.poisson import PoissonNoise, half_deviance, poisson_cumulant
from optinfer.models.noise.tails import ChernoffTail

# Neighbours share their background until they hold this many counts, which fix it to a third.
_POOLED_COUNTS = 10
#: The cumulant of a pair's deviance is at most this many times the worst of a single count's. A
#: search over signals, backgrounds and scales finds 1.07, where the scale is one.
CUMULANT_FACTOR = 1.1
# Batches of this many pairs stay in the cache, which saves a third of the time.
_BATCH_PAIRS = 1 << 13


class OnOffNoise(Noise):
    """The m counts ``Poisson(signal + scale * b)``, followed by the m counts ``Poisson(b)``.

    The deviance is the least over every `b`, which has a closed form: the W statistic of X-ray
    astronomy (Wachter, Leach and Kellogg 1979). So it depends on a mean only through its signal.
    Draws take `background` for `b`.
    """

    discrete = True
    least_mean: Array | float = 0.0

    def __init__(self, scale: Array, background: Array) -> None:
        self.scale, self.background, self.size = scale, background, 2 * len(scale)
        self._counts = PoissonNoise(self.size)

    @property
    def dof(self) -> int:
        return len(self.scale)

    @functools.cached_property
    def tail(self) -> ChernoffTail:
        return ChernoffTail(self.dof, self.dof * CUMULANT_FACTOR * poisson_cumulant())

    def estimated_from(self, y: Array) -> Self:
        return type(self)(self.scale, pooled_background(y[self.dof :]))

    def deviance(self, mean: Array, y: Array) -> Array:
        if mean.ndim != 2 or mean.shape != y.shape or not len(y):
            return np.asarray(self._terms(mean, y).sum(axis=-1))
        return np.concatenate([self._terms(mean[i], y[i]).sum(axis=1) for i in self._batches(y)])

    def draw(self, mean: Array, n: int, rng: np.random.Generator) -> Array:
        return self._counts.draw(self._drawn_mean(mean), n, rng)

    def from_scores(self, mean: Array) -> FromScores:
        return self._counts.from_scores(self._drawn_mean(mean))

    def draw_deviance(self, mean: Array, y: Array) -> Array:
        """The background's own counts are left out, as their law is the same at every mean."""
        on = self._signal(mean) + self.scale * self.background
        return self._counts.deviance(on, y[..., : self.dof])

    def derivatives(
        self, mean: Array, y: Array, slopes: Array, deviance: Array | None, spread: Array
    ) -> tuple[Array, Array]:
        gradient, curvature = np.empty(slopes.shape[:2]), np.empty((*spread.shape, spread.shape[1]))
        for i in self._batches(y):
            on, off, own = y[i, : self.dof], y[i, self.dof :], slopes[i, :, : self.dof]
            total, b = self._profile(mean[i], y[i])
            total += 1e-100
            # Where only the source's region has counts, a background above zero takes up a change.
            second = on / (total**2 + on * (self.scale * b) ** 2 / (off + 1e-100))
            gradient[i] = (own @ (1 - on / total)[..., None])[..., 0]
            curvature[i] = (own * second[:, None]) @ own.swapaxes(1, 2)
        return 2 * gradient, 2 * curvature

    def information_root(self, mean: Array, slopes: Array, spread: Array) -> Array:
        variance = mean[: self.dof] + self.scale**2 * mean[self.dof :]
        return self._counts.information_root(variance, slopes[:, : self.dof], spread)

    def residuals(self, mean: Array, y: Array) -> Array:
        """Return one residual for each on/off pair, in the place of the on count."""
        roots = np.sign(self._signal(y) - self._signal(mean)) * np.abs(self._terms(mean, y)) ** 0.5
        return np.concatenate([roots, np.zeros(roots.shape)], axis=-1)

    def signal_to_noise(self, mean: Array) -> Array:
        return self._counts.signal_to_noise(mean[..., : self.dof])

    def check_data(self, y: Array) -> None:
        self._counts.check_data(y)

    def failure(self, mean: Array, y: Array) -> str | None:
        return self._counts.failure(self._signal(mean), y)

    def _drawn_mean(self, mean: Array) -> Array:
        return np.concatenate([self._signal(mean) + self.scale * self.background, self.background])

    def _batches(self, y: Array) -> list[slice]:
        return batches(len(y), _BATCH_PAIRS // self.dof + 1)

    def _signal(self, mean: Array) -> Array:
        return np.asarray(mean[..., : self.dof] - self.scale * mean[..., self.dof :])

    def _profile(self, mean: Array, y: Array) -> tuple[Array, Array]:
        """Return the means of both counts at the best background, the root of a quadratic."""
        scale, signal, off = self.scale, self._signal(mean), y[..., self.dof :]
        if not signal.min(initial=0) >= 0:
            signal[signal < 0] = np.nan
        share = scale / (1 + scale)
        u = (share * (y[..., : self.dof] + off) - signal) / 2
        product, size = share * off * signal, np.abs(u)
        # The background in the source's region is u + sqrt(u² + product). This form never cancels.
        background = product / (np.sqrt(u * u + product) + size + 1e-300) + (u + size)
        return signal + background, background / scale

    def _terms(self, mean: Array, y: Array) -> Array:
        total, b = self._profile(mean, y)
        on, off = y[..., : self.dof], y[..., self.dof :]
        return np.asarray(2 * (half_deviance(total, on) + half_deviance(b, off)))


def pooled_background(counts: Array) -> Array:
    """Return means from which to simulate `counts`: their own, or those of runs of sparse bins.

    Sparse counts are mostly zeros. Taken for the means, they would hide the bias that the deviance
    has where a bin's background is there but was not seen.
    """
    means, sparse = counts.astype(float), counts < _POOLED_COUNTS
    if total := counts[sparse].sum():
        before = np.cumsum(counts[sparse]) - counts[sparse]
        pools = max(total // _POOLED_COUNTS, 1)
        runs = np.minimum(before * pools // total, pools - 1).astype(int)
        means[sparse] = np.bincount(runs, counts[sparse])[runs] / np.bincount(runs)[runs]
    return means
