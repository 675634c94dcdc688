"""Pickles objects that hold a part of the compiled core."""

from typing import Any, Self


class HoldsCore:
    """An object with a cached property `core`, which cannot be pickled and is built again."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "core"}

    def __copy__(self) -> Self:
        """A copy shares the core, which the default way of copying would leave out."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin
