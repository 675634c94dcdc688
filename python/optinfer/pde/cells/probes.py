"""A search for what lies between the collocation points, such as a narrow source."""

from typing import NamedTuple

import numpy as np

from optinfer._typing import Array
from optinfer.pde.cells.conditions import state_of
from optinfer.pde.cells.newton import Fit
from optinfer.pde.cells.system import System
from optinfer.pde.domains import Sample, take
from optinfer.pde.fields import Sites
from optinfer.pde.residuals import rms

_COUNTS = {"interior": 4096, "boundary": 1024, "initial": 1024}
# A residual this many times the largest at a cell's own points is one that they do not see.
_SURPRISE = 30


class Probed(NamedTuple):
    #: The cells that miss something.
    missed: Array
    #: Whether the residuals at the collocation points are a fair sample of those on the boundary.
    typical: bool
    #: The RMS residual over the size of its terms, for the worst equation.
    residual: float


def probe(fit: Fit, tol: float, rng: np.random.Generator) -> Probed:
    system = fit.system
    u, n = system.function(fit.coefficients), len(system.mesh)
    degrees = system.mesh.degrees.max(axis=1)
    seen, found, typical, worst = np.zeros(n), np.zeros(n), True, 0.0
    rows = zip(system.pairs, fit.misses(), fit.linearized.terms, strict=True)
    for (condition, part), known, terms in rows:
        if condition.part not in _COUNTS:
            continue
        # Residuals are put in units of the field by the largest terms of their cell.
        largest = np.zeros((len(terms), n))
        for sizes, row in zip(largest, terms, strict=True):
            np.maximum.at(sizes, part.cells, row)
            sizes[sizes == 0] = row.max()
        own = (abs(known) * terms / largest[:, part.cells]).max(axis=0)
        sites, cells = _sites(system, condition.part, rng)
        misses = abs(condition(sites, state_of(condition, u, sites, cells))) / largest[:, cells]
        misses = np.nan_to_num(misses, posinf=0).max(axis=0) / fit.growth
        worst = max(worst, rms(misses))
        if condition.part == "interior":
            own, misses = own / degrees[part.cells], misses / degrees[cells]
        else:
            typical &= rms(misses) < 3 * rms(own) + 1e-3 * tol
        np.maximum.at(seen, part.cells, own)
        np.maximum.at(found, cells, misses)
    unexplained = found - _SURPRISE * (seen + fit.remaining)
    return Probed(unexplained > 1e-5 * tol + 1e-12, typical, worst)


def _sites(system: System, part: str, rng: np.random.Generator) -> tuple[Sites, Array]:
    region, mesh, faces = system.region, system.mesh, system.faces
    domain = region.domain
    points, normals = domain.sample(_COUNTS[part], part, rng=rng)
    if domain.has_time:
        t = domain.n_space
        share = (points[:, t] - domain.lower[t]) / domain.extents[t]
        points[:, t] = region.lower[t] + share * (region.upper - region.lower)[t]
    if part == "interior" and len(faces.axes):
        # Gauss points keep away from the faces, so a jump of the data can hide beside one.
        sides = (faces.points, faces.cells, -1e-6), (faces.partner_points, faces.partners, 1e-6)
        along = np.eye(domain.dimension)[faces.axes]
        beside = np.concatenate([x + s * along * mesh.widths[c] for x, c, s in sides])
        points = np.concatenate([points, beside])
    cells = mesh.basis.locate(points)
    order = np.argsort(cells, kind="stable")
    return Sites(domain, take(Sample(points, normals), order)), cells[order]
