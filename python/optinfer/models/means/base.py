"""What every mean provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from optinfer._core import templates
from optinfer._typing import Array
from optinfer.models.callables import BatchFunction


class CoreMean(NamedTuple):
    """The mean ``matrix @ x + offset``, with the values of any templates added to its `bins`."""

    matrix: Array
    offset: Array
    bins: templates.Templates | None = None


class Mean(ABC):
    """The expected data as a function of the parameters, on batches of points.

    Attributes
    ----------
    size : int
        The number of values, m.
    matrix, offset : ndarray or sparse matrix (m, p), and ndarray (m,)
        If the mean is ``matrix @ x + offset``. Otherwise `matrix` is None.
    floor : ndarray (m,) or None
        Lower limits that the constraints guarantee for a linear mean. Values are clipped to them,
        so that rounding cannot make an expected count negative.
    batched : bool
        Whether, for a few points, `with_slopes` is faster than finding values and slopes apart.
    bare : BatchFunction or None
        The user's function, if it is `batched` and its values are the mean with nothing applied.
    inner : list of pairs
        The means or users' functions that it is made of, each with the positions of its parameters.
    """

    size: int
    matrix: Any = None
    offset: Array
    floor: Array | None = None
    batched = False
    inner: Sequence[tuple["Mean | BatchFunction", Array | slice]] = ()
    bare: BatchFunction | None = None

    @abstractmethod
    def __call__(self, x: Array) -> Array:
        """Return the values (n, m) at the points (n, p), with NaN where it is undefined."""

    @abstractmethod
    def slopes(self, x: Array, values: Array, lengths: Array) -> Array:
        """Return the derivatives (n, p, m) at points where the mean has these `values`.

        A mean that uses finite differences takes steps that are a small fraction of `lengths` (n,
        p).
        """

    def with_slopes(self, x: Array, lengths: Array) -> tuple[Array, Array]:
        """Return the values and the derivatives."""
        values = self(x)
        return values, self.slopes(x, values, lengths)

    def invert(self, y: Array) -> Array | None:
        """Return the points (n, p) whose means are `y`, if each parameter sets one datum alone."""
        return None

    def unclipped(self) -> "Mean":
        """Return the same mean, without clipping its values from below."""
        return self

    def for_core(self) -> CoreMean | None:
        """Return the mean as the C++ fitters take it, if they can evaluate it."""
        return None

    def failure(self, x: Array) -> str | None:
        """Return how it fails at the point `x`, if it does."""
        return next(filter(None, (part.failure(x[own]) for part, own in self.inner)), None)

    def check_derivatives(self, x: Array, lengths: Array) -> None:
        """Raise an error if the user's derivatives disagree with finite differences at `x`."""
        for part, own in self.inner:
            part.check_derivatives(x[own], lengths[own])
