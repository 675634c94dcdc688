"""Refines the cells that cause the error, by raising their degree or by halving them."""

import numpy as np

from optinfer._typing import Array
from optinfer.pde.cells.estimate import Estimate
from optinfer.pde.cells.grid import Region
from optinfer.pde.cells.linearized import Linearized
from optinfer.pde.cells.mesh import GAP, Cell, Mesh, modes_of
from optinfer.pde.cells.newton import Fit

# Two more degrees must cut a cell's residual by this ratio, or it is halved.
_SMOOTH = 0.5
# A cell is refined if it has this fraction of the worst one's error.
_MARKED = 0.15
# An axis is refined if its highest modes are this large beside those of the roughest axis.
_ROUGH = 0.45

# By the number of coordinates: the degree of the first cell, of halves, and the highest.
FIRST_DEGREE = {1: 16, 2: 12, 3: 8, 4: 6}
_HALVED_DEGREE = {1: 12, 2: 8, 3: 6, 4: 5}
# The most unknowns of a lone cell, and of one among several, past which halves are cheaper.
_MOST_ALONE = {1: 60, 2: 1100, 3: 3000, 4: 4000}
_MOST_AMONG = {1: 40, 2: 400, 3: 700, 4: 1500}


def _roughness(mesh: Mesh, coefficients: Array) -> Array:
    """Return, for each cell, how much of its highest modes lies along each axis; at most one."""
    reach = (mesh.modes / mesh.degrees.repeat(mesh.sizes, axis=0)) ** 4
    reach /= reach.sum(axis=1, keepdims=True) + 1e-300
    energy = (coefficients**2).sum(axis=1) * mesh.tail + 1e-300 * mesh.tail
    along = np.sqrt(np.add.reduceat(energy[:, None] * reach, mesh.starts[:-1]))
    return np.asarray(along / along.max(axis=1, keepdims=True))


def halve(region: Region, cell: Cell, axes: Array) -> list[Cell]:
    low, high, least = np.array(cell.low), np.array(cell.high), _HALVED_DEGREE[len(axes)]
    # Points must stay apart in double precision.
    axes = axes & (high - low > 1e3 * np.spacing(np.maximum(abs(low), abs(high))))
    lowered = np.maximum(least, np.multiply(0.6, cell.degrees).astype(int))
    degrees = np.where(axes, lowered, cell.degrees)
    cells = [cell.with_degrees(degrees)] if axes.any() else [cell]
    for axis in np.flatnonzero(axes).tolist():
        cells = [half for whole in cells for half in region.split(whole, axis)]
    return cells


def resolve_waves(region: Region, linearized: Linearized, tol: float) -> list[Cell]:
    """Return cells that hold the waves of a linear equation like Helmholtz's.

    A mesh too coarse for them finds almost nothing inside, and so cannot tell where to refine.
    """
    system, d = linearized.system, region.domain.dimension
    mesh, numbers = system.mesh, np.zeros(system.mesh.low.shape)
    for j, value, second in linearized.beside_curvature(0):
        squares = value / np.where(second, second, np.inf)
        np.maximum.at(numbers[:, j], system.inside.cells, squares.max(axis=0))
    cells, waiting = list[Cell](), list(zip(mesh.cells, np.sqrt(numbers), strict=True))
    while waiting and len(cells) < 10_000:
        cell, number = waiting.pop()
        phases = number * np.subtract(cell.high, cell.low) / 2
        alone = mesh.cells == [cell]
        most = _MOST_ALONE if alone else _MOST_AMONG
        # Past the phase, the coefficients of a wave fall like the tail of Airy's function.
        margin = 1.1 * np.log(1 / min(tol, 1e-3)) ** (2 / 3)
        degrees = np.maximum(np.ceil(phases + margin * np.cbrt(phases)), cell.degrees)
        if (degrees == cell.degrees).all() or degrees.prod() < 1.5 * most[d]:
            cells.append(cell.with_degrees(degrees))
        else:
            waiting += [(half, number) for half in halve(region, cell, phases > 0.6 * phases.max())]
    return cells + [cell for cell, _ in waiting]


def _outflow_layers(fit: Fit) -> Array:
    """Return how far each cell misses a weakened outflow condition, across each axis."""
    system = fit.system
    across = np.zeros(system.mesh.low.shape)
    for part, misses, weights in zip(
        system.parts, fit.misses(), fit.linearized.outflow, strict=True
    ):
        if (weights < 0.5).any():
            squares = part.weights * (misses**2 * (weights < 0.5)).sum(axis=0)
            normals = part.sites.normals()
            np.add.at(across[:, : normals.shape[1]], part.cells, squares[:, None] * normals**2)
    return np.sqrt(across)


def refine(region: Region, fit: Fit, found: Estimate, tol: float) -> list[Cell]:
    """Return the cells of a finer mesh."""
    mesh, coefficients = fit.system.mesh, fit.coefficients / fit.sizes
    cells, roughness, d = [], _roughness(mesh, coefficients), mesh.low.shape[1]
    # A cell that hardly tries to hold its layer has no modes to show where that lies.
    layers = _outflow_layers(fit)
    stuck = (found.ratios > 0.8) & layers.any(axis=1)
    roughness[stuck] = np.maximum(layers[stuck] / layers[stuck].max(axis=1, keepdims=True), 0.02)
    room = (_MOST_ALONE if len(mesh) == 1 else _MOST_AMONG)[d] / np.sqrt(coefficients.shape[1])
    excess = found.error / tol
    # Cells that together hold less than half of the tolerance are left alone.
    rising = np.sort(found.shares)
    least = rising[min(int(np.searchsorted(np.cumsum(rising), 0.5 / excess)), len(mesh) - 1)]
    marked = found.shares >= max(_MARKED * rising[-1], least)
    for cell, mark, ratio, rough in zip(mesh.cells, marked, found.ratios, roughness, strict=True):
        if not mark:
            cells.append(cell)
            continue
        degrees, axes = np.array(cell.degrees), rough > _ROUGH
        size, most = len(modes_of(cell.degrees)[0]), room * (2 if ratio < 0.2 else 1)
        # One cell is cheap, and a wave shows no convergence until it is nearly resolved.
        smooth = ratio < _SMOOTH or (len(mesh) == 1 and size < 0.2 * most)
        rate = -np.log(np.clip(ratio, 1e-3, 0.5))
        needed = GAP * np.log(np.maximum(1.3 * excess * rough, 1)) / rate
        # Convergence tends to speed up, so a long way is gone only in part.
        reach = np.clip(0.65 * needed * (len(mesh) == 1 and ratio < 0.3), 0.7 * degrees, degrees)
        raised = np.minimum(np.ceil(needed), np.round(reach)) * (rough > 0.03)
        raised = np.maximum(raised, GAP * axes).astype(int)
        while (
            size * np.prod(1 + raised / degrees) > most or (degrees + raised).max() > 60
        ) and raised.any():
            raised = np.maximum(raised - 1, 0)
        if smooth and raised[axes].max() >= GAP:
            cells.append(cell.with_degrees(degrees + raised))
        else:
            degrees = np.where(rough < 1e-2, np.maximum(degrees - GAP, 4), degrees)
            cells += halve(region, cell.with_degrees(degrees), axes)
    return cells
