"""Many ascents at once, one for each end of each component of a quantity.

Every step goes to the extreme point of the local ellipse. That converges fast where the region is
nearly elliptical, with a few batched calls of the model; the other ascents are left to SLSQP.
"""

import numpy as np

from optinfer._typing import Array
from optinfer.minimax.ascent import Terrain
from optinfer.models.quadratic import apply, dot, solve_quadratic
from optinfer.models.starts import widest_spread

_STEPS = 12
_BATCH_ENTRIES = 4_000_000


def sweep(terrain: Terrain, starts: Array, components: Array, signs: Array) -> Array:
    """Return the local maximum of each signed component; NaN where there was no convergence."""
    found = np.full(len(starts), np.nan)
    if np.isinf(terrain.threshold):
        return found
    p = starts.shape[1]
    size = max(_BATCH_ENTRIES // (p * (p + terrain.quantity.size + terrain.model.n_data)), 1)
    for begin in range(0, len(starts), size):
        rows = np.arange(begin, min(begin + size, len(starts)))
        x = starts[rows]
        for _ in range(_STEPS):
            llr, mean = terrain.measure(x)
            near = llr < 4 * terrain.threshold
            rows, x, llr, mean = rows[near], x[near], llr[near], mean[near]
            if not len(rows):
                break
            each = np.arange(len(rows)), components[rows]
            pull = terrain.quantity.jacobian(x, np.tile(terrain.spread, (len(x), 1)))[each]
            with np.errstate(all="ignore"):
                step, length = _to_edge(terrain, x, llr, mean, signs[rows, None] * pull)
            done = (length < 1e-4) & (llr <= terrain.threshold * (1 + 1e-6))
            if done.any():
                values = terrain.quantity(x[done] + step[done])
                found[rows[done]] = values[np.arange(len(values)), components[rows[done]]]
            going = ~done & (length < 3)
            rows, x = rows[going], (x + step)[going]
            if not len(rows):
                break
    return np.asarray(found * signs)


def _to_edge(
    terrain: Terrain, x: Array, llr: Array, mean: Array, pull: Array
) -> tuple[Array, Array]:
    """Return the step to the ellipse's extreme along `pull`, and its length in radii."""
    gradient, curvature = terrain.slopes(x, llr, mean)
    usable = np.isfinite(curvature.sum(axis=(1, 2)) + gradient.sum(axis=1) + pull.sum(axis=1))
    gradient, curvature, pull = (np.where(usable, a.T, 0).T for a in (gradient, curvature, pull))
    floor = terrain.threshold / widest_spread(terrain.space, x) ** 2
    metric = curvature * (1 + 1e-12 * np.eye(x.shape[1])) + floor[:, None] * np.eye(x.shape[1])

    def excess(square: Array) -> tuple[Array, Array]:
        tilted = gradient - np.sqrt(square)[:, None] * pull
        step = solve_quadratic(terrain.space, x, tilted, metric) - x
        return llr + dot(step, gradient + apply(metric, step) / 2) - terrain.threshold, step

    # While the same bounds are active, the excess is linear in the square of the multiplier.
    reach = dot(pull, np.linalg.solve(metric, pull[..., None])[..., 0])
    last, square = np.zeros(len(x)), np.where(reach > 0, 2 * terrain.threshold / reach, 0)
    before = excess(last)[0]
    for _ in range(6):
        now, step = excess(square)
        secant = square - now * (square - last) / (now - before)
        secant = np.where(np.isfinite(secant), np.clip(secant, square / 100, square * 100), square)
        last, before, square = square, now, secant
    length = np.sqrt(dot(step, apply(metric, step)) / (2 * terrain.threshold))
    on_edge = np.abs(now) < 1e-6 * terrain.threshold
    return step, np.where(usable & on_edge, length, np.inf)
