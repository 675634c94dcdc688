"""The paper's two algorithms, which prune from all candidates by the noise ratio."""

import abc
from dataclasses import dataclass

import numpy as np

from optinfer._checks import as_positive, as_probability
from optinfer._typing import Array
from optinfer.graphs.discovery.dependence import Judge
from optinfer.graphs.discovery.fits import Fit
from optinfer.graphs.discovery.problem import Bundles, Outcome, Problem, Step

# Above this many candidates, a step removes the least active tenth rather than one.
_ONE_BY_ONE = 40
# With so few variables, the nonlinear kernel passes the Z-test by fitting lone outliers.
_FEW = 4


def without_least_active(problem: Problem, bundles: Bundles, fit: Fit, gamma: float) -> Bundles:
    """Return what is left after one step."""
    count = len(bundles) // 10 if len(bundles) > _ONE_BY_ONE else 1
    return tuple(sorted(problem.ranked(fit, bundles, gamma)[count:]))


def _descend(problem: Problem, kernel: str, first: Step, fit: Fit) -> list[Step]:
    """Return the steps from the `first`, which has this fit, down to no bundles."""
    steps, (bundles, _, gamma) = [first], first
    while bundles:
        bundles = without_least_active(problem, bundles, fit, gamma)
        larger, fit = fit, problem.exact_fit(kernel, bundles)
        # Once a residual has measured the noise, that γ stays.
        gamma = problem.gamma(fit) if larger.interpolates else gamma
        steps.append(Step(bundles, fit.spectrum, gamma))
    return steps


def _confirmed(
    problem: Problem, judge: Judge, kernel: str, bundles: Bundles, level: float
) -> Bundles:
    """Return the bundles without those that only dependent rows, or outliers, support."""
    is_dependent = judge.filter(kernel, ()) is not None
    if not is_dependent and (kernel != "nonlinear" or len(bundles) > _FEW):
        return bundles
    model = problem.model(kernel, bundles)
    while is_dependent and model.bundles:
        ranked = problem.ranked(model.fit, model.bundles, problem.gamma(model.fit))
        smaller = (problem.model(kernel, ranked[:k] + ranked[k + 1 :]) for k in range(len(ranked)))
        rest = next((m for m in smaller if not judge.is_better(model, m, level)), None)
        if rest is None:
            break
        model = rest
    if model.bundles and not judge.is_better(model, problem.model(kernel, ()), level):
        return ()
    return bundles if len(model.bundles) == len(bundles) else model.bundles


@dataclass(frozen=True, kw_only=True)
class _TopDown(abc.ABC):
    threshold: float = 0.5
    significance: float = 0.05

    def __post_init__(self) -> None:
        if as_positive("threshold", self.threshold) > 1:
            raise ValueError(f"threshold is a noise ratio, at most 1; got {self.threshold}")
        as_probability("significance", self.significance)

    def _search(self, problem: Problem, judge: Judge) -> Outcome:
        bundles = problem.candidates
        level = self.significance / len(problem.workspace.table.columns)
        for kernel in problem.kernels:
            fit = problem.exact_fit(kernel, bundles)
            first = Step(bundles, fit.spectrum, gamma := problem.gamma(fit))
            ratio = fit.spectrum.noise_ratio(gamma)
            if bundles and ratio < self.threshold and fit.spectrum.chance(gamma) < level:
                break
        else:
            steps, empty = [first] if bundles else [], problem.exact_fit(kernel, ())
            return Outcome(kernel, [*steps, Step((), empty.spectrum, gamma)], len(steps), empty)
        steps = _descend(problem, kernel, first, fit)
        chosen = self._choose(np.array([s.spectrum.noise_ratio(s.gamma) for s in steps]))
        kept = _confirmed(problem, judge, kernel, steps[chosen].bundles, level / len(steps))
        fit = problem.exact_fit(kernel, kept)
        if kept != steps[chosen].bundles:
            # The curve goes on from the confirmed set.
            first, chosen = Step(kept, fit.spectrum, steps[chosen].gamma), chosen + 1
            steps[chosen:] = _descend(problem, kernel, first, fit)
        return Outcome(kernel, steps, chosen, fit)

    @abc.abstractmethod
    def _choose(self, ratios: Array) -> int: ...


@dataclass(frozen=True, kw_only=True)
class Threshold(_TopDown):
    """Remove the least active ancestor for as long as the noise ratio stays low.

    The kernel is the first whose noise ratio on all candidates is below `threshold` and passes the
    Z-test. A ratio below one half asks much: a linear relation must explain about 93% of the
    variance, and no γ gives it to a relation that explains less than 8/9. The nonlinear kernel
    costs the cube of the number of rows at every step.

    Parameters
    ----------
    threshold : float
        The highest noise ratio of a relation; the paper's τ is one minus this.
    significance : float
        The level of the Z-test, which is divided among the table's columns.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), Algorithm 11.

    Examples
    --------
    >>> import numpy as np
    >>> from optinfer import graphs
    >>> a, b, e = np.random.default_rng(0).standard_normal((3, 200))
    >>> table = {"a": a, "b": b, "y": 2 * a + 0.1 * e}
    >>> graphs.discover(table, targets="y", method=Threshold(threshold=0.6)).ancestors
    {'y': {'a'}}
    """

    def _choose(self, ratios: Array) -> int:
        return int(np.argmax(np.append(ratios[:-1] >= self.threshold, True))) - 1


@dataclass(frozen=True, kw_only=True)
class Inflection(_TopDown):
    """Remove all ancestors in turn, and keep the set before the noise ratio's largest rise.

    Parameters
    ----------
    threshold, significance : float
        They only choose the kernel, as in `Threshold`. With a threshold of 1 the Z-test decides.
        That test is for Gaussian noise, so columns with heavy tails then need ``ranks=True``.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), Algorithm 12.

    Examples
    --------
    >>> import numpy as np
    >>> from optinfer import graphs
    >>> a, b, e = np.random.default_rng(0).standard_normal((3, 200))
    >>> table = {"a": a, "b": b, "y": 2 * a + 0.1 * e}
    >>> graphs.discover(table, targets="y", method=Inflection(threshold=0.6)).ancestors
    {'y': {'a'}}
    """

    def _choose(self, ratios: Array) -> int:
        return int(np.argmax(np.diff(ratios)))
