"""A response that was filled with simulated events."""

from typing import Any

import numpy as np

from optinfer._checks import all_positive, as_array, as_positive, as_shaped
from optinfer._histograms import (
    bin_edges,
    flow_bins,
    histogram_variances,
    is_histogram,
    warn_of_flow,
)
from optinfer._labels import Labels, aligned, labels_of
from optinfer._typing import Array
from optinfer.models.per_datum import one_or_each


class SimulatedResponse:
    """A response matrix and its statistical errors, from histograms of simulated events.

    Pass it as the `K` of a linear model. Intervals then allow for the limited size of the
    simulation.

    Each histogram may be an array, a DataFrame, or a histogram of hist, boost-histogram or uproot.
    An array is taken to hold unweighted counts, unless its sums of squared weights are given too.

    For unfolding, give `generated` or `efficiency`. Each parameter is then the number of true
    events in its bin. With neither, each column is a template, and its parameter is a scale factor
    that is 1 at the simulated rate.

    Parameters
    ----------
    events : histogram (m, p)
        The simulated events, by measured bin (rows) and by true bin or process (columns). Events in
        the underflow and overflow bins of the true axis count as fakes, and those of the measured
        axis count as lost.
    generated : histogram (p,), optional
        The number of events generated in each true bin, whether they were measured or lost.
    efficiency : float or array_like (p,), optional
        Instead of `generated`: the probability that an event of each true bin is measured in one of
        the m bins.
    fakes : histogram (m,), optional
        Measured events that belong to no true bin. They add to the model's background.
    variances, fake_variances : array_like, optional
        The sums of squared weights of `events` and `fakes`.
    scale : float
        The size of the experiment divided by that of the simulation, such as a ratio of
        luminosities. It scales the fakes and the templates.

    Attributes
    ----------
    matrix, error : ndarray or DataFrame (m, p)
        The response matrix, and the standard deviation of each entry.
    fakes, fakes_error : ndarray (m,)
        The expected fakes, and their standard deviations.
    edges : ndarray (m + 1,) or None
        The edges of the measured bins, if `events` is a histogram with edges.

    Examples
    --------
    >>> from optinfer import models
    >>> response = models.SimulatedResponse([[64, 9], [16, 81]], generated=[100, 100])
    >>> response.error
    array([[0.08, 0.03],
           [0.04, 0.09]])
    >>> models.LinearPoisson(response).fit([41, 89]).x.round(3)
    array([ 50., 100.])
    """

    def __init__(
        self,
        events: Any,
        *,
        generated: Any = None,
        efficiency: Any = None,
        fakes: Any = None,
        variances: Any = None,
        fake_variances: Any = None,
        scale: float = 1.0,
    ) -> None:
        scale = as_positive("scale", scale)
        rows, columns = labels_of(events, 0), labels_of(events, -1)
        variances = aligned("variances", aligned("variances", variances, rows, 0), columns)
        sums = _sums("events", events, "variances", variances, ndim=2)
        if generated is not None and efficiency is not None:
            raise ValueError("give either generated or efficiency; both were given")
        self.edges = bin_edges(events.axes[0]) if is_histogram(events) else None
        if is_histogram(events) and generated is None and efficiency is None:
            warn_of_flow("events", events, axis=0)
        if is_histogram(fakes):
            warn_of_flow("fakes", fakes)
        totals = np.full(sums.shape[2], 1 / scale)
        if generated is not None:
            totals = _generated(aligned("generated", generated, columns), sums)
        if efficiency is not None:
            totals = _from_efficiency(aligned("efficiency", efficiency, columns), sums[0])
        self.matrix, self.error = sums[0] / totals, np.sqrt(sums[1]) / totals
        if rows is not None:
            self.matrix, self.error = (
                type(events)(values, *events.axes) for values in (self.matrix, self.error)
            )
        fake = _fakes(fakes, fake_variances, _outside(events, sums.shape[1:]), rows)
        self.fakes, self.fakes_error = scale * fake[0], scale * np.sqrt(fake[1])

    def __repr__(self) -> str:
        m, p = self.matrix.shape
        return f"SimulatedResponse({m} measured bins, {p} true bins, {self.fakes.sum():.4g} fakes)"


