"""Whether one fit predicts better than another beyond chance, however the rows depend.

Two unrelated series that wander slowly fit one another well, but their surprises (the innovations,
which their own pasts do not predict) are unrelated. So both fits are made again after a filter that
whitens the residual of the smaller one, and are compared there.
"""

import functools
import math

import numpy as np
from scipy import special

from optinfer._typing import Array
from optinfer.graphs.discovery.clocks import Clock, find_clock
from optinfer.graphs.discovery.features import median
from optinfer.graphs.discovery.fits import N_STRETCHES, FeatureFit
from optinfer.graphs.discovery.order import depths
from optinfer.graphs.discovery.problem import DEGREES, Bundles, Model, Problem, Workspace
from optinfer.graphs.discovery.significance import is_better, t_statistic
from optinfer.graphs.discovery.sorting import explained_by_sorting
from optinfer.graphs.discovery.whitening import AnyFilter, Filter, WhitenedDesign, shows_dependence

#: Fixed noise of this size is added to the target, so that even a smooth one has surprises.
_DITHER = 1e-4
#: An error below this share of the variance counts as none.
_EXACT = 1e-7
#: Only a true law is fitted this well. An unrelated smooth series leaves more.
_ROUNDING = 1e-12
#: Dependence that leaves this share of the variance unpredicted cannot make an edge.
_NEGLIGIBLE = 0.92
#: A step this many times the usual one is a jump.
_JUMP = 3.0
_N_SHIFTS = 32
#: A fit follows a series if it leaves less than this share of its variance.
_FOLLOWED = 0.01
#: With guessed times, a relation must leave less than this share of the surprises' variance.
_GUESSED_TIMES = 1 / 3


class Whitened:
    """A fit made again after a filter, and its residuals without the filter."""

    def __init__(self, plain: FeatureFit, target: Array, filter: AnyFilter) -> None:
        self.filter, y = filter, filter(target)
        design = WhitenedDesign(plain.design, filter, scale := float(y.std()))
        y = (y - y.mean()) / scale
        gram, cross = design.moments(y[None])
        # The filtered constant is zero after centring if the filter does nothing.
        gram[0, 0] += 1e-9
        self.fit = FeatureFit(plain.columns, design, y, gram, cross.ravel())
        fitted = [self.fit.coefficients @ features for _, features in plain.design.blocks()]
        self.residuals: Array = target - np.concatenate(fitted)


