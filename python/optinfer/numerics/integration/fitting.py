"""Choosing the prior from the values: lengths by likelihood, smoothness by cross-validation.

The likelihood alone would call an integrand with one kink smooth, as most of its values are, and
give an interval thousands of times too short.
"""

import functools

import numpy as np

from optinfer import kernels
from optinfer._resources import progress_bar
from optinfer._typing import Array
from optinfer.numerics.integration.domains import Domain
from optinfer.numerics.integration.integrals import Stationary
from optinfer.numerics.integration.rules import Regression

FAMILIES = (*(kernels.Matern(nu) for nu in (0.5, 1.5, 2.5, 4.5)), kernels.Gaussian())
# Length scales are sought up to this many times the width of the domain.
_LONGEST = 10.0
# To be preferred to a rougher family, and to rule it out, one must predict left-out values this
# many times better.
_PREFERRED, _RULED_OUT = 2.0, 5.0


def fit_priors(
    given: kernels.Kernel | None, domain: Domain, nodes: Array, values: Array, trend: bool | None
) -> list[tuple[kernels.Kernel, bool]]:
    """Return the best prior, as a fitted kernel and whether it has a trend.

    After it comes the roughest of `FAMILIES` that the values do not rule out, if that is another.
    """
    has_trend, at = trend is not False, kernels.Measurements(nodes)
    fits = _fit_parameters(FAMILIES if given is None else (given,), domain, at, values, has_trend)
    if len(fits) == 1 and trend is not None:
        return [(fits[0], trend)]
    # A rough kernel's weights are the shares of the domain that the nodes stand for.
    shares = Regression(kernels.Matern(0.5, domain.widths), domain, at, True).weigh()[0]

    @functools.cache
    def error(kernel: kernels.Kernel, trend: bool) -> float:
        gaps, _ = Regression(kernel, domain, at, trend).leave_one_out(values)
        return float(np.linalg.norm(shares * gaps))

    least = min(error(kernel, has_trend) for kernel in fits)
    best, rough = (
        next(kernel for kernel in fits if error(kernel, has_trend) <= margin * least)
        for margin in (_PREFERRED, _RULED_OUT)
    )
    if trend is None:
        trend = error(best, True) <= _PREFERRED * error(best, False)
    return [(best, trend), *([(rough, has_trend)] if rough is not best else [])]


def _fit_parameters(
    families: tuple[kernels.Kernel, ...],
    domain: Domain,
    at: kernels.Measurements,
    values: Array,
    trend: bool,
) -> list[kernels.Kernel]:
    """Return each family with its likeliest parameters."""
    longest = np.log(_LONGEST)
    shortest = np.log(0.5) - np.log(len(at)) / domain.dimension
    widths = np.maximum(domain.widths, np.ptp(at.points, axis=0))

    def build(family: kernels.Kernel, logs: tuple[float, ...]) -> kernels.Kernel:
        if isinstance(family, Stationary):
            lengths = (widths * np.exp(logs)).tolist()
            scale = lengths if len(lengths) > 1 else lengths[0]
            return type(family)(**{**vars(family), "length_scale": scale})
        return family.with_parameters(family.parameters * np.exp(logs))

    @functools.cache
    def score(family: kernels.Kernel, logs: tuple[float, ...]) -> float:
        bar.update()
        return Regression(build(family, logs), domain, at, trend).log_likelihood(values)

    def climb(
        family: kernels.Kernel, logs: tuple[float, ...], directions: Array, steps: list[float]
    ) -> tuple[float, ...]:
        """Search by compass, as rounding makes the likelihood too ragged for gradients."""
        low, high = (shortest, longest) if isinstance(family, Stationary) else (-12, 12)
        for step in steps:
            start = None
            while logs != start:
                start = logs
                for direction in (*directions, *-directions):
                    trial = tuple((logs + step * direction).clip(low, high).round(9).tolist())
                    logs = max(logs, trial, key=functools.partial(score, family))
        return logs

    def best(family: kernels.Kernel) -> kernels.Kernel:
        if not isinstance(family, Stationary):
            size = len(family.parameters)
            return build(family, climb(family, (0.0,) * size, np.eye(size), [2, 0.5, 0.125]))
        d = domain.dimension
        grid = [(float(log),) * d for log in np.linspace(shortest, longest, 6)]
        logs = max(grid, key=functools.partial(score, family))
        logs = climb(family, logs, np.ones((1, d)), [0.6, 0.2])
        # Only the Gaussian kernel is sensitive to a tenth of its length.
        steps = [0.6, 0.2] * (d > 1) + [0.07] * isinstance(family, kernels.Gaussian)
        return build(family, climb(family, logs, np.eye(d), steps))

    with progress_bar(None, "kernels tried") as bar:
        return [best(family) for family in families]
