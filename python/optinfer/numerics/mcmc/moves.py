"""Metropolis-Hastings moves, each for a whole batch of states with their own δ and step.

A proposal returns new states and the log of its reverse density over its forward density. A step
β keeps ``√(1 − β²)`` of the old coordinates, so β = 1 forgets them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from optinfer._typing import Array
from optinfer.numerics.mcmc.charts import Charts
from optinfer.numerics.mcmc.target import States, Target, squared_norm
from optinfer.numerics.sizes import blocks

#: From the cheapest. The last two cost a Jacobian or two a state.
MOVES = ("laplace", "pcn", "jump", "tangent")
PROJECTED = ("jump", "tangent")
# Moves from the modes sometimes propose from the prior. Otherwise a state far from every mode could
# never leave.
_PRIOR_SHARE = 0.01


def adapted(step: float, acceptance: float) -> float:
    """Return a step whose acceptance should be nearer 0.4."""
    return float(np.clip(step * np.exp(2.5 * (acceptance - 0.4)), 1e-12, 1.0))


@dataclass
class Mover:
    target: Target
    modes: Charts
    rng: np.random.Generator
    moves: tuple[str, ...] = MOVES

    def apply(self, move: str, states: States, delta: Any, step: Any) -> Array:
        """Move `states` in place, and return which of them accepted."""
        k, d = self.target.shape
        delta, step = (np.full(len(states), value)[:, None] for value in (delta, step))
        accepted = np.zeros(len(states), bool)
        cost = {"pcn": d, "walk": d, "laplace": d * len(self.modes)}.get(move, k * d // 2 + d)
        for block in blocks(len(states), cost):
            old = states[block]
            new, log_ratio = getattr(self, f"_{move}")(old, delta[block], step[block])
            log_ratio += self.target.log_density(new, delta[block, 0])
            log_ratio -= self.target.log_density(old, delta[block, 0])
            accepted[block] = chosen = self.accepts(log_ratio)
            old[chosen] = new[chosen]
        return accepted

    def accepts(self, log_ratio: Array) -> Array:
        """Make Metropolis's decision for each log ratio."""
        return -self.rng.standard_exponential(len(log_ratio)) < log_ratio

    def _refresh(self, white: Array, step: Array) -> Array:
        noise = self.rng.standard_normal(white.shape)
        return np.asarray(np.sqrt(1 - step**2) * white + step * noise)

    def _choose(self, logs: Array) -> Array:
        """Draw a row for each column, with probabilities proportional to ``exp(logs)``."""
        return np.asarray((logs + self.rng.gumbel(size=logs.shape)).argmax(axis=0))

    def _mixture(self, width: Array) -> tuple[list[Array], Array]:
        """Return the mean of each mode's Gaussian, and its log weight, for each state."""
        widths, rung = np.unique(width, return_inverse=True)
        fits = [self.modes[j].gaussian(widths[:, None]) for j in range(len(self.modes))]
        masses = np.array([mass for _, mass in fits])
        # A share is spread evenly, in case the Gaussians misjudge the masses.
        weights = 0.9 * np.exp(masses - np.logaddexp.reduce(masses)) + 0.1 / len(masses)
        return [mean[rung.ravel()] for mean, _ in fits], np.log(weights)[:, rung.ravel()]

    def _pcn(self, old: States, delta: Array, step: Array) -> tuple[States, Array]:
        """Preconditioned Crank-Nicolson, which is reversible for the prior."""
        z = self._refresh(old.z, step)
        return self.target.states(z), (squared_norm(z) - squared_norm(old.z)) / 2

    def _laplace(self, old: States, delta: Array, step: Array) -> tuple[States, Array]:
        """The same, but reversible for a mixture of the prior and a Gaussian at each mode."""
        width = self.target.width(delta)
        means, log_weights = self._mixture(width)
        modes = [self.modes[j] for j in range(len(means))]
        cosines = np.array([mode.cosines(width) for mode in modes])
        log_weights = np.vstack([log_weights, np.full(len(old), np.log(_PRIOR_SHARE))])
        log_factors = log_weights.copy()
        log_factors[:-1] -= np.log(cosines).sum(axis=2)

        def whiten(z: Array) -> tuple[Array, Array]:
            parts = [mode.stretch(z - means[j], 1 / cosines[j]) for j, mode in enumerate(modes)]
            white = np.array([*parts, z])
            return white, log_factors - squared_norm(white) / 2

        white, old_logs = whiten(old.z)
        z = self._refresh(white[self._choose(old_logs), np.arange(len(old))], step)
        chosen = self._choose(log_weights)
        for j, mode in enumerate(modes):
            rows = chosen == j
            z[rows] = means[j][rows] + mode.stretch(z[rows], cosines[j, rows])
        log_ratio = np.logaddexp.reduce(old_logs) - np.logaddexp.reduce(whiten(z)[1])
        return self.target.states(z, probing=True), log_ratio

    def _jump(self, old: States, delta: Array, step: Array) -> tuple[States, Array]:
        """A fresh draw in the chart of a mode, whose surface may curve, or else from the prior."""
        target, width = self.target, self.target.width(delta)
        log_weights = self._mixture(width)[1]
        chosen = self._choose(log_weights)
        goal = self.rng.standard_normal(old.z.shape)
        z, residual, found = self.modes[chosen].locate(target, goal, width)
        # Each mode proposes only the points nearest to it, so a point has one way to be drawn.
        found &= self.nearest_mode(z) == chosen
        from_prior = self.rng.random(len(z)) < _PRIOR_SHARE / (1 + _PRIOR_SHARE)
        z[from_prior] = goal[from_prior]
        residual[from_prior] = target.residual(goal[from_prior])

        def log_proposal(z: Array, residual: Array, rows: Array, located: Array) -> Array:
            z, widths, home = z[rows], width[rows], self.nearest_mode(z[rows])
            charts, logs = self.modes[home], np.log(_PRIOR_SHARE) - squared_norm(z) / 2
            inside, unsure = located.copy(), np.flatnonzero(~located)
            if len(unsure):
                arguments = z[unsure], residual[unsure], widths[unsure]
                inside[unsure] = charts[unsure].reaches(target, *arguments)
            if inside.any():
                charts, z, widths = charts[inside], z[inside], widths[inside]
                own = log_weights[home, rows][inside]
                own -= squared_norm(charts.coordinates(z, residual[inside], widths)) / 2
                own += charts.log_volume_at(target.jacobian(z), widths)
                logs[inside] = np.logaddexp(logs[inside], own)
            return np.asarray(logs)

        rows, log_ratio = np.flatnonzero(found | from_prior), np.full(len(old), -np.inf)
        back = log_proposal(old.z, target.residual(old.z[rows]), rows, np.zeros(len(rows), bool))
        log_ratio[rows] = back - log_proposal(z, residual[rows], rows, ~from_prior[rows])
        return States(z, squared_norm(residual)), log_ratio

    def nearest_mode(self, z: Array) -> Array:
        return np.asarray((squared_norm(self.modes.z) / 2 - z @ self.modes.z.T).argmin(axis=1))

    def _tangent(self, old: States, delta: Array, step: Array) -> tuple[States, Array]:
        """Crank-Nicolson in the chart at the state itself, which follows any smooth constraint."""
        target, width = self.target, self.target.width(delta)
        # Some steps are short, for the places where the constraint bends most.
        step = np.where(self.rng.random(step.shape) < 0.25, step / 5, step)

        def kept_and_spread(charts: Charts, width: Array, step: Array) -> tuple[Array, Array]:
            # Stiff directions hardly move z, so they take longer steps and renew the residual.
            steps = np.minimum(1, step / charts.cosines(width))
            white = charts.coordinates(charts.z, charts.residual, width)
            along = np.sqrt(1 - step**2)
            kept = charts.stretch(white, np.sqrt(1 - steps**2) / np.maximum(along, 1e-100))
            return along * kept, steps / step

        def log_proposal(start: Charts, end: Charts, width: Array, step: Array) -> Array:
            kept, spread = kept_and_spread(start, width, step)
            noise = start.stretch(start.coordinates(end.z, end.residual, width) - kept, 1 / spread)
            # det ∂ξ/∂z is a factor that both directions share, over the chart's own volume.
            volume = start.log_volume(width) + np.log(spread).sum(axis=1)
            return np.asarray(-squared_norm(noise / step) / 2 - volume)

        here = Charts.at(target, old.z, target.residual(old.z))
        kept, spread = kept_and_spread(here, width, step)
        goal = kept + step * here.stretch(self.rng.standard_normal(kept.shape), spread)
        z, residual, found = here.locate(target, goal, width)
        log_ratio = np.full(len(old), -np.inf)
        if found.any():
            here, width, step = here[found], width[found], step[found]
            there = Charts.at(target, z[found], residual[found])
            ratio = log_proposal(there, here, width, step) - log_proposal(here, there, width, step)
            reversible = there.reaches(target, here.z, here.residual, width)
            log_ratio[found] = np.where(reversible, ratio, -np.inf)
        return States(z, squared_norm(residual)), log_ratio
