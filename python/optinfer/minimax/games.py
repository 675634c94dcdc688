"""The minimax game on finitely many points, between a decision and an adversary's prior."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from optinfer._display import format_value
from optinfer._nnls import nnls
from optinfer._typing import Array
from optinfer.minimax.ball import miniball
from optinfer.minimax.regions.base import Objective, Points


@dataclass(frozen=True)
class Saddle:
    """A saddle point: a decision, and weights under which no decision's mean loss is below `value`.

    The `weights` sit on the `support`, which is the `rows` of the game's points. `price` is the
    Lagrange multiplier of an integral rarity assumption.
    """

    decision: Array
    support: Points
    rows: Array
    weights: Array
    value: float
    price: float = 0.0


class Game(ABC):
    #: The duality gap, as a share of the risk, at which a search stops.
    tolerance: float

    @abstractmethod
    def solve(self, points: Points) -> Saddle:
        """Solve the game on these points."""

    @abstractmethod
    def payoffs(self, saddle: Saddle) -> Objective:
        """Return what the adversary gains at any point against this decision."""

    def worth(self, points: Points) -> tuple[Array, Array, Array]:
        """The game's value as an `Objective` of its points; the envelope theorem gives slopes."""
        saddle = self.solve(points)
        weights = np.bincount(saddle.rows, saddle.weights, len(points))
        _, by_value, by_llr = self.payoffs(saddle)(points)
        return weights * saddle.value, weights[:, None] * by_value, weights * by_llr


class SquaredLoss(Game):
    """The solution is the smallest enclosing ball (Theorem 4.3.3)."""

    tolerance = 1e-8

    def solve(self, points: Points) -> Saddle:
        ball = miniball(points.values, workers=1)
        support = points[ball.support]
        variance = ball.weights @ np.square(support.values - ball.center).sum(axis=1)
        return Saddle(ball.center, support, ball.support, ball.weights, float(variance))

    def payoffs(self, saddle: Saddle) -> Objective:
        def objective(points: Points) -> tuple[Array, Array, Array]:
            offsets = points.values - saddle.decision
            return np.square(offsets).sum(axis=1), 2 * offsets, np.zeros(len(points))

        return objective


