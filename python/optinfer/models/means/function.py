"""A mean that is a user's function, perhaps folded through a response."""

from typing import Any

from optinfer._typing import Array
from optinfer.models.callables import BatchFunction
from optinfer.models.means.base import Mean
from optinfer.models.means.linear import LinearMean
from optinfer.models.per_datum import one_or_each


class FunctionMean(Mean):
    """The mean ``response @ forward(x) + background``."""

    def __init__(self, forward: BatchFunction, response: Any, background: Any) -> None:
        if len(forward.shape) > 1:
            raise ValueError(
                f"forward must return a vector; got shape {forward.shape}. "
                "Flatten it, and the data likewise, with ravel()"
            )
        self.forward, self.batched, self.inner = forward, forward.batched, [(forward, slice(None))]
        self.response = None if response is None else LinearMean.parse("response", response, None)
        self.size = forward.size if self.response is None else self.response.size
        if self.response is not None and (shape := self.response.matrix.shape)[1] != forward.size:
            hint = "; it fits if transposed" if shape[0] == forward.size else ""
            raise ValueError(
                f"response must have a column for each of the {forward.size} values of forward; "
                f"got shape {shape}{hint}"
            )
        self._background = None
        if background is not None:
            self._background = one_or_each("background", background, self.size).copy()
        self.bare = forward if self.batched and response is None and background is None else None

    def __call__(self, x: Array) -> Array:
        return self._folded(self.forward(x))

    def slopes(self, x: Array, values: Array, lengths: Array) -> Array:
        if self.response is None and self._background is None:
            return self.forward.slopes(x, values, lengths)
        return self.with_slopes(x, lengths)[1]

    def with_slopes(self, x: Array, lengths: Array) -> tuple[Array, Array]:
        # Differences are taken before a large background can round them away.
        values, slopes = self.forward.with_slopes(x, lengths)
        if self.response is not None:
            slopes = self.response(slopes.reshape(-1, self.forward.size)).reshape(*x.shape, -1)
        return self._folded(values), slopes

    def _folded(self, values: Array) -> Array:
        values = values if self.response is None else self.response(values)
        return values if self._background is None else values + self._background
