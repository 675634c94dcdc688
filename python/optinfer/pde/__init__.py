"""Kernel solvers for nonlinear, time-dependent and parametric PDEs.

Write the residuals in NumPy and call `solve`. `solve_hjb` is for very many dimensions.
"""

from optinfer.pde.checks import ResolutionWarning
from optinfer.pde.domains import Ball, Box, Domain, Parametric, PointCloud, Sample, SpaceTime
from optinfer.pde.fields import Field
from optinfer.pde.hjb import HjbSolution, solve_hjb
from optinfer.pde.newton import Step
from optinfer.pde.solution import Solution
from optinfer.pde.solver import solve

__all__ = [
    "Ball",
    "Box",
    "Domain",
    "Field",
    "HjbSolution",
    "Parametric",
    "PointCloud",
    "ResolutionWarning",
    "Sample",
    "Solution",
    "SpaceTime",
    "Step",
    "solve",
    "solve_hjb",
]
