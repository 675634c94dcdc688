"""Minimax estimates (Algorithm 7): fit, calibrate, and solve the game on the likelihood region."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from optinfer._checks import as_array, as_callable, as_probability, as_real
from optinfer._typing import Array, Seed
from optinfer.minimax.games import ConvexLoss, Saddle, SquaredLoss
from optinfer.minimax.levels.relations import asymptotic_law, choose_calibration, make_relation
from optinfer.minimax.problem import Problem
from optinfer.minimax.regions.base import Points, Region, ranked
from optinfer.minimax.regions.choice import region_for
from optinfer.minimax.regions.general import GeneralRegion
from optinfer.minimax.results import Estimate, Tradeoff
from optinfer.minimax.search import solve_game
from optinfer.models.base import Model

Loss = Callable[[Any, Any], Any]
Rarity = Callable[[Any], Any]

# Under an integral rarity assumption, points this much deviance past the threshold can carry at
# most about exp(-15) of the posterior, and are left out.
_RARITY_REACH = 30.0
# The smallest β that the simulation resolves, when α is given and β is only reported.
_SMALLEST_REPORTED_BETA = 0.01
# A deviance must be lower by this much to count as a better fit, and not as rounding.
_BETTER_FIT = 1e-4


def estimate(
    model: Model,
    y: Any,
    quantity: Any = None,
    *,
    confidence_level: float = 0.95,
    relative_likelihood: float | None = None,
    calibration: str = "auto",
    loss: Loss | None = None,
    rarity: Rarity | None = None,
    n_draws: int | None = None,
    effort: float = 1.0,
    rng: Seed = None,
) -> Estimate:
    """Return the minimax estimate: the one whose worst loss over the likelihood region is smallest.

    The region holds the parameters whose likelihood is at least α times the maximum. For squared
    loss, the estimate is the centre of the smallest ball around the quantity's values on that
    region. The ball contains the true value with probability at least `confidence_level`.

    Use it for one best guess of a vector, with a single error bound for all components. The ball is
    round in the quantity's units, so scale the components to be comparable. For an interval on one
    number, `optinfer.intervals.confidence_interval` is usually shorter.

    Parameters
    ----------
    model : Model
        Any model of `optinfer.models`.
    y : array_like (m,)
        The observed data.
    quantity : array_like (p,) or (k, p), names, callable or Functional, optional
        What to estimate. It may have any number of components. The default is the parameters.
    confidence_level : float
        The probability, 1 - β, that the region holds the true parameters. `calibration` turns it
        into α.
    relative_likelihood : float, optional
        α itself, in [0, 1], to use in place of `confidence_level`; β is then reported. 0 ignores
        the data and gives the worst case over the whole space, and 1 gives maximum likelihood.
    calibration : {"auto", "exact", "chi2", "monte-carlo", "asymptotic", "surrogate"}
        How α follows from β. ``"auto"`` picks a valid way: ``"exact"`` for small binomial models,
        the ``"chi2"`` bound for linear Gaussian ones, and otherwise ``"monte-carlo"``, which fits a
        few thousand simulated data sets. ``"asymptotic"`` uses Wilks's theorem, which costs nothing
        but can undercover in small samples. ``"surrogate"`` is the chi-square bound with one degree
        of freedom for each Gaussian datum.
    loss : callable, optional
        ``loss(value, decision)``, which must be smooth, and convex in both arguments. The default
        is the squared distance.
    rarity : callable, optional
        An increasing function Ψ, such as `numpy.log`, for the thesis's integral rarity assumption.
        The worst-case prior may then put weight outside the region, as long as its mean of
        Ψ(relative likelihood) is at least Ψ(α).
    n_draws : int, optional
        The number of simulations behind a Monte Carlo calibration.
    effort : float
        Multiplies the number of starting points of the global searches. Raise it if the likelihood
        has many or narrow modes, since a search can miss a part of the region.
    rng : int or numpy.random.Generator, optional
        Seeds the searches and the simulations.

    Returns
    -------
    Estimate
        The decision, the radius of its ball, and the worst-case posterior.

    Raises
    ------
    ValueError
        If the quantity is unbounded on the region, or the model fails on its edge.
    ConvergenceError
        If the best fit or the game does not converge.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), chapter 4.

    Examples
    --------
    The probability of heads, after four heads in five tosses:

    >>> from optinfer import minimax, models
    >>> result = minimax.estimate(models.Binomial(5), 4, [1], confidence_level=0.95, rng=0)
    >>> round(result.decision, 2), round(result.radius, 2)
    (0.62, 0.38)
    """
    beta = 1 - as_probability("confidence_level", confidence_level)
    job = _Job(Problem(model, y, effort, rng), quantity, calibration, loss, rarity, n_draws)
    if relative_likelihood is None:
        return job.at_significances(np.array([beta]))[0]
    alpha = as_real("relative_likelihood", relative_likelihood)
    return job.at_likelihoods(np.array([alpha]))[0]


def tradeoff(
    model: Model,
    y: Any,
    quantity: Any = None,
    *,
    confidence_level: Any = None,
    relative_likelihood: Any = None,
    calibration: str = "auto",
    loss: Loss | None = None,
    rarity: Rarity | None = None,
    n_draws: int | None = None,
    effort: float = 1.0,
    rng: Seed = None,
) -> Tradeoff:
    """Return `estimate` at several confidence levels, to show how the risk grows with the level.

    All levels share one fit and one calibration, so this is faster than separate calls.

    Parameters
    ----------
    model, y, quantity, calibration, loss, rarity, n_draws, effort, rng
        As for `estimate`.
    confidence_level, relative_likelihood : array_like (n,), optional
        The values of 1 - β, or of α. Give at most one of the two. The default is 15 values of α,
        for which β runs from about 0.01 to 0.99.

    Returns
    -------
    Tradeoff
        The estimate at each level.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), chapter 4.

    Examples
    --------
    >>> from optinfer import minimax, models
    >>> model = models.LinearGaussian([[1.0]], sigma=1, bounds=(-3, 3))
    >>> curve = minimax.tradeoff(model, 1.5, [1], confidence_level=[0.68, 0.95], rng=0)
    >>> curve.decision.round(2), curve.risk.round(2)
    (array([1.5 , 1.27]), array([0.99, 2.99]))
    """
    if confidence_level is not None and relative_likelihood is not None:
        raise ValueError("give either confidence_level or relative_likelihood; both were given")
    job = _Job(Problem(model, y, effort, rng), quantity, calibration, loss, rarity, n_draws)
    if confidence_level is not None:
        levels = np.atleast_1d(as_array("confidence_level", confidence_level, ndim=(0, 1)))
        betas = np.array([1 - as_probability("confidence_level", level) for level in levels])
        return Tradeoff(tuple(job.at_significances(betas)))
    if relative_likelihood is None:
        betas = np.sin(np.linspace(0.1, np.pi / 2 - 0.1, 15)) ** 2
        relative_likelihood = [np.exp(-job.wilks.threshold(beta)[0] / 2) for beta in betas]
    alphas = np.atleast_1d(as_array("relative_likelihood", relative_likelihood, ndim=(0, 1)))
    return Tradeoff(tuple(job.at_likelihoods(alphas)))


def prediction_band(
    model: Model, estimate: Estimate, quantity: Any = None, *, effort: float = 1.0, rng: Seed = None
) -> tuple[Array, Array]:
    """Return the smallest and largest value of each prediction over an estimate's region.

    The whole true curve lies in this band whenever the true parameters lie in the region, so the
    band has the estimate's confidence level.

    Parameters
    ----------
    model : Model
        The model that gave `estimate`.
    estimate : Estimate
        The result of `estimate`.
    quantity : array_like (k, p), callable or Functional, optional
        The predictions, such as the model on a finer grid. The default is the expected data.
    effort, rng
        As in `estimate`.

    Returns
    -------
    low, high : ndarray (k,)
        The two edges of the band.

    Examples
    --------
    A straight line through three points, extrapolated to t = 4:

    >>> from optinfer import minimax, models
    >>> line = models.LinearGaussian([[1, 0], [1, 1], [1, 2]], sigma=0.1)
    >>> result = minimax.estimate(line, [1, 3, 5], rng=0)
    >>> low, high = minimax.prediction_band(line, result, [[1, 4]], rng=0)
    >>> low.round(2), high.round(2)
    (array([8.46]), array([9.54]))
    """
    if not isinstance(estimate, Estimate):
        raise TypeError(f"estimate must be what `estimate` returned; got {type(estimate).__name__}")
    return estimate.prediction_band(model, quantity, effort=effort, rng=rng)


@dataclass
class _Job:
    """The arguments that `estimate` and `tradeoff` share."""

    problem: Problem
    quantity: Any
    calibration: str
    loss: Loss | None
    rarity: Rarity | None
    n_draws: int | None

    def __post_init__(self) -> None:
        as_callable("loss", self.loss, optional=True)
        as_callable("rarity", self.rarity, optional=True)
        self.calibration = choose_calibration(self.problem, self.calibration, self.n_draws)
        self.wilks = asymptotic_law(self.problem.structure)

    def at_significances(self, betas: Array) -> list[Estimate]:
        self._fit(self.wilks.threshold(betas.min())[0])
        relation = make_relation(self.problem, self.calibration, betas.min(), self.n_draws)
        results = []
        for beta in betas:
            threshold, error = relation.threshold(beta)
            # Discrete data may not allow the significance that was asked for, only a smaller one.
            exact = self.calibration == "exact"
            attained = min(relation.significance(threshold), beta) if exact else beta
            results.append(self._solve(threshold, error, attained))
        return results

    def at_likelihoods(self, alphas: Array) -> list[Estimate]:
        for alpha in alphas[(alphas < 0) | (alphas > 1)]:
            raise ValueError(f"relative_likelihood must lie in [0, 1]; got {alpha}")
        with np.errstate(divide="ignore"):
            thresholds, betas = 0 - 2 * np.log(alphas), np.zeros(len(alphas))
        self._fit(widest := thresholds[alphas > 0].max(initial=0))
        if alphas.any():
            rarest = np.clip(self.wilks.significance(widest), _SMALLEST_REPORTED_BETA, 0.5)
            relation = make_relation(self.problem, self.calibration, rarest, self.n_draws)
            betas[alphas > 0] = [relation.significance(t) for t in thresholds[alphas > 0]]
        return [
            replace(self._solve(threshold, 0.0, beta), relative_likelihood=alpha)
            for alpha, threshold, beta in zip(alphas.tolist(), thresholds, betas, strict=True)
        ]

    def _fit(self, threshold: float, starts: Array | None = None) -> None:
        reach = threshold + (0 if self.rarity is None else _RARITY_REACH / 2)
        self.problem.fit(self.quantity, reach, starts)

    def _solve(self, threshold: float, error: float, beta: float) -> Estimate:
        problem, scalar, best = self.problem, self.problem.quantity.scalar, self.problem.deviance
        rarity = self.rarity if np.isfinite(threshold) else None
        squared = self.loss is None and rarity is None
        game = SquaredLoss() if squared else ConvexLoss(self.loss, rarity, threshold, scalar)
        region = searched = region_for(problem, threshold)
        known = region.outline()
        if rarity is not None:
            searched = GeneralRegion(problem, threshold + _RARITY_REACH)
            known = Points.join(known, searched.outline())
        saddle, known, risk, rounds = solve_game(searched, game, known)
        if known.llr.min() < -_BETTER_FIT:
            # The search for the ball found a better fit, so the region has moved.
            self._fit(threshold, np.vstack([known.x[known.llr.argmin()], problem.modes]))
            if problem.deviance < best - _BETTER_FIT:
                return self._solve(threshold, error, beta)
        if rarity is not None:
            known = known[known.llr <= threshold * (1 + 1e-9)]
        # Points with no likelihood, which only α = 0 admits, need all of the prior.
        llr = np.minimum(problem.llr(saddle.support.x), 1e300)
        prior = saddle.weights * np.exp((llr - llr.max()) / 2)
        component = 0 if scalar else slice(None)
        return Estimate(
            decision=float(saddle.decision[0]) if scalar else saddle.decision,
            radius=float(np.sqrt(risk if squared else _largest_square(region, saddle, known))),
            risk=risk,
            support=saddle.support.x,
            support_values=saddle.support.values[:, component],
            weights=saddle.weights,
            prior_weights=prior / prior.sum(),
            duality_gap=risk - saddle.value,
            relative_likelihood=float(np.exp(-threshold / 2)),
            threshold=float(threshold),
            threshold_error=error,
            significance=float(beta),
            calibration=self.calibration,
            best_fit=problem.modes[0],
            deviance=problem.deviance,
            y=problem.y,
            explored=known.values[:: len(known) // 2000 + 1, component].copy(),
            rounds=rounds,
            names=problem.quantity.names,
        )


def _largest_square(region: Region, saddle: Saddle, known: Points) -> float:
    """Return the largest squared distance from the decision within the region."""
    squares = SquaredLoss().payoffs(saddle)
    known = Points.join(known, region.farthest(squares, known, known[:0]))
    known = Points.join(known, region.ascend(squares, ranked(squares, known)[:1])[0])
    return float(squares(known)[0].max())
