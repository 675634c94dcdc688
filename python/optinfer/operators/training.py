"""From pairs to a fitted model: align, merge repeats, tune, compress, fit and validate."""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.kernels import Kernel
from optinfer.operators._arrays import magnitude, row_norms, shuffled
from optinfer.operators.alignment import INPUT, OUTPUT, Alignment
from optinfer.operators.channels import Channels, channel_units, over_mesh
from optinfer.operators.compression import Basis, compress, rescaled
from optinfer.operators.holdout import N_HELD_OUT
from optinfer.operators.meshes import Mesh, extent
from optinfer.operators.model import Expert, Model, Side, with_remainder
from optinfer.operators.pairs import Pairs
from optinfer.operators.patches import WHOLE, Patch, can_split, split
from optinfer.operators.preconditioners import InputSample, Preconditioner
from optinfer.operators.regression import LINEAR, fit_regression
from optinfer.operators.symmetries import Symmetry, SymmetryWarning
from optinfer.operators.tuning import Objective, Settings, error_weights, tune

#: Patches are tried unasked only up to this many pairs, as each holds its own Gram matrix.
MAX_PATCHED = 5000
#: The settings are chosen on the same few groups that give the errors, and flatter them.
_TUNING_ALLOWANCE = 1.05


class Plan(NamedTuple):
    """The estimator's options, checked, and the kind of data that they apply to."""

    kernel: str | Kernel
    preconditioner: str | Preconditioner
    nugget: float | None
    symmetries: Sequence[Symmetry]
    patches: int | None
    output_components: float | None
    n_inducing: int | None
    n_tuning: int
    workers: int | None
    sides: tuple[Side, Side]
    channels: tuple[Channels, Channels]
    #: Whether to learn the output less the input.
    increments: bool
    #: One from an earlier fit, to use in place of `symmetries`.
    alignment: Alignment | None = None


def train(inputs: Array, outputs: Array, groups: Array | None, plan: Plan) -> Model:
    """Return the model with the least held-out error among those that `plan` allows."""
    meshes, channels = (plan.sides[INPUT].mesh, plan.sides[OUTPUT].mesh), plan.channels[INPUT]
    count, alignment = _patches_to_try(len(inputs), meshes, plan), plan.alignment
    _check_memory(inputs, outputs, count ** extent(meshes[INPUT]).shape[1], plan)
    if plan.symmetries:
        some = inputs[shuffled(len(inputs))[:256]]
        alignment = Alignment.learn(plan.symmetries, meshes, some, channel_units(some, channels))
    outputs = outputs - inputs if plan.increments else outputs
    pairs = Pairs(inputs, outputs, groups, alignment)
    places = shuffled(len(pairs.distinct))[: plan.n_tuning]
    chosen, unit = pairs.distinct[places], magnitude(outputs)
    sample = InputSample(pairs.posed(INPUT, chosen), meshes[INPUT], channels)
    fitter = _Fitter(pairs, sample, chosen, unit, plan)

    def scoring(sample: InputSample, outputs: Array) -> Objective:
        together = None if pairs.groups is None else pairs.groups[places]
        return Objective(sample, fitter.balanced(outputs / unit), together, plan.workers)

    objective = None
    if isinstance(plan.preconditioner, str) or isinstance(plan.kernel, str) or plan.nugget is None:
        objective = scoring(sample, pairs.posed(OUTPUT, chosen))
        best, *rivals = tune(objective, plan.preconditioner, plan.kernel, plan.nugget)
        # More data can reverse a close ranking, but does not rescue a linear model far behind.
        rivals = [s for s in rivals if s.kernel != LINEAR or objective(s) <= 2 * objective(best)]
    else:
        best, rivals = Settings(plan.preconditioner, plan.kernel, plan.nugget), []
    if plan.symmetries:
        aligned = objective or scoring(sample, pairs.posed(OUTPUT, chosen))
        plain = scoring(InputSample(inputs[chosen], meshes[INPUT], channels), outputs[chosen])
        _check_symmetries(aligned(best), plain(best))
    truths = fitter.truths
    if plan.increments:
        truths = truths + pairs.posed(INPUT, fitter.held) / unit

    def fit(settings: Settings) -> tuple[float, Model]:
        patches = split(count, meshes, (inputs.ndim - 1, outputs.ndim - 1))
        optional = plan.patches is None and count > 1
        if optional and not (objective and objective.gains_from(patches, settings)):
            patches = [WHOLE]
        fits = (fitter.fit(patch, settings) for patch in patches)
        experts, guesses, variances = zip(*fits, strict=True)
        # Against the pairs as given, so that neither merging nor compression hides an error.
        residual = functools.reduce(np.subtract, guesses, fitter.truths - fitter.mean)
        errors = (residual.T / np.sqrt(sum(variances))).T
        if pairs.groups is not None:
            errors *= _TUNING_ALLOWANCE * widening(fitter.holdout.n_groups)
        model = Model(
            *plan.sides,
            alignment,
            settings.preconditioner,
            count if len(patches) > 1 else 1,
            experts,
            fitter.mean * unit,
            unit,
            errors,
            cv_error=float(row_norms(residual) @ error_weights(truths)),
            n_groups=None if pairs.groups is None else int(pairs.groups.max()) + 1,
            increments=plan.increments,
        )
        return fitter.loss(residual) if plan.channels[OUTPUT] else model.cv_error, model

    candidates = [best, *rivals] if len(chosen) < len(pairs.distinct) else [best]
    return min(map(fit, candidates), key=lambda result: result[0])[1]


