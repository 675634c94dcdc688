"""Conditioning on nonlinear, noiseless information by relaxing it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optinfer._checks import as_array, as_callable, as_choice, as_count, as_positive
from optinfer._resources import require_memory
from optinfer._typing import Array, Seed
from optinfer.numerics.disintegration.ladder import log_increments, next_delta, plan_ladder
from optinfer.numerics.disintegration.results import Disintegration, Ladder
from optinfer.numerics.disintegration.smc import populations
from optinfer.numerics.disintegration.tempering import Tempering
from optinfer.numerics.mcmc.mixing import judge, run_chains
from optinfer.numerics.mcmc.modes import find_modes
from optinfer.numerics.mcmc.moves import MOVES, PROJECTED, Mover
from optinfer.numerics.mcmc.target import States, Target
from optinfer.numerics.priors import Prior, as_prior
from optinfer.numerics.sizes import as_size
from optinfer.numerics.user_functions import Operator

_PILOT_SIZE = 256
_CHAINS_PER_RUN = 8
_KEPT_PER_RUNG = 64


def disintegrate(
    prior: Prior,
    information: Operator,
    observed: ArrayLike,
    *,
    delta: float,
    method: str = "tempering",
    relaxation: str = "gaussian",
    n_samples: int = 4000,
    n_runs: int = 8,
    moves: str = "auto",
    ladder: ArrayLike | None = None,
    jacobian: Callable[[Array], Any] | None = None,
    n_starts: int = 128,
    max_sweeps: int = 5000,
    rng: Seed = None,
) -> Disintegration:
    """Sample the prior conditioned on ``information(x) = observed``, to within `delta`.

    Bayes's rule does not apply directly to noiseless information, because the condition has
    probability zero. So this samples ``φ(‖information(x) − observed‖ / δ) prior(dx)``, which tends
    to the conditional distribution as δ falls. It first searches for the modes. A pilot run then
    chooses a ladder of δ, from the prior down to `delta`, and the moves to use at each. Finally,
    independent runs draw the samples.

    For linear information and a Gaussian prior, `BayesianMethod` is exact and far faster.

    Parameters
    ----------
    prior : Prior
        The prior of the state x.
    information : callable
        Maps states of shape (n, d) to shape (n, k), or (n,) if k is 1.
    observed : float or array_like, shape (k,)
        The value that the information must have.
    delta : float
        The tolerance, in the units of the information.
    method : {"tempering", "smc"}
        ``"tempering"`` is parallel tempering, which runs until it has mixed. ``"smc"`` is
        sequential Monte Carlo, which goes down the ladder once, with large batches.
    relaxation : {"gaussian", "indicator"}
        ``φ(r) = exp(−r²)`` or ``φ(r) = 1[r < 1]``.
    n_samples : int
        The number of samples, rounded up so that all runs have the same number.
    n_runs : int
        The number of independent runs, whose agreement is checked.
    moves : {"auto", "pcn"}
        ``"pcn"`` uses only preconditioned Crank-Nicolson moves. Where those stall, ``"auto"`` adds
        moves that follow the constraint and that jump between modes.
    ladder : array_like, optional
        The values of δ above `delta`. By default they are chosen adaptively.
    jacobian : callable, optional
        Maps states to the derivatives of `information`, of shape (n, k, d). The default is finite
        differences, which take d evaluations.
    n_starts : int
        The number of prior draws from which the search for modes starts.
    max_sweeps : int
        The largest number of sweeps that tempering makes while it waits for the chains to mix.
    rng : int or numpy.random.Generator, optional
        The seed of the random numbers.

    Returns
    -------
    Disintegration
        The samples, with their diagnostics.

    Raises
    ------
    ValueError
        If no state is found that produces `observed`, or `information` returns NaN or the wrong
        shape.

    Warns
    -----
    MixingWarning
        If the diagnostics show that the run has not mixed. They cannot reveal a mode that neither
        the search nor any run has found.

    References
    ----------
    J. Cockayne, M. Girolami, H. C. Lie, C. Oates, T. J. Sullivan and A. Teckentrup, "Bayesian
    probabilistic numerical methods", slides (2018), part 4.

    Examples
    --------
    If x² = 1, then x is 1 or -1, and a prior centred on 0.5 favours the first:

    >>> from optinfer import numerics
    >>> prior = numerics.GaussianPrior(mean=0.5, std=1)
    >>> result = numerics.disintegrate(prior, lambda x: x**2, 1.0, delta=0.01, rng=0)
    >>> print(f"{(result.samples > 0).mean():.1f}")
    0.7
    """
    target = Target(
        as_prior(prior),
        as_callable("information", information),
        np.atleast_1d(as_array("observed", observed, ndim=(0, 1))),
        as_choice("relaxation", relaxation, ("gaussian", "indicator")),
        as_callable("jacobian", jacobian, optional=True),
    )
    delta = as_positive("delta", delta)
    if delta < (rounding := max(1e-14 * np.abs(target.observed).max(), 1e-100)):
        raise ValueError(
            f"delta must be at least {rounding:.1g}, for rounding error; got {delta:g}"
        )
    as_choice("method", method, ("tempering", "smc"))
    as_choice("moves", moves, ("auto", "pcn"))
    n_runs = as_count("n_runs", n_runs, minimum=2)
    n_draws = max(8, math.ceil(as_count("n_samples", n_samples) / (n_runs * _CHAINS_PER_RUN)))
    n_starts = as_size("n_starts", n_starts, 48 * prior.dimension)
    max_sweeps, size = as_count("max_sweeps", max_sweeps), n_draws * _CHAINS_PER_RUN
    job = f"{n_samples} samples of {prior.dimension} coordinates"
    require_memory(48 * n_runs * size * (prior.dimension + 2), job, "lower n_samples")
    given = None if ladder is None else _as_ladder(ladder, delta)

    # Probes and rejected proposals may overflow; NaN where it matters raises an error instead.
    with np.errstate(all="ignore"):
        mover, pilot = _explore(target, delta, moves, n_starts, np.random.default_rng(rng))
        rungs = plan_ladder(mover, pilot, delta, given)
        kept, swaps, passages = [], None, None
        if method == "smc":
            for states in populations(mover, rungs, n_runs, size):
                kept.append(states.z[:: max(1, len(states) // _KEPT_PER_RUNG)].copy())
            mixing = judge(states, n_runs)
        else:
            # Each run starts from a small population of its own, so runs that stay put disagree.
            starts = [each[::8] for each in populations(mover, rungs, n_runs, 8 * _CHAINS_PER_RUN)]
            chains = Tempering(mover, rungs, starts)
            states, mixing = run_chains(chains.advance, n_runs, n_draws, max_sweeps)
            kept = np.split(chains.states.z, len(rungs))
            swaps, passages = chains.record_acceptance(), chains.passages
        if _lags_behind_modes(mover, states, delta):
            mixing = mixing._replace(mixed=False, effective_size=1.0)
        finer = min(next_delta(target, states, delta, delta / 2), 0.999 * delta)
        log_weights = log_increments(target, states, delta, finer)
        modes = prior.transform(mover.modes.z)

    mixing.warn("raise n_samples or delta" if method == "smc" else "raise max_sweeps or delta")
    used = [move for move in MOVES if any(move in rung.acceptance for rung in rungs)]
    return Disintegration(
        samples=prior.transform(states.z),
        ladder=Ladder(
            deltas=np.array([rung.delta for rung in rungs]),
            samples=np.array([prior.transform(z) for z in kept]),
            acceptance={m: np.array([r.acceptance.get(m, np.nan) for r in rungs]) for m in used},
            swaps=swaps,
            passages=passages,
        ),
        modes=modes,
        n_evaluations=target.n_evaluations,
        delta=delta,
        method=method,
        n_runs=n_runs,
        _finer=(finer, log_weights),
        **mixing._asdict(),
    )


def _lags_behind_modes(mover: Mover, states: States, delta: float) -> bool:
    """Return whether every sample is far less likely than a mode, as if all runs were trapped."""
    target = mover.target
    best = target.log_density(target.states(mover.modes.z, probing=True), delta).max()
    return bool(target.log_density(states, delta).max() < best - 100 - 10 * sum(target.shape))


def _as_ladder(ladder: ArrayLike, delta: float) -> Array:
    deltas = as_array("ladder", ladder, ndim=1)
    if deltas.min() < delta * (1 - 1e-9):
        raise ValueError(f"ladder must not go below delta = {delta:g}; got {deltas.min():g}")
    return np.append(np.unique(deltas[deltas > delta * (1 + 1e-9)])[::-1], delta)


def _explore(
    target: Target, delta: float, choice: str, n_starts: int, rng: np.random.Generator
) -> tuple[Mover, States]:
    """Return the moves that can be used, with the modes that they need, and the pilot's draws."""
    width = float(target.width(delta))
    draws = target.starts(rng.standard_normal((max(_PILOT_SIZE, n_starts), target.shape[1])))
    finite = draws.z[np.isfinite(draws.misfit)]
    moves: tuple[str, ...] = MOVES if choice == "auto" else ("pcn",)
    if not target.is_differentiable(finite[:8]):
        moves = tuple(move for move in moves if move not in PROJECTED)
    return Mover(target, find_modes(target, finite[:n_starts], width), rng, moves), draws
