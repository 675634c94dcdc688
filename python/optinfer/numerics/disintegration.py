"""Conditioning on nonlinear, noiseless information by relaxing it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from optinfer._checks import as_array, as_choice, as_count, as_positive
from optinfer._display import format_fields, format_table
from optinfer._errors import ConvergenceError
from optinfer._resources import require_memory
from optinfer._typing import Array, Seed
from optinfer.numerics._operators import Operator, as_callable, evaluate
from optinfer.numerics.distributions import Empirical
from optinfer.numerics.mcmc.ladder import Rung, log_increments, next_delta, plan_ladder
from optinfer.numerics.mcmc.mixing import particle_mixing, run_chains
from optinfer.numerics.mcmc.modes import approach, find_modes
from optinfer.numerics.mcmc.moves import MOVES, PROJECTED, Mover
from optinfer.numerics.mcmc.smc import populations
from optinfer.numerics.mcmc.target import States, Target
from optinfer.numerics.mcmc.tempering import Tempering
from optinfer.numerics.priors import Prior, as_prior

_PILOT_SIZE = 256
_CHAINS_PER_RUN = 8
_KEPT_PER_RUNG = 64


class Estimate(NamedTuple):
    """A Monte Carlo estimate and its standard error, which is zero for an exact value."""

    value: Any
    standard_error: Any


@dataclass(frozen=True, eq=False, repr=False)
class Ladder:
    """The rungs from the prior, at δ = ∞, down to the target.

    Attributes
    ----------
    deltas : ndarray, shape (n_rungs,)
    samples : ndarray, shape (n_rungs, m, d)
        A few states from each rung.
    acceptance : dict of ndarray, shape (n_rungs,)
        The acceptance rate of each move; NaN on rungs that do not use it.
    swaps : ndarray, shape (n_rungs − 1,), or None
        The acceptance rate of swaps with the next rung, in tempering.
    passages : int or None
        How often, in tempering, a state came down the whole ladder.
    """

    deltas: Array
    samples: Array
    acceptance: dict[str, Array]
    swaps: Array | None
    passages: int | None

    def __repr__(self) -> str:
        columns = {"delta": self.deltas, **{m: a.round(2) for m, a in self.acceptance.items()}}
        if self.swaps is not None:
            columns["swap"] = np.append(self.swaps.round(2), np.nan)
        rows = [["" if np.isnan(v) else v for v in r] for r in zip(*columns.values(), strict=True)]
        return format_table("Ladder, with acceptance rates", list(columns), rows)

    def plot(self, ax: Any = None) -> Any:
        """Plot the acceptance of each move and of the swaps against δ."""
        from optinfer.plotting.numerics import plot_ladder

        return plot_ladder(self, ax)


@dataclass(frozen=True, eq=False, repr=False)
class Disintegration(Empirical):
    """Samples of a relaxed conditional distribution.

    Attributes
    ----------
    samples : ndarray, shape (n, d)
        Equally weighted, one independent run after another. From a `BayesianMethod`, the values
        of its quantity.
    mixed : bool
        Whether the runs agree and the effective size is at least 100.
    effective_size : float
        The number of independent draws that the samples are worth, in the worst coordinate.
    r_hat : float
        ``√(1 + variance between runs / variance within)``, in the worst coordinate.
    ladder : Ladder
    modes : ndarray, shape (n_modes, d)
        The modes that the search found.
    n_evaluations : int
        The number of states at which the information was evaluated.
    delta, method, n_runs
        As given.
    """

    mixed: bool
    effective_size: float
    r_hat: float
    ladder: Ladder
    modes: Array
    n_evaluations: int
    delta: float
    method: str
    n_runs: int
    #: A smaller δ, and the log weights that turn the samples into samples there.
    _finer: tuple[float, Array]

    def expectation(self, function: Operator | None = None) -> Estimate:
        """Return the mean of a vectorised `function` of the samples, with the runs' error."""
        return _over_runs(self._runs(function).mean(axis=1))

    def extrapolate(self, function: Operator | None = None, *, order: float = 2) -> Estimate:
        """Return the mean of `function` extrapolated to δ = 0, the exact conditional.

        The samples are reweighted to a smaller δ, and the bias is taken to be ``c δ**order``. The
        order is 2 when the conditional varies smoothly with the observed value. The standard error
        is the Monte Carlo error alone.
        """
        finer, log_weights = self._finer
        runs, logs = self._runs(function), log_weights.reshape(self.n_runs, -1)
        if not np.isfinite(logs.max(axis=1)).all():
            raise ConvergenceError("too few samples have a smaller residual; raise n_samples")
        fine = np.einsum("rn,rn...->r...", softmax(logs, axis=1), runs)
        ratio = (finer / self.delta) ** as_positive("order", order)
        return _over_runs((fine - ratio * runs.mean(axis=1)) / (1 - ratio))

    def _runs(self, function: Operator | None) -> Array:
        values = self.samples
        if function is not None:
            values = evaluate("function", as_callable("function", function), values)
        return values.reshape(self.n_runs, -1, *values.shape[1:])

    def plot(self, ax: Any = None) -> Any:
        """Plot the ladder. `optinfer.plotting.numerics.plot_paths` draws the samples."""
        return self.ladder.plot(ax)

    def __repr__(self) -> str:
        fields = {
            "mean": self.mean,
            "std": self.std,
            "samples": f"{len(self.samples)}, worth {self.effective_size:.0f}",
            "mixed": f"{'yes' if self.mixed else 'NO'} (R̂ = {self.r_hat:.3f})",
            "rungs": len(self.ladder.deltas),
            "modes found": len(self.modes),
            "evaluations": self.n_evaluations,
        }
        return format_fields(f"Disintegration at δ = {self.delta:g}, by {self.method}", fields)


