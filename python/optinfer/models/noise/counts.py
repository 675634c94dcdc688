"""What the distributions of independent counts share."""

import copy
from abc import abstractmethod
from typing import Self

import numpy as np
from scipy.special import ndtri

from optinfer._checks import all_positive
from optinfer._labels import Labels
from optinfer._typing import Array
from optinfer.models.noise.base import FromScores, Means, Noise, NoiseChoice


class CountNoise(Noise, NoiseChoice):
    """Independent counts.

    Fractional counts are accepted, because expected (Asimov) counts serve as data.

    A subclass gives the deviance of each count, its derivatives, its variance and its CDF.
    """

    discrete = True
    least_mean: Array | float = 0.0

    @abstractmethod
    def deviance_terms(self, mean: Array, y: Array) -> Array:
        """Return the deviance of each count."""

    @abstractmethod
    def term_derivatives(self, mean: Array, y: Array) -> tuple[Array, Array]:
        """Return each term's slope in its mean, and a curvature that is not negative."""

    @abstractmethod
    def variance(self, mean: Array) -> Array:
        """Return the variance of each count."""

    @abstractmethod
    def cumulative(self, i: int, mean: float, counts: Array) -> tuple[Array, Array]:
        """Return the chances that count `i` is at most each of `counts`, and that it is larger."""

    def from_scores(self, mean: Array) -> FromScores:
        tables = [self._score_table(i, mean) for i in range(self.size)]

        def data(scores: Array) -> Array:
            columns = zip(tables, scores.T, strict=True)
            return np.column_stack(
                [counts[np.searchsorted(tops, z)] for (counts, tops), z in columns]
            )

        return FromScores(self.size, data)

    def _score_table(self, i: int, mean: Array) -> tuple[Array, Array]:
        """Return the values that count `i` can take, and the largest score that gives each."""
        deviation = np.sqrt(self.variance(mean)[i])
        reach = 10 * deviation + 40 * max(deviation**2 / max(mean[i], 1e-300), 1)
        # A very wide distribution is tabulated in steps, each a small fraction of its width.
        counts = np.arange(max(mean[i] - reach, 0) // 1, mean[i] + reach, 1 + reach // 100_000)
        below, above = self.cumulative(i, mean[i], counts[:-1])
        return counts, np.where(below < 0.5, ndtri(below), -ndtri(above))

    def deviance(self, mean: Array, y: Array) -> Array:
        return np.asarray(self.deviance_terms(mean, y).sum(axis=-1))

    def derivatives(
        self, mean: Array, y: Array, slopes: Array, deviance: Array | None, spread: Array
    ) -> tuple[Array, Array]:
        first, second = self.term_derivatives(np.maximum(mean, 1e-100), y)
        curvature = (slopes * second[:, None]) @ slopes.swapaxes(1, 2)
        return (slopes @ first[..., None])[..., 0], curvature

    def information_root(self, mean: Array, slopes: Array, spread: Array) -> Array:
        variance = self.variance(mean)
        # A count with no variance would have infinite information, so it is given the variance of a
        # quarter of an event.
        return np.asarray(slopes / np.sqrt(np.where(variance > 1e-9, variance, 0.25)))

    def residuals(self, mean: Array, y: Array) -> Array:
        return np.asarray(np.sign(y - mean) * np.sqrt(np.abs(self.deviance_terms(mean, y))))

    def signal_to_noise(self, mean: Array) -> Array:
        return np.asarray(np.sqrt(np.abs(mean).sum(axis=-1)))

    def check_data(self, y: Array) -> None:
        all_positive("the counts y", y, allow_zero=True)

    def failure(self, mean: Array, y: Array) -> str | None:
        if mean.min() < 0:
            return f"the expected count of bin {mean.argmin()} is negative ({mean.min():.6g})"
        return None

    def for_data(self, size: int, labels: Labels, means: Means) -> Self:
        sized = copy.copy(self)
        sized.size = size
        return sized


def refuse_counts_in(silent: Array, y: Array) -> None:
    """Raise an error if observations have counts in the `silent` bins, whose mean is always 0."""
    for i in silent[np.atleast_2d(y)[:, silent].any(axis=0)]:
        raise ValueError(
            f"y has counts in bin {i}, where K and background allow none; add a background or "
            "leave the bin out"
        )


def require_whole(y: Array, job: str, instead: str) -> None:
    """Refuse fractional counts for a `job` that must compare them exactly with other outcomes."""
    for count in y[y % 1 != 0][:1]:
        raise ValueError(
            f"the counts y must be whole numbers for {job}; got {count:g}. For expected (Asimov) "
            f"counts use {instead}"
        )
