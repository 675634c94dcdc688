"""The expected sensitivity of an experiment, from Asimov data."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from optinfer._checks import as_real
from optinfer._typing import Array
from optinfer.intervals.interval import confidence_interval
from optinfer.intervals.ratio import llr
from optinfer.intervals.result import ConfidenceInterval
from optinfer.models.base import Model, structure_of
from optinfer.models.fitting.solvers import solver_for
from optinfer.models.names import by_name


def asimov_data(model: Model, x: Any, *, y: Any = None) -> Array:
    """Return the Asimov data set: the expected data at `x`, with no fluctuations.

    Any function that takes `y` accepts the result. Use it to plan an experiment, or while the real
    data are blinded.

    Parameters
    ----------
    model : Model
        Any model that has expected data, so not a `optinfer.models.Likelihood` or an unbinned one.
    x : array_like (p,) or dict
        The true parameters. Those that a dict leaves out keep the model's initial values.
    y : array_like (m,), optional
        Observed data. If they are given, the parameters that `x` leaves out are fitted to them
        instead.

    Returns
    -------
    ndarray
        The m expected data, followed by the expected auxiliary measurements if the model has any.

    References
    ----------
    G. Cowan, K. Cranmer, E. Gross and O. Vitells, "Asymptotic formulae for likelihood-based tests
    of new physics", arXiv:1007.1727.

    Examples
    --------
    >>> from optinfer import intervals, models
    >>> intervals.asimov_data(models.LinearPoisson([[1.0], [2.0]], background=3), [2.5])
    array([5.5, 8. ])
    """
    return structure_of(model).expected_data(_truth(model, x, y))


def expected_interval(
    model: Model, x: Any, h: Any, *, y: Any = None, **options: Any
) -> ConfidenceInterval:
    """Return the interval that the experiment can expect: that of the Asimov data at `x`.

    It is close to the median interval over repeated experiments.

    Parameters
    ----------
    model, x, y
        As for `asimov_data`.
    h, **options
        As for `confidence_interval`.

    Returns
    -------
    ConfidenceInterval
        The interval of the Asimov data.

    Examples
    --------
    >>> from optinfer import intervals, models
    >>> model = models.LinearGaussian([[1.0]], sigma=2, names=["a"])
    >>> [round(end, 2) for end in intervals.expected_interval(model, {"a": 10}, "a")]
    [6.08, 13.92]
    """
    data, noise = asimov_data(model, x, y=y), structure_of(model).noise
    if noise.discrete and noise.size == 1:
        # The exact interval of one count needs a whole number, and this is about its median.
        data = np.floor(data + 1 / 3)
    return confidence_interval(model, data, h, **options)


def expected_significance(
    model: Model, x: Any, h: Any, *, null: float = 0.0, y: Any = None
) -> float:
    """Return the median significance with which ``h(x) = null`` is rejected if `x` is true.

    It uses the asymptotic formula, so it is approximate when few events are expected.

    Parameters
    ----------
    model, x, y
        As for `asimov_data`.
    h : str, array_like (p,), dict or callable
        The quantity of interest: a parameter's name, the weights of ``h @ x``, ``{name: weight}``,
        or a function of the parameters.
    null : float
        The value of `h` that means no signal.

    Returns
    -------
    float
        The one-sided significance, in sigmas.

    References
    ----------
    G. Cowan, K. Cranmer, E. Gross and O. Vitells, "Asymptotic formulae for likelihood-based tests
    of new physics", arXiv:1007.1727.

    Examples
    --------
    >>> from optinfer import intervals, models
    >>> model = models.LinearPoisson([[1.0]], background=100, names=["signal"])
    >>> round(intervals.expected_significance(model, {"signal": 50}, "signal"), 2)
    4.65
    """
    structure_of(model).single_quantity(h)
    value = llr(model, asimov_data(model, x, y=y), h, as_real("null", null))
    return float(np.sqrt(np.ravel(value)[0]))


def _truth(model: Model, x: Any, y: Any) -> Array:
    """Return the true values of all the parameters, nuisance parameters included."""
    structure = structure_of(model)
    space, p = structure.space, structure.n_parameters
    if not structure.noise.has_mean:
        raise ValueError(f"Asimov data are the mean of the data, and {model} has none")
    if isinstance(x, Mapping):
        values = {name: as_real(f"x[{name!r}]", value) for name, value in x.items()}
        given = np.array(by_name("x", values, space.names, np.nan))
    else:
        given = np.append(model.space.check_point("x", x), np.full(space.size - p, np.nan))
    left = np.isnan(given)
    if y is not None and left.any():
        space.box.check_point("x", np.where(left, np.clip(0, space.lower, space.upper), given))
        lower, upper = (np.where(left, limits, given) for limits in (space.lower, space.upper))
        guess = None if structure.guess is None else np.clip(structure.guess, lower, upper)
        held = replace(structure, space=replace(space, lower=lower, upper=upper), guess=guess)
        solver = solver_for(held)
        return np.asarray(solver.fit(solver.prepare(model.check_observation(y)[None])).x[0])
    initial = structure.whole_point(np.full(p, np.nan) if model.guess is None else model.guess)
    point = np.where(left, initial, given)
    for j in np.flatnonzero(np.isnan(point)):
        raise ValueError(f"x must have a value for {space.describe(j)}, or give y to fit it to")
    return space.check_point("x", point)
