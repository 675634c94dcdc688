"""Matches the labels of pandas objects with one another."""

from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

Labels: TypeAlias = "tuple[Hashable, ...] | None"


def labels_of(value: Any, axis: int) -> Labels:
    """Return the labels along an axis of a Series or DataFrame; None for anything else."""
    return tuple(value.axes[axis]) if hasattr(value, "iloc") and axis < value.ndim else None


def only_count(labels: Sequence[Hashable]) -> bool:
    """Return whether these are pandas's default labels 0, 1, 2, ..."""
    return list(labels) == list(range(len(labels)))


def first_labels(*values: Any) -> Labels:
    """Return the first row labels found among `values`, preferring any to the default ones."""
    found = [labels for value in values if (labels := labels_of(value, 0)) is not None]
    return min(found, key=only_count, default=None)


def aligned(name: str, value: Any, labels: Labels, *axes: int) -> Any:
    """Reorder the `axes` of a pandas object (by default its last) to match `labels`."""
    if labels and isinstance(value, list | tuple) and axes in ((), (-1,), (1,)):
        # Each row of a list may be a Series with an order of its own.
        rows = any(hasattr(row, "iloc") for row in value)
        return [aligned(name, row, labels) for row in value] if rows else value
    for axis in axes or (-1,):
        own = None if labels is None else labels_of(value, axis)
        if own is None or labels is None or len(own) != len(labels) or own == labels:
            continue
        # Parameters' names are text, and a table's columns may be numbers.
        order = _order(own, labels) or _order(tuple(map(str, own)), tuple(map(str, labels)))
        if order:
            value = value.take(order, axis=axis % value.ndim)
        elif not (only_count(own) or only_count(labels)):
            absent = [label for label in labels if label not in own]
            cause = f"{absent[0]!r} is missing" if absent else "some are repeated"
            raise ValueError(
                f"the labels of {name} must match those it is used with, but {cause}. "
                "To go by position, pass .to_numpy()"
            )
    return value


def _order(own: Sequence[Hashable], wanted: Sequence[Hashable]) -> list[int] | None:
    places = {label: place for place, label in enumerate(own)}
    matches = len(places) == len(own) and places.keys() == set(wanted)
    return [places[label] for label in wanted] if matches else None
