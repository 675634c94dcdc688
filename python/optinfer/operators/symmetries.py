"""Declared symmetries of an operator: moving the input moves the output in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from optinfer._checks import as_choice, as_count
from optinfer._errors import OptinferWarning


class SymmetryWarning(OptinferWarning):
    """The training data are predicted much worse with the declared symmetries than without."""


@dataclass(frozen=True)
class Symmetry:
    """Moves along some `axes` of a grid."""

    axes: int | Sequence[int] | None = None

    def __post_init__(self) -> None:
        if self.axes is not None:
            axes = {as_count("axes", k, minimum=0) for k in np.atleast_1d(self.axes).tolist()}
            vars(self)["axes"] = tuple(sorted(axes))

    def _axes_in(self, dimension: int, default: Sequence[int]) -> list[int]:
        axes: list[int] = np.atleast_1d(default if self.axes is None else self.axes).tolist()
        if any(axis >= dimension for axis in axes):
            raise ValueError(f"{self} names axis {max(axes)}, but the grid has {dimension} axes")
        return axes


class Shifts(Symmetry):
    """Periodic shifts by whole grid steps along `axes`; by default along every periodic axis.

    Examples
    --------
    >>> import numpy as np
    >>> from optinfer import operators
    >>> U, (u,) = np.split(np.random.default_rng(0).normal(size=(21, 8)), [20])
    >>> operator = operators.KernelOperator("linear", symmetries=Shifts()).fit(U, np.tanh(U))
    >>> np.allclose(operator.predict(np.roll(u, 3)), np.roll(operator.predict(u), 3))
    True
    """


class Rotations(Symmetry):
    """Quarter turns about the centre, in the planes of `axes`; by default of all axes.

    Examples
    --------
    >>> import numpy as np
    >>> from optinfer import operators
    >>> U, (u,) = np.split(np.random.default_rng(0).normal(size=(21, 3, 3)), [20])
    >>> operator = operators.KernelOperator("linear", symmetries=Rotations()).fit(U, np.tanh(U))
    >>> np.allclose(operator.predict(np.rot90(u)), np.rot90(operator.predict(u)))
    True
    """


@dataclass(frozen=True)
class Reflections(Symmetry):
    """The reflection about the centre of each of `axes`; by default of every axis.

    A sign of −1 says that the reflection also negates the input or output, as it does a velocity
    in one dimension or a vorticity in two.

    Examples
    --------
    >>> import numpy as np
    >>> from optinfer import operators
    >>> U, (u,) = np.split(np.random.default_rng(0).normal(size=(21, 8)), [20])
    >>> operator = operators.KernelOperator("linear", symmetries=Reflections()).fit(U, np.tanh(U))
    >>> np.allclose(operator.predict(np.flip(u)), np.flip(operator.predict(u)))
    True
    """

    input_sign: int = 1
    output_sign: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("input_sign", "output_sign"):
            if vars(self)[name] not in (1, -1):
                raise ValueError(f"{name} must be 1 or -1; got {vars(self)[name]!r}")
            vars(self)[name] = int(vars(self)[name])


_NAMES = {"shifts": Shifts(), "rotations": Rotations(), "reflections": Reflections()}


def as_symmetries(value: Any) -> list[Symmetry]:
    items = [] if value is None else value if isinstance(value, list | tuple) else [value]
    return [
        item if isinstance(item, Symmetry) else _NAMES[as_choice("symmetries", item, _NAMES)]
        for item in items
    ]
