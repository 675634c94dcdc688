"""Quantities of interest: linear or nonlinear functions of the parameters."""

import copy
import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import scipy.sparse

from optinfer._checks import as_array
from optinfer._labels import aligned, labels_of, only_count
from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.models.callables import BatchFunction
from optinfer.models.calls import UserFunction
from optinfer.models.names import by_name
from optinfer.models.space import ParameterSpace
from optinfer.models.starts import typical_spread


@dataclass(frozen=True)
class Functional:
    """A nonlinear quantity of interest, with options that make it faster to evaluate.

    Pass it as `h`. A plain function is accepted there too, so you need this class only to supply
    derivatives or to declare that the function is vectorized.

    Parameters
    ----------
    function : callable
        Maps parameters (p,) to a number or to a vector (k,).
    jacobian : callable, optional
        Returns the derivatives, of shape (p,) or (k, p). The default is finite differences.
    vectorized : bool
        Whether both functions take a batch of points (n, p) and return one result for each row.

    Examples
    --------
    The ratio of two measured rates:

    >>> from optinfer import intervals, models
    >>> model = models.LinearGaussian([[1, 0], [0, 1]], sigma=1, bounds=(1, 100))
    >>> ratio = models.Functional(lambda x: x[:, 0] / x[:, 1], vectorized=True)
    >>> ci = intervals.confidence_interval(model, [30, 20], ratio, method="osb")
    >>> round(ci.low, 2), round(ci.high, 2)
    (1.34, 1.69)
    """

    function: UserFunction
    _: KW_ONLY
    jacobian: UserFunction | None = None
    vectorized: bool = False


