"""A user's intensity of events: its values on batches, its integral, and events drawn from it."""

import warnings

import numpy as np

from optinfer._core import fitting
from optinfer._resources import batches
from optinfer._typing import Array
from optinfer.models.calls import UserFunction, call_rows, describe_failure
from optinfer.models.space import ParameterSpace
from optinfer.models.starts import probe_points

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
# The finest quadrature rule starts with the first number of equal panels, and halves them until it
# is accurate or has the second number.
_FIRST_PANELS, _MOST_PANELS = 512, 2048
# The error allowed in one panel, as a fraction of the whole integral, and the number of points in
# the parameter space at which it is checked.
_TOLERANCE, _PROBES = 1e-8, 96
# A batch of this many values fits in the cache.
_BATCH_VALUES = 1 << 15


class Intensity:
    """``function(x, t)`` on the `support`, and its `integral`, which is numerical if None."""

    def __init__(
        self,
        function: UserFunction,
        integral: UserFunction | None,
        support: Array,
        space: ParameterSpace,
        guess: Array | None,
    ) -> None:
        self._function, self._integral, self.support = function, integral, support
        self._broadcasts = False
        self._nodes = t = _rule(support[:1], support[1:])[0]
        points = probe_points(space, guess)[:_PROBES]
        values = self(points, t[None])
        if not (works := (values >= 0).all(axis=1) & np.isfinite(values.sum(axis=1))).any():
            raise ValueError(
                f"intensity(x, t) failed at all {len(points)} points tried in the bounds: "
                f"{self.failure(points[0], t)} at {space.describe_point(points[0])}"
            )
        self.probes = points[works]
        with warnings.catch_warnings(action="ignore"):
            together = self._call_together(self.probes, np.tile(t, (len(self.probes), 1)))
        self._broadcasts = together is not None and np.allclose(together, values[works], 1e-13, 0)
        fine = self._refine(np.linspace(support[0], support[1], _FIRST_PANELS + 1))
        self.fine_rule = _rule(fine[:-1], fine[1:])
        # Events are uniform within a cell, so the cells are finer still.
        quarters = np.interp(np.arange(4 * len(fine) - 3) / 4, np.arange(len(fine)), fine)
        self._cells = _rule(quarters[:-1], quarters[1:])
        # If the user gave the integral, a few nodes are enough to check the intensity's sign.
        edges = self._coarsen(fine) if integral is None else np.linspace(support[0], support[1], 5)
        self._nodes, self._weights = _rule(edges[:-1], edges[1:])

    def __call__(self, x: Array, t: Array) -> Array:
        """Return the values (n, k) at parameters (n, p) and events (n, k) or (1, k)."""
        values, step = np.empty((len(x), t.shape[1])), _BATCH_VALUES // t.shape[1] + 1
        for rows in batches(len(x), step):
            values[rows] = self._call(x[rows], t if len(t) == 1 else t[rows])
        return values

    def total(self, x: Array) -> Array:
        """Return the expected number of events (n,); NaN where the intensity is negative."""
        first, position = fitting.distinct_rows(x)
        values = self(x[first], self._nodes[None])
        if self._integral is None:
            totals = values @ self._weights
        else:
            totals = call_rows("integral", self._integral, False, 1, x[first])[:, 0]
        return np.asarray(np.where(values.min(axis=1) >= 0, totals, np.nan)[position])

    def cumulative(self, x: Array) -> tuple[Array, Array]:
        """Return a fine grid, and the expected number of events below each of its points."""
        nodes, weights = self._cells
        # A Gauss rule's weights cut its panel into cells, each of which holds one node.
        grid = np.minimum(self.support[0] + np.append(0, weights.cumsum()), self.support[1])
        return grid, np.append(0, np.cumsum(self(x[None], nodes[None])[0] * weights))

    def failure(self, x: Array, events: Array) -> str | None:
        t = np.append(self._nodes, events)
        if cause := describe_failure("intensity", self._one, False, len(t), x, t):
            return cause
        if (values := self(x[None], t[None])[0]).min() < 0:
            return f"the intensity is negative at t = {t[values.argmin()]:.6g}"
        return self._integral and describe_failure("integral", self._integral, False, 1, x)

    def _one(self, x: Array, t: Array) -> Array:
        """Call the function at one point. A constant intensity may return a single number."""
        values = np.asarray(self._function(x, t))
        return values if values.ndim else np.full(t.shape, values)

    def _call(self, x: Array, t: Array) -> Array:
        each = np.broadcast_to(t, (len(x), t.shape[1]))
        if self._broadcasts and len(x) > 2 and (values := self._call_together(x, t)) is not None:
            # One row is checked each time, as the function may branch on its input.
            last = call_rows("intensity", self._one, False, t.shape[1], x[-1:], each[-1:])[0]
            if np.abs(values[-1] - last).max() <= 1e-13 * np.abs(last).max():
                return values
        return call_rows("intensity", self._one, False, t.shape[1], x, each)

    def _call_together(self, x: Array, t: Array) -> Array | None:
        """Try one call for all points, with each parameter as a column. Return None if it fails."""
        with np.errstate(all="ignore"):
            try:
                values = np.asarray(self._function(x.T[:, :, None].copy(), t.copy()))
                values = np.broadcast_to(values, (len(x), t.shape[1]))
            except Exception:
                return None
        return values if values.dtype.kind == "f" else None

    def _panels(self, low: Array, high: Array) -> Array:
        """Return the integral between each pair of limits, at each of the probes."""
        nodes, weights = _rule(low, high)
        values = np.nan_to_num(self(self.probes, nodes[None]), posinf=0, neginf=0) * weights
        return np.asarray(values.reshape(len(values), -1, len(_NODES)).sum(axis=2))

    def _refine(self, edges: Array) -> Array:
        """Halve the panels until their integrals stop changing."""
        low, high = edges[:-1], edges[1:]
        whole = self._panels(low, high)
        allowed = _TOLERANCE * np.abs(whole).sum(axis=1, keepdims=True)
        while len(low) and len(edges) <= _MOST_PANELS:
            middle = (low + high) / 2
            left, right = self._panels(low, middle), self._panels(middle, high)
            rough = (np.abs(left + right - whole) > allowed).any(axis=0)
            rough &= (low < middle) & (middle < high)
            edges, whole = (
                np.union1d(edges, middle[rough]),
                np.hstack([left[:, rough], right[:, rough]]),
            )
            low, high = np.append(low[rough], middle[rough]), np.append(middle[rough], high[rough])
        return edges

    def _coarsen(self, edges: Array) -> Array:
        """Return a small subset of the edges that gives the same integrals."""
        below = np.pad(self._panels(edges[:-1], edges[1:]).cumsum(axis=1), ((0, 0), (1, 0)))
        allowed, kept = _TOLERANCE * np.abs(below[:, -1:]), np.array([0, len(edges) - 1])
        while True:
            low, high = kept[:-1], kept[1:]
            errors = self._panels(edges[low], edges[high]) - (below[:, high] - below[:, low])
            rough = (np.abs(errors) > allowed).any(axis=0) & (high > low + 1)
            if not rough.any():
                return np.asarray(edges[kept])
            kept = np.union1d(kept, (low + high)[rough] // 2)


def _rule(low: Array, high: Array) -> tuple[Array, Array]:
    """Return the nodes and weights of Gauss's rule on each panel, one after another."""
    half = (high - low)[:, None] / 2
    return (low[:, None] + half * (1 + _NODES)).ravel(), (half * _WEIGHTS).ravel()
