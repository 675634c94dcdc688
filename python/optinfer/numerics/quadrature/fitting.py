"""Choosing the prior from the values: lengths by likelihood, smoothness by cross-validation.

The likelihood alone would call an integrand with one kink smooth, as most of its values are, and
give an interval thousands of times too short.
"""

import dataclasses
import functools
from typing import Any

import numpy as np

from optinfer import kernels
from optinfer._resources import progress_bar
from optinfer._typing import Array
from optinfer.kernels.search import Place, walk_downhill
from optinfer.numerics.quadrature.domains import Domain
from optinfer.numerics.quadrature.kernel_integrals import Stationary, Wiener
from optinfer.numerics.quadrature.nodes import even_points
from optinfer.numerics.quadrature.rules import Observations, Rule, condition, posterior_rule

FAMILIES = (*(kernels.Matern(nu) for nu in (0.5, 1.5, 2.5, 4.5)), kernels.Gaussian())
# Length scales are sought up to this many times the width of the domain.
_LONGEST = 10.0
# The spacing of the logarithms that are tried.
_STEP = 1 / 15
# A smoother family is preferred if it predicts left-out values `_PREFERRED` times better than a
# rougher one, and rules the rougher one out if it does `_RULED_OUT` times better.
_PREFERRED, _RULED_OUT = 2.0, 5.0
# Values with this skewness may be the foot of a peak, and are also modelled by their logarithms.
_SKEWED = 0.75
# The points at which the predictions of two priors are compared.
_N_COMPARED = 4096
# A feature is unresolved if its third largest value is this small beside its largest.
_UNRESOLVED = 1e-2


class _Candidate:
    """A prior conditioned on the values, with its rule and its leave-one-out residuals, `gaps`.

    Its scale also matches those residuals. The likelihood's scale is an average over the nodes,
    which is too small for an integrand that is rough in one place.
    """

    def __init__(self, kernel: kernels.Kernel, data: Observations, trend: bool) -> None:
        posterior = condition(kernel, data, trend)
        rule = posterior_rule(posterior, kernel, data)
        gaps, variances = posterior.leave_one_out()
        if (squares := (rule.weights / data.domain.mass) ** 2).any():
            scale = (squares @ gaps**2) / (squares @ variances)
            rule = rule._replace(squared_norm=max(rule.squared_norm, scale * rule.freedom))
        self.kernel, self.rule, self.gaps = kernel, rule, gaps
        self._data, self._coefficients = data, posterior.weights

    def predict(self, points: Array) -> Array:
        _, at, values = self._data
        level = np.mean(values - self.kernel.apply(at, at, self._coefficients))
        return np.asarray(level + self.kernel.apply(points, at, self._coefficients))