def _over_runs(values: Array) -> Estimate:
    return Estimate(values.mean(axis=0), values.std(axis=0, ddof=1) / np.sqrt(len(values)))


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
    """Sample the prior given ``information(x) = observed``, to within `delta`.

    The target is ``φ(‖information(x) − observed‖ / δ) prior(dx)``, which tends to the conditional
    distribution as δ falls. A search looks for its modes, a pilot run chooses a ladder of δ from
    the prior down and the moves for each rung, and independent runs then sample it.

    Parameters
    ----------
    prior : Prior
    information : callable
        Maps states of shape (n, d) to shape (n, k), or (n,) if k is 1.
    observed : float or array_like, shape (k,)
    delta : float
        The tolerance, in the units of the information.
    method : {"tempering", "smc"}
        Parallel tempering, which runs until it has mixed, or sequential Monte Carlo, which goes
        down the ladder once with large batches.
    relaxation : {"gaussian", "indicator"}
        ``φ(r) = exp(−r²)`` or ``φ(r) = 1[r < 1]``.
    n_samples : int
        Rounded up so that each run has as many.
    n_runs : int
        The number of independent runs, whose agreement is checked.
    moves : {"auto", "pcn"}
        "auto" adds, where pCN stalls, moves that follow the constraint and jump between modes.
    ladder : array_like, optional
        Values of δ above `delta`, instead of adaptive ones.
    jacobian : callable, optional
        Maps states to derivatives of shape (n, k, d). It saves d evaluations each time.
    n_starts : int
        The number of prior draws from which modes are searched for.
    max_sweeps : int
        Tempering stops lengthening its chains here.
    rng : int or numpy.random.Generator, optional

    Returns
    -------
    Disintegration

    Raises
    ------
    ValueError
        If no state is found that produces `observed`, or `information` returns NaN or the wrong
        shape.

    Warns
    -----
    MixingWarning
        If the diagnostics show that the run has not mixed. None can show a mode that neither the
        search nor any run has seen.
    """
    target = Target(
        as_prior(prior),
        as_callable("information", information),
        np.atleast_1d(as_array("observed", observed, ndim=(0, 1))),
        as_choice("relaxation", relaxation, ("gaussian", "indicator")),
        None if jacobian is None else as_callable("jacobian", jacobian),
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
    n_starts, max_sweeps = as_count("n_starts", n_starts), as_count("max_sweeps", max_sweeps)
    size = n_draws * _CHAINS_PER_RUN
    job = f"{n_samples} samples of {prior.dimension} coordinates"
    require_memory(48 * n_runs * size * (prior.dimension + 2), job, "lower n_samples")
    given = None if ladder is None else _as_ladder(ladder, delta)

    # Probes and rejected proposals may overflow; NaN where it matters raises an error instead.
    with np.errstate(all="ignore"):
        mover, rungs = _prepare(target, delta, given, moves, n_starts, np.random.default_rng(rng))
        kept, swaps, passages = [], None, None
        if method == "smc":
            for states in populations(mover, rungs, n_runs, size):
                kept.append(states.z[:: max(1, len(states) // _KEPT_PER_RUNG)].copy())
            mixing = particle_mixing(states, n_runs)
        else:
            # Each run starts from a small population of its own, so runs that stay put disagree.
            starts = [each[::8] for each in populations(mover, rungs, n_runs, 8 * _CHAINS_PER_RUN)]
            chains = Tempering(mover, rungs, starts)
            states, mixing = run_chains(chains.advance, n_runs, n_draws, max_sweeps)
            kept = np.split(chains.states.z, len(rungs))
            swaps, passages = chains.record_acceptance(), chains.passages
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


def _as_ladder(ladder: ArrayLike, delta: float) -> Array:
    deltas = as_array("ladder", ladder, ndim=1)
    if deltas.min() < delta * (1 - 1e-9):
        raise ValueError(f"ladder must not go below delta = {delta:g}; got {deltas.min():g}")
    return np.append(np.unique(deltas[deltas > delta * (1 + 1e-9)])[::-1], delta)


def _prepare(
    target: Target,
    delta: float,
    given: Array | None,
    choice: str,
    n_starts: int,
    rng: np.random.Generator,
) -> tuple[Mover, list[Rung]]:
    """Find the modes and plan the ladder, or say why the information cannot be met."""
    width = float(target.width(delta))
    draws = target.states(rng.standard_normal((max(_PILOT_SIZE, n_starts), target.shape[1])))
    if not len(finite := draws.z[np.isfinite(draws.misfit)]):
        raise ValueError("information returned an infinite value for every draw from the prior")
    moves: tuple[str, ...] = MOVES if choice == "auto" else ("pcn",)
    if not target.is_differentiable(finite[:8]):
        moves = tuple(move for move in moves if move not in PROJECTED)
    mover = Mover(target, find_modes(target, finite[:n_starts], width), rng)
    rungs, particles = plan_ladder(mover, draws, moves, delta, given)
    _require_attainable(mover, particles, delta)
    if rungs[-1].delta > delta:
        raise ConvergenceError(
            f"the ladder stalled at δ = {rungs[-1].delta:.3g}, above delta = {delta:g}; raise "
            "delta or use relaxation='gaussian'"
        )
    return mover, rungs


def _require_attainable(mover: Mover, particles: States, delta: float) -> None:
    target = mover.target
    reach = delta * (2 + np.sqrt(target.shape[0]) if target.relaxation == "gaussian" else 1)
    if particles.misfit.min() < reach**2:
        return
    starts = np.concatenate([mover.modes.z, particles.z[np.argsort(particles.misfit)[:8]]])
    closest = np.sqrt(target.states(approach(target, starts, reach), probing=True).misfit.min())
    if not closest < reach:
        raise ValueError(
            f"no state was found that produces observed: the closest misses it by {closest:.3g}, "
            f"and delta is {delta:g}"
        )
