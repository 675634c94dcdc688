"""The p-value of one value of a functional."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.special

from optinfer._calibration.settings import SETTINGS
from optinfer._calibration.splitting import Chance
from optinfer._calibration.statistic import Statistic
from optinfer._checks import as_real
from optinfer._display import format_fields
from optinfer._typing import Seed
from optinfer.intervals.arguments import as_draws, single_request
from optinfer.intervals.method import Request
from optinfer.intervals.methods.calibrated.slice_test import SliceTest, eta_share
from optinfer.intervals.methods.exact import exact_construction
from optinfer.intervals.methods.proved import proved_pvalue
from optinfer.intervals.methods.reduction import is_simulable, part_for
from optinfer.intervals.misfit import assess, inflation, own_inflation
from optinfer.models.base import Model

# If the first guess of the p-value was too small by this factor, the Berger-Boos set was needlessly
# large, and the test is repeated.
_POOR_GUESS = 30


@dataclass(frozen=True, eq=False, repr=False)
class PValue:
    """The result of `pvalue`.

    Attributes
    ----------
    statistic : float
        The observed LLR.
    pvalue, error : float
        The p-value and its Monte Carlo standard error.
    bound : bool
        If true, `pvalue` is only an upper bound, and `significance` only a lower bound.
    significance : float
        The p-value in sigmas, with the one-sided convention: 5 means a p-value of 2.9e-7.
    """

    statistic: float
    pvalue: float
    error: float
    bound: bool
    significance: float

    def __repr__(self) -> str:
        value, sigmas = f"{self.pvalue:.3g}", f"{self.significance:.2f}"
        if self.bound:
            value, sigmas = f"at most {value}", f"at least {sigmas}"
        elif self.error:
            density = np.exp(-(self.significance**2) / 2) / np.sqrt(2 * np.pi)
            value = f"{value} ± {self.error:.1g}"
            sigmas = f"{sigmas} ± {self.error / density:.2f}" if density else sigmas
        fields = {"statistic": self.statistic, "pvalue": value, "significance": f"{sigmas} sigma"}
        return format_fields("Likelihood ratio test", fields)


def pvalue(
    model: Model,
    y: Any,
    h: Any,
    mu: float,
    *,
    alternative: str = "two-sided",
    n_draws: int | None = None,
    rng: Seed = None,
    workers: int | None = None,
) -> PValue:
    """Return the p-value and the significance of the hypothesis ``h(x) = mu``.

    For the significance of a signal, test ``mu=0`` with ``alternative="greater"``. This is the test
    that the default confidence interval inverts, and it does not rely on Wilks's theorem.

    The p-value is that of Berger and Boos. It is the largest probability of an LLR at least as
    large as the observed one, among the plausible parameters with ``h(x) = mu``, plus the small
    probability that the true parameters are not among the plausible ones. It is exact with one
    parameter, and for a linear Gaussian model without constraints. Small p-values, down to about
    eight sigma, come from subset simulation. Beyond that, and in the far tail of a
    `optinfer.models.Likelihood`, the result is a bound.

    Parameters
    ----------
    model : Model
        Any model of `optinfer.models`.
    y : array_like (m,)
        The observed data.
    h : str, array_like (p,), dict or callable
        The quantity of interest: a parameter's name, the weights of ``h @ x``, ``{name: weight}``,
        or a function of the parameters.
    mu : float
        The value of `h` under the null hypothesis.
    alternative : {"two-sided", "less", "greater"}
        Where the true value lies, relative to `mu`, if the null hypothesis is false.
    n_draws : int, optional
        Sets the size of the simulations. The default, 10,000, gives the significance to about 0.04
        sigma.
    rng : int or numpy.random.Generator, optional
        Seeds the simulations. The same seed gives the same result for any `workers`.
    workers : int, optional
        The number of threads. The default is all the cores that this process may use.

    Returns
    -------
    PValue
        The p-value, its Monte Carlo error and the significance.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), section 3.3,
    for the Berger-Boos construction.

    Examples
    --------
    35 counts, beside 30 in a background region three times as large:

    >>> from optinfer import intervals, models
    >>> model = models.LinearPoisson([[1, 1], [0, 3]], names=["signal", "background"])
    >>> test = intervals.pvalue(model, [35, 30], "signal", 0, alternative="greater", rng=0)
    >>> 4.7 < test.significance < 5.0
    True
    """
    mu, generator = as_real("mu", mu), np.random.default_rng(rng)
    request = single_request(model, y, h, 0.95, alternative, generator, workers)
    n = as_draws(SETTINGS.pvalue_draws if n_draws is None else n_draws)
    factor = float(inflation(request, assess(request).statistic)[0])
    part = part_for(request, 0).request

    def chance(mu: float, llr: float, classical: float) -> Chance:
        if not is_simulable(part):
            return Chance(proved_pvalue(part, mu), 0.0, False)
        # A reduced model is always simulated, as it is for its interval.
        if part is request and (exact := exact_construction(request)):
            return Chance(float(exact.pvalue(0, mu)[0]), 0.0, True)
        return _simulate(part, mu, llr, classical, n, generator)

    if part is request:
        return _test(request, mu, factor, chance)
    deviance = part.solver.fit(part.data).deviance
    found = _test(part, mu, max(factor, float(own_inflation(part, deviance)[0])), chance)
    if not is_simulable(request):
        return found
    # An interval from a reduced model also contains the full model's OSB interval, so the p-value
    # is at least OSB's. The statistic reported is the full model's.
    whole = _test(request, mu, factor, None)
    if whole.pvalue > found.pvalue or np.isinf(whole.statistic):
        return whole
    return replace(found, statistic=whole.statistic)


def _test(
    request: Request, mu: float, factor: float, chance: Callable[..., Chance] | None
) -> PValue:
    """Test `mu` with the noise's variance inflated by `factor`.

    ``chance(mu, llr, chi-square p-value)`` gives the p-value. Without it the chi-square's is used.
    """
    fits = request.solver.profile(request.data, request.h, mu)
    llr = float(Statistic(request.solver, request.h, request.side).of(fits, mu)[0])
    if llr == 0 or np.isinf(llr):
        return PValue(llr, float(llr == 0), 0.0, False, np.inf if llr else -np.inf)
    if factor > 1:
        # A gross misfit widens intervals, so test the value that widening moves to `mu`.
        mu = float(request.extremes(llr / factor).values[0, 0, int(mu > fits.estimate[0])])
    # The log keeps the significance finite where the p-value underflows.
    tails = 1 if request.side else 2
    log_classical = scipy.special.log_ndtr(-np.sqrt(llr / factor)) + np.log(tails)
    if chance is None or request.is_classical:
        sigmas = -scipy.special.ndtri_exp(log_classical)
        return PValue(llr, float(np.exp(log_classical)), 0.0, False, float(sigmas))
    found = chance(mu, llr / factor, np.exp(log_classical))
    value = min(max(found.value, np.finfo(float).tiny), 1.0)
    known = found.resolved and value <= found.value
    return PValue(llr, value, found.error, not known, float(-scipy.special.ndtri(value)))


def _simulate(
    request: Request, mu: float, llr: float, classical: float, n: int, rng: np.random.Generator
) -> Chance:
    """Return the smallest error rate at which the default method's test rejects `mu`."""
    share, miss = eta_share(request), float(np.clip(classical, SETTINGS.rarest_chance, 0.4))
    # The plausible set depends on the error rate, so a poor guess of that is tried again.
    for _ in range(2):
        test = SliceTest(replace(request, miss=miss), 0, 0, share * miss, 1.0, rng, request.workers)
        found, guess = test.chance(mu, llr, n), miss
        value = max(found.value / (1 - share), found.value + share * guess)
        miss = min(value, 0.4)
        if not found.resolved or miss < _POOR_GUESS * guess:
            break
    value = max(value, classical)
    proved = float(request.solver.tail.pvalue(np.array(llr)))
    if proved < value:
        return Chance(proved, 0.0, False)
    return Chance(min(value, 1.0), found.error / (1 - share) * found.resolved, found.resolved)
