"""One variable's candidate ancestors, and the fits that a method may ask for."""

import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from optinfer._resources import require_memory
from optinfer._stopping import check_stop
from optinfer._typing import Array
from optinfer.graphs.discovery.features import (
    SmoothBasis,
    identity,
    polynomial_rank,
    polynomial_terms,
    smooth_terms,
)
from optinfer.graphs.discovery.fits import Design, FeatureFit, Fit, GramFit
from optinfer.graphs.discovery.redundancy import find_redundancy
from optinfer.graphs.discovery.samples import Samples
from optinfer.graphs.discovery.spectrum import Spectrum

KERNELS = ("linear", "quadratic", "nonlinear")
DEGREES = {"linear": 1, "quadratic": 2}

# Columns that become ancestors together or not at all: a cluster, copies, or a category.
Bundle: TypeAlias = tuple[int, ...]
Bundles: TypeAlias = tuple[Bundle, ...]
T = TypeVar("T")

_SMOOTH_RANK = 300
_SHARED_RANK = 1000


class Workspace:
    """A table, and what the searches for all its targets share."""

    def __init__(self, table: Samples) -> None:
        self.table = table
        self.copies, self.redundant = find_redundancy(table.values)
        self.copies_of = {column: bundle for bundle in self.copies for column in bundle}
        self._lock = threading.Lock()
        self._shared: dict[Any, Any] = {}

    def once(self, compute: Callable[..., T], *arguments: Hashable) -> T:
        """Return ``compute(self, *arguments)``, which only the first caller has to work out."""
        with self._lock:
            if (key := (compute, arguments)) not in self._shared:
                self._shared[key] = compute(self, *arguments)
            value: T = self._shared[key]
        return value

    def design(self, kernel: str, columns: Sequence[int]) -> Design:
        values, n = self.table.values, self.table.n_rows
        if kernel in DEGREES or not columns:
            terms = polynomial_terms(DEGREES.get(kernel, 1), len(columns))
            return Design((identity,) * len(columns), [values[j, None] for j in columns], terms, n)
        bases, evaluated = zip(*(self.once(_smooth_basis, j) for j in columns), strict=True)
        names = self.table.variables(columns)
        owners = tuple(names.index(self.table.columns[j].variable) for j in columns)
        terms = smooth_terms(tuple(map(len, evaluated)), min(_SMOOTH_RANK, int(0.8 * n)), owners)
        return Design(bases, evaluated, terms, n)

    def feature_fit(self, kernel: str, columns: tuple[int, ...], target: int) -> FeatureFit:
        values, design = self.table.values, self.design(kernel, columns)
        if kernel in DEGREES and polynomial_rank(DEGREES[kernel], len(values)) <= _SHARED_RANK:
            # One pass over the rows then serves every target and every set of ancestors.
            gram, cross = self.once(_all_moments, kernel)
            absent = np.ones(len(values), dtype=bool)
            absent[list(columns)] = False
            kept = np.flatnonzero(~polynomial_terms(DEGREES[kernel], len(values)).involve(absent))
            gram, cross = gram[kept[:, None], kept], cross[kept, target]
        else:
            require_memory(40 * len(design.terms) ** 2, "the regression", "allow fewer edges")
            gram, cross = design.moments(values[target, None])
        return FeatureFit(columns, design, values[target], gram, cross.ravel())


def _smooth_basis(workspace: Workspace, column: int) -> tuple[SmoothBasis, Array]:
    basis = SmoothBasis(x := workspace.table.values[column])
    return basis, basis(x)


def _all_moments(workspace: Workspace, kernel: str) -> tuple[Array, Array]:
    values = workspace.table.values
    return workspace.design(kernel, range(len(values))).moments(values)


class Model(NamedTuple):
    """A fit in feature space, and what it was asked for."""

    kernel: str
    bundles: Bundles
    fit: FeatureFit


class Step(NamedTuple):
    """One point of a pruning curve."""

    bundles: Bundles
    spectrum: Spectrum
    gamma: float


class Outcome(NamedTuple):
    """What a method found: a curve from many ancestors to none, and the step that it chose."""

    kernel: str
    steps: list[Step]
    chosen: int
    #: The fit at the chosen step. It has no columns if the variable has no ancestors.
    fit: Fit


@dataclass(frozen=True)
class Problem:
    """One target, and the bundles of columns that may be its ancestors."""

    workspace: Workspace
    target: int
    candidates: Bundles
    kernels: Sequence[str]
    gamma_rule: str | float
    seed: int

    def columns(self, bundles: Bundles) -> tuple[int, ...]:
        """Return the columns that a fit on these bundles reads: one of each set of copies."""
        copies = self.workspace.copies_of
        distinct = {copies.get(j, j): j for bundle in reversed(bundles) for j in reversed(bundle)}
        return tuple(sorted(distinct.values()))

    def model(self, kernel: str, bundles: Bundles) -> Model:
        """Fit in feature space, where the nonlinear kernel is cut to its smoothest features."""
        check_stop()
        fit = self.workspace.feature_fit(kernel, self.columns(bundles), self.target)
        return Model(kernel, tuple(sorted(bundles)), fit)

    def exact_fit(self, kernel: str, bundles: Bundles) -> Fit:
        """Fit with the paper's kernel, through its features or, if smaller, its Gram matrix."""
        check_stop()
        table, columns = self.workspace.table, self.columns(bundles)
        n = table.n_rows
        has_few_features = kernel in DEGREES and polynomial_rank(DEGREES[kernel], len(columns)) < n
        if has_few_features or not columns:
            return self.workspace.feature_fit(kernel, columns, self.target)
        advice = "the default method needs memory only in proportion to the rows"
        require_memory(48 * n**2, f"the {kernel} kernel on {n} rows", advice)
        return GramFit(columns, kernel, table.values[list(columns)], table.values[self.target])

    def gamma(self, fit: Fit) -> float:
        if not isinstance(rule := self.gamma_rule, str):
            return rule
        if rule == "eigenvalues":
            return fit.spectrum.spread_gamma()
        if rule == "auto" and fit.interpolates:
            return fit.spectrum.clearest_gamma()
        return fit.spectrum.residual_gamma()

    def ranked(self, fit: Fit, bundles: Bundles, gamma: float) -> Bundles:
        """Return the bundles from the least active to the most."""
        if len(bundles) == 1:
            return bundles
        return tuple(bundles[k] for k in np.argsort(fit.activations(gamma, bundles), kind="stable"))
