"""The default search: prune by activation, grow from the residual, judge by prediction."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from optinfer._checks import as_positive, as_probability
from optinfer.graphs.discovery.dependence import Judge
from optinfer.graphs.discovery.features import polynomial_rank
from optinfer.graphs.discovery.problem import DEGREES, Bundles, Model, Outcome, Problem, Step
from optinfer.graphs.discovery.pruning import without_least_active
from optinfer.graphs.discovery.screening import propose

# The quadratic kernel starts from all candidates up to this rank, and grows up to the next.
_TOP_DOWN_RANK, _MAX_RANK = 350, 2000
# Beyond this many variables the nonlinear kernel's features are little more than quadratic.
_MAX_NONLINEAR = 24
# Up to this many, the nonlinear kernel can afford to try them all at once.
_MAX_AT_ONCE = 8
_MAX_ROUNDS = 4
# No exchange of ancestors can improve on an error this small.
_ROUNDING = 1e-11


@dataclass(frozen=True, kw_only=True)
class Stepwise:
    """Keep the fewest ancestors, and the simplest kernel, that predict new rows as well as any.

    Ancestors are removed in order of activation, and added where the residual points to them. One
    stays if the cross-validated error is larger without it, by enough and beyond chance. The cost
    is linear in the rows for every kernel.

    Parameters
    ----------
    max_error : float
        A variable has ancestors only if they leave less than this share of its variance.
    min_share, min_gain : float
        An ancestor stays only if, without it, the error rises by `min_share` of the variable's
        variance or by `min_gain` times itself. The second keeps small terms of precise relations.
    tolerance : float
        An error below this share of the variance counts as none.
    significance : float
        The chance of a false edge anywhere in the table that the tests aim to stay below.

    Examples
    --------
    By default, a relation that explains under 30% of the variance is not reported.

    >>> from optinfer import graphs
    >>> a, e = np.random.default_rng(0).standard_normal((2, 500))
    >>> table = {"a": a, "y": 0.4 * a + e}
    >>> graphs.discover(table, targets="y").ancestors
    {'y': set()}
    >>> graphs.discover(table, targets="y", method=Stepwise(max_error=1)).ancestors
    {'y': {'a'}}
    """

    max_error: float = 0.7
    min_share: float = 0.02
    min_gain: float = 0.5
    tolerance: float = 1e-6
    significance: float = 0.05

    def __post_init__(self) -> None:
        if as_positive("max_error", self.max_error) > 1:
            raise ValueError(f"max_error is a share, at most 1; got {self.max_error}")
        as_positive("min_share", self.min_share, allow_zero=True)
        as_positive("min_gain", self.min_gain, allow_zero=True)
        as_probability("tolerance", self.tolerance)
        as_probability("significance", self.significance)

    def _search(self, problem: Problem, judge: Judge) -> Outcome:
        return _Search(problem, judge, self).run()


class _Search:
    def __init__(self, problem: Problem, judge: Judge, options: Stepwise) -> None:
        self.problem, self.judge, self.options = problem, judge, options
        self.d, self.n = problem.workspace.table.values.shape
        # One test for each ordered pair of columns.
        self.level = options.significance / (2 * self.d * (self.d - 1))
        self.bundle_of = {
            j: bundle for bundle in problem.candidates for j in problem.columns((bundle,))
        }
        self.models: dict[tuple[str, Bundles], Model] = {}
        #: Whether a simpler kernel is already exact, so that only a rival's error matters.
        self.has_exact = False

    def run(self) -> Outcome:
        path: list[Model] = []
        for kernel in self.problem.kernels:
            start = path[-1].bundles if path else ()
            self.has_exact = bool(path) and self.is_exact(path[-1])
            if self.has_exact:
                # Only a relation with fewer ancestors could still be better.
                if not 1 < len(path[-1].fit.columns) <= _MAX_AT_ONCE:
                    break
            elif self.fits(kernel, self.problem.candidates, top_down=True):
                start = self.problem.candidates
            if self.fits(kernel, start):
                rival = self.settle(self.model(kernel, start))
                if not path or self.prefers(rival[-1], path[-1]):
                    path = rival
            elif not path:
                path = [self.model(kernel, ())]
            self.models.clear()
        found = self.is_real(path[-1])
        if found and path[-1].kernel == "nonlinear" and path[-1].fit.error > _ROUNDING:
            path = self.exchange(path)
        settled = len(path) - 1
        while path[-1].bundles:
            kernel, bundles, fit = path[-1]
            rest = without_least_active(self.problem, bundles, fit, self.problem.gamma(fit))
            path.append(self.model(kernel, rest))
        steps = [Step(bundles, fit.spectrum, self.problem.gamma(fit)) for _, bundles, fit in path]
        chosen = settled if found else len(path) - 1
        return Outcome(path[chosen].kernel, steps, chosen, path[chosen].fit)

    def model(self, kernel: str, bundles: Bundles) -> Model:
        key = kernel, tuple(sorted(bundles))
        if key not in self.models:
            self.models[key] = self.problem.model(*key)
        return self.models[key]

    def fits(self, kernel: str, bundles: Bundles, *, top_down: bool = False) -> bool:
        """Return whether there are rows enough, and time, to fit this many columns."""
        d = len(self.problem.columns(bundles))
        if kernel not in DEGREES:
            return not top_down and d <= _MAX_NONLINEAR
        rank = polynomial_rank(DEGREES[kernel], d)
        if top_down:
            return rank <= self.n / 2 and (kernel == "linear" or rank <= _TOP_DOWN_RANK)
        return rank <= 0.7 * self.n and (kernel == "linear" or rank <= _MAX_RANK)

    def is_exact(self, model: Model) -> bool:
        return model.fit.error < self.options.min_gain * self.options.tolerance

    def is_real(self, model: Model) -> bool:
        """Return whether the model beats none, given how many of its size there were to pick."""
        if not model.bundles or model.fit.error >= self.options.max_error:
            return False
        size = min(len(model.bundles), (self.d - 1) // 2)
        level = self.level * (self.d - 1) / special.binom(self.d - 1, size)
        return self.judge.is_better(model, self.model(model.kernel, ()), level)

    def prefers(self, richer: Model, simpler: Model) -> bool:
        if len(richer.fit.columns) < len(simpler.fit.columns):
            return not self.is_worse(richer, simpler)
        return self.is_worse(simpler, richer)

    def is_worse(self, model: Model, other: Model) -> bool:
        """Return whether `model` predicts worse than `other`, by enough and beyond chance."""
        return self.looks_worse(model, other) and self.judge.is_better(other, model, self.level)

    def looks_worse(self, model: Model, other: Model, *, strictness: float = 1.0) -> bool:
        """Return whether it would be worse if the rows were independent."""
        options, error = self.options, other.fit.error
        enough = options.min_gain * (error + options.tolerance)
        if other.kernel == "nonlinear":
            # This kernel also fits faint systematic errors, such as those of numerical derivatives,
            # and draws in bystanders to do so. A real term that faint removes nearly all the error.
            enough = max(enough, options.min_share * math.sqrt(error))
        if model.fit.error - error <= strictness * min(options.min_share, enough):
            return False
        return self.judge.looks_better(other, model, self.level)

    def settle(self, model: Model) -> list[Model]:
        """Prune and grow in turn. Return the last pruning, which ends at the result."""
        path = self.prune(model)
        for _ in range(_MAX_ROUNDS):
            grown = self.grow(path[-1])
            if grown is path[-1]:
                break
            rival = self.prune(grown)
            if rival[-1].fit.error >= path[-1].fit.error:
                break
            path = rival
        return path

    def exchange(self, path: list[Model]) -> list[Model]:
        """Return the pruning of a swap that halves the error, if there is one."""
        model = path[-1]
        better = min(self.swaps(model), key=lambda m: m.fit.error, default=model)
        is_halved = 2 * better.fit.error < model.fit.error
        if is_halved and self.judge.is_better(better, model, self.level):
            return self.prune(better)
        return path

    def swaps(self, model: Model) -> Iterator[Model]:
        """Yield the model with one bundle exchanged: a proxy may have got in first."""
        unused = [j for j, bundle in self.bundle_of.items() if bundle not in model.bundles]
        for k in range(len(model.bundles) if unused else 0):
            rest = self.model(model.kernel, model.bundles[:k] + model.bundles[k + 1 :])
            allowed = np.array(sorted([*unused, *rest.fit.columns]))
            leads = propose(self.problem.workspace, model.kernel, rest.fit, allowed)[0]
            new = dict.fromkeys(self.bundle_of[j] for lead in leads for j in lead if j in unused)
            for bundle in list(new)[:2]:
                yield self.model(model.kernel, (*rest.bundles, bundle))

    def prune(self, model: Model) -> list[Model]:
        """Remove bundles for as long as the result is no worse than the best model seen."""
        path, best = [model], model
        while model.bundles:
            trials = self.reductions(model)
            if smaller := next((m for m in trials if not self.looks_worse(m, best)), None):
                best = min(best, smaller, key=lambda m: m.fit.error)
            elif not self.has_exact and (smaller := self.without_coincidence(model, best)):
                best = smaller
            else:
                break
            path.append(model := smaller)
        return path

    def without_coincidence(self, model: Model, best: Model) -> Model | None:
        """Return the model without a bundle that only the dependence of the rows supports."""
        # Several bundles may each seem needless beside the others, so the least useful goes first.
        smaller = sorted(self.reductions(model), key=lambda m: (len(m.bundles), m.fit.error))
        trials = (m for m in smaller if not self.is_worse(m, best))
        return next((m for m in trials if not self.is_worse(m, model)), None)

    def reductions(self, model: Model) -> Iterator[Model]:
        """Yield the model without its least active bundles: many at once, then each by itself."""
        kernel, bundles, fit = model
        ranked = self.problem.ranked(fit, bundles, self.problem.gamma(fit))
        count = len(ranked) // 3 if len(ranked) > 12 else 1
        while count > 1:
            yield self.model(kernel, ranked[count:])
            count //= 2
        for k in range(len(ranked)):
            yield self.model(kernel, ranked[:k] + ranked[k + 1 :])

    def grow(self, model: Model) -> Model:
        """Add bundles while that helps. Small steps pass, since several may add up to enough."""
        while not self.is_exact(model) and len(model.bundles) < len(self.problem.candidates):
            trials = self.extensions(model)
            larger = next((m for m in trials if self.looks_worse(model, m, strictness=0.25)), None)
            if larger is None:
                break
            model = larger
        return model

    def extensions(self, model: Model) -> Iterator[Model]:
        """Yield the model with more bundles, those that its residual points to."""
        kernel, bundles, fit = model
        allowed = np.array(sorted(self.bundle_of))
        leads, by_size = propose(self.problem.workspace, kernel, fit, allowed)
        # Each variable costs the nonlinear kernel resolution, so it tries one lead first.
        counts = (max(4, len(bundles)), 1) if kernel in DEGREES else (1, 4)
        for found, count in (*((leads, count) for count in counts), (by_size, 4)):
            new: set[tuple[int, ...]] = set()
            for lead in found:
                if len(new) < count:
                    new |= {self.bundle_of[j] for j in lead} - set(bundles)
            if new and self.fits(kernel, bundles + tuple(new)):
                yield self.model(kernel, bundles + tuple(new))
        # Some relations leave no lead, such as the parity of three bits.
        if kernel == "nonlinear" and len(allowed) <= _MAX_AT_ONCE:
            yield self.model(kernel, self.problem.candidates)
