"""Parallel tempering, with swaps that alternate between even and odd pairs of rungs.

Alternating makes a state travel along the ladder, where random pairs would make it diffuse.
"""

import numpy as np

from optinfer._typing import Array
from optinfer.numerics.disintegration.ladder import Rung
from optinfer.numerics.mcmc.moves import MOVES, PROJECTED, Mover
from optinfer.numerics.mcmc.target import States


class Tempering:
    """Independent chains, each with one state on every rung. States are stored rung by rung."""

    def __init__(self, mover: Mover, rungs: list[Rung], starts: list[States]) -> None:
        self.mover, self.rungs, self.n_chains = mover, rungs, len(starts[0])
        self.states = States.concatenate(starts)
        self.rung = np.repeat(np.arange(len(rungs)), self.n_chains)
        self.delta = np.array([rung.delta for rung in rungs])[self.rung]
        self.steps = {m: np.array([r.steps.get(m, 1.0) for r in rungs])[self.rung] for m in MOVES}
        self.shares = {move: np.array([self._share(r, move) for r in rungs]) for move in MOVES}
        self.tried = {move: np.zeros(len(rungs)) for move in MOVES}
        self.accepted = {move: np.zeros(len(rungs)) for move in MOVES}
        self.swaps = np.zeros((2, len(rungs) - 1))
        self.from_prior = self.rung == 0
        self.passages = self.n_sweeps = 0

    def _share(self, rung: Rung, move: str) -> float:
        """Return the fraction of sweeps that use this move. Costly moves are rare until the end."""
        count = rung.counts.get(move, 0)
        return min(1, count / 8 if move in PROJECTED and rung is not self.rungs[-1] else count)

    def advance(self) -> States:
        """Move and swap once, and return a copy of the states on the last rung."""
        self.n_sweeps += 1
        for move in MOVES:
            due = self.n_sweeps * self.shares[move] % 1 < self.shares[move]
            if due.any():
                rows = np.flatnonzero(due[self.rung])
                part = self.states[rows]
                accepted = self.mover.apply(move, part, self.delta[rows], self.steps[move][rows])
                self.states[rows] = part
                self.tried[move] += due
                self.accepted[move][due] += accepted.reshape(-1, self.n_chains).mean(axis=1)
        self._swap()
        last = np.arange(-self.n_chains, 0)
        self.passages += int(self.from_prior[last].sum())
        self.from_prior[last], self.from_prior[: self.n_chains] = False, True
        return self.states[last]

    def _swap(self) -> None:
        pairs = np.arange(self.n_sweeps % 2, len(self.rungs) - 1, 2)
        upper = (pairs[:, None] * self.n_chains + np.arange(self.n_chains)).ravel()
        lower = upper + self.n_chains

        def log_gain(rows: Array) -> Array:
            log, misfit = self.mover.target.log_relaxation, self.states.misfit[rows]
            return log(misfit, self.delta[lower]) - log(misfit, self.delta[upper])

        swapped = self.mover.accepts(log_gain(upper) - log_gain(lower))
        self.swaps[0, pairs] += swapped.reshape(-1, self.n_chains).mean(axis=1)
        self.swaps[1, pairs] += 1
        old = np.concatenate([upper[swapped], lower[swapped]])
        new = np.concatenate([lower[swapped], upper[swapped]])
        self.states[new], self.from_prior[new] = self.states[old], self.from_prior[old]

    def record_acceptance(self) -> Array:
        """Write the moves' acceptance into the rungs, and return that of the swaps."""
        for i, rung in enumerate(self.rungs):
            rung.acceptance = {m: self.accepted[m][i] / self.tried[m][i] for m in rung.counts}
        return np.asarray(self.swaps[0] / self.swaps[1])
