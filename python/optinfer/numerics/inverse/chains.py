"""Chains at one temperature, for posteriors whose modes are known."""

import numpy as np

from optinfer._typing import Array
from optinfer.numerics.distributions import semidefinite_root
from optinfer.numerics.mcmc.charts import Charts
from optinfer.numerics.mcmc.moves import Mover, adapted
from optinfer.numerics.mcmc.target import States, Target

#: With this δ, the Gaussian relaxation of a whitened residual is the likelihood.
UNIT_NOISE = float(np.sqrt(2))


class Chains(Mover):
    """Proposals from the Gaussians at the modes and, where those fit badly, a random walk too."""

    def __init__(
        self, target: Target, modes: Charts, rng: np.random.Generator, n_chains: int
    ) -> None:
        super().__init__(target, modes, rng, ("laplace",))
        self.step, d = 1.0, target.prior.dimension
        homes = modes[np.arange(n_chains) % len(modes)]
        spread = homes.stretch(rng.standard_normal((n_chains, d)), homes.cosines(1.0))
        self.states = target.states(homes.z + spread)
        if np.mean([self._move("laplace") for _ in range(4)]) < 0.6:
            self.moves += ("walk",)
            self._warm_up(d)
        self.accepted: list[float] = []

    def _move(self, move: str) -> float:
        return float(self.apply(move, self.states, UNIT_NOISE, self.step).mean())

    def _walk(self, old: States, delta: Array, step: Array) -> tuple[States, Array]:
        """A Gaussian step, which is sometimes a short one."""
        lengths = self.rng.choice([1.0, 0.25], p=[0.7, 0.3], size=(len(old), 1))
        z = old.z + lengths * self.rng.standard_normal(old.z.shape) @ self.walk
        return self.target.states(z), np.zeros(len(old))

    def _warm_up(self, d: int) -> None:
        """Tune the walk by the spread around each mode, as a noisy target distorts acceptance."""
        mode = self.modes[0]
        root = mode.stretch(np.eye(d), mode.cosines(1.0))
        cov = root @ root
        for _ in range(8):
            self.walk = 2.38 / np.sqrt(d) * semidefinite_root(cov)
            visited: list[Array] = []
            for _ in range(10):
                self.step = max(0.1, adapted(self.step, self._move("laplace")))
                self._move("walk")
                visited.append(self.states.z.copy())
            z = np.concatenate(visited)
            homes = self.nearest_mode(z)
            for home in np.unique(homes):
                z[homes == home] -= z[homes == home].mean(axis=0)
            cov = (z.T @ z + 10 * d * cov) / (len(z) + 10 * d)

    def advance(self) -> States:
        self.accepted.append(float(np.mean([self._move(move) for move in self.moves])))
        return self.states[np.arange(len(self.states))]