def widening(n_groups: int) -> float:
    """Return Student's factor for a 95% band whose scale is known only from this many groups."""
    return float(special.stdtrit(n_groups, 0.975) / special.ndtri(0.975))


class _Fitter:
    """Fits experts on all pairs. Results are in units of `unit`.

    The `sample` is of the `chosen` pairs, and `truths` are the outputs of those `held` out.
    """

    def __init__(
        self, pairs: Pairs, sample: InputSample, chosen: Array, unit: float, plan: Plan
    ) -> None:
        self._pairs, self._sample, self._unit, self._plan = pairs, sample, unit, plan
        self.holdout = pairs.held_out(plan.n_inducing)
        self.mean = pairs.mean_output(unit)
        self.held = pairs.distinct[self.holdout.rows // pairs.n_poses]
        self.truths = pairs.posed(OUTPUT, self.held) / unit
        self._channels, self._scale = plan.channels[OUTPUT], np.array(1.0)
        if self._channels:
            self._scale = channel_units(pairs.posed(OUTPUT, chosen) / unit, self._channels)

    def balanced(self, outputs: Array) -> Array:
        """Return outputs in which every channel counts alike, whatever its units."""
        if not self._channels:
            return outputs
        return np.asarray((outputs - over_mesh(self.mean, self._channels)) / self._scale)

    def loss(self, residuals: Array) -> float:
        """Return the mean relative error of the held-out pairs, with the channels balanced."""
        weights = error_weights(self.balanced(self.truths))
        return float(row_norms(residuals / self._scale) @ weights)

    def fit(self, patch: Patch, settings: Settings) -> tuple[Expert, Array, Array]:
        """Return the expert, its term in the centred held-out predictions, and its variance."""
        pairs, plan = self._pairs, self._plan

        def shares(rows: Array | slice) -> Array:
            centred = pairs.rows(OUTPUT, rows) / self._unit
            centred -= self.mean
            if patch is not WHOLE:
                centred *= patch.share
            return centred.reshape(len(centred), -1)

        basis, targets, missed = self._compress(shares)
        targets = pairs.merge(targets)
        feature_map = self._sample.within(patch).features(settings.preconditioner)[0]
        feature_basis, features, _ = compress(
            lambda rows: feature_map(pairs.rows(INPUT, rows)), pairs.n_rows
        )
        features = with_remainder(feature_basis, pairs.merge(features), np.zeros(len(targets)))
        holdout = self.holdout
        if plan.n_inducing is None and len(targets) > N_HELD_OUT:
            order, holdout = holdout.moved_last(len(targets))
            features, targets = features[order], targets[order]
        regression = fit_regression(
            settings.kernel,
            settings.nugget,
            features,
            targets,
            n_inducing=plan.n_inducing,
            has_twins=pairs.groups is not None,
            workers=plan.workers,
        )
        residuals, variances = regression.leave_out(holdout, features, targets)
        guesses = basis.decode(targets[holdout.rows] - residuals).reshape(self.truths.shape)
        expert = Expert(feature_map, feature_basis, regression, basis, missed, patch.share)
        return expert, guesses if patch is WHOLE else guesses * patch.share, variances

    def _compress(self, take: Callable[[Array | slice], Array]) -> tuple[Basis, Array, float]:
        """Compress the outputs, without losing a channel that is small only in its units."""
        n_rows, components = self._pairs.n_rows, self._plan.output_components
        if not self._channels:
            return compress(take, n_rows, components)
        scale = np.broadcast_to(self._scale, self.mean.shape).ravel()
        basis, targets, missed = compress(lambda rows: take(rows) / scale, n_rows, components)
        return *rescaled(basis, targets, scale), missed * float(scale.max())


def _patches_to_try(n_pairs: int, meshes: tuple[Mesh, Mesh], plan: Plan) -> int:
    if plan.patches is not None:
        if plan.patches > 1 and not can_split(*meshes):
            raise ValueError(
                "patches need inputs and outputs at points in the same one to three dimensions; "
                f"got {meshes[0]} and {meshes[1]}"
            )
        return plan.patches
    frugal = plan.n_inducing or plan.output_components or plan.kernel == "linear"
    if frugal or plan.preconditioner != "auto" or n_pairs > MAX_PATCHED or not can_split(*meshes):
        return 1
    return 4 if extent(meshes[0]).shape[1] == 1 else 2


def _check_memory(inputs: Array, outputs: Array, n_experts: int, plan: Plan) -> None:
    n_pairs, data = len(inputs), (1 + n_experts) * (inputs.nbytes + outputs.nbytes)
    if plan.n_inducing is not None and plan.n_inducing < n_pairs:
        job = f"a fit with {plan.n_inducing} inducing points"
        require_memory(data + 8 * (1 + 3 * n_experts) * plan.n_inducing**2, job, "lower n_inducing")
    else:
        matrices = 0 if plan.kernel in ("linear", LINEAR) else n_experts
        job = f"an exact fit of {n_pairs} pairs"
        require_memory(data + 8 * matrices * n_pairs**2, job, "set n_inducing, say to 5000")


def _check_symmetries(aligned: float, plain: float) -> None:
    if aligned > max(1.5 * plain, 1e-4):
        warnings.warn(
            f"the held-out error is {aligned:.2%} with the declared symmetries and "
            f"{plain:.2%} without; check their signs, and that a periodic grid omits its "
            "upper end",
            SymmetryWarning,
            stacklevel=5,
        )
