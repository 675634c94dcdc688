"""The arguments that every minimax function takes, and the fit that its regions surround."""

from typing import Any

import numpy as np

from optinfer._checks import as_positive
from optinfer._resources import require_memory
from optinfer._typing import Array, Seed
from optinfer.models.base import Model, structure_of
from optinfer.models.fitting.search import GlobalFit
from optinfer.models.fitting.solvers import Extremes, solver_for
from optinfer.models.functional import Quantity


class Problem:
    """A model and its checked data. Call `fit` before building a region.

    Attributes
    ----------
    convex : bool
        Whether the model is linear, with a solver that finds the extreme points of its regions.
    deviance : float
        That of the best fit. An "LLR" in this package is a deviance less this one.
    modes, mode_llr : ndarray (n, p) and (n,)
        The local best fits, the best first.
    samples, sample_llr : ndarray (n, p) and (n,)
        Other points that the search for them saw.
    quantity : Quantity
        What is estimated.
    """

    def __init__(self, model: Model, y: Any, effort: float, rng: Seed) -> None:
        self.model, self.structure = model, (structure := structure_of(model))
        self.y, p = model.check_observation(y).copy(), structure.space.size
        self.effort, self.rng = as_positive("effort", effort), np.random.default_rng(rng)
        require_memory(
            48.0 * p * (p + structure.noise.size),
            f"a minimax estimate with {p} parameters",
            "use intervals.confidence_interval, which keeps a sparse model sparse",
        )
        require_memory(800 * effort * min(p, 16) * (p + len(self.y)), "the search", "lower effort")
        self._solver = solver_for(structure)
        self._data = self._solver.prepare(self.y[None])
        self.convex = structure.linear and (self._solver.compiled or structure.noise.gaussian)

    def fit(self, quantity: Any, threshold: float, starts: Array | None = None) -> None:
        """Find the modes that matter up to `threshold`, and check the user's quantity."""
        if self.convex:
            self.modes, self.mode_llr = self._solver.fit(self._data).x, np.zeros(1)
            self.samples, self.sample_llr = self.modes[:0], np.zeros(0)
            self.deviance = float(self.structure.deviance(self.modes[0], self.y))
        else:
            given, margin = structure_of(self.model), 2 * threshold + 20
            found = GlobalFit(given, self.y, self.rng, margin, self.effort).run(starts)
            self.structure, self.deviance = found.structure, found.deviance
            self.modes, self.mode_llr = found.modes.x, found.modes.deviance - found.deviance
            self.samples, self.sample_llr = found.samples, found.sample_deviance - found.deviance
        h = np.eye(self.structure.n_parameters) if quantity is None else quantity
        self.quantity = self.structure.quantity(h, name="quantity", guess=self.modes[0])
        self.quantity.check_jacobian(self.modes[0])

    def llr(self, x: Array) -> Array:
        return self.structure.deviance(x, self.y) - self.deviance

    def extremes(self, rows: Array, levels: Array | float, *, points: bool = True) -> Extremes:
        """Return the ends of each of ``rows @ x`` over a region of a `convex` problem."""
        h = Quantity(rows, self._solver.space)
        return self._solver.extremes(self._data, h, levels, relative=True, points=points)

    def extreme_points(self, rows: Array, threshold: float) -> Array:
        """Return the points at which the finite ones of those ends lie."""
        ends = self.extremes(rows, threshold)
        return np.asarray(ends.x[np.isfinite(ends.values)])