def as_simulated(K: Any) -> SimulatedResponse | None:
    """Return a model's `K` if it carries errors. A bare histogram holds templates."""
    if is_histogram(K):
        return SimulatedResponse(K)
    return K if isinstance(K, SimulatedResponse) else None


def _sums(name: str, histogram: Any, squares_name: str, squares: Any, ndim: int) -> Array:
    """Return the sums of weights and of squared weights, stacked."""
    if is_histogram(histogram):
        if getattr(histogram, "kind", "COUNT") != "COUNT":
            raise ValueError(f"{name} must be a histogram of counts; got one of means")
        squares = histogram_variances(name, histogram, squares_name) if squares is None else squares
        histogram = histogram.values()
    sums = as_array(name, histogram, ndim=ndim)
    if squares is None:
        for value in sums[(sums < 0) | (sums % 1 != 0)][:1]:
            raise ValueError(
                f"{name} must hold counts; got {value:g}. For weighted or expected events give "
                f"{squares_name}, the sums of squared weights"
            )
        squares = sums
    squares = as_shaped(squares_name, squares, sums.shape)
    return np.stack([sums, all_positive(squares_name, squares, allow_zero=True)])


def _outside(events: Any, shape: tuple[int, ...]) -> Array:
    """Return the sums (2, m) of the measured events whose true values lie in a flow bin."""
    outside = np.zeros((2, shape[0]))
    if not is_histogram(events):
        return outside
    values, variances, (rows, columns) = flow_bins(events)
    whole = np.stack([values, values if variances is None else variances])
    return np.asarray(np.delete(whole[:, rows], columns, axis=2).sum(axis=2))


def _fakes(fakes: Any, squares: Any, outside: Array, labels: Labels) -> Array:
    if fakes is None:
        if squares is not None:
            raise ValueError("fake_variances needs fakes")
        return outside
    fakes, squares = aligned("fakes", fakes, labels), aligned("fake_variances", squares, labels)
    sums = _sums("fakes", fakes, "fake_variances", squares, ndim=1)
    if sums.shape != outside.shape:
        m = outside.shape[1]
        raise ValueError(f"fakes must have one value for each of {m} rows; got {sums.shape[1]}")
    return np.asarray(sums + outside)


def _generated(generated: Any, sums: Array) -> Array:
    totals = as_array("generated", generated.values() if is_histogram(generated) else generated)
    m, p = sums.shape[1:]
    advice = "events needs a row for each measured bin, and a column for each true one"
    if totals.shape != (p,):
        hint = f". It fits if transposed: {advice}" if totals.shape == (m,) else ""
        raise ValueError(f"generated must have shape ({p},); got {totals.shape}{hint}")
    for j in np.flatnonzero(totals <= 0)[:1]:
        raise ValueError(f"true bin {j} has no generated events; merge it with a neighbour")
    measured, squares = sums.sum(axis=1)
    # Lost events may have negative weights.
    slack = 1e-6 * totals + (0 if np.array_equal(*sums) else 3 * np.sqrt(squares))
    for j in np.flatnonzero(measured > totals + slack)[:1]:
        raise ValueError(
            f"true bin {j} has {measured[j]:g} measured events, but only {totals[j]:g} generated "
            f"ones. Is it transposed? {advice}"
        )
    return totals


def _from_efficiency(efficiency: Any, events: Array) -> Array:
    measured = events.sum(axis=0)
    shares = one_or_each("efficiency", efficiency, len(measured), each="true bin")
    for value in shares[(shares <= 0) | (shares > 1)][:1]:
        raise ValueError(f"efficiency must lie in (0, 1]; got {value:g}")
    for j in np.flatnonzero(measured <= 0)[:1]:
        raise ValueError(f"true bin {j} has no measured events; merge it with a neighbour")
    return np.asarray(measured / shares)
