"""Chooses the preconditioner, kernel and nugget by held-out errors in closed form."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from optinfer._resources import progress_bar, require_memory
from optinfer._typing import Array
from optinfer.kernels import (
    Cholesky,
    Gaussian,
    InverseMultiquadric,
    Kernel,
    Matern,
    Posterior,
    Radial,
    RationalQuadratic,
    squared_distances,
)
from optinfer.kernels.search import Place, walk_downhill
from optinfer.kernels.threads import serial_blas
from optinfer.operators._arrays import directions, row_norms
from optinfer.operators.holdout import Holdout
from optinfer.operators.meshes import Functionals
from optinfer.operators.patches import Patch
from optinfer.operators.preconditioners import (
    CholeskyPreconditioner,
    InputSample,
    NoPreconditioner,
    PCAPreconditioner,
    Preconditioner,
)
from optinfer.operators.regression import LINEAR, fit_regression, leave_groups_out

_MATERN = (Matern(2.5), Matern(1.5), Matern(0.5), Matern(4.5))
KERNELS: dict[str, tuple[Radial, ...]] = {
    "auto": (*_MATERN, InverseMultiquadric(), Gaussian()),
    "matern": _MATERN,
    "rational-quadratic": (RationalQuadratic(1.0), RationalQuadratic(0.25), RationalQuadratic(4.0)),
    "inverse-multiquadric": (InverseMultiquadric(),),
    "gaussian": (Gaussian(),),
    "linear": (),
}
PRECONDITIONERS = ("auto", "none", "pca", "cholesky")
NUGGETS = (1e-12, 1e-9, 1e-6, 1e-4, 1e-2, 1.0)
SKETCH_WIDTH = 64
#: A change must lower the error by this factor to be worth following.
PROGRESS = 0.998
#: Patches multiply the cost of a prediction, so they must gain more.
PATCH_PROGRESS = 0.95
#: A linear model with an error below this is exact, and nothing else need be tried.
EXACT = 1e-9


class Settings(NamedTuple):
    """All that tuning decides."""

    preconditioner: Preconditioner
    kernel: Kernel
    nugget: float


def error_weights(outputs: Array) -> Array:
    """Return weights under which errors sum to their mean relative size.

    The floor keeps outputs near zero from ruling it.
    """
    norms = row_norms(outputs)
    return np.asarray(1 / np.maximum(len(norms) * norms, 0.1 * norms.sum() or len(norms)))


class Objective:
    """The held-out error on a sample of pairs, perhaps in groups. It remembers what it tried."""

    def __init__(
        self, sample: InputSample, outputs: Array, groups: Array | None, workers: int | None
    ) -> None:
        self.sample, self._workers = sample, workers
        self._outputs, self._groups, self._weights = outputs, groups, error_weights(outputs)
        self.holdout = Holdout.of_groups(np.arange(len(outputs)) if groups is None else groups)
        targets = (outputs - outputs.mean(axis=0)).reshape(len(outputs), -1)
        if targets.shape[1] > SKETCH_WIDTH:
            # A random projection keeps norms well enough to rank settings, at a fixed cost.
            targets = targets @ directions(targets.shape[1], SKETCH_WIDTH) / math.sqrt(SKETCH_WIDTH)
        self._targets = targets
        self._errors: dict[Settings, float] = {}
        self._distances: dict[Preconditioner, Array] = {}
        self._features = functools.lru_cache(2)(lambda choice: sample.features(choice)[1])

    def __call__(self, settings: Settings) -> float:
        if (error := self._errors.get(settings)) is None:
            error = float(row_norms(self._residuals(settings)) @ self._weights)
            self._errors[settings] = error
        return error

    def gains_from(self, patches: Sequence[Patch], settings: Settings) -> bool:
        """Say whether the patches predict their shares better through their windows."""
        ratios = []
        for patch in patches:
            outputs = self._outputs * patch.share
            whole = Objective(self.sample, outputs, self._groups, self._workers)
            whole._distances = self._distances
            local = Objective(self.sample.within(patch), outputs, self._groups, self._workers)
            ratios.append(local(settings) / whole(settings) if whole(settings) > EXACT else 1.0)
            if np.mean(ratios) >= 1:
                break
        return bool(np.mean(ratios) < PATCH_PROGRESS)

    def _residuals(self, settings: Settings) -> Array:
        (choice, kernel, nugget), workers = settings, self._workers
        if kernel == LINEAR and 2 * (features := self._features(choice)).shape[1] < len(features):
            fit = fit_regression(kernel, nugget, features, self._targets)
            return fit.leave_out(self.holdout, features, self._targets).residuals
        if isinstance(kernel, Radial) and kernel._isotropic:
            if choice not in self._distances:
                self._distances[choice] = squared_distances(self._features(choice), workers=workers)
            gram = kernel.from_squared_distances(self._distances[choice], workers=workers)
        else:
            gram = kernel(self._features(choice), workers=workers)
        factor = Cholesky(gram, nugget=nugget, overwrite=True, warn=False)
        fitted = Posterior(factor, self._targets)
        if self._groups is None:
            return fitted.leave_one_out().residuals
        return leave_groups_out(factor, fitted.weights, self.holdout).residuals


def tune(
    objective: Objective,
    preconditioner: str | Preconditioner,
    kernel: str | Kernel,
    nugget: float | None,
) -> list[Settings]:
    """Return the best settings for each kind of kernel allowed, linear and not, the best first.

    Names and None are tuned; objects and numbers are kept.
    """
    n = len(objective.sample.inputs)
    require_memory(8 * 24 * n**2, f"tuning on {n} pairs", "lower n_tuning")
    with progress_bar(None, "tuning") as bar, serial_blas(n**3):
        search = _Search(objective, _ladders(preconditioner, objective), nugget, bar.update)
        if isinstance(kernel, Kernel) or kernel == "linear":
            start = search.start(kernel if isinstance(kernel, Kernel) else LINEAR)
            return [search.over_nuggets(search.over_preconditioners(start))]
        if kernel != "auto":
            return [search.radial(KERNELS[kernel])]
        linear = search.start(LINEAR)
        if objective(linear) < EXACT:
            return [linear]
        radial = search.radial(KERNELS[kernel])
        smoothed = search.over_nuggets(linear._replace(preconditioner=radial.preconditioner))
        return sorted([search.best([linear, smoothed]), radial], key=objective)


@dataclass(frozen=True)
class _Search:
    """Coordinate search on ladders of values. The error is too flat and noisy for gradients."""

    objective: Objective
    ladders: list[list[Preconditioner]]
    #: The nugget, if the user gave it.
    nugget: float | None
    tick: Callable[[], Any]

    def start(self, kernel: Kernel) -> Settings:
        """Return the best nugget for this kernel, in the middle of the first ladder."""
        first = self.ladders[0]
        return self.over_nuggets(Settings(first[len(first) // 2], kernel, self.nugget or 1e-6))

    def best(self, candidates: Iterable[Settings]) -> Settings:
        """Return the best candidate. An earlier one wins a near tie."""
        best, *others = dict.fromkeys(candidates)
        for other in others:
            self.tick()
            if PROGRESS * self.objective(best) > self.objective(other):
                best = other
        return best

    def radial(self, families: Sequence[Radial]) -> Settings:
        best = self.start(families[0].with_parameters([2.0]))
        best = self.refine(self.over_preconditioners(best))
        rivals = []
        for family in families[1:]:
            rival = best._replace(kernel=family.with_parameters(best.kernel.parameters))
            rivals.append(self.refine(rival, nugget=False))
        best = self.best([best, *rivals])
        # The first pass ranked the preconditioners under a kernel that may have been poor.
        best = self.over_preconditioners(self.refine(best))
        return self.refine(best, fine=True)

    def over_nuggets(self, settings: Settings) -> Settings:
        if self.nugget is not None:
            return settings
        nuggets = (1e-16, 1e-6, 1e-3, 0.1, 10.0) if settings.kernel == LINEAR else NUGGETS
        return self.best(settings._replace(nugget=nugget) for nugget in nuggets)

    def over_preconditioners(self, settings: Settings) -> Settings:
        if self.ladders == [[settings.preconditioner]]:
            return settings

        def using(choice: Preconditioner, standardize: bool) -> Settings:
            if choice.standardize != standardize:
                choice = dataclasses.replace(choice, standardize=standardize)
            return settings._replace(preconditioner=choice)

        # Channels are always standardised, or their units would matter.
        if not self.objective.sample.channels:
            current = settings.preconditioner
            settings = self.best([settings, using(current, not current.standardize)])
        winners = [settings]
        for ladder in self.ladders:
            rungs = [using(choice, settings.preconditioner.standardize) for choice in ladder]
            winners.append(self.along(rungs))
        return self.best(winners)

    def refine(self, start: Settings, *, fine: bool = False, nugget: bool = True) -> Settings:
        """Walk the length scale by factors of 2, or √2 if `fine`, and the nugget with it."""
        stride, factor = (1, 5.0) if fine else (2, 30.0)
        half_octaves = round(2 * math.log2(start.kernel.parameters[0]))

        def at(place: Place) -> Settings:
            length = _rounded(2 ** ((half_octaves + stride * place[0]) / 2), 2**-10, 2**10)
            moved = _rounded(start.nugget * factor ** place[1], NUGGETS[0], 100)
            kernel = start.kernel._replace_parameters(iter([length]))
            return Settings(start.preconditioner, kernel, moved if place[1] else start.nugget)

        moves = [(-1, 0), (1, 0)]
        if nugget and self.nugget is None:
            # Longer scales need smaller nuggets, so the valley also runs along that diagonal.
            moves += [(0, 1), (0, -1), (-1, 1), (1, -1)]
        return self.descend(at, (0, 0), moves)

    def along(self, rungs: Sequence[Settings]) -> Settings:
        """Walk a ladder from its middle."""

        def at(place: Place) -> Settings:
            return rungs[min(max(place[0], 0), len(rungs) - 1)]

        return self.descend(at, (len(rungs) // 2,), [(-1,), (1,)])

    def descend(
        self, at: Callable[[Place], Settings], start: Place, moves: Sequence[Place]
    ) -> Settings:
        def loss(place: Place) -> float:
            self.tick()
            return math.log(self.objective(at(place)) + 1e-300)

        return at(walk_downhill(loss, start, moves, -math.log(PROGRESS)))


def _rounded(value: float, low: float, high: float) -> float:
    """Clip and round, so that different walks meet at remembered points."""
    return float(f"{min(max(value, low), high):.3g}")


def _ladders(choice: str | Preconditioner, objective: Objective) -> list[list[Preconditioner]]:
    """Return families of preconditioners, each in order of strength. Search starts mid-ladder."""
    if not isinstance(choice, str):
        return [[choice]]
    # Further components fit the sample's noise, which leave-one-out would take for signal.
    count = max(objective.holdout.n_groups // 3, 1)
    powers = (-0.5, -0.3, -0.15, 0.0, 0.15, 0.3, 0.45, 0.6, 0.8)
    lengths = (0.01, 0.02, 0.04, 0.06, 0.085, 0.12, 0.17, 0.25, 0.5)
    common = {"standardize": bool(objective.sample.channels)}
    ladders: dict[str, list[Preconditioner]] = {
        "none": [NoPreconditioner(**common)],
        "cholesky": [CholeskyPreconditioner(Matern(1.5, length), **common) for length in lengths],
        "pca": [PCAPreconditioner(count, power=power, **common) for power in powers],
    }
    if choice != "auto":
        return [ladders[choice]]
    if isinstance(objective.sample.mesh, Functionals):
        del ladders["cholesky"]
    return list(ladders.values())
