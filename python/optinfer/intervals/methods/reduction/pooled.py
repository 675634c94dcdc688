"""The model of sums of some of the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from optinfer._typing import Array
from optinfer.intervals.methods.reduction.response import Response
from optinfer.models.means import LinearMean
from optinfer.models.space import ParameterSpace
from optinfer.models.structure import Structure

# A column whose entries here are all under this share of its largest anywhere is left out. That is
# of the order of the rounding errors in a fit of the whole model.
_DUST = 1e-12
# A sparse response is made dense up to this many entries.
_LARGEST_DENSE = 2_000_000


@dataclass(frozen=True, eq=False)
class Pooled:
    """The model of ``weights @ y``, with every parameter that those data or `h` depend on.

    For each allowed point of the whole model it has one with the same mean and the same `h`.
    """

    weights: Any
    structure: Structure
    h: Array
    columns: Array  # the parameters of the whole model that it keeps

    @classmethod
    def of(cls, whole: Response, h: Array, rows: Array, groups: Array) -> "Pooled":
        """Sum the `rows` that share a group."""
        noise, space, mean, scales = whole.noise, whole.space, whole.mean, whole.scales
        groups = np.unique(groups, return_inverse=True)[1]
        shares = np.ones(len(rows))
        if noise.gaussian and groups.max() + 1 < len(rows):
            # These weights lose nothing where the rows are proportional.
            shares = np.sqrt(whole.K[rows].power(2).sum(axis=1)).clip(1e-100) / scales[rows]
            shares /= np.bincount(groups, shares)[groups]
        weights = scipy.sparse.csr_array((shares, (groups, rows)), (groups.max() + 1, noise.size))
        matrix = (
            scipy.sparse.csr_array((shares * scales[rows], (groups, rows)), weights.shape) @ whole.K
        )

        # Constraints may be all that keeps the mean of a count positive, so none may be lost.
        dust = 0 if noise.discrete and space.rows.shape[0] else _DUST
        kept = (whole.shares(rows) > dust) | (h != 0) | (len(rows) == noise.size)
        offset = weights @ mean.offset + matrix @ (~kept * np.clip(0, space.lower, space.upper))
        columns = np.flatnonzero(kept)
        matrix = matrix[:, columns]
        if noise.discrete or np.prod(matrix.shape) <= _LARGEST_DENSE:
            matrix = matrix.toarray()
            distinct = _distinct(np.vstack([matrix, h[columns]]), space, columns)
            columns, matrix = columns[distinct], matrix[:, distinct]
        floor = None if mean.floor is None else weights @ mean.floor
        parts = space.subspace(columns), LinearMean(matrix, offset, floor), noise.pooled(weights)
        return cls(weights, Structure(*parts), h[columns], columns)


def _distinct(entries: Array, space: ParameterSpace, columns: Array) -> Array:
    """Return which `columns` to keep. Of merely positive parameters, one stands for its equals."""
    keep = (space.lower != 0) | (space.upper < np.inf)
    keep[scipy.sparse.csr_array(space.rows).indices] = True
    keep = keep[columns]
    plain = np.flatnonzero(~keep)
    # Each entry is rounded relative to itself, because the rows differ in their units.
    digits, powers = np.frexp(
        entries[:, plain] / np.abs(entries[:, plain]).max(axis=0).clip(1e-300)
    )
    shapes = np.ldexp(np.round(digits, 13), powers)
    kinds = {shape.tobytes(): j for j, shape in zip(plain, shapes.T, strict=True)}
    keep[list(kinds.values())] = True
    return np.asarray(keep)
