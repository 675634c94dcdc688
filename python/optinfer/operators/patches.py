"""Overlapping patches of the domain, each predicted by its own regression.

Where an output depends mostly on the input nearby, a distance that stresses that neighbourhood
needs fewer pairs than one that treats the whole input alike.
"""

import itertools
from typing import NamedTuple

import numpy as np

from optinfer._typing import Array
from optinfer.operators.meshes import Functionals, Grid, Mesh, extent

#: The weight that a patch gives to inputs far away, where its centre has one more.
FAR_WEIGHT = 0.15


class Patch(NamedTuple):
    """Weights on the inputs and on the outputs. Squared, the latter sum to one over the patches."""

    window: Array
    share: Array


WHOLE = Patch(np.array(1.0), np.array(1.0))


def can_split(input_mesh: Mesh, output_mesh: Mesh) -> bool:
    """Say whether both meshes are points in a space of the same one to three dimensions."""
    if isinstance(input_mesh, Functionals) or isinstance(output_mesh, Functionals):
        return False
    return bool(extent(input_mesh).shape[1] == extent(output_mesh).shape[1] <= 3)


def split(count: int, meshes: tuple[Mesh, Mesh], ndims: tuple[int, int]) -> list[Patch]:
    """Return `count` patches along each axis. Their weights broadcast against arrays of `ndims`."""
    if count == 1:
        return [WHOLE]
    windows, shares = map(_bumps, (count, count), meshes, ndims)
    shares /= np.sqrt(np.sum(shares**2, axis=0))
    return list(map(Patch, windows + FAR_WEIGHT, shares))


def _bumps(count: int, mesh: Mesh, ndim: int) -> Array:
    lower, upper = extent(mesh)
    points = (mesh.points - lower) / np.where(upper > lower, upper - lower, 1.0)
    centres = np.array(list(itertools.product((np.arange(count) + 0.5) / count, repeat=len(lower))))
    offsets = points - centres[:, None]
    if isinstance(mesh, Grid):
        offsets -= np.rint(offsets) * mesh.periodic
    bumps: Array = np.exp(-2 * count**2 * np.sum(offsets**2, axis=2))
    return bumps.reshape(-1, *mesh.shape, *[1] * (ndim - len(mesh.shape)))
