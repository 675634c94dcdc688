"""What `bayesian_quadrature` returns."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from optinfer import kernels
from optinfer._display import format_fields
from optinfer._errors import OptinferWarning
from optinfer._typing import Array, Seed
from optinfer.numerics.distributions import tail_probability
from optinfer.numerics.sizes import as_size


class ResolutionWarning(OptinferWarning):
    """The nodes show too little of an integrand to bound the error of its integral."""


def warn_unresolved(cause: str) -> float:
    """Warn that the error is unknown, and return the deviation that goes with that."""
    message = f"{cause}, so the error of the integral is unknown; a narrow feature needs more nodes"
    warnings.warn(message, ResolutionWarning, stacklevel=4)
    return math.inf


def half_width(std: float, freedom: float, probability: Any = 0.975) -> Any:
    """Return a quantile of the centred Student's t with this deviation."""
    if math.isinf(std):
        return np.where(probability < 0.5, -np.inf, np.inf)
    return std * math.sqrt(1 - 2 / freedom) * stdtrit(freedom, probability)


@dataclass(frozen=True, eq=False, repr=False)
class Quadrature:
    """The result of `bayesian_quadrature`: the posterior distribution of the integral.

    It is Student's t if the kernel's amplitude was fitted, and Gaussian otherwise.

    Attributes
    ----------
    mean, std : float
        The estimate of the integral, and its error. `std` is infinite if the values are too few, or
        vary too little, to estimate it.
    kernel : Kernel or None
        The kernel, with its fitted length scales. It is None for adaptive nodes, unless you gave
        one.
    scale : float
        The fitted amplitude, which multiplies `kernel`. It is 1 if it was not fitted.
    degrees_of_freedom : float
        Those of Student's t. They are few if a few nodes dominate the fitted amplitude, and
        infinite if it was not fitted.
    nodes, values, weights : ndarray
        The quadrature rule, in the order given. `mean` is ``weights @ values``.
    n_evaluations : int
        The number of evaluations of the integrand. Adaptive nodes use more than they keep.
    """

    mean: float
    std: float
    kernel: kernels.Kernel | None
    scale: float
    degrees_of_freedom: float
    nodes: Array
    values: Array
    weights: Array
    n_evaluations: int

    def _quantile(self, probability: Any) -> Any:
        return self.mean + half_width(self.std, self.degrees_of_freedom, probability)

    def interval(self, confidence_level: float = 0.95) -> tuple[float, float]:
        """Return the ends of the central credible interval."""
        tail = tail_probability(confidence_level)
        return float(self._quantile(tail)), float(self._quantile(1 - tail))

    def sample(self, n: int, *, rng: Seed = None) -> Array:
        """Return `n` independent draws."""
        return np.asarray(self._quantile(np.random.default_rng(rng).random(as_size("n", n, 24))))

    def __repr__(self) -> str:
        fields = {"mean": f"{self.mean:.15g}", "std": self.std, "kernel": self.kernel}
        fields = {name: value for name, value in fields.items() if value is not None}
        return format_fields(f"Bayesian quadrature with {len(self.nodes)} nodes", fields)
