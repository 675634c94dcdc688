"""An operator that takes one step in time: its training, and its errors over many steps."""

import dataclasses
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from optinfer._checks import as_array
from optinfer._errors import ConvergenceError
from optinfer._labels import Labels
from optinfer._resources import progress_bar
from optinfer._typing import Array
from optinfer.operators._arrays import magnitude, row_norms, shuffled
from optinfer.operators.arguments import column_labels, in_training_order
from optinfer.operators.channels import Channels, channel_units
from optinfer.operators.model import Model
from optinfer.operators.training import Plan, train, widening
from optinfer.operators.tuning import error_weights
from optinfer.operators.twins import stretches

_N_FOLDS = 5
#: Errors are measured on at most this many held-out trajectories, over at most this many steps.
_MAX_HELD_OUT, _MAX_STEPS = 50, 200


def as_trajectories(value: Any) -> tuple[list[Array], Labels]:
    """Return arrays of shape (times, *grid), and the labels of their columns if they have any.

    A lone trajectory is cut into stretches.
    """
    expected = "trajectories must have shape (n, times, *grid), or list arrays (times, *grid)"
    if not hasattr(value, "__len__") or not len(value):
        raise TypeError(f"{expected}; got {value!r}")
    labels = column_labels(value[0]) if isinstance(value, list | tuple) else None
    ordered = (in_training_order("trajectories", path, labels) for path in value)
    paths = [as_array(f"trajectories[{k}]", path) for k, path in enumerate(ordered)]
    for k, path in enumerate(paths):
        if path.ndim < 2 or len(path) < 2 or path.shape[1:] != paths[0].shape[1:]:
            raise ValueError(
                f"{expected}, on one grid and with two times or more; number {k} has {path.shape}"
            )
    if len(paths) == 1:
        last = len(paths[0]) - 1
        edges = [*np.unique(stretches(last), return_index=True)[1], last]
        paths = [paths[0][start : end + 1] for start, end in itertools.pairwise(edges)]
    if sum(sorted(len(path) - 1 for path in paths)[:-1]) < 3:
        raise ValueError("trajectories are too short: 3 steps must remain when one is held out")
    return paths, labels


def step_pairs(paths: list[Array]) -> tuple[Array, Array, Array]:
    """Return each state but the last, the state after it, and the number of its trajectory."""
    groups = np.repeat(np.arange(len(paths)), [len(path) - 1 for path in paths])
    return np.concatenate([p[:-1] for p in paths]), np.concatenate([p[1:] for p in paths]), groups


def changes_are_small(before: Array, after: Array, channels: Channels) -> bool:
    """Return whether the change in a step is easier to learn than the next state."""
    scale = channel_units(after, channels)
    changes, spreads = ((after - origin) / scale for origin in (before, after.mean(axis=0)))
    return bool(np.linalg.norm(changes) < 0.7 * np.linalg.norm(spreads))


def roll_out(
    model: Model, states: Array, with_std: bool, workers: int | None
) -> Iterator[tuple[Array, Array]]:
    """Yield the states after each step, and the sum so far of the deviations of single steps."""
    total, limit = np.zeros(states.shape), 1e50 * magnitude(model.input.samples)
    for step in itertools.count(1):
        if with_std:
            total = total + model.deviation(states, None, workers)
        states = model.predict(states, workers)
        if not np.abs(states).max() < limit:
            raise ConvergenceError(f"the learned dynamics blow up in step {step}")
        yield states, total


def growth_at(model: Model, step: int) -> float:
    """Return what multiplies the summed deviations. Past the measured steps it is a power law."""
    growth = model.rollout_growth
    assert growth is not None
    if step <= (last := len(growth)):
        return float(growth[step - 1])
    half = (last + 1) // 2
    power = math.log(growth[-1] / growth[half - 1]) / math.log(last / half) if last > 1 else 0
    return float(growth[-1] * (step / last) ** max(power, 0))


def with_rollout_errors(model: Model, paths: list[Array], plan: Plan) -> Model:
    """Measure the errors of whole trajectories, each rolled out by a fit that has not seen it."""
    regression = model.experts[0].regression
    plan = plan._replace(
        kernel=regression.kernel,
        preconditioner=model.preconditioner,
        nugget=regression.nugget,
        patches=model.patches,
        symmetries=(),
        alignment=model.alignment,
    )
    # For each step: the errors over the summed deviations, and the relative errors.
    ratios: dict[int, list[Array]] = {}
    errors: dict[int, list[float]] = {}
    folds = np.array_split(shuffled(len(paths)), min(_N_FOLDS, len(paths)))
    folds = [fold[:_MAX_HELD_OUT] for fold in folds[: math.ceil(_MAX_HELD_OUT / len(folds[0]))]]
    with progress_bar(len(folds), "validating") as bar:
        for fold in folds:
            fitted = train(*step_pairs([p for k, p in enumerate(paths) if k not in fold]), plan)
            held = [paths[k][: _MAX_STEPS + 1] for k in fold]
            steps = roll_out(fitted, np.array([path[0] for path in held]), True, plan.workers)
            for step, (states, total) in zip(range(1, max(map(len, held))), steps, strict=False):
                going = [k for k, path in enumerate(held) if step < len(path)]
                truth = np.array([held[k][step] for k in going])
                misses, total = states[going] - truth, total[going]
                ratio = np.abs(misses[total > 0]) / total[total > 0]
                ratios.setdefault(step, []).append(ratio[:: 1 + ratio.size // 20_000])
                weights = len(truth) * error_weights(truth / model.unit)
                errors.setdefault(step, []).extend(row_norms(misses / model.unit) * weights)
            bar.update()
    growth = [
        np.quantile(np.concatenate([*ratios[step], [0]]), 0.95) * widening(len(errors[step]))
        for step in ratios
    ]
    return dataclasses.replace(
        model,
        rollout_growth=np.maximum(np.array(growth) / 1.96, 1e-6),
        rollout_errors=np.array([np.mean(found) for found in errors.values()]),
    )
