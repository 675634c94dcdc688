"""An extended unbinned likelihood."""

from dataclasses import replace
from typing import Any

import numpy as np

from optinfer._checks import as_array, as_callable, as_count
from optinfer._histograms import is_histogram
from optinfer._typing import Array, Seed
from optinfer.models.base import StructuredModel, as_vectors
from optinfer.models.calls import UserFunction
from optinfer.models.fitting.result import FitResult
from optinfer.models.intensity import Intensity
from optinfer.models.means import LinearMean
from optinfer.models.noise import PoissonNoise
from optinfer.models.noise.base import stack_data
from optinfer.models.noise.events import EventNoise
from optinfer.models.space import ParameterSpace
from optinfer.models.structure import Structure


class Unbinned(StructuredModel):
    """An extended unbinned likelihood, in which both the number of events and their values count.

    Use it when binning would lose information, as with few events or a narrow peak. With very many
    events, `NonlinearPoisson` on a histogram is faster.

    The log-likelihood is the sum of ``log(intensity(x, t))`` over the events, minus the integral of
    the intensity. An observation is a vector of event values, of any length. Several observations
    are a list of such vectors, or a matrix whose rows are padded with NaN.

    Parameters
    ----------
    intensity : callable
        ``intensity(x, t)`` returns the expected number of events per unit of `t`, for parameters
        (p,) and an array `t`. It must not be negative, and should be smooth in `x`.
    support : (low, high)
        The finite range in which events are recorded.
    integral : callable, optional
        ``integral(x)`` returns the expected number of events in the support. By default the
        intensity is integrated numerically, on one grid that is fine enough for all parameters
        within the bounds. Giving it saves time if the position of a narrow peak is fitted.
    bounds, constraints, guess, names
        As for `NonlinearModel`.

    References
    ----------
    Barlow, "Extended maximum likelihood", Nuclear Instruments and Methods A 297 (1990) 496.

    Examples
    --------
    >>> import numpy as np
    >>> from optinfer import models
    >>> decays = models.Unbinned(
    ...     lambda x, t: x[0] / x[1] * np.exp(-t / x[1]),
    ...     support=(0, 100),
    ...     bounds={"events": (0, 100), "lifetime": (0.1, 10)},
    ... )
    >>> decays.fit([0.5, 1.0, 2.5, 4.0]).x.round(3)
    array([4., 2.])
    """

    noise: EventNoise

    def __init__(
        self,
        intensity: UserFunction,
        *,
        support: Any,
        bounds: Any,
        integral: UserFunction | None = None,
        constraints: Any = None,
        guess: Any = None,
        names: Any = None,
    ) -> None:
        as_callable("intensity", intensity)
        as_callable("integral", integral, optional=True)
        self.support = as_array("support", support).copy()
        if self.support.shape != (2,) or self.support[0] >= self.support[1]:
            raise ValueError(f"support must be (low, high), with low < high; got {support!r:.60}")
        space, start = ParameterSpace.with_guess(guess, bounds, constraints, names)
        noise = EventNoise(Intensity(intensity, integral, self.support, space, start), space, start)
        super().__init__(Structure(space, LinearMean(np.eye(space.size)), noise, start))

    def deviance(self, x: Array, y: Array) -> Array:
        return self._structure.deviance(as_vectors("x", x, self.n_parameters), _as_events(y))

    def check_data(self, y: Any) -> Array:
        self.noise.check_data(events := _as_events(y))
        return events

    def simulate(self, x: Any, n: int | None = None, *, rng: Seed = None) -> Array:
        """Return the events of one observation, or `n` observations as rows padded with NaN."""
        count, point = 1 if n is None else as_count("n", n), self.space.check_point("x", x)
        draws = self.draw(point, count, np.random.default_rng(rng))
        return draws[~np.isnan(draws)] if n is None else draws

    def fit(self, y: Any, *, rng: Seed = None) -> FitResult:
        events = self.check_observation(y)
        return replace(super().fit(events, rng=rng), y=events[~np.isnan(events)])

    def expected_counts(self, x: Any, edges: Any) -> Array:
        """Return the expected number of events in each bin of these `edges`, at parameters `x`."""
        grid, below = self.noise.intensity.cumulative(self.space.check_point("x", x))
        return np.diff(np.interp(as_array("edges", edges, ndim=1), grid, below))

    def plot(self, x: Any, y: Any, *, bins: Any = 40, axes: Any = None) -> Any:
        """Draw a histogram of `y`, the model at `x` and the residuals. Returns the two axes."""
        from optinfer.plotting.fits import plot_fit

        events = self.check_observation(y)
        counts, edges = np.histogram(events[~np.isnan(events)], bins, tuple(self.support))
        expected, centres = self.expected_counts(x, edges), (edges[:-1] + edges[1:]) / 2
        residuals = PoissonNoise().residuals(expected, counts)
        return plot_fit(counts, expected, residuals, f"{counts.sum()} events", centres, axes)

    def __repr__(self) -> str:
        return f"Unbinned(events from {self.support[0]:g} to {self.support[1]:g}, {self.space})"


def _as_events(y: Any) -> Array:
    """Return one observation, or several padded with NaN. An empty one becomes a single NaN."""
    if is_histogram(y):
        raise TypeError("y must be the events themselves; for a histogram use NonlinearPoisson")
    if isinstance(y, list | tuple) and len(y) and all(np.ndim(row) == 1 for row in y):
        return stack_data([_as_events(row)[None] for row in y])
    # NaN at the end of an observation is padding. Anywhere else it is an error.
    gaps = np.isnan(y) if type(y) is np.ndarray and y.dtype == float and y.ndim else False
    padding = np.flip(np.logical_and.accumulate(np.flip(np.atleast_1d(gaps), -1), -1), -1)
    filled = np.where(padding, 0.0, y) if padding.any() else y
    events = np.where(padding, np.nan, as_array("y", filled, ndim=(1, 2), allow_empty=True))
    return events if events.shape[-1] else np.full((*events.shape[:-1], 1), np.nan)
