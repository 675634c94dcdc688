"""Estimates the error of a fit, and finds the cells that it comes from.

The "rival" is a second solution on the same cells, whose polynomials are two degrees lower.
"""

from typing import NamedTuple

import numpy as np

from optinfer._typing import Array
from optinfer.pde.cells.newton import Fit

# The error is a multiple of the difference from the rival. The first number scales that multiple
# with the residual that is left, and the second is its least value.
_SAFETY, _LEAST = 2.2, 0.02
# Residuals mostly cancel, but the error is taken to be no less than this share of their sum.
_OF_BOUND = 0.01


class Estimate(NamedTuple):
    #: The relative L2 error of each field.
    errors: Array
    #: The coefficients of a function that is about as large as the error, and in the same places.
    shape: Array
    #: Each cell's share of the error, and its residual over that of the rival.
    shares: Array
    ratios: Array

    @property
    def error(self) -> float:
        return float(self.errors.max())

    @property
    def ratio(self) -> float:
        """Near zero where higher degrees pay well, and near one where they do not."""
        return float(self.shares @ self.ratios)

    def scaled(self, factor: float) -> "Estimate":
        return self._replace(errors=factor * self.errors, shape=factor * self.shape)


def estimate(fit: Fit, difference: Array | None = None) -> Estimate:
    """Compare the fit with a rival of lower degree, or take its `difference` from another.

    That difference is a known error with a known residual, and the adjoint problem tells how much
    of it each cell causes. The fit's own residuals are turned into an error at the same rates.
    """
    linearized, system = fit.linearized, fit.system
    if difference is None:
        tail = fit.coefficients * system.mesh.tail[:, None]
        difference = tail - linearized.solve(linearized.times(tail) - fit.residuals, rival=True)
        difference = linearized.centered(difference)
    own, apart = system.by_cell(fit.residuals), system.by_cell(linearized.times(difference))
    influence = system.by_cell(linearized.influence(difference))
    through = influence @ apart
    left = influence @ own / through if through > 0 else 0.0
    # Where the rival does nearly as well, much more error remains than was removed.
    factor = (_SAFETY * left + _LEAST) * np.clip(left / 1.5, 1, 1e4)
    adjoint = factor * system.norms(difference) / fit.sizes
    shares = influence * own
    # Near a resonance the rival is damped more than the fit, and so understates its error.
    if (gap := np.linalg.norm(system.norms(difference) / linearized.sizes)) > 0:
        bound = shares.sum() / gap / fit.growth
        raised = max(_OF_BOUND * bound / adjoint.max(), 1)
        factor, adjoint = raised * factor, raised * adjoint
    layers = _boundary_layers(fit)
    direct = np.sqrt(layers.sum())
    shares = adjoint.max() * shares / (shares.sum() or 1.0) + layers / (direct or 1.0)
    errors = np.maximum(adjoint, direct) + 2 * fit.remaining
    ratios = own / (np.hypot(own, apart) + 1e-300)
    return Estimate(errors, factor * difference, shares / (shares.sum() or 1.0), ratios)


def _boundary_layers(fit: Fit) -> Array:
    """Return each cell's squared error if its boundary residual marks an unresolved layer."""
    system = fit.system
    squares = np.zeros(len(system.mesh))
    for (condition, part), misses in zip(system.pairs, fit.misses(), strict=True):
        if condition.part != "interior":
            squares += np.bincount(part.cells, part.weights * (misses**2).sum(axis=0), len(squares))
    return np.asarray(squares * system.volumes / (2 * system.mesh.degrees.min(axis=1)) ** 2)
