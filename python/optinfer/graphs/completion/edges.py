"""The edges of a computational graph."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from optinfer._checks import as_callable
from optinfer._typing import Array
from optinfer.graphs.table import Name, as_names
from optinfer.kernels import Kernel
from optinfer.kernels.base import as_kernel


@dataclass(frozen=True)
class _Edge:
    output: Name
    inputs: Name | Sequence[Name]

    def __post_init__(self) -> None:
        object.__setattr__(self, "inputs", tuple(self.sources))
        for name in (self.output, *self.sources, getattr(self, "derivative", None)):
            if not isinstance(name, Hashable):
                raise TypeError(f"a variable's name must be a string or a number; got {name!r}")
        if not self.sources or len({self.output, *self.sources}) <= len(self.sources):
            raise ValueError(
                f"the inputs of {self.output!r} must be one or more other variables, each once; "
                f"got {self.inputs}"
            )

    @property
    def sources(self) -> list[Name]:
        """The inputs, as a list."""
        return as_names("inputs", self.inputs)


@dataclass(frozen=True)
class Known(_Edge):
    """The edge ``output = function(*inputs)``.

    Parameters
    ----------
    output : name
    inputs : name or list of names
    function : callable
        Takes one vector for each input and returns a vector, row by row.

    Examples
    --------
    Ohm's law fills in a current that was not measured.

    >>> import numpy as np
    >>> from optinfer import graphs
    >>> voltage = np.arange(1.0, 21)
    >>> table = {"v": voltage, "i": np.where(voltage == 7, np.nan, voltage / 2)}
    >>> result = graphs.complete(table, [Known("v", "i", lambda i: 2 * i)])
    >>> print(result.table["i"][6].round(2))
    3.5
    """

    function: Callable[..., Any]

    def __post_init__(self) -> None:
        super().__post_init__()
        as_callable("function", self.function)

    def __call__(self, x: Array) -> Array:
        # A trial step may leave the function's domain; the search then turns back.
        with np.errstate(all="ignore"):
            values = np.asarray(self.function(*x.T.copy()))
        if values.shape != (len(x),):
            raise ValueError(
                f"the function of {self.output!r} must return {len(x)} values, one for each row; "
                f"got shape {values.shape}"
            )
        if values.dtype.kind not in "biufO":
            raise TypeError(
                f"the function of {self.output!r} must return real numbers; got {values.dtype}"
            )
        return values.astype(float)


@dataclass(frozen=True)
class Unknown(_Edge):
    """The edge ``output = f(*inputs)``, for a smooth function to be recovered.

    Parameters
    ----------
    output : name
    inputs : name or list of names
    derivative : name, optional
        A variable that equals the derivative of f by its first input, such as a rate of change.
    kernel : optinfer.kernels.Kernel, optional
        The prior of f, up to a constant and a factor, on inputs in their own units. By default it
        is a sum of Gaussian kernels of several length scales, weighted by the data.

    Examples
    --------
    >>> import numpy as np
    >>> from optinfer import graphs
    >>> t = np.linspace(0, 2, 21)
    >>> result = graphs.complete({"t": t, "x": t**2}, [Unknown("x", "t", derivative="speed")])
    >>> print(result.table["speed"][15].round(2))
    3.0
    """

    _: KW_ONLY
    derivative: Name | None = None
    kernel: Kernel | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kernel is not None:
            as_kernel("kernel", self.kernel)
        if self.derivative in (self.output, *self.sources):
            raise ValueError(f"derivative must name a new variable; got {self.derivative!r}")
