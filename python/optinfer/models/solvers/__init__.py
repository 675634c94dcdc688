"""Solvers: the fits of a model that intervals and minimax estimates are built from."""

from optinfer.models.base import Model
from optinfer.models.functional import Quantity
from optinfer.models.solvers.base import Extremes, Fit, Profile, Solver

__all__ = ["Extremes", "Fit", "Profile", "Solver", "solver_for"]


def solver_for(model: Model, quantity: Quantity) -> Solver:
    """Return a linear model's own solver for a linear quantity, and else the general one."""
    # The models import their own solvers, so these imports must wait.
    from optinfer.models.linear import LinearModel

    if quantity.matrix is not None and isinstance(model, LinearModel):
        return model.solver
    from optinfer.models.solvers.general import GeneralSolver

    return GeneralSolver(model)
