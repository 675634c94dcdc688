"""The exact relation between α and β for coins, by summing over every outcome.

The supremum over the chances is of a function with jumps, which a grid would miss. Branch and
bound encloses it, and the safe end of the enclosure is returned.
"""

from collections.abc import Callable

import numpy as np
import scipy.special

from optinfer._typing import Array
from optinfer.models.fitting.local import fit_batch
from optinfer.models.structure import Structure

#: Outcomes whose LLR is this near the threshold tie with it, and ties stay in the region.
TIE = 1e-9
#: For each number of coins, the most outcomes for which the enclosure closes in about a second.
MOST_OUTCOMES = {1: 3000, 2: 500, 3: 216}
# Boxes times outcomes that one supremum may examine.
_WORK = 20_000_000


def few_trials(structure: Structure) -> Array | None:
    """Return the trials of a model of coins, if it has few enough outcomes to list."""
    trials, matrix = structure.noise.trials, structure.mean.matrix
    if trials is None or np.log1p(trials).sum() >= np.log(MOST_OUTCOMES.get(len(trials), 0) + 0.5):
        return None
    return trials if np.array_equal(matrix, np.diag(trials)) else None


class Enumeration:
    def __init__(self, structure: Structure, trials: Array) -> None:
        self._space, self._trials = structure.space, trials
        sizes = trials.astype(int) + 1
        self._outcomes = np.indices(sizes.tolist()).reshape(len(sizes), -1)
        y = self._outcomes.T.astype(float)
        self._least = fit_batch(structure, y, y / trials, tolerance=1e-12).deviance

    def threshold(self, beta: float) -> tuple[float, float]:
        """Return the least threshold whose significance is at most `beta`, and its error."""

        def quantile(llr: Array, most: Array, least: Array) -> Array:
            order = np.argsort(-llr, axis=1)
            llr, most, least = (np.take_along_axis(a, order, 1) for a in (llr, most, least))
            rest = least.sum(axis=1, keepdims=True) - least.cumsum(axis=1)
            too_likely = np.minimum(most.cumsum(axis=1), 1 - rest) > beta * (1 + 1e-12)
            return np.asarray(llr[np.arange(len(llr)), too_likely.argmax(axis=1)])

        value, error = self._supremum(quantile)
        return value + TIE, error

    def significance(self, threshold: float) -> float:
        """Return the largest chance that the region misses the truth."""

        def miss(llr: Array, most: Array, least: Array) -> Array:
            out = llr > threshold + TIE
            return np.asarray(np.minimum((most * out).sum(axis=1), 1 - (least * ~out).sum(axis=1)))

        return self._supremum(miss)[0]

    def _supremum(self, bound: Callable[[Array, Array, Array], Array]) -> tuple[float, float]:
        """`bound` must bound the function on a box, and equal it on a box of one point."""
        space = self._space
        low, high, tops = space.lower[None], space.upper[None], np.array([np.inf])
        if not space.rows.shape[0]:
            # Heads and tails can swap roles, so half of a symmetric range is enough.
            high = np.where(low == 1 - high, 0.5, high)
        batch = int(np.clip(30_000 // len(self._least), 16, 128))
        reached, closed, work = 0.0, 0.0, 0
        while len(tops) and work < _WORK:
            order = np.argsort(-tops)
            now, later = order[:batch], order[batch:]
            new_low, new_high = self._halve(low[now], high[now])
            middle = (new_low + new_high) / 2
            middle = middle[self._allowed(middle, middle)]
            reached = bound(*self._tables(middle, middle)).max(initial=reached)
            new_tops = bound(*self._tables(new_low, new_high))
            work += (len(new_tops) + len(middle)) * (len(self._least) + 20)
            low, high = np.vstack([low[later], new_low]), np.vstack([high[later], new_high])
            tops = np.concatenate([tops[later], new_tops])
            done = (tops <= reached + 1e-10) | ((high - low).max(axis=1) < 1e-14)
            closed = tops[done].max(initial=closed)
            low, high, tops = low[~done], high[~done], tops[~done]
        top = tops.max(initial=max(closed, reached))
        return float(top), float(top - reached)

    def _halve(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Split the side that is longest in standard errors, which is even in the arcsine."""
        angles = np.arcsin(np.sqrt([low, high]))
        side = ((angles[1] - angles[0]) * np.sqrt(self._trials)).argmax(axis=1)
        cut = np.arange(low.shape[1]) == side[:, None]
        middle = np.clip(np.sin(angles.mean(axis=0)) ** 2, low, high)
        low = np.vstack([low, np.where(cut, middle, low)])
        high = np.vstack([np.where(cut, middle, high), high])
        allowed = self._allowed(low, high)
        return low[allowed], high[allowed]

    def _allowed(self, low: Array, high: Array) -> Array:
        """Return which boxes may hold a point that meets the linear constraints."""
        space = self._space
        rows = space.rows.toarray().T
        centre, reach = (low + high) / 2 @ rows, (high - low) / 2 @ np.abs(rows) + 1e-13
        meets = (centre - reach <= space.row_upper) & (centre + reach >= space.row_lower)
        return np.asarray(meets.all(axis=1))

    def _tables(self, low: Array, high: Array) -> tuple[Array, Array, Array]:
        """For each box and outcome: the largest LLR, and the most and least probability."""
        worst = best = peak = np.zeros(len(self._least))
        for i, (trials, counts) in enumerate(zip(self._trials, self._outcomes, strict=True)):
            heads = np.arange(trials + 1)
            tails = trials - heads
            # The deviance is convex in the chance: largest at an end, and zero at heads / trials.
            means = trials * np.array([low[:, i], high[:, i]])[..., None]
            ends = scipy.special.kl_div(heads, means) + scipy.special.kl_div(tails, trials - means)
            spanned = (means[0] <= heads) & (heads <= means[1])
            worst = worst + ends.max(axis=0)[:, counts]
            best = best + np.where(spanned, 0, ends.min(axis=0))[:, counts]
            ways = -np.log1p(trials) - scipy.special.betaln(heads + 1, tails + 1)
            fitted = scipy.special.xlogy([heads, tails], np.array([heads, tails]) / trials)
            peak = peak + (ways + fitted.sum(axis=0))[counts]
        return 2 * worst - self._least, np.exp(peak - best), np.exp(peak - worst)
