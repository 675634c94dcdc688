"""How good an information operator is: its worst-case, average-case and Bayesian loss."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from optinfer import _core
from optinfer._checks import as_array, as_callable, as_choice, as_count, as_instance
from optinfer._display import format_table
from optinfer._resources import require_memory, resolve_workers
from optinfer._tasks import map_on_threads
from optinfer._typing import Array, Seed
from optinfer.numerics.decision.finite import Discrete, as_states, cells, merged
from optinfer.numerics.decision.method import BayesianMethod
from optinfer.numerics.distributions import Normal
from optinfer.numerics.sizes import blocks
from optinfer.numerics.user_functions import Operator, as_rows, defined, evaluate

Loss = Callable[[Array, Array], Any]

# The number of draws that represent each posterior, and of prior draws that they are picked from.
_N_INNER, _N_POOL = 64, 200_000
# Neighbours represent a posterior only if they lie within this fraction of the information's
# spread.
_RESOLUTION = 0.2


@dataclass(frozen=True, repr=False)
class InformationLoss:
    """The result of `information_loss`. Each loss is that of the best rule, unless one was given.

    Attributes
    ----------
    worst_case : float
        The largest loss over all states. For a Gaussian prior with linear operators and squared
        loss, the states are the unit ball of the prior's Hilbert space. With Monte Carlo, it is the
        largest loss seen.
    average_case : float
        The loss of a point estimate, averaged over the prior.
    bayesian : float
        The loss of a random draw from the posterior, averaged over the prior.
    average_case_error, bayesian_error : float
        Monte Carlo standard errors; zero if exact.
    """

    worst_case: float
    average_case: float
    bayesian: float
    average_case_error: float = 0.0
    bayesian_error: float = 0.0

    def __repr__(self) -> str:
        rows = [
            ["worst case", self.worst_case, ""],
            ["average case", self.average_case, self.average_case_error],
            ["Bayesian", self.bayesian, self.bayesian_error],
        ]
        return format_table("Loss of the information", ["", "loss", "standard error"], rows)


def _gaps(estimates: Array, truths: Array) -> Array:
    if estimates.size != truths.size:
        raise ValueError(
            f"decisions must each hold {truths[0].size} number(s), as the quantity does"
        )
    return np.asarray(estimates.reshape(truths.shape) - truths).reshape(len(truths), -1)


_LOSSES: dict[str, Loss] = {
    "squared": lambda q, truth: (_gaps(q, truth) ** 2).sum(axis=1),
    "zero-one": lambda q, truth: _gaps(q, truth).any(axis=1),
}


def information_loss(
    method: BayesianMethod,
    loss: str | Loss = "squared",
    *,
    rule: Operator | None = None,
    decisions: Any = None,
    n_draws: int = 2000,
    delta: float | None = None,
    rng: Seed = None,
) -> InformationLoss:
    """Return the worst-case, average-case and Bayesian loss of a method's information.

    Use it to decide which of several things to measure: the smaller the loss, the better the
    information. The result is exact for a `Discrete` prior, and for a linear Gaussian method with
    squared loss and no `rule`. Otherwise it is found by Monte Carlo.

    Parameters
    ----------
    method : BayesianMethod
        The prior, the information to evaluate, and the quantity.
    loss : {"squared", "zero-one"} or callable
        ``loss(estimates, truths)`` takes two arrays of n quantities and returns n losses.
    rule : callable, optional
        A classical method to evaluate, which maps n values of the information to n estimates. By
        default each of the three criteria uses its own best rule.
    decisions : array_like, optional
        The estimates that a best rule may choose from. By default, any estimate is allowed for
        squared loss. For other losses the choices are the values of the quantity and their
        posterior mean.
    n_draws : int
        The number of true states that Monte Carlo simulates.
    delta : float, optional
        For nonlinear information: run `disintegrate` with this tolerance for each true state. By
        default a posterior is represented by the 64 out of 200,000 prior draws whose information is
        nearest. That is far faster, but works only if the information has few components.
    rng : int or numpy.random.Generator, optional
        The seed of the random numbers.

    Returns
    -------
    InformationLoss
        The three losses, with their Monte Carlo errors.

    References
    ----------
    J. Cockayne, M. Girolami, H. C. Lie, C. Oates, T. J. Sullivan and A. Teckentrup, "Bayesian
    probabilistic numerical methods", slides (2018), part 3.

    Examples
    --------
    To guess whether a card is a diamond, it is better to learn whether it is red than whether it is
    a club:

    >>> from optinfer import examples, numerics
    >>> methods = examples.card_methods()
    >>> [round(numerics.information_loss(m, "zero-one").bayesian, 3) for m in methods]
    [0.25, 0.333]
    """
    as_instance("method", method, BayesianMethod, "a BayesianMethod")
    function = loss if callable(loss) else _LOSSES[as_choice("loss", loss, _LOSSES)]
    if decisions is not None:
        # A loss of the user's may compare its own labels with the quantity.
        decisions = as_states("decisions", decisions)
        decisions = decisions if callable(loss) else as_array("decisions", decisions)
    scorer = _Scorer(function, as_callable("rule", rule, optional=True), decisions)
    n_draws, generator = as_count("n_draws", n_draws, minimum=2), np.random.default_rng(rng)
    if isinstance(method.prior, Discrete):
        return _finite_loss(method, scorer)
    if method._conditional is not None and scorer.is_least_squares:
        cov = method._conditional.cov
        trace = float(np.trace(cov))
        return InformationLoss(float(np.linalg.eigvalsh(cov)[-1]), trace, 2 * trace)
    require_memory(40.0 * n_draws * _N_INNER, f"judging {n_draws:,} states", "lower n_draws")
    if method._conditional is None:
        return _sampled_loss(scorer, *_nonlinear_draws(method, n_draws, delta, generator))
    return _sampled_loss(scorer, *_gaussian_draws(method, n_draws, generator))


@dataclass(frozen=True)
class _Scorer:
    loss: Loss
    rule: Operator | None
    decisions: Array | None

    @property
    def is_least_squares(self) -> bool:
        return self.loss is _LOSSES["squared"] and self.rule is None and self.decisions is None

    def paired(self, estimates: Array, truths: Array) -> Array:
        return defined(
            "loss", as_rows("loss", self.loss(estimates, truths), truths, 1)[:, 0], truths
        )

    def over(self, estimates: Array, truths: Discrete) -> tuple[Array, Array]:
        """Return the largest and the mean loss of each estimate."""
        values, tables = truths.values, []
        for block in blocks(len(estimates), values.size):
            rows, columns = np.indices((len(estimates[block]), len(values))).reshape(2, -1)
            table = self.paired(estimates[block][rows], values[columns]).reshape(-1, len(values))
            tables.append([table.max(axis=1), table @ truths.probabilities])
        worst, average = np.concatenate(tables, axis=1)
        return worst, average

    def candidates(self, values: Array, posterior: Discrete) -> Array:
        if self.decisions is not None:
            return self.decisions
        if self.loss is _LOSSES["zero-one"]:
            return posterior.values
        return np.concatenate([values, [posterior.mean]])

    def apply_rule(self, seen: Array, truths: Array) -> Array:
        assert self.rule is not None
        return evaluate("rule", self.rule, seen, truths[0].size).reshape(truths.shape)


def _finite_loss(method: BayesianMethod, scorer: _Scorer) -> InformationLoss:
    states, mass = method.prior.values, method.prior.probabilities
    seen, truths = method._seen[0], evaluate("quantity", method.quantity, states)
    labels = cells(seen)
    if scorer.is_least_squares:
        return _finite_squared_loss(labels, truths.reshape(len(truths), -1), mass)
    values = merged(truths, mass).values
    worst, average, bayesian = -math.inf, 0.0, 0.0
    for rows in _groups(labels):
        posterior, weight = merged(truths[rows], mass[rows]), mass[rows].sum()
        if scorer.rule is None:
            estimates = scorer.candidates(values, posterior)
        else:
            estimates = scorer.apply_rule(seen[rows[:1]], truths[:1])
        largest, mean = (losses.min() for losses in scorer.over(estimates, posterior))
        drawn = posterior.probabilities @ scorer.over(posterior.values, posterior)[1]
        worst = max(worst, float(largest))
        average += float(weight * mean)
        bayesian += float(weight * drawn)
    return InformationLoss(worst, average, bayesian)


def _finite_squared_loss(labels: Array, truths: Array, mass: Array) -> InformationLoss:
    """The best rules give each cell's mean (average case) and its smallest ball's centre."""
    weights = np.bincount(labels, mass)
    means = np.column_stack([np.bincount(labels, mass * column) / weights for column in truths.T])
    squares = np.square(truths - means[labels]).sum(axis=1)
    # The ball around a cell's mean is an upper bound, so few cells need their smallest ball.
    bounds, worst = np.zeros(len(weights)), 0.0
    np.maximum.at(bounds, labels, squares)
    groups = _groups(labels)
    for cell in np.argsort(-bounds):
        if bounds[cell] <= worst:
            break
        worst = max(worst, _core.geometry.miniball(truths[groups[cell]], 0, 1)[1] ** 2)
    return InformationLoss(worst, float(mass @ squares), 2 * float(mass @ squares))


def _groups(labels: Array) -> list[Array]:
    """Return the rows that have each label."""
    order, ends = np.argsort(labels), np.bincount(labels).cumsum().tolist()
    return [order[start:end] for start, end in itertools.pairwise([0, *ends])]


def _sampled_loss(scorer: _Scorer, seen: Array, truths: Array, draws: Array) -> InformationLoss:
    """Judge true states, given `_N_INNER` draws of the quantity from the posterior of each."""
    bayesian = scorer.paired(draws.reshape(-1, *draws.shape[2:]), truths.repeat(_N_INNER, axis=0))
    bayesian = bayesian.reshape(len(truths), -1).mean(axis=1)
    if scorer.rule is not None:
        losses = scorer.paired(scorer.apply_rule(seen, truths), truths)
    elif scorer.is_least_squares:
        # The mean of m draws adds 1/m of the posterior variance to the error.
        losses = scorer.paired(draws.mean(axis=1), truths) / (1 + 1 / _N_INNER)
    else:
        estimates = []
        for posterior in map(Discrete, draws):
            candidates = scorer.candidates(posterior.values, posterior)
            estimates.append(candidates[scorer.over(candidates, posterior)[1].argmin()])
        losses = scorer.paired(np.array(estimates), truths)
    errors = (float(each.std(ddof=1) / np.sqrt(len(each))) for each in (losses, bayesian))
    return InformationLoss(
        float(losses.max()), float(losses.mean()), float(bayesian.mean()), *errors
    )


def _gaussian_draws(
    method: BayesianMethod, n: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    conditional, given = method._conditional, method._given
    assert conditional is not None
    seen = Normal._computed(given.mean(), given.cov(given)).sample(n, rng=rng)
    spread = Normal._computed(np.zeros(len(conditional.cov)), conditional.cov)
    noise = spread.sample(n * (1 + _N_INNER), rng=rng).reshape(n, 1 + _N_INNER, -1)
    values = conditional.mean(seen)[:, None] + noise
    values = values[..., 0] if method._scalar else values
    return seen, values[:, 0], values[:, 1:]


def _nonlinear_draws(
    method: BayesianMethod, n: int, delta: float | None, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    def simulate(count: int) -> tuple[Array, Array]:
        states = method.prior.sample(count, rng=rng)
        seen = evaluate("information", method.information, states)
        return seen, evaluate("quantity", method.quantity, states)

    def posterior_draws(observed: Array) -> Array:
        posterior = method(observed, delta=delta, method="smc", n_samples=512, rng=rng)
        return posterior.sample(_N_INNER, rng=rng)

    seen, truths = simulate(n)
    if delta is not None:
        return seen, truths, np.array(map_on_threads(posterior_draws, list(seen), 1, "true states"))
    sizes = (len(range(_N_POOL)[block]) for block in blocks(_N_POOL, method.prior.dimension))
    pool, values = map(np.concatenate, zip(*map(simulate, sizes), strict=True))
    return seen, truths, values[_neighbours(seen.reshape(n, -1), pool.reshape(_N_POOL, -1), rng)]


def _neighbours(seen: Array, pool: Array, rng: np.random.Generator) -> Array:
    """Return the `_N_INNER` rows of `pool` that are nearest to each row of `seen`."""
    n, some = len(seen), pool[: _N_POOL // 20]
    spread = np.ptp(np.quantile(some, [0.16, 0.84], axis=0), axis=0) / 2
    spread = np.where(spread > 0, spread, pool.std(axis=0))
    points = np.concatenate([seen, pool]) / np.where(spread > 0, spread, 1)
    # Jitter breaks the ties of discrete information, which would all get the same neighbours.
    points += 1e-9 * rng.random(points.shape)
    if points.shape[1] == 1:
        # On a line they are consecutive.
        order = np.argsort(points[n:, 0])
        line = points[n:, 0][order]
        first = np.searchsorted((line[:-_N_INNER] + line[_N_INNER:]) / 2, points[:n, 0])
        return np.asarray(order[first[:, None] + np.arange(_N_INNER)])

    from scipy.spatial import KDTree

    tree = KDTree(points[n:], leafsize=32, balanced_tree=False)
    if np.median(tree.query(points[: min(n, 32)], _N_INNER)[0]) > _RESOLUTION:
        raise ValueError(
            f"information of {points.shape[1]} components is too rich to condition on by nearest "
            "neighbours; give delta, and a small n_draws"
        )
    return np.asarray(tree.query(points[:n], _N_INNER, workers=resolve_workers(None))[1])
