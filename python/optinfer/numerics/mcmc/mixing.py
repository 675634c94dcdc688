"""Whether a run can be trusted, and how long chains must run until it can."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from optinfer._errors import OptinferWarning
from optinfer._resources import progress_bar
from optinfer.numerics.mcmc.target import States
from optinfer.sampling import effective_sample_size

MAX_R_HAT = 1.02
MIN_EFFECTIVE_SIZE = 100


class MixingWarning(OptinferWarning):
    """The Markov chains have not mixed, so the samples do not yet represent the distribution."""


class Mixing(NamedTuple):
    """The worst effective size and R̂ over the coordinates and the size of the residual."""

    effective_size: float
    r_hat: float
    mixed: bool

    def warn(self, advice: str) -> None:
        if not self.mixed:
            message = (
                f"the run has not mixed: its effective size is {self.effective_size:.0f} and "
                f"independent runs agree to R̂ = {self.r_hat:.3g}; {advice}"
            )
            warnings.warn(message, MixingWarning, stacklevel=3)


def judge(states: States, n_runs: int, n_chains: int | None = None) -> Mixing:
    """Judge states that come run by run: the draws of chains, in order, or else particles."""
    # z and the rank of the misfit are both light-tailed, whatever the prior.
    features, misfit, run_size = states.z, states.misfit, len(states) // n_runs
    if not np.ptp(misfit) <= 1e-12 * misfit.min():
        features = np.column_stack([features, np.searchsorted(np.sort(misfit), misfit)])
    runs = features.reshape(n_runs, run_size, -1)
    between, within = runs.mean(axis=1).var(axis=0, ddof=1), runs.var(axis=1).mean(axis=0)
    ratio = float(np.max(np.where(within > 0, between / within, np.inf)))
    if n_chains:
        size = float(effective_sample_size(features.reshape(n_chains, -1, runs.shape[2])).min())
    else:
        # The spread between the runs also shows particles that share an ancestor.
        size = max(1, min(len(np.unique(states.z[:, 0])), n_runs / max(ratio, 1 / run_size)))
    # Independent draws give a ratio near 1 / run_size, and several times that in the worst column.
    agree = ratio < max(MAX_R_HAT**2 - 1, 6 / run_size)
    enough = size >= min(MIN_EFFECTIVE_SIZE, run_size / 2)
    return Mixing(size, float(np.sqrt(1 + ratio)), agree and enough)


def run_chains(
    advance: Callable[[], States], n_runs: int, n_draws: int, max_sweeps: int
) -> tuple[States, Mixing]:
    """Return `n_draws` states of each chain, chain by chain, thinned until they mix.

    The thinning doubles until a third of the draws are effective (a tenth, if that takes long) or
    the sweeps run out. Each attempt keeps the later states of the one before.
    """
    with progress_bar(None, "sweeps") as bar:

        def draw(thin: int) -> States:
            bar.update(thin)
            return [advance() for _ in range(thin)][-1]

        thin, warm_up = 1, min(n_draws // 4, 50)
        sweeps = warm_up + n_draws
        history = [draw(thin) for _ in range(sweeps)][warm_up:]
        while True:
            n_chains = len(history[0])
            by_chain = np.arange(n_draws * n_chains).reshape(n_draws, n_chains).T.ravel()
            states = States.concatenate(history)[by_chain]
            mixing = judge(states, n_runs, n_chains)
            history = history[::-2][: n_draws // 3][::-1]
            sweeps += 2 * thin * (n_draws - len(history))
            wanted = len(states) / (3 if sweeps < max_sweeps / 10 else 10)
            if (mixing.mixed and mixing.effective_size >= wanted) or sweeps > max_sweeps:
                return states, mixing
            thin *= 2
            history += [draw(thin) for _ in range(n_draws - len(history))]
