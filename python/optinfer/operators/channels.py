"""Channels: the fields of one function, each in units of its own."""

import math

import numpy as np

from optinfer._typing import Array
from optinfer.operators._arrays import magnitude
from optinfer.operators.meshes import Grid, MeshLike

#: The axes of one function that number its channels, counted from the end; empty if it has one.
Channels = tuple[int, ...]

_MAX_UNDECLARED = 6


def find_channels(values: Array, mesh: "MeshLike | None") -> Channels:
    """Return the axes beyond the mesh's. Without a declared mesh, a short last or first one."""
    shape = values.shape[1:]
    if mesh is not None:
        mesh_ndim = len(mesh.shape) if isinstance(mesh, Grid) else 1
        return tuple(range(mesh_ndim - len(shape), 0)) if math.prod(shape[mesh_ndim:]) > 1 else ()
    short = (k for k in (-1, -len(shape)) if 1 < shape[k] <= min(_MAX_UNDECLARED, max(shape) / 3))
    return tuple(short)[:1]


def over_mesh(values: Array, channels: Channels) -> Array:
    """Return the mean of each channel of one function, in a shape that broadcasts against it."""
    others = tuple(k for k in range(-values.ndim, 0) if k not in channels)
    return np.asarray(values.mean(axis=others, keepdims=True))


def deviations(samples: Array, mean: Array, channels: Channels) -> Array:
    """Return the standard deviation over the samples of each channel, or else of each value."""
    unit, centred = magnitude(samples), samples - mean
    centred /= unit
    variances = np.einsum("i...,i...->...", centred, centred) / len(centred)
    # The mean of a constant is off by rounding, which must not pass for signal.
    variances[variances <= (1e-13 * mean / unit) ** 2] = 0
    if channels:
        variances = over_mesh(variances, channels)
    return np.asarray(unit * np.sqrt(np.where(variances > 0, variances, variances.max() or 1.0)))


def channel_units(samples: Array, channels: Channels) -> Array:
    """Return the size of each channel, or of the whole function if it has only one."""
    if not channels:
        return np.array(magnitude(samples))
    return deviations(samples, samples.mean(axis=0), channels)