class Judge:
    """Compares the models of one target."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._workspace = problem, problem.workspace
        self._table = problem.workspace.table
        self._target: Array = self._table.values[problem.target]
        # Models are remembered by kernel and bundles, so that their fits can be freed.
        self._refits: dict[tuple[str, Bundles], Whitened | None] = {}
        self._looks: dict[object, bool] = {}
        self._verdicts: dict[object, bool] = {}
        #: Whether any comparison had to allow for dependent rows.
        self.saw_dependence = False

    def is_better(self, model: Model, other: Model, level: float) -> bool:
        """Return whether `model` predicts better than `other`, beyond chance at this level."""
        if not self.looks_better(model, other, level):
            return False
        if (key := (model[:2], other[:2], level)) not in self._verdicts:
            self._verdicts[key] = self._compare(model, other, level)
        return self._verdicts[key]

    def looks_better(self, model: Model, other: Model, level: float) -> bool:
        """Return the same if the rows were independent."""
        if (key := (model[:2], other[:2], level)) not in self._looks:
            self._looks[key] = is_better(model.fit, other.fit, level)
        return self._looks[key]

    def _compare(self, model: Model, other: Model, level: float) -> bool:
        if _is_identity(model):
            return True
        if not (self._target_depends or self._depends(other.fit.residuals[0])):
            return True
        trusted = {bundle for bundle in model.bundles if self._trusted.issuperset(bundle)}
        if len(trusted) == len(model.bundles):
            return True
        if not trusted.issubset(other.bundles):
            between = self._problem.model(other.kernel, (*trusted.union(other.bundles),))
            if between.bundles == model.bundles or is_better(between.fit, other.fit, level):
                return True
            other = between
        return self._survives_whitening(model, other, level)

    def filter(self, kernel: str, bundles: Bundles) -> AnyFilter | None:
        """Return the filter that whitens the residual of a result; None if it needs none."""
        if not (self.saw_dependence or self._target_depends):
            return None
        whitened = self._whitened(self._problem.model(kernel, bundles))
        return whitened.filter if whitened else None

    def _whitened(self, model: Model) -> Whitened | None:
        """Return the fit under the filter of its own residual; None if it needs none."""
        if (key := model[:2]) not in self._refits:
            if len(self._refits) > 16:
                self._refits.clear()
            self._refits[key] = self._whiten(model)
        return self._refits[key]

    def _whiten(self, model: Model) -> Whitened | None:
        if _is_identity(model):
            return None
        # A flexible fit can follow a slow series and leave a white residual. Starting from the
        # target's own filter keeps it from that.
        if self._target_depends and self._trusted.isdisjoint(model.fit.columns):
            start = self._target + self._dither
            if model.bundles:
                start = Whitened(model.fit, start, self._target_filter).residuals
        elif self._depends(model.fit.residuals[0]):
            start = model.fit.residuals[0] + self._dither
        else:
            return None
        filter = self._fit_filter(start)
        is_negligible = filter.surprise**2 > _NEGLIGIBLE * start.var()
        return None if is_negligible else Whitened(model.fit, self._target + self._dither, filter)

    def _survives_whitening(self, model: Model, other: Model, level: float) -> bool:
        # Stretches that each hold whole groups are independent, and need no filter.
        if self._workspace.once(_depths_in_runs).max() < self._table.n_rows / (2 * N_STRETCHES):
            critical = -special.stdtrit(N_STRETCHES - 1, max(level, 1e-100))
            if _gain_on_stretches(model.fit, other.fit) > critical:
                self.saw_dependence |= self._target_depends
                return True
        follows_anything = False
        if self._target_depends and model.fit.error < 0.1 * other.fit.error:
            left = _left_of_shifted_copies(model.fit, other.fit.residuals[0], self._times)
            follows_anything = bool(median(left) < _FOLLOWED) and model.fit.error > _ROUNDING
            if _beats_copies(model.fit, other.fit, left, level):
                self.saw_dependence = True
                return True
        if (base := self._whitened(other)) is None:
            return True
        self.saw_dependence = True
        is_guessed = self._clock is not None and self._clock.is_guessed
        rival = Whitened(model.fit, self._target + self._dither, base.filter).fit
        # No filter is perfect, and a flexible kernel finds the most in what it leaves.
        least_gain = 1 if model.kernel in DEGREES else 2
        is_significant = is_better(rival, base.fit, level, math.isqrt(self._table.n_rows))
        # With guessed times, the surprises hold the errors of the guess, which all columns share.
        if is_guessed and (follows_anything or rival.error > _GUESSED_TIMES * base.fit.error):
            is_significant = False
        if is_significant and _gain_on_stretches(rival, base.fit) > least_gain:
            return True
        return not follows_anything and self._replaces_the_past(model, other, base)

    def _replaces_the_past(self, model: Model, other: Model, base: Whitened) -> bool:
        """Return whether the model predicts unseen stretches as well as their own past does.

        The filter removes most of a smooth signal, and would hide such a relation.
        """
        fit, is_exact = model.fit, model.fit.error < _EXACT
        limit = 10 * _EXACT if is_exact else 1.5 * base.filter.surprise**2
        residuals = fit.residuals[0] + self._dither
        if not is_exact and fit.error > limit:
            return False
        # Noisy series with a common trend fit one another, but add to one another's surprises.
        if not is_exact and base.filter(residuals).var() > base.filter(base.residuals).var():
            return False
        return bool(median(fit.stretch_errors) < limit) and _gain_on_stretches(fit, other.fit) > 2

    def _fit_filter(self, series: Array) -> AnyFilter:
        """Return the filter that counts rows, unless one that knows their times predicts better."""
        by_rows = Filter(series, self._workspace.once(_depths_in_runs))
        if self._clock is None:
            return by_rows
        by_time = self._clock.fit(series)
        return by_time if by_time.surprise < by_rows.surprise else by_rows

    def _depends(self, series: Array) -> bool:
        return shows_dependence(series, self._table.order.depths)

    @functools.cached_property
    def _dither(self) -> Array:
        # Its sign follows the target's, so that the units of a column cannot matter.
        noise = np.random.RandomState(0).standard_normal(self._table.n_rows)
        return np.asarray(math.copysign(_DITHER, noise @ self._target) * noise)

    @functools.cached_property
    def _target_depends(self) -> bool:
        """Whether the target goes with its values in earlier rows."""
        return self._depends(self._target)

    @functools.cached_property
    def _target_filter(self) -> AnyFilter:
        return self._fit_filter(self._target + self._dither)

    @functools.cached_property
    def _times(self) -> Array:
        """The times of the rows, with the groups laid end to end."""
        if self._clock is None:
            return np.arange(self._table.n_rows, dtype=float)
        steps = np.where(np.diff(self._table.order.groups), 1.0, np.diff(self._clock.times))
        return np.append(0, steps.cumsum())

    @functools.cached_property
    def _clock(self) -> Clock | None:
        return find_clock(self._table, self._problem.target)

    @functools.cached_property
    def _trusted(self) -> set[int]:
        """The columns that are themselves the reason for the target's dependence.

        They are its own lags, and those by which the table is sorted.
        """
        columns, target = self._table.columns, self._problem.target
        own_lags = {
            j for j, c in enumerate(columns) if c.lag and c.source == columns[target].source
        }
        return own_lags | explained_by_sorting(self._workspace, target)


def _depths_in_runs(workspace: Workspace) -> Array:
    """Return the rows' depths, with groups split where most columns jump, as between two runs."""
    table = workspace.table
    starts = np.diff(table.order.groups) != 0
    steps = np.abs(np.diff(table.values[table.varies]))
    # A jump is judged by the steps beside it, since a series may move fast at some times.
    beside = np.pad(steps, ((0, 0), (1, 1)), mode="reflect")
    sizes = steps / (np.maximum(beside[:, :-2], beside[:, 2:]) + median(steps)[:, None] + 1e-12)
    jumps = (sizes > _JUMP).sum(axis=0) > max(len(sizes) / 2, 1)
    return depths(np.cumsum(np.append(False, starts | jumps)))


