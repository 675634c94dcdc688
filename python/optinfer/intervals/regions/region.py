"""`confidence_region`, and its result."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from optinfer._checks import as_array, as_shaped
from optinfer._display import Tabular
from optinfer._labels import aligned
from optinfer._typing import Array, Seed
from optinfer.intervals.arguments import make_request
from optinfer.intervals.method import Method
from optinfer.intervals.misfit import assess
from optinfer.intervals.regions.base import ChiSquareRegion
from optinfer.intervals.regions.choice import as_region_method, check_request, reduced, region_of
from optinfer.intervals.regions.contour import Contour, area
from optinfer.models import GoodnessOfFit
from optinfer.models.base import Model, structure_of


@dataclass(frozen=True, eq=False, repr=False)
class ConfidenceRegion(Tabular):
    """The result of `confidence_region`: a joint region for k functionals.

    The contour of two functionals is computed when it is first needed, so a few calls of `contains`
    cost far less than `boundary`. A region can be pickled if its model can.

    Attributes
    ----------
    estimate : ndarray (k,)
        The functionals at the best fit. If the data do not determine them, this is one of many
        equally good values.
    names : tuple of str or None
        What each functional is called, if the parameters or the rows of `H` have names.
    goodness_of_fit : GoodnessOfFit
        The goodness-of-fit test of the best fit.
    method, confidence_level
        The arguments of the call.
    """

    estimate: Array
    names: tuple[str, ...] | None
    goodness_of_fit: GoodnessOfFit
    method: str
    confidence_level: float
    _region: ChiSquareRegion

    def contains(self, values: Any) -> Any:
        """Return whether the region holds the point `values` (k,), or each of many (..., k)."""
        points = self._points(values)
        inside = self._region.contains(points.reshape(-1, len(self.estimate)))
        return bool(inside[0]) if points.ndim == 1 else inside.reshape(points.shape[:-1])

    def llr(self, values: Any) -> Any:
        """Return the LLR of points (..., k); infinite where the constraints rule one out."""
        points = self._points(values)
        llr = self._region.llr(points.reshape(-1, len(self.estimate)))
        return llr.reshape(points.shape[:-1])[()]

    @property
    def boundary(self) -> Array:
        """The points (n, 2) of the contour, anticlockwise. The last one repeats the first."""
        return self._contour.values

    @property
    def threshold(self) -> Array:
        """The threshold on the LLR at each point of `boundary`."""
        return self._contour.threshold

    @property
    def threshold_error(self) -> Array:
        """The Monte Carlo standard error of `threshold`."""
        return self._contour.threshold_error

    @property
    def status(self) -> Array:
        """For each point of `boundary`, ``"bound"`` if the constraints set it, else ``"ok"``."""
        return np.where(self._contour.at_bound, "bound", "ok")

    @property
    def area(self) -> float:
        """The area within `boundary`."""
        return area(self.boundary)

    @property
    def title(self) -> str:
        """The level and the method, as a heading for tables and plots."""
        return f"{100 * self.confidence_level:.10g}% region, {self.method}"

    def plot(self, ax: Any = None, *, truth: Any = None) -> Any:
        """Draw the region of two functionals. Several can share one `ax`.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure.
        truth : array_like (2,), optional
            True values to mark.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        from optinfer.plotting.regions import plot_region

        marked = None if truth is None else self._points(truth, "truth")
        return plot_region(self.boundary, self.estimate, self.names, self.title, ax, truth=marked)

    @property
    def _contour(self) -> Contour:
        if (k := len(self.estimate)) != 2:
            raise ValueError(
                f"only a region of two functionals has a contour; this one has {k}. "
                "Its `contains` tests any point"
            )
        contour = self._region.contour
        return contour.take(np.arange(len(contour.values) + 1) % len(contour.values))

    def _points(self, values: Any, name: str = "values") -> Array:
        points = np.atleast_1d(as_array(name, aligned(name, values, self.names)))
        return as_shaped(name, points, (..., len(self.estimate)))

    def _table(self) -> tuple[str, list[str], list[list[Any]]]:
        labels = self.names or map(str, range(len(self.estimate)))
        title, columns = self.title, {"": list(labels), "estimate": self.estimate}
        if len(self.estimate) == 2 and self._region.fan:
            columns |= {"low": self.boundary.min(axis=0), "high": self.boundary.max(axis=0)}
            title += f", of area {self.area:.4g}"
        return title, list(columns), [list(row) for row in zip(*columns.values(), strict=True)]

    def __repr__(self) -> str:
        table = super().__repr__()
        return f"{table}\nfit: {self.goodness_of_fit}" if self.goodness_of_fit.dof else table


def confidence_region(
    model: Model,
    y: Any,
    H: Any,
    *,
    confidence_level: float = 0.95,
    method: str | Method = "calibrated",
    rng: Seed = None,
    workers: int | None = None,
) -> ConfidenceRegion:
    """Return a joint confidence region for several linear functionals.

    Use it for a contour plot of two parameters, or to test a point. For a band over many bins, use
    `confidence_interval` with ``simultaneous=True``.

    Parameters
    ----------
    model : Model
        Any model of `optinfer.models`.
    y : array_like (m,)
        The observed data.
    H : array_like (k, p), or a list of names or of ``{name: weight}``
        The functionals ``H @ x``.
    confidence_level : float
        The probability that the region holds all the true values, such as 0.95.
    method : {"calibrated", "conditional", "chi-square"} or Calibrated
        ``"calibrated"`` finds its thresholds by simulation, as the default interval does.
        ``"conditional"`` needs no simulation and its coverage is proved, but it is larger and needs
        a linear Gaussian model. ``"chi-square"`` is the usual contour of the profile likelihood. It
        lies inside the other two, and does not always cover.
    rng : int or numpy.random.Generator, optional
        Seeds the simulations. The result does not depend on `workers`.
    workers : int, optional
        The number of threads. The default is all the cores that this process may use.

    Returns
    -------
    ConfidenceRegion
        The region, which can test points and, for two functionals, give and draw its contour.

    Warns
    -----
    MisfitWarning
        If no allowed parameters fit the data.

    Examples
    --------
    >>> from optinfer import intervals, models
    >>> K = [[1, 0.5], [0.5, 1]]
    >>> model = models.LinearGaussian(K, sigma=1, bounds=(0, None), names=["a", "b"])
    >>> region = intervals.confidence_region(model, [6, 6], ["a", "b"], rng=0)
    >>> region.contains([[2, 6], [6, 6]]).tolist()
    [True, False]
    """
    name, options = as_region_method(method)
    quantity, observed = structure_of(model).quantity(H, name="H"), model.check_data(y)
    if observed.ndim != 1:
        raise ValueError(f"y must be one observation for a region; got {len(observed)} of them")
    request = make_request(model, quantity, observed, confidence_level, rng=rng, workers=workers)
    check_request(request, options)
    fit, region = assess(request)[0], region_of(reduced(request, options), 0, options)
    level = float(confidence_level)
    return ConfidenceRegion(region.estimate, quantity.names, fit, name, level, region)
