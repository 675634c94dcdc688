"""Adds the errors of a response's entries (its "cells") to a structure, and removes them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse

from optinfer._checks import as_array
from optinfer._labels import Labels, aligned, labels_of
from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.models.means.cells import BACKGROUND, CellMean, Cells
from optinfer.models.noise import Noise
from optinfer.models.noise.cells import CellNoise
from optinfer.models.simulated import as_simulated
from optinfer.models.structure import Structure

# An error below this share of its column's largest changes nothing, and would only be drawn.
_NEGLIGIBLE = 1e-12
_NO_CELLS = Cells(np.empty(0, dtype=int), np.empty(0, dtype=int), np.empty(0))


@dataclass(frozen=True, eq=False)
class GivenResponse:
    """A model's `K` and `response_error`, with the fakes that a simulated `K` brings."""

    K: Any
    error: Any
    fakes: Array | float = 0.0
    fakes_error: Array | float = 0.0
    edges: Array | None = None

    @classmethod
    def of(cls, K: Any, error: Any) -> "GivenResponse":
        if (simulated := as_simulated(K)) is None:
            return cls(K, error)
        given = cls(simulated.matrix, error, simulated.fakes, edges=simulated.edges)
        own = replace(given, error=simulated.error, fakes_error=simulated.fakes_error)
        return own if error is None else given

    def cells(
        self, shape: tuple[int, int], labels: Labels, names: Labels, background_error: Array | None
    ) -> Cells:
        """Check the errors, and put them in the order of the model's `labels` and `names`."""
        if self.error is None:
            return _NO_CELLS
        require_memory(200.0 * shape[0] * shape[1], f"errors for a {shape} K", "use fewer bins")
        name, given = "response_error", self.error
        errors = as_array(name, given.toarray() if scipy.sparse.issparse(given) else given)
        if errors.ndim == 0 and errors == 0:
            errors = np.zeros(shape)
        if errors.shape != shape:
            hint = "; is it transposed?" if errors.shape[::-1] == shape else ""
            hint = "; for 5% in each cell pass 0.05 * abs(K)" if errors.ndim == 0 else hint
            raise ValueError(f"{name} must have the shape of K, {shape}; got {errors.shape}{hint}")
        for i, j in np.argwhere(errors < 0)[:1].tolist():
            raise ValueError(f"{name} must not be negative; got {errors[i, j]:g} at index {i, j}")
        if labels_of(given, 0) is None:
            # Bare errors lie as K did, before its columns were put in order.
            given = errors if labels_of(self.K, 0) is None else type(self.K)(errors, *self.K.axes)
        errors = as_array(name, aligned(name, aligned(name, given, labels, 0), names))
        offset = np.zeros(shape[0]) if background_error is None else background_error
        errors = np.column_stack([errors, np.hypot(offset, self.fakes_error)])
        columns, rows = np.nonzero((errors > _NEGLIGIBLE * errors.max(axis=0)).T)
        return Cells(rows, np.where(columns < shape[1], columns, BACKGROUND), errors[rows, columns])


def with_cells(exact: Structure, cells: Cells) -> Structure:
    """Return the structure whose response is that of `exact`, as measured with errors."""
    if not len(cells):
        return exact
    # An estimate may be negative. It is the true mean behind it that the noise keeps positive.
    mean, silent = exact.mean.unclipped(), np.setdiff1d(exact.silent_bins, cells.rows)
    noise = CellNoise(exact.noise, cells.rows, *_law_for_core(exact.noise), silent)
    auxiliary = np.concatenate([exact.auxiliary, np.zeros(len(cells))])
    return replace(exact, mean=CellMean(mean, cells), noise=noise, auxiliary=auxiliary)


def cell_parts(structure: Structure) -> tuple[CellMean, CellNoise] | None:
    """Return the mean and the noise that `with_cells` made, if it made this structure."""
    mean, noise = structure.mean, structure.noise
    return (mean, noise) if isinstance(mean, CellMean) and isinstance(noise, CellNoise) else None


def without_cells(structure: Structure) -> tuple[Structure, Cells]:
    """Undo `with_cells`."""
    if (parts := cell_parts(structure)) is None:
        return structure, _NO_CELLS
    mean, noise = parts
    auxiliary = structure.auxiliary[: -len(mean.cells)]
    return replace(structure, mean=mean.nominal, noise=noise.exact, auxiliary=auxiliary), mean.cells


def join_cells(parts: Sequence[Cells], rows: Sequence[Array], columns: Sequence[Array]) -> Cells:
    """Return the cells of a joint model, in which the parts have these `rows` and `columns`."""
    moved = [
        (own_rows[part.rows], np.append(own_columns, BACKGROUND)[part.columns], part.errors)
        for part, own_rows, own_columns in zip(parts, rows, columns, strict=True)
    ]
    return Cells(*map(np.concatenate, zip(*moved, strict=True)))


def _law_for_core(noise: Noise) -> tuple[Array, Array]:
    """Return each datum's deviation, or zero for a count, and the covariance of the first data."""
    if (law := noise.for_core()) is None:
        raise ValueError("response_error needs data that are all Gaussian or Poisson")
    if any(block.root.shape[1] < len(block.rows) for block in law.correlated):
        raise ValueError("response_error needs a cov that is not singular; leave out one bin")
    deviations = law.deviations
    correlated = max((block.rows.max() + 1 for block in law.correlated), default=0)
    if not deviations[:correlated].all():
        raise ValueError(
            "with response_error, combine the models that have a cov before any counts"
        )
    covariance = np.diag(deviations[:correlated] ** 2)
    for rows, root, _ in law.correlated:
        covariance[np.ix_(rows, rows)] = root @ root.T
    return deviations, covariance
