"""Users' functions of the parameters, evaluated and differentiated on batches of points."""

from collections.abc import Callable
from typing import Any

import numpy as np

from optinfer._core import fitting
from optinfer._display import format_value
from optinfer._typing import Array
from optinfer.models.space import ParameterSpace
from optinfer.models.starts import probe_points, typical_spread

UserFunction = Callable[..., Any]


class BatchFunction:
    """Maps points (n, p) to values (n, size). A point where the function raises gives NaN."""

    def __init__(
        self,
        name: str,
        function: UserFunction,
        space: ParameterSpace,
        *,
        jacobian: UserFunction | None = None,
        vectorized: bool = False,
        guess: Array | None = None,
    ) -> None:
        if not callable(function):
            raise TypeError(f"{name} must be callable; got {type(function).__name__}")
        if jacobian is not None and not callable(jacobian):
            raise TypeError(f"jacobian must be callable or None; got {type(jacobian).__name__}")
        self.name, self.function, self.space = name, function, space
        self.derivative, self.vectorized = jacobian, vectorized
        points, self.shape = self._probe(guess)
        self.size = int(np.prod(self.shape))
        # Single precision, rounded output or an iterative solver drown a step sized for doubles.
        self.step = float(np.clip(10 * np.sqrt(relative_noise(self, space, points)), 2e-7, 0.02))

    def __call__(self, x: Array) -> Array:
        return call_rows(self.name, self.function, self.vectorized, self.size, x)

    def jacobian(self, x: Array, values: Array, spread: Array | None = None) -> Array:
        """Return the derivatives, (n, size, p), at points where the function has `values`."""
        if self.derivative is None:
            return self.differences(x, values, spread)
        n, p = x.shape
        flat = call_rows("jacobian", self.derivative, self.vectorized, self.size * p, x)
        slopes = flat.reshape(n, self.size, p)
        # A formula may be singular on a bound where a one-sided difference is not.
        singular = ~np.isfinite(flat).all(axis=1)
        if singular.any():
            slopes[singular] = self.differences(x[singular], values[singular])
        return slopes

    def differences(self, x: Array, values: Array, spread: Array | None = None) -> Array:
        """One-sided differences inside the bounds. `spread` is each parameter's uncertainty."""
        lower, upper = self.space.lower, self.space.upper
        spread = typical_spread(self.space, x) if spread is None else spread
        steps = self.step * np.sqrt(spread * np.maximum(spread, np.abs(x)))
        steps = np.minimum(steps, (upper - lower) / 2)
        steps = np.where(x + steps > upper, -steps, steps)
        n, p = x.shape
        axes = np.flatnonzero(upper > lower)
        ends = np.minimum(np.maximum(x + steps, lower), upper)
        moved = np.where(axes[:, None] == np.arange(p), ends[:, None], x[:, None])
        with np.errstate(all="ignore"):
            found = self(moved.reshape(-1, p)).reshape(n, len(axes), self.size)
            found -= values[:, None]
            found /= (ends - x)[:, axes, None]
            if not np.isfinite(found.sum()):
                # Where the function fails on one side, the other is tried.
                rows, places = np.nonzero(~np.isfinite(found).all(axis=2))
                others = np.clip(x - steps, lower, upper)[rows]
                moved = np.where(axes[places, None] == np.arange(p), others, x[rows])
                lengths = (moved - x[rows]).sum(axis=1, keepdims=True)
                found[rows, places] = (self(moved) - values[rows]) / lengths
        if len(axes) == p:
            return found.swapaxes(1, 2)
        slopes = np.zeros((n, self.size, p))
        slopes[:, :, axes] = found.swapaxes(1, 2)
        return slopes

    def check_jacobian(self, x: Array) -> None:
        """Raise an error if the user's derivatives at the point `x` are plainly wrong."""
        if self.derivative is None:
            return
        values = self(x[None])
        size = self.size * len(x)
        cause = describe_failure("jacobian", self.derivative, self.vectorized, size, x)
        if cause and not cause.startswith(("jacobian returned NaN", "jacobian returned inf")):
            raise ValueError(cause)
        given, found = self.jacobian(x[None], values)[0], self.differences(x[None], values)[0]
        rounding = self.step * np.abs(values).max() / typical_spread(self.space, x)
        wrong = np.abs(given - found).max(axis=0) > 0.05 * np.abs(found).max(axis=0) + rounding
        if wrong.any():
            raise ValueError(
                f"jacobian disagrees with finite differences of {self.name} in parameter "
                f"{wrong.argmax()} at x = {format_value(x)}; it must have shape "
                f"({self.size}, {len(x)}), one column for each parameter"
            )

    def failure(self, x: Array) -> str | None:
        """Say how the function fails at the point `x`, if it does."""
        return describe_failure(self.name, self.function, self.vectorized, self.size, x)

    def _probe(self, guess: Array | None) -> tuple[Array, tuple[int, ...]]:
        """Return three points that have a value, and its shape. A failing value may be short."""
        points, working, values = probe_points(self.space, guess), [], []
        for x in points:
            try:
                value = call_once(self.function, self.vectorized, x)
            except Exception:
                continue
            if value.dtype.kind not in "biuf":
                raise TypeError(f"{self.name} must return real numbers; got {value!r:.60}")
            if value.size and np.isfinite(value).all():
                working.append(x)
                values.append(value)
            if len(values) == 3:
                break
        if values:
            return np.array(working), max(values, key=np.size).shape
        cause = describe_failure(self.name, self.function, self.vectorized, None, points[0])
        raise ValueError(
            f"{self.name} failed at all {len(points)} points tried in the bounds, which give "
            f"{self.space.size} parameter(s): {cause or 'it returned nothing'}"
        )


