"""A pilot run that chooses the ladder, a falling sequence of δ, and the moves on each rung.

The main run then adapts nothing, so it leaves the distribution of each rung exactly invariant.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import softmax

from optinfer._errors import ConvergenceError
from optinfer._resources import progress_bar
from optinfer._typing import Array
from optinfer.numerics.mcmc.modes import approach
from optinfer.numerics.mcmc.moves import PROJECTED, Mover, adapted
from optinfer.numerics.mcmc.target import States, Target

MAX_RUNGS = 2000
# The effective sample size after a step down the ladder, as a fraction of the particles.
_SURVIVAL = 0.5
# The correlation that a particle may keep with its starting point, on leaving a rung and the last.
_MEMORY, _LAST_MEMORY = 0.25, 0.02
# The share of the particles that the moves may leave where they are.
_STUCK = 0.01


@dataclass
class Rung:
    """How often to apply each move at one δ, with which step, and what came of it."""

    delta: float
    counts: dict[str, int] = field(default_factory=dict)
    steps: dict[str, float] = field(default_factory=dict)
    acceptance: dict[str, float] = field(default_factory=dict)


def resample(log_weights: Array, rng: np.random.Generator) -> Array:
    """Return the indices of a systematic resampling, in random order."""
    n = len(log_weights)
    edges = np.cumsum(softmax(log_weights))
    return rng.permutation(
        np.searchsorted(edges, (1 - rng.random() + np.arange(n)) / n * edges[-1])
    )


def log_increments(target: Target, states: States, delta: float, lower: float) -> Array:
    return target.log_relaxation(states.misfit, lower) - target.log_relaxation(states.misfit, delta)


def next_delta(target: Target, states: States, delta: float, least: float) -> float:
    """Return the smallest δ, down to `least`, that leaves an effective sample size of one half."""

    def survival(lower: float) -> float:
        logs = log_increments(target, states, delta, lower)
        if logs.max() == -np.inf:
            return 0
        return float(1 / np.mean(softmax(logs) ** 2) / len(logs) ** 2)

    finite = states.misfit[np.isfinite(states.misfit)]
    wanted = _SURVIVAL * len(finite) / len(states)
    if survival(least) >= wanted:
        return least
    low, high = least, min(delta, 10 * np.sqrt(finite.max()))
    for _ in range(30):
        middle = np.sqrt(low) * np.sqrt(high)
        low, high = (low, middle) if survival(middle) >= wanted else (middle, high)
    # Tied residuals, as from discrete information, have to be passed all at once.
    return float(low if survival(low) > 0 else high)


def plan_rung(mover: Mover, states: States, delta: float, above: Rung, last: bool) -> Rung:
    """Apply the moves, cheapest first, until the particles are decorrelated from their starts.

    Moves that start from the modes may work for most particles and never move the rest, which would
    then die out unnoticed. So the next move is also used for as long as any particles are stuck.
    """
    k, d = mover.target.shape
    rung = Rung(delta, steps=dict(above.steps))
    memory, wanted = np.ones(len(states)), _LAST_MEMORY if last else _MEMORY
    for move in mover.moves:
        local = move in ("pcn", "tangent")
        most = int(np.clip(1500 // (k * d + 150), 1, 6)) if move in PROJECTED else 12
        most *= 4 if last else 1
        for turn in range(max(most, 2 if local else 5)):
            before = memory.mean()
            if before < wanted and np.mean(memory > 0.9) <= _STUCK:
                return rung
            step = rung.steps.get(move, 1.0)
            accepted = mover.apply(move, states, delta, step)
            memory[accepted] *= np.sqrt(1 - step**2)
            if local:
                rung.steps[move] = adapted(step, accepted.mean())
            # Even short local moves renew the residual, and the last resort goes on regardless.
            needed = (local and turn < 3) or move == mover.moves[-1]
            least_gain = 0.05 if move in PROJECTED and not last else 0.02
            if not needed and memory.mean() > (1 - least_gain) * before:
                break
            if turn < most and (local or before >= wanted):
                rung.counts[move] = turn + 1
    return rung


def plan_ladder(mover: Mover, states: States, delta: float, given: Array | None) -> list[Rung]:
    """Return the rungs from the prior down, or say why the information cannot be met."""
    rungs = [Rung(np.inf, {"pcn": 1})]
    most = MAX_RUNGS if given is None else len(given)
    with progress_bar(None, "planning rungs") as bar:
        while (above := rungs[-1]).delta > delta and len(rungs) <= most:
            if given is None:
                lower = next_delta(mover.target, states, above.delta, delta)
            else:
                lower = float(given[len(rungs) - 1])
            logs = log_increments(mover.target, states, above.delta, lower)
            stalled = given is None and delta < lower > above.delta * (1 - 1e-5)
            if stalled or logs.max() == -np.inf:
                break
            states = states[resample(logs, mover.rng)]
            rungs.append(plan_rung(mover, states, lower, above, lower == delta))
            bar.update()
    _require_attainable(mover, states, delta)
    if rungs[-1].delta > delta:
        raise ConvergenceError(
            f"the ladder stalled at δ = {rungs[-1].delta:.3g}, above delta = {delta:g}; raise "
            "delta or use relaxation='gaussian'"
        )
    return rungs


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
