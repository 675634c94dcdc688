"""Many small quadratic programs over a parameter space, solved side by side."""

import numpy as np

from optinfer._typing import Array
from optinfer.models.space import ParameterSpace


def solve_quadratic(
    space: ParameterSpace, x: Array, gradient: Array, curvature: Array, normal: Array | None = None
) -> tuple[Array, Array]:
    """Minimise ``gradient @ d + d @ curvature @ d / 2`` with ``x + d`` in the space.

    There is one problem for each row of `x`, which is feasible; `curvature` (n, p, p) is positive
    definite. With `normal`, also ``normal @ d = 0``. Returns ``x + d`` and the rate at which the
    minimum grows with ``normal @ d``. It is a primal active-set method, so the point is feasible
    and no worse than `x` even if it stops early.
    """
    n, p = x.shape
    scale = 1 / np.sqrt(np.diagonal(curvature, axis1=1, axis2=2))
    dense = space.rows.toarray()
    rows = dense * scale[:, None]
    low = np.hstack([(space.lower - x) / scale, space.row_lower - x @ dense.T])
    high = np.hstack([(space.upper - x) / scale, space.row_upper - x @ dense.T])
    if normal is not None:
        rows = np.concatenate([rows, (normal * scale)[:, None]], axis=1)
        low, high = (np.hstack([limit, np.zeros((n, 1))]) for limit in (low, high))
    norms = np.linalg.norm(rows, axis=2)
    norms[norms == 0] = 1
    low[:, p:] /= norms
    high[:, p:] /= norms
    step, side, multipliers = _active_set(
        gradient * scale,
        curvature * scale[:, None] * scale[:, :, None],
        rows / norms[..., None],
        np.minimum(low, 0),
        np.maximum(high, 0),
    )
    point = np.clip(x + step * scale, space.lower, space.upper)
    point = np.where(side[:, :p] < 0, space.lower, np.where(side[:, :p] > 0, space.upper, point))
    return point, np.zeros(n) if normal is None else -multipliers[:, -1] / norms[:, -1]


def _active_set(
    gradient: Array, curvature: Array, rows: Array, low: Array, high: Array
) -> tuple[Array, Array, Array]:
    """The limits hold the variables and then the rows. `side` is -1 or 1 where one is active."""
    n, p = gradient.shape
    size = low.shape[1]
    system = np.zeros((n, size, size))
    system[:, :p, :p], system[:, p:, :p], system[:, :p, p:] = curvature, rows, rows.swapaxes(1, 2)
    diagonal = np.arange(size)
    # Keeps the system regular when the active constraints are dependent.
    system[:, diagonal[p:], diagonal[p:]] = -1e-14
    is_row = diagonal >= p
    step, multipliers = np.zeros((n, p)), np.zeros((n, size - p))
    side = np.where(low == 0, -1, np.where(high == 0, 1, 0))
    live = np.arange(n)
    for _ in range(5 * size + 10):
        full, each = system[live], np.arange(len(live))
        unknown = (side[live] != 0) == is_row
        reduced = np.where(unknown[:, None] & unknown[:, :, None], full, np.eye(size))
        now = apply(full[:, :, :p], step[live])
        residual = np.where(is_row, 0, now)
        residual[:, :p] += gradient[live]
        solution = np.linalg.solve(reduced, -(residual * unknown)[..., None])[..., 0]
        multipliers[live] = solution[:, p:]
        change = apply(full, solution)

        now[:, :p] = step[live]
        motion = np.hstack([solution[:, :p], apply(rows[live], solution[:, :p])])
        moving = (side[live] == 0) & (np.abs(motion) > 1e-13 * np.abs(motion).max(axis=1)[:, None])
        room = np.where(motion > 0, high[live], low[live]) - now
        ratios = np.divide(room, motion, out=np.full_like(room, np.inf), where=moving)
        first = ratios.argmin(axis=1)
        length = np.clip(ratios[each, first], 0, 1)
        step[live] += length[:, None] * solution[:, :p]
        blocked = length < 1

        slopes = np.where(is_row, -solution, residual + change)
        gain = slopes * side[live] * (high[live] > low[live])
        best = gain.argmax(axis=1)
        release = ~blocked & (gain[each, best] > 1e-12 * np.abs(gradient[live]).max(axis=1))
        side[live[blocked], first[blocked]] = np.sign(motion[each, first])[blocked]
        side[live[release], best[release]] = 0
        live = live[blocked | release]
        if not len(live):
            break
    return step, side, multipliers


def apply(matrices: Array, vectors: Array) -> Array:
    """Return the product of each matrix with its vector."""
    return np.asarray(np.einsum("nij,nj->ni", matrices, vectors))


def dot(left: Array, right: Array) -> Array:
    """Return the inner product of each pair of rows."""
    return np.asarray(np.einsum("ni,ni->n", left, right))
