"""Adaptive nodes in a few dimensions: a product rule on cells, of which the worst are halved.

Along each axis of a cell, the integrand is expanded in orthogonal polynomials. The terms that the
rule misses are taken to be Gaussian, and about as large as the last terms that it sees. A faster
decay is never assumed, because a faint kink on a smooth function would break it. The cells' errors
are added as if fully correlated, as they are along an edge or a ridge.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from optinfer._typing import Array
from optinfer.numerics.quadrature.domains import Box, Domain, into_boxes
from optinfer.numerics.user_functions import Operator

#: Nodes along each axis, by dimension. They are even, so that none meets a pole at a centre.
ORDERS = {1: 20, 2: 14, 3: 14, 4: 14, 5: 12, 6: 10}
# The outer nodes lie this close to a cell's ends, so they miss few jumps and never hit a pole
# there.
_MARGIN = 1e-4
# A cell's standard error, as a multiple of its last terms. It allows for a jump or a kink anywhere.
_DEVIATION = 0.6
# In one dimension it must also allow for a pole between nodes, as other cells add little margin.
_DEVIATION_ON_A_LINE = 3.0
# A Gaussian measure is widened by this factor in the map to the cube, so its tails vanish smoothly.
_WIDENING = 3.0
_BATCH = 2**20


class _Rule(NamedTuple):
    nodes: Array
    weights: Array
    #: Turns values along one axis into the last terms of their series.
    terms: Array
    #: The weights of the lines along one axis.
    lines: Array


@functools.cache
def _rule(d: int) -> _Rule:
    """Return the product rule on the unit cube of highest degree, given its outer nodes."""
    m, outer = ORDERS[d], 1 - 2 * _MARGIN
    last, before = legendre.Legendre.basis(m), legendre.Legendre.basis(m - 2)
    x = np.sort((last - last(outer) / before(outer) * before).roots().real)
    polynomials = legendre.legvander(x, m - 1)
    weights = np.linalg.solve(polynomials.T, np.eye(m)[0])
    root = np.sqrt(weights)[:, None]
    terms = (root * np.linalg.qr(root * polynomials)[0]).T[-6:]
    index = np.indices((m,) * d).reshape(d, -1).T
    lines = weights[index[: m ** (d - 1), 1:]].prod(axis=1)
    return _Rule((x[index] + 1) / 2, weights[index].prod(axis=1), terms, lines)


def _deviations(values: Array, d: int) -> Array:
    """Return the deviation of the error along each axis, for cells of unit volume."""
    rule, m, n = _rule(d), ORDERS[d], len(values)
    sizes = np.empty((len(rule.terms), n, d))
    for axis in range(d):
        lines = values.reshape(n, m**axis, m, -1).transpose(2, 0, 1, 3).reshape(m, -1)
        sizes[..., axis] = np.abs(rule.terms @ lines).reshape(len(sizes), n, -1) @ rule.lines
    # Terms go in pairs, as a symmetric integrand lacks every other one.
    pairs = sizes[1:] + sizes[:-1]
    rate = (pairs[2:] / np.maximum(pairs[2:], pairs[:-2]).clip(1e-308)).max(axis=0)
    # The last pair may be small by chance, so it is held to the slowest decay of the others.
    deviation = _DEVIATION if d > 1 else _DEVIATION_ON_A_LINE
    return np.asarray(deviation * np.maximum(pairs[-1], pairs[-3] * rate))


class Cells:
    """A partition of the domain, with the rule's integral and error on each cell."""

    freedom = np.inf

    def __init__(self, integrand: Operator, domain: Domain) -> None:
        self._integrand, self._domain, d = integrand, domain, domain.dimension
        self._rule, self._values = _rule(d), list[Array]()
        # Cells that have been halved stay in these arrays, with no volume.
        self._lower, self._widths, self._errors = np.empty((3, 0, d))
        self._integrals, self._magnitudes = np.empty((2, 0))
        self._divisible = np.empty((0, d), bool)
        self.mean, self.std, self.magnitude, self.spent = 0.0, np.inf, 0.0, 0

    def cost(self, goal: float) -> float:
        """Return the least number of evaluations, in all, with which `goal` could be met."""
        if not self.spent:
            return len(self._rule.weights)
        stuck = self._errors[~self._divisible].sum()
        return np.inf if stuck > goal > 0 else self.spent + 2 * len(self._rule.weights)

    def refine(self, goal: float, budget: int) -> None:
        """Halve the worst cells, or all of them if `goal` is 0, each along its worst axis."""
        if not self.spent:
            box, d = self._domain, self._domain.dimension
            box = box if isinstance(box, Box) else Box(np.zeros(d), np.ones(d))
            self._add(box.lower[None], box.widths[None])
        else:
            errors = self._errors * self._divisible if goal else self._relative_widths()
            totals = errors.sum(axis=1)
            order = np.argsort(-totals)
            running = totals[order].cumsum()
            enough = min(0.9 * running[-1], running[-1] - goal / 2) if goal else running[-1]
            most = max(min(budget, _BATCH) // (2 * len(self._rule.weights)), 1)
            worst = order[: min(int(running.searchsorted(enough)) + 1, most)]
            self._halve(worst, errors[worst].argmax(axis=1))
        self.mean, self.magnitude = float(self._integrals.sum()), float(self._magnitudes.sum())
        self.std = float(self._errors.sum())
        # Halving ends where rounding would run the nodes together.
        rounding = np.spacing(np.abs(self._lower) + self._widths)
        self._divisible = self._widths > np.maximum(256 * rounding, 1e-250)

    def _relative_widths(self) -> Array:
        return np.asarray(self._widths / self._widths.max(axis=0))

    def _halve(self, cells: Array, axes: Array) -> None:
        lower, widths, n = self._lower[cells], self._widths[cells], len(cells)
        along = np.arange(self._domain.dimension) == axes[:, None]
        widths[along] /= 2
        self._add(np.concatenate([lower, lower + along * widths]), np.concatenate([widths, widths]))
        # Any difference between a cell and its halves that their errors do not explain is added.
        change = np.abs(
            self._integrals[-2 * n :].reshape(2, n).sum(axis=0) - self._integrals[cells]
        )
        halves = self._errors[-2 * n :].reshape(2, n, -1)
        unexplained = np.maximum(change - halves.sum(axis=(0, 2)), 0)
        halves += along * unexplained[:, None] / 2
        for array in (self._widths, self._errors, self._integrals, self._magnitudes):
            array[cells] = 0

    def _nodes(self, lower: Array, widths: Array) -> tuple[Array, Array | float]:
        """Return the nodes of some cells, and the density of the measure at them."""
        points = into_boxes(self._rule.nodes, lower, widths)
        if (_MARGIN * widths < np.spacing(np.abs(lower) + widths)).any():
            # Rounding must not put a node on an end, where a pole may be.
            ends = np.nextafter(lower, np.inf), np.nextafter(lower + widths, -np.inf)
            points = points.clip(ends[0][:, None], ends[1][:, None])
        points = points.reshape(-1, lower.shape[1])
        domain = self._domain
        return (points, 1.0) if isinstance(domain, Box) else domain.with_density(points, _WIDENING)

    def _add(self, lower: Array, widths: Array) -> None:
        points, density = self._nodes(lower, widths)
        values = self._integrand(points)
        self.spent += len(values)
        self._values.append(values)
        values, volumes = (values * density).reshape(len(lower), -1), widths.prod(axis=1)
        self._lower = np.concatenate([self._lower, lower])
        self._widths = np.concatenate([self._widths, widths])
        errors = volumes[:, None] * _deviations(values, lower.shape[1])
        self._errors = np.concatenate([self._errors, errors])
        self._integrals = np.concatenate([self._integrals, values @ self._rule.weights * volumes])
        magnitudes = np.abs(values) @ self._rule.weights * volumes
        self._magnitudes = np.concatenate([self._magnitudes, magnitudes])

    def rule(self) -> tuple[Array, Array, Array]:
        """Return the nodes, values and weights behind `mean`."""
        kept = self._widths[:, 0] > 0
        nodes, density = self._nodes(self._lower[kept], self._widths[kept])
        weights = np.outer(self._widths[kept].prod(axis=1), self._rule.weights).ravel() * density
        return nodes, np.concatenate(self._values).reshape(len(kept), -1)[kept].ravel(), weights