@dataclass
class ConvexLoss(Game):
    """Any loss that is convex in the decision, and optionally an integral rarity assumption.

    The prior π must have ``∫ Ψ(p) dπ >= Ψ(α)``, where p is the relative likelihood. For the
    posterior, proportional to p π, this is the linear condition that the mean of the cost
    ``(Ψ(α) - Ψ(p)) / p`` is at most zero. Its multiplier joins the decision as an unknown.
    """

    loss: Callable[[Any, Any], Any] | None
    rarity: Callable[[Any], Any] | None
    threshold: float
    scalar: bool
    tolerance = 1e-7
    # The widest range of each component so far, which is the decision's unit.
    _scale = np.zeros(1)

    def solve(self, points: Points) -> Saddle:
        values, costs = points.values, self._costs(points.llr)
        ball = miniball(values[costs <= max(costs.min(), 0)], workers=1)
        self._scale = np.maximum(self._scale, np.ptp(values, axis=0))
        self._scale = np.maximum(self._scale, 1e-9 * self._scale.max() or 1.0)
        decision, price = ball.center, 0.0
        rows = np.array([costs.argmin()])
        # Few points matter, so only the worst ones join the program, a few at a time.
        for attempt in range(200):
            gains = self._losses(values, decision) - price * costs
            worst = np.argsort(-gains)[: 2 if len(values) > 2 * values.shape[1] + 4 else None]
            settled = gains[worst[0]] <= gains[rows].max() + 1e-12 * abs(gains[worst[0]])
            if settled and attempt:
                break
            rows = np.union1d(rows, worst)
            decision, price = self._minimax(values[rows], costs[rows], decision, price)
        weights = self._weights(values[rows], costs[rows], decision, price)
        rows, weights = rows[weights > 0], weights[weights > 0]
        value = self._least_mean(values[rows], weights, decision)
        return Saddle(decision, points[rows], rows, weights, value, price)

    def payoffs(self, saddle: Saddle) -> Objective:
        def objective(points: Points) -> tuple[Array, Array, Array]:
            values, llr = points.values, points.llr
            gains = self._losses(values, saddle.decision) - saddle.price * self._costs(llr)
            by_value = self._slopes(lambda shift: self._losses(values + shift, saddle.decision))
            by_llr = (self._costs(llr + 1e-5) - self._costs(llr - 1e-5)) / 2e-5
            return gains, by_value, -saddle.price * by_llr

        return objective

    def _minimax(
        self, values: Array, costs: Array, decision: Array, price: float
    ) -> tuple[Array, float]:
        """Minimise r subject to ``loss - price * cost <= r``, in units near one."""
        from scipy.optimize import minimize

        # The unknowns are the decision's step, the price and r.
        k, losses = len(decision), self._losses(values, decision)
        unit, norms, axes = np.abs(losses).max() or 1.0, 1 + np.abs(costs), np.eye(k + 2)

        def room(z: Array) -> Array:
            losses = self._losses(values, decision + z[:k] * self._scale) / unit
            # The price's upper limit is reached only by points that admit no prior at all.
            return np.append((z[-1] + z[k] * costs - losses) / norms, [z[k], 1e4 - z[k]])

        def room_jacobian(z: Array) -> Array:
            slopes = self._decision_slopes(values, decision + z[:k] * self._scale) / unit
            rows = np.c_[-slopes, costs, np.ones(len(costs))] / norms[:, None]
            return np.vstack([rows, axes[k], -axes[k]])

        z = minimize(
            lambda z: z[-1],
            np.r_[np.zeros(k), price, (losses - price * costs).max()] / unit,
            jac=lambda z: axes[-1].copy(),
            constraints={"type": "ineq", "fun": room, "jac": room_jacobian},
            method="SLSQP",
            options={"ftol": 1e-14, "maxiter": 200},
        ).x
        return decision + z[:k] * self._scale, max(z[k], 0.0) * unit

    def _weights(self, values: Array, costs: Array, decision: Array, price: float) -> Array:
        """Return the measure on the worst points under which the decision is stationary."""
        losses = self._losses(values, decision)
        gains, unit = losses - price * costs, np.abs(losses).max() or 1.0
        slopes = self._decision_slopes(values, decision) / unit
        shortfalls = 1e2 * (gains.max() - gains) / unit
        system = np.vstack([slopes.T, shortfalls, costs, np.ones(len(costs))])
        # The last unknown is the slack of the rarity constraint, which costs `price` for each unit.
        spare = np.r_[np.zeros(len(decision)), 1e2 * price / unit, 1, 0]
        weights = nnls(np.c_[system, spare], np.eye(len(system))[-1])[0][:-1]
        weights[weights * (1 + np.abs(costs)) < 1e-9] = 0
        return np.asarray(weights / weights.sum())

    def _least_mean(self, values: Array, weights: Array, decision: Array) -> float:
        from scipy.optimize import minimize

        def mean(z: Array) -> tuple[Array, Array]:
            at, shares = decision + z * self._scale, weights / (abs(unit) or 1.0)
            return shares @ self._losses(values, at), shares @ self._decision_slopes(values, at)

        unit = float(weights @ self._losses(values, decision))
        least = minimize(mean, np.zeros(len(decision)), jac=True, method="BFGS", tol=1e-6).fun
        return min(float(least) * abs(unit), unit)

    def _losses(self, values: Array, decision: Array) -> Array:
        if self.loss is None:
            return np.asarray(np.square(values - decision).sum(axis=1))
        if self.scalar:
            losses = np.array([self.loss(value[0], decision[0]) for value in values], dtype=float)
        else:
            losses = np.array([self.loss(v.copy(), decision.copy()) for v in values], dtype=float)
        if losses.size != len(values):
            raise ValueError(f"loss must return one number; got shape {losses.shape[1:]}")
        for value in values[~np.isfinite(losses.ravel())]:
            raise ValueError(
                f"loss is not finite for the value {format_value(value)} "
                f"and the decision {format_value(decision)}"
            )
        return losses.ravel()

    def _costs(self, llr: Array) -> Array:
        if self.rarity is None:
            return np.zeros(len(llr))
        likelihoods = np.exp(-np.minimum(np.r_[self.threshold, llr], 600) / 2)
        rarities = np.array([self.rarity(p) for p in likelihoods], dtype=float)
        if rarities.shape != likelihoods.shape or not np.isfinite(rarities).all():
            raise ValueError(
                "rarity must map each relative likelihood in (0, 1] to a finite number"
            )
        top = self.rarity(1.0) - rarities[0]
        if not top > 0:
            raise ValueError("rarity must increase, and needs a relative likelihood below 1")
        return np.asarray((rarities[0] - rarities[1:]) / top * likelihoods[0] / likelihoods[1:])

    def _decision_slopes(self, values: Array, decision: Array) -> Array:
        return self._slopes(lambda shift: self._losses(values, decision + shift)) * self._scale

    def _slopes(self, function: Callable[[Array], Array]) -> Array:
        steps = 1e-6 * self._scale
        changes = [function(shift) - function(-shift) for shift in np.diag(steps)]
        return np.asarray(np.transpose(changes) / (2 * steps))