def unresolved(values: Array, kernel: kernels.Kernel | None) -> str | None:
    """Return why the values set no scale for the error, if they do not."""
    if np.ptp(values) <= 1e-15 * np.abs(values).max():
        return "the values are all equal"
    if len(values) > 6 and not isinstance(kernel, Wiener):
        departures = np.sort(np.abs(values - np.sort(values)[len(values) // 2]))
        if departures[-3] < _UNRESOLVED * departures[-1]:
            return "only one or two values differ from the rest"
    return None


def fitted_rule(
    given: kernels.Kernel | None, domain: Domain, nodes: Array, values: Array, trend: bool | None
) -> tuple[kernels.Kernel, Rule]:
    """Return the best prior's kernel, and its rule with an error that allows for the other priors.

    The error is the largest mean square that any prior not ruled out expects of that rule.
    """
    data, has_trend = Observations(domain, kernels.Measurements(nodes), values), trend is not False
    fits = _fit_parameters(FAMILIES if given is None else (given,), data, has_trend)
    candidates = [_Candidate(kernel, data, has_trend) for kernel in fits]
    # A rough kernel's weights are the shares of the domain that the nodes stand for.
    rough = kernels.Matern(0.5, domain.widths)
    shares = posterior_rule(condition(rough, data, True), rough, data).weights / domain.mass

    def error(gaps: Array) -> float:
        return float(np.linalg.norm(shares * gaps))

    least = min(error(each.gaps) for each in candidates)
    plausible = [each for each in candidates if error(each.gaps) <= _RULED_OUT * least]
    best = next(each for each in plausible if error(each.gaps) <= _PREFERRED * least)
    if trend is None:
        centred = _Candidate(best.kernel, data, False)
        if _PREFERRED * error(centred.gaps) < error(best.gaps):
            plausible = [centred if each is best else each for each in plausible]
            best = centred
    square = max(
        rule.variance * rule.squared_norm / rule.freedom
        + ((rule.weights - best.rule.weights) @ values) ** 2
        for rule in (each.rule for each in plausible)
    )
    if (peak := _logarithmic_alternative(best, data)) is not None:
        gaps, shift = peak
        square += shift**2 if error(gaps) <= _RULED_OUT * least else 0.0
    # Satterthwaite's degrees of freedom: they are few if a few nodes dominate the scale.
    terms = (shares * best.gaps) ** 2
    freedom = min(best.rule.freedom, 2 + terms.sum() ** 2 / (terms @ terms) if terms.any() else 3)
    scale = best.rule.squared_norm / best.rule.freedom
    return best.kernel, Rule(best.rule.weights, square / scale, scale * freedom, float(freedom))


def _logarithmic_alternative(best: _Candidate, data: Observations) -> tuple[Array, float] | None:
    """Return the leave-one-out residuals of a prior on log values, and how it moves the integral.

    A stationary prior expects no more beyond the nodes than between them. This one follows a steep
    rise into a corner or a gap that has no node.
    """
    domain, _, values = data
    centred = values - values.mean()
    skewness = np.mean(centred**3) / np.mean(centred**2) ** 1.5
    if abs(skewness) < _SKEWED:
        return None
    heights = values - values.min() if skewness > 0 else values.max() - values
    heights += 0.1 * np.median(heights) or 1e-3 * heights.max()
    logs = data._replace(values=np.log(heights))
    (kernel,) = _fit_parameters((kernels.Matern(2.5),), logs, True)
    alternative = _Candidate(kernel, logs, True)
    points, density = domain.with_density(even_points(_N_COMPARED, domain.dimension))
    plain = np.sign(skewness) * (best.predict(points) - values[0]) + heights[0]
    change = np.exp(np.minimum(alternative.predict(points), 50)) - plain
    gaps = heights - np.exp(np.minimum(logs.values - alternative.gaps, 50))
    return gaps, domain.mass * float(np.average(change, weights=density))


def _fit_parameters(
    families: tuple[kernels.Kernel, ...], data: Observations, trend: bool
) -> list[kernels.Kernel]:
    with progress_bar(None, "kernels tried") as bar:
        return [_likeliest(family, data, trend, bar) for family in families]


def _likeliest(family: kernels.Kernel, data: Observations, trend: bool, bar: Any) -> kernels.Kernel:
    """Return the family with its likeliest parameters, from a grid of their logarithms."""
    d = data.domain.dimension
    widths = np.maximum(data.domain.widths, np.ptp(data.at.points, axis=0))

    def build(place: Place) -> kernels.Kernel:
        factors = np.exp(_STEP * np.array(place))
        if not isinstance(family, Stationary):
            return family.with_parameters(family.parameters * factors)
        lengths = (widths * factors).tolist()
        return dataclasses.replace(family, length_scale=lengths if d > 1 else lengths[0])

    @functools.cache
    def loss(place: Place) -> float:
        if not all(low <= step <= high for step in place):
            return np.inf
        bar.update()
        posterior = condition(build(place), data, trend)
        return -posterior.log_marginal_likelihood(scale=posterior.scale)

    if isinstance(family, Stationary):
        shortest = 0.5 / len(data.at) ** (1 / d)
        low, high = round(np.log(shortest) / _STEP), round(np.log(_LONGEST) / _STEP)
        place = min(((step,) * d for step in range(high, low - 1, -18)), key=loss)
        # Only the Gaussian kernel is sensitive to a tenth of its length.
        strides = [9, 3] * (d > 1) + [1] * isinstance(family, kernels.Gaussian)
        stages = [np.full((1, d), 9), np.full((1, d), 3), *(s * np.eye(d) for s in strides)]
    else:
        low, high, place = -180, 180, (0,) * len(family.parameters)
        stages = [stride * np.eye(len(place)) for stride in (30, 8, 2)]
    for moves in stages:
        place = walk_downhill(loss, place, np.vstack([moves, -moves]).astype(int).tolist())
    return build(place)
