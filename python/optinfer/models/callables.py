"""Users' functions of the parameters, evaluated and differentiated on batches of points."""

import numpy as np

from optinfer._checks import as_callable
from optinfer._core import fitting
from optinfer._typing import Array
from optinfer.models.calls import (
    UserFunction,
    all_finite,
    broadcasts,
    call_broadcasting,
    call_once,
    call_rows,
    describe_failure,
)
from optinfer.models.space import ParameterSpace
from optinfer.models.starts import probe_points, typical_spread


class BatchFunction:
    """A user's function, wrapped to map points (n, p) to values (n, size), or NaN where it raises.

    Derivatives have shape (n, p, size). The argument `lengths` (n, p) sets the steps of finite
    differences. Each length is a distance over which the function is nearly linear, and yet changes
    by much more than its rounding error.
    """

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
        self.name, self.function, self.space = name, as_callable(name, function), space
        self.derivative = as_callable("jacobian", jacobian, optional=True)
        self.vectorized = vectorized
        points, self.shape = self._probe(guess)
        self.size = int(np.prod(self.shape))
        self._broadcasts = not vectorized and broadcasts(function, self.size, points)
        self.batched = (vectorized or self._broadcasts) and jacobian is None
        # A function with single precision, rounded output or an iterative solver needs longer steps
        # than one that is exact to double precision.
        self.step = float(np.clip(10 * np.sqrt(relative_noise(self, space, points)), 2e-7, 0.02))

    def __call__(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            return self.unguarded(x)

    def with_slopes(self, x: Array, lengths: Array) -> tuple[Array, Array]:
        """Return the values and the derivatives, from one call if the function is `batched`."""
        if self.batched:
            return self._differences(x, None, lengths)
        values = self(x)
        return values, self.slopes(x, values, lengths)

    def unguarded(self, x: Array) -> Array:
        """Return the values, for a caller that has silenced NumPy's floating-point warnings."""
        if self._broadcasts:
            return call_broadcasting(self.function, self.size, x)
        return call_rows(self.name, self.function, self.vectorized, self.size, x)

    def slopes(self, x: Array, values: Array, lengths: Array) -> Array:
        """Return the derivatives at points where the function has `values`."""
        if self.derivative is None:
            return self._differences(x, values, lengths)[1]
        n, p = x.shape
        flat = call_rows("jacobian", self.derivative, self.vectorized, self.size * p, x)
        slopes = flat.reshape(n, self.size, p).swapaxes(1, 2)
        # A formula may be singular on a bound where a one-sided difference is not.
        if (rows := ~np.isfinite(flat).all(axis=1)).any():
            slopes[rows] = self._differences(x[rows], values[rows], lengths[rows])[1]
        return slopes

    def _differences(self, x: Array, values: Array | None, lengths: Array) -> tuple[Array, Array]:
        """Return the values, and one-sided differences inside the bounds."""
        lower, upper = self.space.lower, self.space.upper
        with np.errstate(all="ignore"):
            moved, steps = fitting.shifted_points(x, lengths, self.step, lower, upper)
            if values is None:
                found = self.unguarded(np.concatenate([x, moved]))
                values, found = found[: len(x)], found[len(x) :]
            else:
                found = self.unguarded(moved)
            found = found.reshape(*steps.shape, self.size)
            found -= values[:, None]
            found /= steps[..., None]
            if not all_finite(found):
                # Where the function fails on one side, the other is tried.
                failed = ~np.isfinite(found).all(axis=2) & np.isfinite(values[:, None]).all(axis=2)
                moved, steps = fitting.shifted_points(x, lengths, -self.step, lower, upper)
                changes = self.unguarded(moved[failed.ravel()]) - values[np.nonzero(failed)[0]]
                found[failed] = changes / steps[failed][:, None]
        if steps.shape == x.shape:
            return values, found
        slopes = np.zeros((*x.shape, self.size))
        slopes[:, upper > lower] = found
        return values, slopes

    def check_derivatives(self, x: Array, lengths: Array) -> None:
        """Raise an error if the user's derivatives disagree with finite differences at `x`."""
        if self.derivative is None:
            return
        place = self.space.describe_point(x)
        cause = describe_failure(
            "jacobian", self.derivative, self.vectorized, self.size * len(x), x
        )
        if cause and not cause.startswith(("jacobian returned NaN", "jacobian returned inf")):
            raise ValueError(f"{cause} at {place}")
        arguments = x[None], self(x[None]), lengths[None]
        given, found = self.slopes(*arguments)[0], self._differences(*arguments)[1][0]
        rounding = self.step * np.abs(arguments[1]).max() / lengths
        wrong = np.abs(given - found).max(axis=1) > 0.05 * np.abs(found).max(axis=1) + rounding
        wrong &= self.space.upper > self.space.lower
        if wrong.any():
            raise ValueError(
                f"jacobian disagrees with finite differences of {self.name} in "
                f"{self.space.describe(wrong.argmax())} at {place}; it must have shape "
                f"({self.size}, {len(x)}), one column for each parameter"
            )

    def failure(self, x: Array) -> str | None:
        """Return how the function fails at the point `x`, if it does."""
        cause = describe_failure(self.name, self.function, self.vectorized, self.size, x)
        return self.space.at_point(cause, x)

    def _probe(self, guess: Array | None) -> tuple[Array, tuple[int, ...]]:
        """Return up to three points where the function works, and the shape of its value."""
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
            f"{self.space.size} parameter(s): {cause or 'it returned nothing'} at "
            f"{self.space.describe_point(points[0])}"
        )


def relative_noise(function: UserFunction, space: ParameterSpace, x: Array) -> float:
    """Estimate a batch function's rounding noise from high differences near the points `x`."""
    inward = np.where(space.upper - x > x - space.lower, 1.0, -1.0) * (space.upper > space.lower)
    estimate = 0.0
    # A feature narrower than the step looks like noise, so a large estimate is checked again with
    # shorter steps.
    for share in (3e-5, 3e-8, 3e-11):
        # Steps that are whole multiples of the float spacing add no rounding error themselves.
        ulp = (2 * np.spacing(np.abs(x))).clip(1e-200)
        step = inward * np.ceil(share * typical_spread(space, x) / ulp) * ulp
        lines = np.clip(x + np.arange(6)[:, None, None] * step, space.lower, space.upper)
        values = function(lines.reshape(-1, space.size)).reshape(6, len(x), -1)
        with np.errstate(all="ignore"):
            values = values / np.abs(values).max(axis=(0, 2), keepdims=True)
            # A fourth difference has 70 times the variance of the noise.
            noise = np.sqrt(np.square(np.diff(values, 4, axis=0)).mean(axis=(0, 2)) / 70)
            ratios = noise / np.sqrt(np.square(values).mean(axis=(0, 2)))
            varies = np.diff(values, axis=0).any(axis=2).all(axis=0)
        found = float(np.median(np.where(np.isfinite(ratios), ratios, 0)))
        if estimate and not (varies.any() and found < 0.01 * estimate):
            break
        estimate = found
        if estimate < 1e-13:
            break
    return estimate