class Quantity:
    """A user's `h` in checked form, whether it was weights, names, a callable or a `Functional`.

    `h` refers to the first `visible` parameters, and any others are nuisance parameters. `n_data`
    is used only to explain a wrong shape.

    Attributes
    ----------
    matrix : ndarray (k, p) or None
        None if the quantity is nonlinear.
    size : int
        The number of components, k.
    scalar : bool
        Whether the user gave one number rather than a vector of them.
    """

    def __init__(
        self,
        h: Any,
        space: ParameterSpace,
        *,
        name: str = "h",
        guess: Array | None = None,
        visible: int | None = None,
        n_data: int = 0,
    ) -> None:
        self.matrix: Array | None = None
        self.source, self._components, self._space = h, slice(None), space
        self._visible = p = space.size if visible is None else visible
        if callable(h):
            h = Functional(h)
        if isinstance(h, Functional):
            self._function = BatchFunction(
                name,
                h.function,
                space.leading(p),
                jacobian=h.jacobian,
                vectorized=h.vectorized,
                guess=None if guess is None else guess[:p],
            )
            self.size, self.scalar = self._function.size, self._function.shape == ()
            return
        weights = as_array(name, _weights(name, h, space, p), ndim=(0, 1, 2))
        self.matrix = np.array(weights, ndmin=2)
        if self.matrix.shape[1] == p < space.size:
            self.matrix = np.pad(self.matrix, ((0, 0), (0, space.size - p)))
        if self.matrix.shape[1] != space.size:
            hint = "; is it transposed?" if len(self.matrix) == p > 1 else ""
            if self.matrix.shape[1] == n_data > 1:
                hint = "; it fits if the response is transposed, which needs a row for each datum"
            raise ValueError(
                f"{name} must be a name, a callable or have shape ({p},) or (k, {p}); "
                f"got {weights.shape}{hint}"
            )
        self.size, self.scalar = len(self.matrix), weights.ndim < 2

    @classmethod
    def blind(cls, space: ParameterSpace) -> "Quantity":
        """Return the functional that is always zero, for a call that wants only the best fit."""
        return cls(np.zeros(space.size), space)

    @property
    def weights(self) -> Array:
        """The `matrix`, for code that is only ever given a linear quantity."""
        assert self.matrix is not None
        return self.matrix

    @property
    def names(self) -> tuple[str, ...] | None:
        """The name of each component, if the rows of `h` or the parameters have names."""
        if np.ndim(self.source) == 2 and (rows := labels_of(self.source, 0)):
            return None if only_count(rows) else tuple(map(str, rows))
        names = self._space.given_names
        if self.matrix is None or names is None:
            return None
        return tuple(_formula(row, names) or str(i) for i, row in enumerate(self.matrix))

    def __call__(self, x: Array) -> Array:
        """Return the values (n, k) at the points (n, p), with NaN where a callable fails."""
        if self.matrix is not None:
            return np.asarray(x @ self.matrix.T)
        return self._function(x[:, : self._visible])[:, self._components]

    def jacobian(self, x: Array, spread: Array | None = None) -> Array:
        """Return the derivatives (n, k, p). `spread` is each parameter's uncertainty."""
        if self.matrix is not None:
            return self.matrix[None].repeat(len(x), axis=0)
        p, jacobian = self._visible, np.zeros((len(x), self.size, x.shape[1]))
        slopes = self._function.slopes(x[:, :p], self._function(x[:, :p]), self._lengths(x, spread))
        jacobian[..., :p] = slopes.swapaxes(1, 2)[:, self._components]
        return jacobian

    def component(self, index: int) -> "Quantity":
        """Return one component as a scalar quantity."""
        if self.size == 1:
            return self
        part = copy.copy(self)
        part.size, part.scalar, part._components = 1, True, slice(index, index + 1)
        if self.matrix is not None:
            part.matrix = self.matrix[index : index + 1]
        return part

    def check_jacobian(self, x: Array) -> None:
        if self.matrix is None:
            self._function.check_derivatives(x[: self._visible], self._lengths(x[None], None)[0])

    def failure(self, x: Array) -> str | None:
        """Return how a callable fails at the point `x`, if it does."""
        return self._function.failure(x[: self._visible]) if self.matrix is None else None

    def _lengths(self, x: Array, spread: Array | None) -> Array:
        """Return the length scales for finite differences.

        A function may curve within one `spread`, and its rounding error grows with the size of the
        parameter, so the scale is the geometric mean of the two.
        """
        spread = typical_spread(self._space, x) if spread is None else spread
        return np.asarray(np.sqrt(spread * np.maximum(spread, np.abs(x)))[:, : self._visible])


def _weights(name: str, h: Any, space: ParameterSpace, visible: int) -> Any:
    """Turn names, dictionaries and labelled or sparse arrays into plain weights."""
    if type(h) is np.ndarray and h.dtype == float:
        return h
    if scipy.sparse.issparse(h):
        job = f"{name} of shape {h.shape}"
        require_memory(16.0 * math.prod(h.shape), job, "pass fewer rows at a time")
        return h.toarray()
    if isinstance(h, str | Mapping):
        return by_name(name, {h: 1.0} if isinstance(h, str) else h, space.names, 0.0)
    if (labels := labels_of(h, -1)) is not None and not isinstance(next(iter(h.values)), str):
        if len(labels) < visible and len(set(labels) & set(space.names)) == len(labels):
            return h.reindex(space.names, axis=h.ndim - 1, fill_value=0.0)
        return aligned(name, h, space.given_names and space.given_names[:visible])
    if np.iterable(h) and any(isinstance(row, str | Mapping) for row in h):
        return [_weights(name, row, space, visible) for row in h]
    return h


def _formula(weights: Array, names: tuple[str, ...]) -> str | None:
    """Write a functional of up to three parameters as a sum."""
    used = np.flatnonzero(weights)
    if not 0 < len(used) <= 3:
        return None
    factors = {1.0: "", -1.0: "-"}
    terms = (factors.get(weights[j], f"{weights[j]:.4g} ") + names[j] for j in used)
    return " + ".join(terms).replace("+ -", "- ")
