"""The search for the outermost value that the test accepts."""

from typing import NamedTuple

import numpy as np

from optinfer._calibration.quantiles import TIE, Threshold
from optinfer._calibration.settings import SETTINGS
from optinfer._typing import Array
from optinfer.intervals.methods.calibrated.slice_test import SliceTest


class _Settled(NamedTuple):
    """A threshold, the point that gave it, and the levels surely accepted and rejected."""

    threshold: Threshold
    point: Array
    accepted: float
    rejected: float

    @classmethod
    def finally_at(cls, threshold: Threshold, point: Array) -> "_Settled":
        return cls(threshold, point, threshold.value, threshold.value)


def outermost_threshold(test: SliceTest, end: int) -> Threshold:
    """Return the LLR of the outermost accepted value on one side.

    Move to where the LLR meets the threshold, find the threshold there, and repeat. The threshold
    need not be monotone, so then look further out, and start again from any value accepted there.
    """
    floor = Threshold(test.floor, 0.0, False)
    mu, closed = test.crossing(end, test.floor)
    if closed:
        return floor
    if not test.affordable:
        return Threshold(test.ceiling, 0.0, False)
    point, estimate = test.explore(mu, None, "afresh")
    start = _Settled(floor, point, test.floor, np.inf)
    best, point = _settle(test, end, max(estimate, test.floor), point, start)
    tried = 0.0
    while further := _look_further(test, end, best.threshold.value, tried, point):
        tried, point = further
        best, point = _settle(test, end, tried, point, best, probing=True)
    found = best.threshold
    if best.accepted < best.rejected:
        found = _within(test.steadied(found, end, best.point), best.accepted, best.rejected)
    return _scan_gaps(test, end, found, point)


def _within(threshold: Threshold, low: float, high: float) -> Threshold:
    return threshold._replace(value=float(np.clip(threshold.value, low, high)))


def _settle(
    test: SliceTest, end: int, level: float, point: Array, held: _Settled, *, probing: bool = False
) -> tuple[_Settled, Array]:
    """Iterate from the value whose LLR is `level` to one that meets its own threshold.

    LLRs up to the `held` threshold are accepted already. A probe that finds no more leaves it at
    that. Otherwise the answer is bracketed, because the threshold can drop off a cliff between two
    values. The last point that was visited is returned too.
    """
    thorough, accepted, rejected = True, held.threshold.value, np.inf
    surely_accepted = held.accepted
    while True:
        mu, closed = test.crossing(end, level)
        if np.isinf(mu):
            # The LLR levels off, so the threshold at the last point decides.
            return _Settled.finally_at(max(held.threshold, test.threshold(point)), point), point
        level = min(level, test.observed(mu)) if closed else level
        point, estimate = test.explore(mu, point, "afar" if thorough else "follow")
        thorough, last = False, closed or level >= test.ceiling
        moves = np.isinf(rejected) and not last and estimate > SETTINGS.clear_gain * level
        if moves and not test.is_near(end, level, estimate):
            level = min(SETTINGS.overshoot * estimate, test.ceiling)
            continue
        found, move = _judge(test, end, level, point, last=last, probing=probing)
        if move < 0:
            if probing and found.value < (1.0 if test.shallow else SETTINGS.clear_gain) * accepted:
                return held, point
            rejected = level
        elif move > 0:
            accepted, surely_accepted, probing = level, level, False
        else:
            test.note_sensitivity(found, end)
            if probing and found.value <= accepted:
                return held, point
            found = _within(found, accepted, rejected)
            return _Settled(found, point, surely_accepted, rejected), point
        if accepted >= SETTINGS.closed_bracket * rejected:
            return _Settled.finally_at(found._replace(value=max(accepted, rejected)), point), point
        level = min(SETTINGS.overshoot * found.value, test.ceiling)
        if np.isfinite(rejected):
            low, high = np.quantile([accepted, rejected], SETTINGS.bracket_shares)
            level = float(np.clip(level, low, high))


def _judge(
    test: SliceTest, end: int, level: float, point: Array, *, last: bool, probing: bool
) -> tuple[Threshold, int]:
    """Return the threshold at `point`, and whether the end moves in (-1), stays (0) or moves out.

    The `last` value that can be tested cannot move out.
    """
    # A part of the draws is enough to see that the end must move on.
    for share in (SETTINGS.first_share, 1.0):
        found = test.threshold(point, share)
        margin = SETTINGS.error_margin * found.error + TIE
        falls = found.value < SETTINGS.near_enough * level - margin
        differs = falls or (found.value > level + margin and not last)
        if differs and (found.tied or probing or not test.is_near(end, level, found.value)):
            return found, -1 if falls else 1
    return found, 0


def _look_further(
    test: SliceTest, end: int, threshold: float, tried: float, point: Array
) -> tuple[float, Array] | None:
    """Return an LLR beyond `threshold` and `tried` that may be accepted, and the point to test it.

    A threshold that rises outward can keep pace with the LLR for a long way, or overtake it again.
    """
    level, (mu, closed) = threshold, test.crossing(end, threshold)
    for probe, factor in enumerate(SETTINGS.probe_factors):
        if closed or level >= test.ceiling:
            break
        level = min(factor * level, test.ceiling)
        mu, closed = test.crossing(end, level)
        if np.isinf(mu):
            break
        observed = test.observed(mu)
        careful = test.shallow or test.rugged
        if not careful:
            point, estimate = test.explore(mu, point, "glance")
        # A search of a few steps is noisy, so a high result is checked by a full one.
        if careful or estimate > min(SETTINGS.promising_gain * threshold, observed):
            point, estimate = test.explore(mu, point, "follow" if probe else "afresh")
        hint = min(SETTINGS.overshoot * estimate, observed)
        # Where the LLR is shallow a small gain moves the end far, and is worth a second look.
        if probe == 0 and test.shallow and not tried:
            return min(max(hint, SETTINGS.clear_gain * threshold), observed), point
        promising = estimate > min(
            SETTINGS.promising_gain * threshold, SETTINGS.promising_share * observed
        )
        if promising and hint > max(threshold, SETTINGS.clear_gain * tried):
            return hint, point
        if estimate < SETTINGS.hopeless_share * observed:
            break
    return None


def _scan_gaps(test: SliceTest, end: int, best: Threshold, point: Array) -> Threshold:
    """Step outward well past the last accepted value, as discrete data leave gaps between them."""
    level, rejections = best.value, 0
    mu, closed = test.crossing(end, level)
    if closed or not test.is_lumpy(mu, point):
        return best
    while rejections < SETTINGS.gap_rejections and level < test.ceiling and np.isfinite(mu):
        level = min(SETTINGS.gap_step * level, test.ceiling)
        rejections += 1
        if test.accepts_nearby(mu, point):
            best, rejections = best._replace(value=level), 0
        if closed:
            break
        mu, closed = test.crossing(end, level)
    return best
