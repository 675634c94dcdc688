"""What the minimax functions return."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from optinfer._display import format_fields, format_table
from optinfer._typing import Array, Seed
from optinfer.minimax.problem import Problem
from optinfer.minimax.regions.choice import region_for
from optinfer.models.base import Model, structure_of
from optinfer.models.functional import Functional
from optinfer.models.means.linear import dense

_GRID = 80


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """The result of `estimate`: the decision, its risk, and the worst-case posterior behind it.

    If the quantity is a single number, the arrays have no axis of length k.

    Attributes
    ----------
    decision : ndarray (k,) or float
        The estimate of the quantity. For squared loss it is the centre of the smallest ball.
    radius : float
        The ball of this radius around `decision` holds every value that the quantity takes on the
        likelihood region.
    risk : float
        The worst loss of the decision. For squared loss it is ``radius**2``.
    support : ndarray (s, p)
        The s points of the parameter space that carry the worst-case posterior.
    support_values : ndarray (s, k)
        The quantity at those points.
    weights : ndarray (s,)
        The posterior probability of each.
    prior_weights : ndarray (s,)
        The prior probabilities that lead to that posterior.
    duality_gap : float
        `risk` minus the smallest mean loss that any decision has under that posterior. A value near
        zero shows that the decision is optimal for the points found.
    relative_likelihood : float
        α. The region is where the likelihood is at least this fraction of its maximum.
    threshold : float
        ``-2 log α``, which is how far the deviance at the region's edge lies above its minimum.
    threshold_error : float
        The Monte Carlo standard error of `threshold`. For an exact calibration, it is the most by
        which the threshold may be too large.
    significance : float
        β, the probability that the region misses the true parameters, or an upper bound on it.
    calibration : str
        The calibration that was used to relate α and β.
    best_fit : ndarray (p,)
        The parameters of maximum likelihood.
    deviance : float
        The deviance there; chi-square for Gaussian noise.
    y : ndarray (m,)
        The data.
    explored : ndarray (n, k)
        The quantity at up to 2000 of the region's points that the search visited.
    rounds : int
        The number of rounds of the search.
    names : tuple of str or None
        What each component of the quantity is called, if the parameters have names.
    """

    decision: Any
    radius: float
    risk: float
    support: Array
    support_values: Array
    weights: Array
    prior_weights: Array
    duality_gap: float
    relative_likelihood: float
    threshold: float
    threshold_error: float
    significance: float
    calibration: str
    best_fit: Array
    deviance: float
    y: Array
    explored: Array
    rounds: int
    names: tuple[str, ...] | None = None

    def prediction_band(
        self, model: Model, quantity: Any = None, *, effort: float = 1.0, rng: Seed = None
    ) -> tuple[Array, Array]:
        """Return the range of each prediction over the region; see `minimax.prediction_band`."""
        problem = Problem(model, self.y, effort, rng)
        structure, offset = problem.structure, np.zeros(1)
        if quantity is None:
            if not structure.noise.has_mean:
                raise ValueError(f"{model} has no mean; give the predictions as quantity")
            m = structure.n_data
            quantity = Functional(
                lambda x: structure.predict(structure.whole_point(x))[:, :m], vectorized=True
            )
            if structure.linear:
                quantity, offset = dense(structure.mean.matrix[:m]), structure.mean.offset[:m]
        problem.fit(quantity, self.threshold, self.best_fit[None])
        low, high = region_for(problem, self.threshold).ends()
        return low + offset, high + offset

    def region_grid(self, model: Model, quantity: Any = None) -> tuple[Array, Array, Array] | None:
        """Return a grid around a region of one or two parameters; None for a larger one.

        The three arrays are the parameters, their deviance above the best, and the quantity at
        those that lie inside.
        """
        structure = structure_of(model)
        if (space := structure.space).size > 2:
            return None
        if quantity is None and np.size(self.decision) == space.size:
            seen = self.explored.reshape(-1, space.size)
            low, high = np.sort(np.vstack([seen, self.support]), axis=0)[[0, -1]]
        else:
            low, high = self.prediction_band(model, np.eye(space.size), rng=0)
        pad = 0.3 * (high - low) + 1e-12 * np.abs(high) + 1e-100
        ends = np.maximum(low - pad, space.lower), np.minimum(high + pad, space.upper)
        axes = np.linspace(*ends, _GRID if space.size == 2 else 5 * _GRID).T
        x = np.stack(np.meshgrid(*axes), axis=-1)
        A, b = space.inequalities()
        allowed = (x @ A.T <= b + 1e-12 * np.abs(b)).all(axis=-1)
        llr = np.where(allowed, structure.deviance(x, self.y) - self.deviance, np.inf)
        inside = x[llr <= self.threshold]
        if quantity is not None:
            inside = structure.quantity(quantity, name="quantity")(inside)
        return x, llr, inside

    def plot(self, model: Any = None, quantity: Any = None, *, ax: Any = None) -> Any:
        """Draw the region, its ball and the support; see `plotting.minimax.plot_region`."""
        from optinfer.plotting.minimax import plot_region

        return plot_region(self, model, quantity, ax=ax)

    def __repr__(self) -> str:
        names = "decision radius risk duality_gap relative_likelihood significance calibration"
        fields = {name.replace("_", " "): getattr(self, name) for name in names.split()}
        named = f" of {', '.join(self.names)}" if self.names and len(self.names) <= 8 else ""
        return format_fields(f"Minimax estimate{named}", fields | {"weights": self.weights})


@dataclass(frozen=True, eq=False, repr=False)
class Tradeoff:
    """The result of `tradeoff`: n estimates that trade accuracy against confidence.

    Attributes
    ----------
    estimates : tuple of Estimate
        The estimate at each level.
    """

    estimates: tuple[Estimate, ...]

    @property
    def significance(self) -> Array:
        """β, shape (n,)."""
        return np.array([estimate.significance for estimate in self.estimates])

    @property
    def relative_likelihood(self) -> Array:
        """α, shape (n,)."""
        return np.array([estimate.relative_likelihood for estimate in self.estimates])

    @property
    def decision(self) -> Array:
        """The decisions, of shape (n, k), or (n,) if the quantity is a single number."""
        return np.array([estimate.decision for estimate in self.estimates])

    @property
    def risk(self) -> Array:
        """The risks, of shape (n,)."""
        return np.array([estimate.risk for estimate in self.estimates])

    def plot(self) -> Any:
        """Draw β against α, and the risk and the decision against β. Returns the three axes."""
        from optinfer.plotting.minimax import plot_tradeoff

        return plot_tradeoff(self)

    def __repr__(self) -> str:
        rows = [(e.relative_likelihood, e.significance, e.risk, e.decision) for e in self.estimates]
        title = f"Minimax trade-off ({self.estimates[0].calibration} calibration)"
        return format_table(title, ["alpha", "beta", "risk", "decision"], rows)
