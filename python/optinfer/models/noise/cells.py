"""Data, and the estimated cells of their response, with the true cells profiled out."""

import copy
import functools
from collections.abc import Callable
from typing import Self

import numpy as np
import scipy.sparse

from optinfer._core import response
from optinfer._typing import Array
from optinfer.models.noise.base import FromScores, Noise
from optinfer.models.noise.counts import refuse_counts_in
from optinfer.models.noise.tails import Tail
from optinfer.models.pickling import HoldsCore

# An error of less variance does not blur the steps between counts, so draws must tie with the
# observation as those of an exact response do.
_SHARP = 0.1


class CellNoise(Noise, HoldsCore):
    """Data under the law `exact`, followed by one standard normal datum for each cell.

    That datum is the distance of the cell's estimate from its nominal value, in errors. Its place
    among the means holds the error that the cell gives to its bin, as `CellMean` has it.

    Parameters
    ----------
    rows : ndarray (c,)
        The bin of each cell.
    deviations, covariance : ndarray
        `exact` for the core: the standard deviation of each datum, which is zero for a count, and
        the covariance of the first ones, which may be empty.
    silent : ndarray of int
        The counts that no parameters can produce.
    """

    def __init__(
        self, exact: Noise, rows: Array, deviations: Array, covariance: Array, silent: Array
    ) -> None:
        self.exact, self._rows, self._silent = exact, rows, silent
        self._law, self.counts = (deviations, covariance), deviations == 0
        self.size, self.profiled = exact.size + len(rows), len(rows)
        self.discrete, self.gaussian = exact.discrete, exact.gaussian
        self.least_mean = np.full(self.size, -np.inf)
        places = rows, np.arange(len(rows))
        self._adder = scipy.sparse.csr_array((np.ones(len(rows)), places), (exact.size, len(rows)))
        self._observed: Array | None = None

    @functools.cached_property
    def core(self) -> response.Law:
        return response.Law(*self._law)

    @property
    def dof(self) -> int:
        return self.exact.dof

    @property
    def tail(self) -> Tail | None:
        """Each true mean is fitted, so the cells add no degree of freedom."""
        return self.exact.tail

    def estimated_from(self, y: Array) -> Self:
        """Return the law of data that share what `y` says of the true cells.

        At any parameters the most likely cells are sufficient for the true ones, and independent of
        the residuals. Drawing the residuals alone therefore needs no guess of the true cells
        (Moreira 2003). That is exact for Gaussian data. Counts are drawn around their most likely
        means, and so are their predictions, unless those are sharp: then they follow the counts.
        """
        conditional = copy.copy(self)
        conditional._observed = y
        return conditional

    def draw(self, mean: Array, n: int, rng: np.random.Generator) -> Array:
        centre, size, complete = self._redrawing(mean)
        return complete(self.exact.draw(centre, n, rng), rng.standard_normal((n, size)))

    def from_scores(self, mean: Array) -> FromScores | None:
        centre, size, complete = self._redrawing(mean)
        if (own := self.exact.from_scores(centre)) is None:
            return None
        return FromScores(own.size + size, lambda z: complete(own.data(z[:, size:]), z[:, :size]))

    def deviance(self, mean: Array, y: Array) -> Array:
        return np.asarray(self._profile(*self._bins(mean, y))[0].sum(axis=-1).clip(0))

    def derivatives(
        self, mean: Array, y: Array, slopes: Array, deviance: Array | None, spread: Array
    ) -> tuple[Array, Array]:
        m, bins = self.exact.size, self._bins(mean, y)
        pulls = self._profile(*bins)[2]
        likeliest = self._response(slopes, (y[:, m:] - pulls[:, self._rows] * mean[:, m:])[:, None])
        white = self._whiten(bins, likeliest)
        return 2 * (likeliest @ pulls[..., None])[..., 0], 2 * white @ white.swapaxes(1, 2)

    def information_root(self, mean: Array, slopes: Array, spread: Array) -> Array:
        m = self.exact.size
        moved = self._response(slopes, self.distances) if self.distances.any() else slopes[:, :m]
        return self.whitened(mean, moved)

    @property
    def distances(self) -> Array:
        """How far the observed cells lie from their nominal values, in errors."""
        return (
            np.zeros(self.profiled) if self._observed is None else self._observed[self.exact.size :]
        )

    def whitened(self, mean: Array, slopes: Array) -> Array:
        """Return the slopes of the bins alone, in units of their whole noise at `mean`."""
        _, predicted, variance = self._bins(
            mean, np.append(mean[: self.exact.size], self.distances)
        )
        # A count with no variance would have infinite information, so it is given 1/4.
        predicted = np.where(self.counts & (predicted < 1e-9), 0.25, predicted)
        return self._whiten((predicted, predicted, variance), slopes)

    def residuals(self, mean: Array, y: Array) -> Array:
        data, predicted, variance = bins = self._bins(mean, y)
        sizes = np.sqrt(self._profile(*bins)[0].clip(0))
        deviations = np.sqrt(self._law[0] ** 2 + variance + self.counts)
        residuals = np.zeros((*sizes.shape[:-1], self.size))
        residuals[..., : self.exact.size] = np.where(
            self.counts, np.sign(data - predicted) * sizes, (data - predicted) / deviations
        )
        return residuals

    def signal_to_noise(self, mean: Array) -> Array:
        return self.exact.signal_to_noise(mean[..., : self.exact.size])

    def deviance_moments(self, mean: Array) -> tuple[Array, Array]:
        """A count's deviance tends to the chi-square law as its whole variance grows."""
        _, predicted, variance = self._bins(mean, np.zeros(self.size))
        return self.exact.deviance_moments(predicted + variance)

    def check_data(self, y: Array) -> None:
        self.exact.check_data(y[..., : self.exact.size])
        refuse_counts_in(self._silent, y)

    def _redrawing(self, mean: Array) -> tuple[Array, int, Callable[[Array, Array], Array]]:
        """Return the mean to draw the bins at, and how so many normal scores add the cells."""
        m, observed = self.exact.size, self._observed
        if observed is None:
            centre = np.maximum(mean[:m], self.exact.least_mean)
            return centre, self.profiled, lambda y, scores: np.hstack([y, scores])
        _, predicted, variance = bins = self._bins(mean, observed)
        likeliest = self._profile(*bins)[1]
        shares = mean[m:] / np.where(variance > 0, variance, 1)[self._rows]

        sharp = np.flatnonzero(self.counts & (variance < _SHARP))
        rates = variance[sharp] / likeliest[sharp].clip(1e-100)

        def complete(y: Array, scores: Array) -> Array:
            redrawn = likeliest + np.sqrt(variance) * scores
            tied = predicted[sharp] - rates * (y[:, sharp] - observed[sharp])
            redrawn[:, sharp] = np.maximum(tied, predicted[sharp].clip(None, 0))
            if not self.counts.all():
                drift = np.where(self.counts, 0, self._profile(y, redrawn, variance)[1] - likeliest)
                y, redrawn = y - drift, redrawn - drift
            cells = (redrawn - predicted).take(self._rows, axis=1)
            cells *= shares
            cells += observed[m:]
            return np.hstack([y, cells])

        return likeliest, m, complete

    def _by_bin(self, values: Array) -> Array:
        """Add up values (..., c) over the cells of each bin."""
        sums = (self._adder @ values.reshape(-1, values.shape[-1]).T).T
        return np.asarray(sums.reshape(*values.shape[:-1], self.exact.size))

    def _bins(self, mean: Array, y: Array) -> tuple[Array, Array, Array]:
        """Return the data, their means by the estimated cells, and the variances of those."""
        m = self.exact.size
        errors = mean[..., m:]
        predicted = mean[..., :m] + self._by_bin(errors * y[..., m:])
        return y[..., :m], predicted, self._by_bin(errors**2)

    def _response(self, slopes: Array, distances: Array) -> Array:
        """Return the slopes of the bins when the cells lie at these `distances` from nominal."""
        m = self.exact.size
        return np.asarray(slopes[..., :m] + self._by_bin(slopes[..., m:] * distances))

    def _profile(self, *bins: Array) -> list[Array]:
        """Return each bin's deviance, its most likely mean, and half the deviance's slope."""
        shape = np.broadcast_shapes(*(part.shape for part in bins))
        return [part.reshape(shape) for part in self.core.profile(*_as_rows(bins))]

    def _whiten(self, bins: tuple[Array, ...], slopes: Array) -> Array:
        return self.core.whiten(*_as_rows(bins), *_as_rows((slopes,))).reshape(slopes.shape)


def _as_rows(arrays: tuple[Array, ...]) -> list[Array]:
    return [part.reshape(-1, part.shape[-1]) for part in np.broadcast_arrays(*arrays)]
