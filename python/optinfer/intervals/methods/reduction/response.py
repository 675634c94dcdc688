"""What the reductions of all of a model's functionals share."""

import functools

import numpy as np
import scipy.sparse

from optinfer._typing import Array
from optinfer.models.structure import Structure

# A parameter feeds the rows where it has this share of its largest entry: 2.1 widths of a Gaussian.
_FEEDS = 0.1
# The signal-to-noise ratios of the flat truths, in each element of resolution. What a window or a
# merged bin cannot resolve grows with the signal, so the list must reach the brightest data.
_STRENGTHS = (1.5, 8.0, 50.0, 1e3, 1e6)
#: The further share by which each truth's interval may lengthen. Rare cases may lose a little more.
TRIAL_SLACK = np.array([0, 0, 0, 0.03, 0.03])


class Response:
    """A linear model's response `K`, sparse and in units of each datum's noise."""

    def __init__(self, whole: Structure, scales: Array) -> None:
        self.space, self.mean, self.noise, self.scales = (
            whole.space,
            whole.mean,
            whole.noise,
            scales,
        )
        self.K = scipy.sparse.diags_array(1 / scales) @ scipy.sparse.csr_array(whole.mean.matrix)
        self.K.eliminate_zeros()
        self._sizes = abs(self.K)
        self._peaks = self._sizes.max(axis=0).toarray().ravel()
        # Each entry as a share of the largest in its column.
        self._shares = self._sizes.copy()
        self._shares.data /= self._peaks[self._shares.indices]
        self._feeds = (self._shares >= _FEEDS).astype(float)

    def windows(self, h: Array, count: int) -> list[Array]:
        """Return `count` sets of rows around `h`, each one step wider.

        A step goes from rows to the parameters that feed them, and on to all the rows that those
        feed. It needs no order among the bins, and a parameter that feeds every row brings in all.
        """
        feeds, single = self._feeds, np.diff(self.K.indptr) == 1
        rows, found = feeds @ (h != 0) > 0, []
        fed, entered = feeds.T, self._sizes.T
        for _ in range(count):
            rows = feeds @ (fed @ rows) > 0
            # A direct measurement of a parameter counts however weakly that parameter enters.
            measured = single & (self._sizes @ (entered @ rows > 0) > 0)
            found.append(np.flatnonzero(rows | measured))
        return found

    def shares(self, rows: Array) -> Array:
        """Return each column's largest entry in `rows`, as a share of its largest anywhere."""
        window, most = self._shares[rows], np.zeros(self.space.size)
        np.maximum.at(most, window.indices, window.data)
        return most

    @functools.cached_property
    def trial_means(self) -> Array:
        """The means of flat spectra, from faint to bright."""
        return self.flat_means(_STRENGTHS)

    def flat_means(self, ratios: tuple[float, ...]) -> Array:
        """Return the means of flat spectra with these signal-to-noise ratios."""
        space, sizes = self.space, self._sizes
        norms = np.sqrt(sizes.power(2).sum(axis=0))
        inverse = np.divide(1, norms, where=norms > 0, out=np.zeros(space.size))
        # The number of columns that overlap each, and so share its element of resolution.
        crowd = ((sizes @ inverse) @ sizes * inverse).clip(1)
        strengths = np.array(ratios)[:, None]
        if self.noise.discrete:
            steps = strengths**2 * (norms > 0) / (sizes.sum(axis=0).clip(1e-100) * crowd)
        else:
            steps = strengths * inverse / crowd
        signs = np.where(np.isinf(space.lower) & np.isfinite(space.upper), -1, 1)
        start = np.clip(0, space.lower, space.upper)
        room = np.where(signs > 0, space.upper - start, np.inf) / 2
        return self.mean(start + signs * np.minimum(steps, room))