def _gain_on_stretches(fit: FeatureFit, other: FeatureFit) -> float:
    """Return a t statistic for "`fit` is the better on stretches of rows that neither has seen"."""
    ours, theirs = fit.stretch_errors, other.stretch_errors
    return float(t_statistic((theirs - ours) / (theirs + ours + 1e-300)))


def _left_of_shifted_copies(fit: FeatureFit, series: Array, times: Array) -> Array:
    """Return the share of the variance that `fit` leaves of copies of a series, shifted in time.

    A shifted copy is as smooth and as periodic as the series, but is unrelated to the fit's
    columns. Time is mirrored at both ends, so the middle copy is the series reversed.
    """
    span = times[-1]
    shifted = times + np.arange(1, _N_SHIFTS)[:, None] * (2 * span / _N_SHIFTS)
    copies = np.interp(span - np.abs(span - shifted % (2 * span)), times, series)
    return np.asarray(1 - fit.explained(copies) / (copies**2).sum(axis=1))


def _beats_copies(fit: FeatureFit, other: FeatureFit, left: Array, level: float) -> bool:
    """Return whether `fit` explains the other's residual far better than it does shifted copies.

    This finds the laws of motions that are too regular to have surprises, provided that they return
    to their states.
    """
    # Where the fit can follow any such series, only the kink at the mirror leaves anything. The
    # reversed copy has no kink.
    if min(left[len(left) // 2], median(left)) < _FOLLOWED:
        return False
    share = fit.error / other.error
    # The share that chance leaves has a beta law, here fitted by its moments.
    size = max(left.mean() * (1 - left.mean()) / (left.var() + 1e-12) - 1, 1e-3)
    chance = special.betainc(size * left.mean(), size * (1 - left.mean()) + 1e-12, share)
    return bool(chance < level) and _gain_on_stretches(fit, other) > 3


def _is_identity(model: Model) -> bool:
    """Return whether a polynomial is exact. Enough nearly collinear terms fit any smooth series."""
    spectrum = model.fit.spectrum
    return model.kernel in DEGREES and model.fit.error < 1e-8 * spectrum.eigenvalues[0] / spectrum.n