def relative_noise(function: Callable[[Array], Array], space: ParameterSpace, x: Array) -> float:
    """Estimate a batch function's rounding noise from high differences near the points `x`."""
    inward = np.where(space.upper - x > x - space.lower, 1.0, -1.0) * (space.upper > space.lower)
    lines = x + 3e-5 * np.arange(6)[:, None, None] * inward * typical_spread(space, x)
    values = function(lines.reshape(-1, space.size)).reshape(6, len(x), -1)
    with np.errstate(all="ignore"):
        # A fourth difference has 70 times the variance of the noise.
        noise = np.sqrt(np.square(np.diff(values, 4, axis=0)).mean(axis=(0, 2)) / 70)
        ratios = noise / np.sqrt(np.square(values).mean(axis=(0, 2)))
    return float(np.median(np.where(np.isfinite(ratios), ratios, 0)))


def call_once(function: UserFunction, vectorized: bool, *arguments: Array) -> Array:
    with np.errstate(all="ignore"):
        if vectorized:
            return np.asarray(np.asarray(function(*(a[None].copy() for a in arguments)))[0])
        return np.asarray(function(*(a.copy() for a in arguments)))


def describe_failure(
    name: str, function: UserFunction, vectorized: bool, size: int | None, x: Array, *others: Array
) -> str | None:
    try:
        value = call_once(function, vectorized, x, *others)
    except Exception as error:
        return f"{name} raised {error!r} at x = {format_value(x)}"
    if size not in (None, value.size):
        return f"{name} returned {value.size} values, not {size}, at x = {format_value(x)}"
    if np.isfinite(value).all():
        return None
    return f"{name} returned {'NaN' if np.isnan(value).any() else 'inf'} at x = {format_value(x)}"


def call_rows(
    name: str, function: UserFunction, vectorized: bool, size: int, *batches: Array
) -> Array:
    """Return `function` of each row of the batches, shape (n, size), with NaN where it raises."""
    if not len(batches[0]):
        return np.empty((0, size))
    with np.errstate(all="ignore"):
        if vectorized:
            values = _call_whole(name, function, size, batches)
        else:
            values = _call_each(function, size, batches)
    if values.dtype.kind == "c":
        values = np.where(values.imag == 0, values.real, np.nan)
    return values.astype(float, copy=False)


def _copies(batches: tuple[Array, ...]) -> list[Array]:
    """Users' functions may write into their arguments."""
    return [np.array(batch, dtype=float) for batch in batches]


def _call_each(function: UserFunction, size: int, batches: tuple[Array, ...]) -> Array:
    failure = np.nan if size == 1 else np.full(size, np.nan)
    values: list[Any] = []
    for arguments in zip(*_copies(batches), strict=True):
        try:
            value = function(*arguments)
            if size > 1 or not isinstance(value, float):
                # A copy, as the function may return one buffer every time.
                value = np.asarray(value).flatten()
                # An ODE solver that gives up returns fewer values, which is a failure like NaN.
                value = failure if len(value) != size else value[0] if size == 1 else value
        except MemoryError:
            raise
        except Exception:
            value = failure
        values.append(value)
    return np.array(values).reshape(-1, size)


def _call_whole(name: str, function: UserFunction, size: int, batches: tuple[Array, ...]) -> Array:
    n = len(batches[0])
    try:
        values = np.array(function(*_copies(batches)))
    except MemoryError:
        raise
    except Exception:
        if n == 1:
            return np.full((1, size), np.nan)
        halves = (tuple(batch[half] for batch in batches) for half in np.s_[: n // 2, n // 2 :])
        return np.vstack([_call_whole(name, function, size, half) for half in halves])
    if values.size != n * size or values.shape[:1] != (n,):
        raise ValueError(
            f"{name} is vectorized, so for {n} points it must return shape ({n}, {size}); "
            f"got shape {values.shape}"
        )
    return values.reshape(n, size)


def distinct_rows(x: Array) -> tuple[Array, Array]:
    """Return the first index of each distinct row, and each row's position among those."""
    return fitting.distinct_rows(x)
