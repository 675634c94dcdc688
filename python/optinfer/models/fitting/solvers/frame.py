"""Coordinates in which a linear model loses no digits to offsets.

The origin moves into the bounds, and the columns of unbounded parameters are made orthonormal and
taken out of the others. A polynomial in raw dates thus becomes one in centred dates.
"""

import copy

import numpy as np
import scipy.linalg
import scipy.sparse

from optinfer._typing import Array
from optinfer.models.space import ParameterSpace

# These are shares of a column that lie outside the span of the columns before it.
_WEAK = 1e-5  # below this the engine's tolerances begin to cost digits
_LOST = 1e-13  # below this it cannot be told from rounding
# An origin is far if it moves the mean by this many standard deviations.
_FAR = 1e3
# Bounds are wide if they lie this many standard deviations to either side of zero.
_WIDE = 1e8
_ADVICE = (
    "Its columns are nearly collinear, as for a polynomial in raw dates: centre the variables, "
    "or drop or bound some parameters"
)


class Frame:
    """The model ``K @ z + offset`` over `space`, where ``x = points(z)``."""

    @classmethod
    def of(cls, K: Array, space: ParameterSpace) -> "Frame | None":
        """Return a frame for the model ``K @ x``, or None if it needs none."""
        origin = np.clip(0, space.lower, space.upper)
        far = bool(origin.any()) and np.linalg.norm(K @ origin) > _FAR
        norms = np.linalg.norm(K, axis=0)
        room = np.minimum(-space.lower, space.upper)
        wide = room > _WIDE / norms.clip(1e-290)
        # Wide bounds let a polynomial's terms cancel as freely as no bounds do.
        if len(K) >= space.size and (wide & (room < np.inf)).any():
            frame = cls(K, space, origin, wide)
            if frame._weak and frame._steep:
                return frame
        free = np.isinf(space.lower) & np.isinf(space.upper)
        if not (far or free.any()):
            return None
        frame = cls(K, space, origin, free)
        return frame if far or frame._weak else None

    def __init__(self, K: Array, space: ParameterSpace, origin: Array, mixed: Array) -> None:
        """The columns that `mixed` marks are made orthonormal. Any bounds on them become rows."""
        self._limits, self._origin, self.offset = (space.lower, space.upper), origin, K @ origin
        norms = np.linalg.norm(K, axis=0)
        free = np.flatnonzero(mixed & (norms > 0))
        q, r, order = np.empty((len(K), 0)), np.empty((0, 0)), free
        if len(free):
            q, r, order = scipy.linalg.qr(K[:, free] / norms[free], mode="economic", pivoting=True)
        rank = np.count_nonzero(np.abs(np.diag(r)) > _LOST)
        self._kept, self._shares = free[order[:rank]], np.abs(np.diag(r))[:rank]
        self._rest = np.setdiff1d(np.arange(space.size), self._kept)
        self._root = r[:rank, :rank] * norms[self._kept]
        self._overlap = q[:, :rank].T @ K[:, self._rest]
        self._sizes = np.abs(K[:, self._kept])

        self._null = self._rest[:0]
        self.K = self._transformed(K)
        left = np.linalg.norm(self.K[:, self._rest], axis=0) / norms[self._rest].clip(1e-300)
        self._null = self._rest[(left <= _LOST) & (norms[self._rest] > 0)]
        self.K[:, self._null] = 0
        shares = np.sort(np.concatenate([[1, 1], self._shares, left[left > _LOST]]))
        self._weak = shares[0] < _WEAK
        # If the shares fall fast enough, a column may be lost to rounding and not truly redundant.
        self._doubtful = bool(len(self._null)) and shares[0] ** 2 / shares[1] < 100 * _LOST
        self._steep = len(K) >= space.size and shares[0] < shares[1] / 30

        lower, upper = space.lower - origin, space.upper - origin
        bounded = self._kept[np.isfinite(lower[self._kept]) | np.isfinite(upper[self._kept])]
        rows, low, high = space.rows_about(origin, bounded)
        lower[bounded], upper[bounded] = -np.inf, np.inf
        rows = scipy.sparse.csr_array(self._transformed(rows))
        self.space = ParameterSpace(lower, upper, rows, low, high)

    def projected(self, basis: Array) -> "Frame":
        """Return the frame for data that are given in an orthonormal `basis` of the range."""
        frame = copy.copy(self)
        frame.K, frame.offset = basis.T @ self.K, self.offset @ basis
        return frame

    def points(self, z: Array) -> Array:
        """Return the parameters (..., p) of points of the frame."""
        if not z.size:
            return z
        x = z.reshape(-1, z.shape[-1]).copy()
        if len(self._kept):
            known = x[:, self._kept] - x[:, self._rest] @ self._overlap.T
            x[:, self._kept] = scipy.linalg.solve_triangular(
                self._root, known.T, check_finite=False
            ).T
        return np.asarray(np.clip(x + self._origin, *self._limits).reshape(z.shape))

    def functionals(self, H: Array) -> tuple[Array, Array]:
        """Return the weights (k, p) and the constants (k,) of functionals in the frame."""
        weights = self._transformed(H)
        if self._doubtful:
            squares = np.square(weights[:, self._kept])
            weakest = squares[:, self._shares <= max(self._shares.min(), 1e3 * _LOST)].sum(axis=1)
            unbounded = weights[:, self._null].any(axis=1)
            if np.where(unbounded, self._steep, weakest > 0.01 * squares.sum(axis=1)).any():
                raise ValueError(f"K is too ill-conditioned for double precision. {_ADVICE}")
        return weights, H @ self._origin

    def require_precision(self, data: Array) -> None:
        """Raise an error if rounding spoils the fit of these whitened data (n, m)."""
        if not len(self._kept) or self._doubtful or not len(data):
            return
        amounts = (data - self.offset) @ self.K[:, self._kept]
        x = scipy.linalg.solve_triangular(self._root, amounts.T)
        rounding = np.finfo(float).eps * np.linalg.norm(self._sizes @ np.abs(x), axis=0).max()
        # Rounding errors fall at random, and only their part in the range of K counts.
        if rounding / np.sqrt(len(self.K)) > 0.1:
            raise ValueError(f"K cannot fit these data within double precision. {_ADVICE}")

    def _transformed(self, rows: Array) -> Array:
        """Rewrite linear forms in x as forms in z. All go one way, so their rounding is alike."""
        out = np.array(rows, dtype=float)
        if len(self._kept) and len(rows):
            kept = scipy.linalg.solve_triangular(self._root, rows[:, self._kept].T, trans="T").T
            rest = rows[:, self._rest] - kept @ self._overlap
            terms = np.outer(np.linalg.norm(kept, axis=1), np.linalg.norm(self._overlap, axis=0))
            null = np.isin(self._rest, self._null)
            rest[null & (np.abs(rest) <= 10 * _LOST * terms)] = 0
            out[:, self._kept], out[:, self._rest] = kept, rest
        return out
