"""CLs, and the upper limit that it sets."""

import warnings
from typing import Any

import numpy as np

from optinfer._checks import as_array, as_choice, as_real
from optinfer._errors import OptinferWarning
from optinfer._typing import Seed
from optinfer.intervals.arguments import as_draws, single_request
from optinfer.intervals.limits.asymptotic import Asymptotic
from optinfer.intervals.limits.hypotheses import Hypotheses, Tails
from optinfer.intervals.limits.results import CLs, UpperLimit
from optinfer.intervals.limits.simulated import Simulated
from optinfer.intervals.misfit import assess
from optinfer.models.base import Model

CALIBRATIONS = ("simulated", "asymptotic")


def cls(
    model: Model,
    y: Any,
    h: Any,
    mu: Any,
    *,
    calibration: str = "simulated",
    null: float = 0.0,
    n_draws: int | None = None,
    rng: Seed = None,
    workers: int | None = None,
) -> CLs:
    """Return the observed and expected CLs of the signal hypothesis ``h(x) = mu``.

    CLs is the p-value of the signal hypothesis, divided by the probability of the same outcomes
    without signal. The division keeps a downward fluctuation from excluding a signal to which the
    experiment is not sensitive. The test statistic is q-tilde, as in pyhf. To find the value at
    which CLs falls to 0.05, use `upper_limit`.

    Parameters
    ----------
    model : Model
        Any model of `optinfer.models`.
    y : array_like (m,)
        The observed data.
    h : str, array_like (p,), dict or callable
        The signal strength: a parameter's name, or any other functional that `confidence_interval`
        takes.
    mu : float or array_like (n,)
        The signal strength to test, or several.
    calibration : {"simulated", "asymptotic"}
        ``"simulated"`` uses toys, generated at the best fit under each hypothesis, with the
        auxiliary measurements drawn anew. ``"asymptotic"`` is far quicker, but inaccurate where a
        few events decide the result.
    null : float
        The value of `h` that means no signal.
    n_draws : int, optional
        The number of toys for each hypothesis. The default is 10,000 for small models, and falls to
        2,000 for large ones.
    rng : int or numpy.random.Generator, optional
        Seeds the simulations. The same seed gives the same result for any `workers`.
    workers : int, optional
        The number of threads. The default is all the cores that this process may use.

    Returns
    -------
    CLs
        The observed value, and the five expected ones from -2 to +2 sigma.

    References
    ----------
    A. L. Read, "Presentation of search results: the CLs technique", J. Phys. G 28, 2693 (2002).

    G. Cowan, K. Cranmer, E. Gross and O. Vitells, "Asymptotic formulae for likelihood-based tests
    of new physics", arXiv:1007.1727.

    Examples
    --------
    With no event seen, a signal of three has CLs = exp(-3) over any background:

    >>> from optinfer import intervals, models
    >>> model = models.LinearPoisson([[1.0]], background=2, names=["signal"])
    >>> round(intervals.cls(model, [0], "signal", 3, rng=0).observed, 2)
    0.05
    """
    values, generator = as_array("mu", mu, ndim=(0, 1)), np.random.default_rng(rng)
    as_choice("calibration", calibration, CALIBRATIONS)
    request = single_request(model, y, h, 0.95, "less", generator, workers)
    n = None if n_draws is None else as_draws(n_draws)
    assess(request)
    hypotheses, flat = Hypotheses(request, as_real("null", null)), values.flatten()
    for value in flat[(flat < hypotheses.null) | (flat > hypotheses.edge)]:
        raise ValueError(
            f"mu must lie between no signal, {null:g}, and the most that the model allows, "
            f"{hypotheses.edge:g}; got {value:g}"
        )
    if calibration == "asymptotic":
        tails = Asymptotic(hypotheses, generator).tails(flat)
    else:
        tails = Simulated(hypotheses, n, generator).tails(flat)
    return _result(tails, calibration, single=values.ndim == 0)


def upper_limit(
    model: Model,
    y: Any,
    h: Any,
    *,
    confidence_level: float = 0.95,
    calibration: str = "simulated",
    null: float = 0.0,
    n_draws: int | None = None,
    rng: Seed = None,
    workers: int | None = None,
) -> UpperLimit:
    """Return the observed and expected CLs upper limits on ``h(x)``.

    This is the limit that searches at colliders publish. Its toys are generated at the fitted
    values of the nuisance parameters. For a limit that is calibrated at every plausible value of
    them, use `confidence_interval` with ``alternative="less"``.

    Parameters
    ----------
    model, y, h, calibration, null, rng, workers
        As for `cls`.
    confidence_level : float
        The limit is where CLs falls to ``1 - confidence_level``.
    n_draws : int, optional
        As for `cls`. The observed limit uses twice as many toys, and each point of the CLs curve
        half as many.

    Returns
    -------
    UpperLimit
        The observed limit, and the five expected ones from -2 to +2 sigma.

    Warns
    -----
    OptinferWarning
        If the model's bounds end before a limit is reached.

    References
    ----------
    G. Cowan, K. Cranmer, E. Gross and O. Vitells, "Asymptotic formulae for likelihood-based tests
    of new physics", arXiv:1007.1727.

    Examples
    --------
    >>> from optinfer import intervals, models
    >>> model = models.LinearGaussian([[1.0]], sigma=1, bounds=(0, None), names=["signal"])
    >>> limit = intervals.upper_limit(model, [0.0], "signal", calibration="asymptotic")
    >>> round(limit.observed, 2), limit.expected.round(2)
    (1.96, array([1.05, 1.41, 1.96, 2.73, 3.66]))
    """
    generator = np.random.default_rng(rng)
    as_choice("calibration", calibration, CALIBRATIONS)
    request = single_request(model, y, h, confidence_level, "less", generator, workers)
    n = None if n_draws is None else as_draws(n_draws)
    assess(request)
    hypotheses = Hypotheses(request, as_real("null", null))
    (limits, curves), error = Asymptotic(hypotheses, generator).limits(request.miss), 0.0
    if calibration == "simulated":
        limits, error, curves = Simulated(hypotheses, n, generator).limits(request.miss, limits)
    if np.isinf(limits).any() and np.isfinite(hypotheses.edge):
        which = "the observed limit is" if np.isinf(limits[0]) else "some expected limits are"
        message = f"{which} infinite, as the model's bounds end at h = {hypotheses.edge:g}"
        warnings.warn(
            f"{message}; widen them if they are not physical", OptinferWarning, stacklevel=2
        )
    return UpperLimit(
        float(limits[0]),
        limits[1:],
        error,
        hypotheses.estimate,
        float(confidence_level),
        calibration,
        (request.h.names or [None])[0],
        _result(curves, calibration, single=False),
    )


def _result(tails: Tails, calibration: str, *, single: bool) -> CLs:
    values = np.exp(tails.log_cls)
    columns = tails.mu, values[:, 0], tails.signal, tails.background, tails.statistic, tails.error
    mu, observed, signal, background, statistic, error = (
        column.item() if single else column for column in columns
    )
    expected = values[0, 1:] if single else values[:, 1:]
    return CLs(mu, observed, expected, signal, background, statistic, error, calibration)
