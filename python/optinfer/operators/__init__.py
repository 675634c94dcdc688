"""Operator learning: maps from functions to functions, by kernel regression (thesis, chapter 5)."""

from optinfer.operators.estimator import KernelOperator
from optinfer.operators.meshes import Functionals, Grid, Points
from optinfer.operators.metrics import relative_errors
from optinfer.operators.preconditioners import (
    CholeskyPreconditioner,
    NoPreconditioner,
    PCAPreconditioner,
)
from optinfer.operators.recovery import Recovery
from optinfer.operators.symmetries import Reflections, Rotations, Shifts, SymmetryWarning

__all__ = [
    "CholeskyPreconditioner",
    "Functionals",
    "Grid",
    "KernelOperator",
    "NoPreconditioner",
    "PCAPreconditioner",
    "Points",
    "Recovery",
    "Reflections",
    "Rotations",
    "Shifts",
    "SymmetryWarning",
    "relative_errors",
]
