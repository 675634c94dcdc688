"""CLs from toys, which are generated at each hypothesis's best fit to the observation.

At a given ``mu``, both hypotheses use the same test statistic. So they share all the toys, with
importance weights, and the background-only toys resolve the far tail of the signal hypothesis.
"""

import functools

import numpy as np
import scipy.special

from optinfer._calibration.quantiles import TIE
from optinfer._resources import progress_bar
from optinfer._stopping import check_stop
from optinfer._tasks import map_on_threads
from optinfer._typing import Array
from optinfer.intervals.limits.hypotheses import BANDS, Hypotheses, Tails, score_of

# Toys are generated in chunks of this many numbers, so that memory does not grow with them.
_CHUNK_ENTRIES = 1 << 20
# The number of toys, as a multiple of `n_draws`, for a point of the curves and for the observed
# limit.
_CURVE_SHARE, _LIMIT_SHARE = 0.5, 2.0
# A curve is interpolated linearly between scores that differ by at most `_STRAIGHT`. Its points lie
# about `_SPACING` times the median limit apart, and never closer than `_FINEST` times it.
_STRAIGHT, _SPACING, _FINEST = 1.0, 0.3, 0.02
_MOST_POINTS = 40


class Simulated:
    def __init__(self, hypotheses: Hypotheses, n: int | None, rng: np.random.Generator) -> None:
        """The default number of toys, `n`, is larger for models that are quick to fit."""
        solver = hypotheses.solver
        solver.require_simulation()
        affordable = 1e7 / (solver.space.size * solver.tail.dof) if solver.compiled else 0
        self._hypotheses, self._n = hypotheses, n or int(np.clip(affordable, 2000, 10_000))
        self._modes = solver.modes(hypotheses.request.data[0])
        # Every point of a curve has the same random numbers, which keeps the curve smooth.
        self._seed, self._fresh_seed = rng.integers(2**63, size=2).tolist()

    def tails(self, mu: Array) -> Tails:
        simulate = functools.partial(self._simulate, n=self._n, seed=self._seed)
        parts = map_on_threads(simulate, mu.tolist(), 1, "CLs")
        return Tails(*map(np.concatenate, zip(*parts, strict=True)))

    def limits(self, miss: float, guesses: Array) -> tuple[Array, float, Tails]:
        """Return the observed and expected limits (6,), the error of the first, and the curves."""
        null, edge = self._hypotheses.null, self._hypotheses.edge
        target, n = float(score_of(np.log(miss))), max(round(_CURVE_SHARE * self._n), 1)
        known = guesses[np.isfinite(guesses)]
        if not len(known) and np.isinf(edge):
            return guesses, 0.0, self._simulate(null, n, self._seed)
        scale = (guesses[3] if np.isfinite(guesses[3]) else min(known, default=edge)) - null
        wanted = _thinned(known if len(known) else np.array([edge]), _SPACING * scale / 4)
        parts = [self._simulate(null, n, self._seed)]
        with progress_bar(len(wanted) + 3, "limit") as bar:
            while wanted and len(parts) < _MOST_POINTS:
                for mu in wanted:
                    parts.append(self._simulate(mu, n, self._seed))
                    bar.update()
                curves = Tails.joined(parts)
                needs = [_next_point(curves.mu, z, target, scale, edge) for z in curves.scores.T]
                wanted = _thinned(np.array([mu for mu in needs if mu is not None]), _FINEST * scale)
            limits = np.array([_crossing(curves.mu, z, target) for z in curves.scores.T])
            if np.isinf(limits[0]):
                return limits, 0.0, curves
            last = self._simulate(limits[0], round(_LIMIT_SHARE * self._n), self._fresh_seed)

        # Correct the observed limit with this larger sample, by one step along the curve's slope.
        i, z = _last_inside(curves.scores[:, 0], target), curves.scores[:, 0]
        close = np.abs(z - target) < _STRAIGHT
        close[i : i + 2] = True
        run = np.ptp(curves.mu[close]) / np.ptp(z[close])
        limits[0] = np.clip(limits[0] + run * (target - last.scores[0, 0]), null, edge)
        density = 2 * np.exp(-(target**2) / 2) / np.sqrt(2 * np.pi)
        return limits, float(run * last.error[0] / density), Tails.joined([*parts, last])

    def _simulate(self, mu: float, n: int, seed: int) -> Tails:
        hypotheses, one = self._hypotheses, np.ones(1)
        if mu == hypotheses.null:
            return Tails(mu * one, 0 * one, np.zeros((1, 6)), one, one, 0 * one)
        truths = np.array([hypotheses.fit(mu)[1], hypotheses.background])
        data = hypotheses.request.data
        # The observation counts as a draw, so that no tail is empty.
        pieces = [(hypotheses.statistic(data, mu), self._weights(data, truths, None))]
        chunk = max(_CHUNK_ENTRIES // data.shape[1], 1)
        for source, truth in enumerate(truths):
            rng, near = np.random.default_rng([seed, source]), np.vstack([truth, self._modes])
            for done in range(0, n, chunk):
                check_stop()
                draws = hypotheses.solver.draw(truth, min(chunk, n - done), rng)
                pieces.append(
                    (hypotheses.statistic(draws, mu, near), self._weights(draws, truths, source))
                )
        values, weights = map(np.concatenate, zip(*pieces, strict=True))
        weights /= weights.sum(axis=0)

        order = np.argsort(-values)
        above = np.cumsum(weights[order, 1])
        quantiles = values[order][np.searchsorted(above, scipy.special.ndtr(BANDS))]
        beyond = values >= np.concatenate([values[:1], quantiles])[:, None] - TIE
        signal, background = (beyond @ weights).T
        with np.errstate(all="ignore"):
            cls = np.where(signal > 0, np.minimum(signal / background, 1), 0)
            # Each draw's influence on the ratio. The number of draws from each truth is fixed.
            influence = (weights * (beyond[0, :, None] - np.array([signal[0], background[0]])))[1:]
            variance = n * (influence @ [1, -cls[0]]).reshape(2, n).var(axis=1).sum()
            error = np.nan_to_num(np.sqrt(variance) / background[:1], posinf=0)
            return Tails(mu * one, values[:1], np.log(cls)[None], signal[:1], background[:1], error)

    def _weights(self, data: Array, truths: Array, source: int | None) -> Array:
        """Return the weight (n, 2) of each draw under each truth."""
        noise = self._hypotheses.request.structure.noise
        if not noise.has_mean or noise.profiled:
            # No importance weights here: a user's simulator may differ from the user's likelihood,
            # and a profiled likelihood is not a density.
            return np.tile(np.ones(2) if source is None else np.eye(2)[source], (len(data), 1))
        signal, background = (self._hypotheses.solver.draw_deviance(x, data) for x in truths)
        with np.errstate(invalid="ignore"):
            odds = np.nan_to_num((background - signal) / 2)
        return np.asarray(scipy.special.expit(np.column_stack([odds, -odds])))


def _last_inside(scores: Array, target: float) -> int:
    """Return the outermost point that is not excluded. The first, at no signal, never is."""
    return int(np.flatnonzero(scores <= target)[-1])


def _crossing(mu: Array, scores: Array, target: float) -> float:
    i = _last_inside(scores, target)
    return (
        np.inf if i + 1 == len(mu) else float(np.interp(target, scores[i : i + 2], mu[i : i + 2]))
    )


def _next_point(mu: Array, scores: Array, target: float, scale: float, edge: float) -> float | None:
    """Return where a curve needs another point before its crossing can be interpolated."""
    i = _last_inside(scores, target)
    if i + 1 == len(mu):
        # A curve that is far below its target may level off, so the steps along it grow.
        stride = max(_SPACING * scale, (mu[i] - mu[0]) * (0.2 if scores[i] > 0.8 * target else 1))
        return None if mu[i] == edge else float(min(mu[i] + stride, edge))
    width = mu[i + 1] - mu[i]
    if scores[i + 1] - scores[i] <= _STRAIGHT or width <= _FINEST * scale:
        return None
    return float(np.clip(_crossing(mu, scores, target), mu[i] + width / 4, mu[i + 1] - width / 4))


def _thinned(values: Array, distance: float) -> list[float]:
    kept: list[float] = []
    for value in np.sort(values).tolist():
        if not kept or value - kept[-1] > distance:
            kept.append(value)
    return kept
