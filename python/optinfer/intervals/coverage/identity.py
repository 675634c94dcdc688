"""Tells whether a checkpoint belongs to a study.

A model is identified by the values that it computes at a few fixed points, not by its attributes.
That works for callables too, and gives the same answer, up to rounding, on another release or
machine.
"""

import dataclasses
from typing import Any

import numpy as np

from optinfer._typing import Array
from optinfer.intervals.coverage.experiment import Experiment
from optinfer.models.base import structure_of

_TOLERANCE = 1e-10


def identify(experiment: Experiment) -> dict[str, Any]:
    """Return plain JSON data. The outer keys are the arguments of `coverage_study`."""
    model, quantity = experiment.model, experiment.quantity
    structure = structure_of(model)
    space, size = structure.space, structure.noise.size
    truths = structure.whole_point(experiment.truths)
    weights = _irregular(space.size)
    scale = np.where(truths == 0, np.abs(truths).max() or 1, np.abs(truths))
    up, down = np.minimum(scale, space.upper - truths), np.minimum(scale, truths - space.lower)
    points = np.vstack([truths, truths + weights * up / 2 - weights[::-1] * down / 5])
    # Zeros and ones are valid data for counts and coins too.
    data = np.array([np.ones(size), _irregular(size) > 0.55])
    with np.errstate(all="ignore"):
        about_model = {
            "kind": type(model).__name__,
            "shape": [size, space.size],
            "bounds": [space.lower, space.upper],
            "constraints": [space.rows @ weights, space.row_lower, space.row_upper],
            "likelihood": model.deviance(points[:, None], data),
        }
        if structure.linear:
            about_model["response"] = structure.mean.matrix.T @ _irregular(size)
        values = quantity(points) if quantity.matrix is None else quantity.matrix
    return {
        "model": _plain(about_model),
        "x_true": {"values": _plain(truths)},
        "h": {"values": _plain(values)},
        "method": {"options": _plain(experiment.methods)},
    }


def first_difference(stored: dict[str, Any], current: dict[str, Any]) -> str | None:
    """Return the name of the first argument that differs."""
    names = ("x_true", "model", "h", "method")
    return next((name for name in names if not _same(stored[name], current[name])), None)


def _irregular(size: int) -> Array:
    """Distinct numbers between 0.1 and 1 that depend on no random generator."""
    return 0.1 + 0.9 * (np.arange(1, size + 1) * 0.6180339887498949 % 1)


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "__array__"):
        return np.asarray(value).tolist()
    if hasattr(value, "__qualname__"):
        return value.__qualname__
    if dataclasses.is_dataclass(value):
        options = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif hasattr(value, "get_params"):
        options = value.get_params(deep=False)
    else:
        options = {k: v for k, v in getattr(value, "__dict__", {}).items() if k[0] != "_"}
    return {"class": type(value).__name__} | _plain(options)


def _same(stored: Any, current: Any) -> bool:
    if isinstance(stored, dict) and isinstance(current, dict):
        # An option that a later release added is not in the file.
        return all(key in current and _same(item, current[key]) for key, item in stored.items())
    if isinstance(stored, list) and isinstance(current, list):
        return len(stored) == len(current) and all(map(_same, stored, current))
    if isinstance(stored, float) and isinstance(current, float):
        close = abs(stored - current) <= _TOLERANCE * min(abs(stored), abs(current))
        return close or repr(stored) == repr(current)
    return bool(stored == current)
