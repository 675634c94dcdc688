"""What a sampler returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from optinfer._checks import as_shaped
from optinfer._display import format_fields
from optinfer._labels import Labels, aligned
from optinfer._typing import Array
from optinfer.sampling.diagnostics import effective_sample_size


@dataclass(frozen=True, eq=False, repr=False)
class Samples:
    """The points that a sampler returns, with its diagnostics.

    Attributes
    ----------
    points : ndarray, shape (n, d) or (n_chains, n, d)
        The points. They have an axis for the chains if the starting points had one.
    acceptance : float
        The fraction of the proposals that were accepted, or 0 if there were none. The steps at
        which a lazy walk stays put do not count as proposals.
    sampler : str
        The name of the sampler.
    independent : bool
        Whether the points are independent draws rather than the states of chains.
    fixed : tuple of int
        The coordinates that equalities fix, which are the same in every point.
    labels : tuple or None
        The names of the coordinates, if they came with pandas labels.
    """

    points: Array
    acceptance: float
    sampler: str
    independent: bool = False
    fixed: tuple[int, ...] = ()
    labels: Labels = None

    @property
    def pooled(self) -> Array:
        """The points of all chains, shape (n_chains * n, d)."""
        return self.points.reshape(-1, self.points.shape[-1])

    @cached_property
    def effective_sample_size(self) -> Array:
        """What the points are worth in independent draws, for each coordinate: shape (d,)."""
        if self.independent:
            return np.full(self.points.shape[-1], float(len(self.pooled)))
        sizes = np.asarray(effective_sample_size(self.points))
        sizes[list(self.fixed)] = len(self.pooled)
        return sizes

    def plot(self, h: Any = None, ax: Any = None) -> Any:
        """Plot ``h @ x`` along each chain; by default, the coordinate that mixes worst."""
        from optinfer.plotting.sampling import plot_trace

        if h is None:
            worst = self.effective_sample_size.argmin()
            return plot_trace(self.points[..., worst], f"x[{worst}]", self.sampler, ax)
        weights = as_shaped("h", aligned("h", h, self.labels), self.points.shape[-1:])
        return plot_trace(self.points @ weights, "h·x", self.sampler, ax)

    def __repr__(self) -> str:
        sizes = self.effective_sample_size
        fields = {
            "points": self.points.shape,
            "acceptance": f"{self.acceptance:.3g}",
            "effective sample size": f"least {sizes.min():.0f}, median {np.median(sizes):.0f}",
        }
        return format_fields(f"Samples ({self.sampler})", fields)
