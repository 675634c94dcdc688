"""Reads what comes with the estimator's data: labels, groups and meshes."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from optinfer._labels import Labels, aligned, labels_of
from optinfer._typing import Array
from optinfer.kernels import Measurements
from optinfer.operators._arrays import shuffled
from optinfer.operators.meshes import (
    Grid,
    as_mesh,
    check_shape,
    extent,
)
from optinfer.operators.model import Side
from optinfer.operators.recovery import Recovery, as_axis_kernel
from optinfer.operators.symmetries import Shifts, Symmetry


def column_labels(table: Any) -> Labels:
    """Return the last labels of a pandas object, as text unless a file can hold them."""
    labels = labels_of(table, np.ndim(table) - 1) if hasattr(table, "iloc") else None
    return labels and tuple(x if isinstance(x, str | int | float) else str(x) for x in labels)


def in_training_order(name: str, table: Any, labels: Labels) -> Any:
    """Return a DataFrame's columns, or a Series, in the order that they had in training."""
    if labels is None or (own := column_labels(table)) is None:
        return table
    return aligned(name, table.set_axis(list(own), axis=table.ndim - 1), labels, table.ndim - 1)


def as_groups(groups: Any, count: int) -> Array:
    labels = np.asarray(groups, dtype=object)
    if labels.shape != (count,):
        raise ValueError(f"groups must have a label for each of {count} pairs; got {labels.shape}")
    numbers: Array = pd.factorize(labels)[0]
    if numbers.min() < 0:
        raise ValueError(f"groups is missing in row {numbers.argmin()}")
    return numbers


@functools.lru_cache(4)
def _unit_grid(shape: tuple[int, ...], periodic: tuple[bool, ...]) -> Grid:
    return Grid(shape, periodic=periodic)


def as_side(
    role: str, values: Array, mesh: Any, kernel: Any, symmetries: Sequence[Symmetry], labels: Labels
) -> Side:
    if mesh is None:
        axes = range(values.ndim - 1)
        shifts = (symmetry for symmetry in symmetries if isinstance(symmetry, Shifts))
        sliding = {axis for shift in shifts for axis in shift._axes_in(len(axes), axes)}
        mesh = _unit_grid(values.shape[1:], tuple(axis in sliding for axis in axes))
    mesh = as_mesh(f"{role}_mesh", mesh)
    check_shape("U" if role == "input" else "V", values, mesh)
    kernel = None if kernel is None else as_axis_kernel(f"{role}_kernel", kernel)
    return Side(mesh, values[shuffled(len(values))[:16]], kernel, labels)


def transfer_for(role: str, side: Side, mesh: Any) -> Recovery | None:
    """Return the recovery between a training mesh and another, or None if they are the same."""
    name = f"{role}_mesh"
    if mesh is not None and not isinstance(mesh, Measurements):
        mesh = as_mesh(name, mesh)
    if mesh is None or mesh == side.mesh:
        return None
    (lower, upper), box = extent(side.mesh), extent(mesh)
    if box.shape[1] != len(lower):
        raise ValueError(
            f"{name} must be {len(lower)}-dimensional as in training; got {mesh}. If an axis holds "
            f"channels, give the estimator its {name} before the fit"
        )
    margin = (upper - lower) / 4
    if np.any(box[0] < lower - margin) or np.any(box[1] > upper + margin):
        raise ValueError(
            f"{name} spans {box[0]} to {box[1]}, well beyond the training domain {lower} to {upper}"
        )
    ends = (mesh, side.mesh) if role == "input" else (side.mesh, mesh)
    return Recovery(*ends, kernel=side.kernel)
