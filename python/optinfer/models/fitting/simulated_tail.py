"""The tail of a likelihood for which no bound is known."""

import functools

import numpy as np

from optinfer._typing import Array
from optinfer.models.fitting.local import fit_batch
from optinfer.models.noise.tails import ChiSquareTail, Tail
from optinfer.models.starts import scatter, spread_points
from optinfer.models.structure import Structure


class SimulatedTail(Tail):
    """For a user's likelihood: the LLR of all the parameters, which is asymptotically chi-square.

    The law is stretched to fit the worst of some points spread over the space. No theorem backs it.
    """

    relative = True

    def __init__(self, structure: Structure) -> None:
        self.dof, self._structure = structure.space.size, structure
        self._law = ChiSquareTail(self.dof)

    @functools.cached_property
    def _stretch(self) -> float:
        structure, rng = self._structure, np.random.default_rng(0)
        misses, stretch = np.array([0.32, 0.05]), 1.0
        for x in scatter(structure.space, spread_points(self.dof, 8, rng)):
            try:
                y = structure.draw(x, 300, rng)
            except (ValueError, TypeError):
                continue
            fits = fit_batch(structure, y, x, tolerance=1e-3, max_iterations=30)
            with np.errstate(invalid="ignore"):
                llr = structure.deviance(x, y) - fits.deviance
            if np.isfinite(llr).all():
                ratios = np.quantile(llr, 1 - misses) / [self._law.level(m) for m in misses]
                stretch = max(stretch, *ratios)
        return stretch

    def level(self, miss: float) -> float:
        return self._stretch * self._law.level(miss)

    def pvalue(self, deviance: Array) -> Array:
        return np.full(np.shape(deviance), np.nan)
