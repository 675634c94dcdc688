"""From pairs to a fitted model: align, merge repeats, tune, compress, fit and validate."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.kernels import Kernel
from optinfer.operators._arrays import magnitude, row_norms, shuffled
from optinfer.operators.alignment import INPUT, OUTPUT, Alignment
from optinfer.operators.compression import compress
from optinfer.operators.model import Model, OutputMap, Side, with_remainder
from optinfer.operators.pairs import Pairs
from optinfer.operators.preconditioners import InputSample, Preconditioner
from optinfer.operators.regression import LINEAR, fit_regression
from optinfer.operators.symmetries import Symmetry, SymmetryWarning
from optinfer.operators.tuning import Objective, Settings, mean_relative, tune


@dataclass(frozen=True)
class Plan:
    """The estimator's options, checked."""

    kernel: str | Kernel
    preconditioner: str | Preconditioner
    nugget: float | None
    symmetries: Sequence[Symmetry]
    output_components: float | None
    n_inducing: int | None
    n_tuning: int
    workers: int | None


def train(inputs: Array, outputs: Array, sides: tuple[Side, Side], plan: Plan) -> Model:
    """Return the model with the least held-out error among those that `plan` allows."""
    _check_memory(inputs, outputs, plan)
    alignment = None
    if plan.symmetries:
        meshes = sides[0].mesh, sides[1].mesh
        alignment = Alignment.learn(plan.symmetries, meshes, inputs[shuffled(len(inputs))[:256]])
    pairs = Pairs(inputs, outputs, alignment)
    chosen = pairs.distinct[shuffled(len(pairs.distinct))[: plan.n_tuning]]
    sample = InputSample(pairs.posed(INPUT, chosen), sides[0].mesh)
    unit = magnitude(outputs)
    objective = Objective(sample, pairs.posed(OUTPUT, chosen) / unit, plan.workers)
    candidates = tune(objective, plan.preconditioner, plan.kernel, plan.nugget)
    if alignment is not None:
        plain = InputSample(inputs[chosen], sample.mesh)
        _check_symmetries(
            objective, Objective(plain, outputs[chosen] / unit, plan.workers), candidates[0]
        )
    if len(chosen) == len(pairs.distinct):
        candidates = candidates[:1]
    elif len(candidates) > 1:
        # More data can reverse a close ranking, but does not rescue a linear model far behind.
        limit = 2 * objective(candidates[0])
        candidates = [s for s in candidates if s.kernel != LINEAR or objective(s) <= limit]

    mean = pairs.mean_output(unit)

    def centred_outputs(rows: Array) -> Array:
        return np.reshape(pairs.rows(OUTPUT, rows) / unit - mean, (len(rows), -1))

    basis, targets, missed = compress(centred_outputs, pairs.n_rows, plan.output_components)
    output_map = OutputMap(np.asarray(mean * unit), unit, basis, missed)
    targets = pairs.merge(targets)
    groups = pairs.held_out(plan.n_inducing)
    truths = pairs.posed(OUTPUT, pairs.distinct[groups[:, 0] // pairs.n_poses]) / unit
    truths = truths.reshape(len(groups), -1)
    dropped = basis.encode(truths - mean.ravel())[1]

    def fit(settings: Settings) -> Model:
        feature_map = sample.features(settings.preconditioner)[0]
        feature_basis, features, _ = compress(
            lambda rows: feature_map(pairs.rows(INPUT, rows)), pairs.n_rows
        )
        features = with_remainder(feature_basis, pairs.merge(features), np.zeros(len(targets)))
        regression = fit_regression(
            settings.kernel,
            settings.nugget,
            features,
            targets,
            n_inducing=plan.n_inducing,
            workers=plan.workers,
        )
        residuals, variances = regression.leave_out(groups, features, targets)
        return Model(
            *sides,
            alignment,
            settings.preconditioner,
            feature_map,
            feature_basis,
            regression,
            output_map,
            errors=residuals / np.sqrt(variances[:, None]),
            cv_error=mean_relative(np.column_stack([residuals, dropped]), row_norms(truths)),
        )

    return min(map(fit, candidates), key=lambda model: model.cv_error)


def _check_memory(inputs: Array, outputs: Array, plan: Plan) -> None:
    n_pairs, data = len(inputs), 2 * (inputs.nbytes + outputs.nbytes)
    n_tuning = min(plan.n_tuning, n_pairs)
    require_memory(data + 8 * 24 * n_tuning**2, f"tuning on {n_tuning} pairs", "lower n_tuning")
    if plan.n_inducing is not None and plan.n_inducing < n_pairs:
        job = f"a fit with {plan.n_inducing} inducing points"
        require_memory(data + 8 * 4 * plan.n_inducing**2, job, "lower n_inducing")
    elif plan.kernel not in ("linear", LINEAR):
        job = f"an exact fit of {n_pairs} pairs"
        require_memory(data + 8 * n_pairs**2, job, "set n_inducing, say to 5000")


def _check_symmetries(aligned: Objective, plain: Objective, settings: Settings) -> None:
    if aligned(settings) > max(1.5 * plain(settings), 1e-4):
        warnings.warn(
            f"the leave-one-out error is {aligned(settings):.2%} with the declared symmetries and "
            f"{plain(settings):.2%} without; check their signs, and that a periodic grid omits its "
            "upper end",
            SymmetryWarning,
            stacklevel=4,
        )
