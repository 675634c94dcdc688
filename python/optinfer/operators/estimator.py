"""The estimator that users call: checks, changes of mesh, and files."""

import math
import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from optinfer._checks import as_array, as_choice, as_count, as_positive, as_shaped
from optinfer._display import format_fields
from optinfer._labels import Labels, aligned, labels_of
from optinfer._resources import progress_bar, require_memory, resolve_workers
from optinfer._typing import Array
from optinfer.kernels import Constant, Kernel, Measurements, Radial, Sum
from optinfer.kernels.cholesky import report_nugget
from optinfer.kernels.nested import NestedEstimator
from optinfer.kernels.threads import serial_blas
from optinfer.operators import storage
from optinfer.operators.arguments import (
    as_groups,
    as_side,
    column_labels,
    in_training_order,
    transfer_for,
)
from optinfer.operators.channels import find_channels
from optinfer.operators.meshes import (
    Functionals,
    Grid,
    Mesh,
    MeshLike,
    as_mesh,
    mesh_shape,
)
from optinfer.operators.metrics import relative_errors
from optinfer.operators.model import Model
from optinfer.operators.preconditioners import NoPreconditioner, Preconditioner, as_components
from optinfer.operators.symmetries import Symmetry, as_symmetries
from optinfer.operators.training import Plan, train
from optinfer.operators.trajectories import (
    as_trajectories,
    changes_are_small,
    growth_at,
    roll_out,
    step_pairs,
    with_rollout_errors,
)
from optinfer.operators.tuning import KERNELS, PRECONDITIONERS


@dataclass(eq=False, repr=False)
class KernelOperator(NestedEstimator):
    """Learns a map from functions to functions by kernel regression between their measurements.

    If an option is a name or None, the fit chooses its value by cross-validation. If it is an
    object or a number, it is used as given. Fits involve no randomness.

    Parameters
    ----------
    kernel : str or kernels.Kernel
        "auto", "matern", "rational-quadratic", "inverse-multiquadric", "gaussian" or "linear". A
        kernel acts on the preconditioned inputs, centred and scaled to a mean squared norm of one.
        A constant is added to a kernel that is not radial, as an intercept.
    preconditioner : str, NoPreconditioner, PCAPreconditioner or CholeskyPreconditioner
        "auto", "none", "pca" or "cholesky".
    nugget : float, optional
        The regularisation, relative to the kernel's diagonal. It also absorbs noise in the outputs.
    patches : int, optional
        Split each axis into this many overlapping patches, each with its own regression that
        stresses the input nearby. By default about four patches in all are used if they lower the
        error by 5%; they are tried with the "auto" preconditioner on up to 5000 pairs, unless
        `n_inducing` or `output_components` asks for economy.
    symmetries : Shifts, Rotations, Reflections, their names in lower case, or a list of these
        Moves of the input that move the output likewise. Predictions obey them exactly.
    input_mesh, output_mesh : Grid, Points, Functionals or array of points, optional
        Where the training data were measured. Axes of the data beyond the mesh's are channels. The
        default is a `Grid` on the unit box, with both ends, periodic along declared `Shifts`.
    input_kernel, output_kernel : kernels.Radial, optional
        The kernels of the `Recovery` from and onto other meshes.
    output_components : int or float, optional
        Keep this many principal components of the outputs, or this share of their variance, for
        cheaper predictions. By default at most 1e-10 of the variance is dropped.
    n_inducing : int, optional
        Fit on this many inducing points, in time linear in the number of pairs. By default the
        fit is exact, and holds one square matrix with a row for each pair.
    n_tuning : int
        The most pairs on which to tune, and to find the preconditioner's principal components.
    workers : int, optional
        Threads for kernel matrices; by default every core.

    Attributes
    ----------
    kernel_, preconditioner_, nugget_, patches_
        The settings that were used. Pass them as options to repeat the fit without tuning.
    cv_error_ : float
        The mean relative error on up to 256 training pairs, each predicted without its group.
    n_groups_ : int or None
        The number of groups, given or found; None if the pairs were taken to be independent.
    rollout_error_ : ndarray or None
        After `fit_trajectories`, the mean relative error of held-out trajectories after 1, 2, ...
        steps, up to 200.
    norm_ : float
        A lower bound on the true operator's norm; see `error_bound`.
    inference_flops_ : int
        Floating-point operations for one prediction on the training meshes.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), chapter 5.

    Examples
    --------
    This learns to integrate a function that is given at eight points.

    >>> U = np.random.default_rng(0).normal(size=(40, 8))
    >>> operator = KernelOperator().fit(U, U.cumsum(axis=1))
    >>> operator.predict(np.ones(8)).round(3).tolist()
    [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]
    """

    kernel: str | Kernel = "auto"
    _: KW_ONLY
    preconditioner: str | Preconditioner = "auto"
    nugget: float | None = None
    patches: int | None = None
    symmetries: str | Symmetry | Sequence[str | Symmetry] | None = None
    input_mesh: "MeshLike | None" = None
    output_mesh: "MeshLike | None" = None
    input_kernel: Radial | None = None
    output_kernel: Radial | None = None
    output_components: float | None = None
    n_inducing: int | None = None
    n_tuning: int = 1000
    workers: int | None = None

    def fit(self, U: ArrayLike, V: ArrayLike, *, groups: ArrayLike | None = None) -> Self:
        """Tune and fit on inputs `U` and outputs `V`, each of shape ``(n, *grid)``.

        Pairs with one label in `groups`, such as the snapshots of one trajectory, are held out
        together in tuning and in every estimate of the error. By default groups are found from
        the order of the inputs and from their distances.
        """
        rows = labels_of(U, 0) or labels_of(V, 0)
        V, groups = aligned("V", V, rows, 0), aligned("groups", groups, rows, 0)
        inputs, outputs = as_array("U", U), as_array("V", V)
        if min(inputs.ndim, outputs.ndim) < 2 or len(inputs) != len(outputs):
            got = f"{inputs.shape} and {outputs.shape}"
            raise ValueError(f"U and V must have shapes (n, *grid) with the same n; got {got}")
        numbers = None if groups is None else as_groups(groups, len(inputs))
        meshes = self.input_mesh, self.output_mesh
        return self._fit(inputs, outputs, numbers, meshes, (column_labels(U), column_labels(V)))

    def fit_trajectories(self, trajectories: Any) -> Self:
        """Learn the step from each state to the next, and measure how errors grow over many steps.

        Parameters
        ----------
        trajectories : array_like, shape (n, times, *grid), or list of arrays (times, *grid)
            States at evenly spaced times, the same spacing in all. Their lengths may differ. One
            of `input_mesh` and `output_mesh` is enough.

        Examples
        --------
        >>> import numpy as np
        >>> starts = np.random.default_rng(0).normal(size=(10, 1, 3))
        >>> decay = KernelOperator().fit_trajectories(starts * 0.9 ** np.arange(6)[:, None])
        >>> decay.rollout([1.0, 2.0, 3.0], 2).round(3).tolist()
        [[1.0, 2.0, 3.0], [0.9, 1.8, 2.7], [0.81, 1.62, 2.43]]
        """
        given = [as_mesh("mesh", m) for m in (self.input_mesh, self.output_mesh) if m is not None]
        if given and given[0] != given[-1]:
            raise ValueError(f"trajectories need one mesh; got {given[0]} and {given[-1]}")
        mesh = given[0] if given else None
        paths, labels = as_trajectories(trajectories)
        return self._fit(*step_pairs(paths), (mesh, mesh), (labels, labels), paths)

    def _fit(
        self,
        inputs: Array,
        outputs: Array,
        groups: Array | None,
        meshes: tuple[Any, Any],
        labels: tuple[Labels, Labels],
        paths: list[Array] | None = None,
    ) -> Self:
        kernel, preconditioner = self.kernel, self.preconditioner
        if not isinstance(kernel, Kernel):
            as_choice("kernel", kernel, KERNELS)
        elif not isinstance(kernel, Radial) and not _has_constant(kernel):
            kernel = kernel + 1.0
        if preconditioner == "none":
            preconditioner = NoPreconditioner()
        elif not isinstance(preconditioner, Preconditioner):
            as_choice("preconditioner", preconditioner, PRECONDITIONERS)
        channels = find_channels(inputs, meshes[0]), find_channels(outputs, meshes[1])
        symmetries = as_symmetries(self.symmetries)
        if meshes[0] is None and channels[0]:
            # The default grid has an axis for the channels, which are no place to move along.
            space = np.delete(np.arange(inputs.ndim - 1), channels[0]).tolist()
            symmetries = [replace(s, axes=space) if s.axes is None else s for s in symmetries]
        source = as_side("input", inputs, meshes[0], self.input_kernel, symmetries, labels[0])
        target = as_side("output", outputs, meshes[1], self.output_kernel, symmetries, labels[1])
        plan = Plan(
            kernel,
            preconditioner,
            None if self.nugget is None else as_positive("nugget", self.nugget),
            symmetries,
            None if self.patches is None else as_count("patches", self.patches),
            as_components("output_components", self.output_components),
            None if self.n_inducing is None else as_count("n_inducing", self.n_inducing),
            as_count("n_tuning", self.n_tuning, minimum=3),
            resolve_workers(self.workers),
            (source, target),
            channels,
            increments=paths is not None and changes_are_small(inputs, outputs, channels[0]),
        )
        rank = min(len(inputs), plan.n_inducing or len(inputs))
        with serial_blas(len(inputs) * rank * (rank + inputs[0].size + outputs[0].size)):
            model = train(inputs, outputs, groups, plan)
            self._adopt(model if paths is None else with_rollout_errors(model, paths, plan))
        if plan.nugget is not None:
            report_nugget(plan.nugget, self.nugget_)
        return self

    def predict(
        self,
        U: ArrayLike,
        *,
        input_mesh: "MeshLike | Measurements | None" = None,
        output_mesh: "MeshLike | Measurements | None" = None,
        return_std: bool = False,
    ) -> Any:
        """Return the outputs for inputs `U`, of shape ``(n, *grid)``, or for a single input.

        Parameters
        ----------
        U : array_like
        input_mesh, output_mesh : Grid, Points, Functionals, array of points or kernels.Measurements
            How `U` was measured and how to measure the result; by default as in training.
        return_std : bool
            Also return the posterior deviation of each value. Its scale comes from held-out
            errors. It includes any noise in the outputs, but not the error of a change of mesh.
        """
        inputs, single = self._inputs(U, input_mesh)
        model = self._model
        transfer = transfer_for("output", model.output, output_mesh)
        size = math.prod(model.output.shape if transfer is None else mesh_shape(transfer.target))
        job = f"predicting {len(inputs)} outputs"
        require_memory(16.0 * (1 + return_std) * len(inputs) * size, job, "predict in batches")
        with serial_blas(len(inputs) * self.inference_flops_):
            mean = model.predict(inputs, self.workers)
        if transfer is not None:
            mean = transfer(mean)
        if not return_std:
            return mean[0] if single else mean
        with serial_blas(len(inputs) * len(model.experts[0].regression.weights) ** 2):
            std = model.deviation(inputs, transfer, self.workers)
        return (mean[0], std[0]) if single else (mean, std)

    def rollout(self, U: ArrayLike, n_steps: int, *, return_std: bool = False) -> Any:
        """Apply the operator again and again, from states `U` on the training mesh.

        Parameters
        ----------
        U : array_like, shape (n, *grid) or (*grid)
        n_steps : int
        return_std : bool
            Also return a deviation of each value, such that 1.96 of them held 95% of the errors of
            held-out trajectories at that step. It needs `fit_trajectories`. Beyond the steps that
            `rollout_error_` covers, its growth is extrapolated.

        Returns
        -------
        ndarray, shape (n, n_steps + 1, *grid) or (n_steps + 1, *grid)
            The trajectories, each starting with its state in `U`.
        """
        (states, single), n_steps = self._inputs(U, None), as_count("n_steps", n_steps, minimum=0)
        model = self._model
        if model.input.shape != model.output.shape or model.input.mesh != model.output.mesh:
            raise ValueError(
                "a rollout needs inputs and outputs of one shape, on one mesh; this operator maps "
                f"{model.input.shape} to {model.output.shape}"
            )
        if return_std and model.rollout_growth is None:
            raise ValueError("return_std needs an operator that was fitted by fit_trajectories")
        job = f"{len(states)} trajectories of {n_steps} steps"
        require_memory(2 * states.nbytes * (n_steps + 1), job, "roll out in batches")
        mean, std = np.zeros((2, len(states), n_steps + 1, *model.input.shape))
        mean[:, 0], steps = states, roll_out(model, states, return_std, self.workers)
        with (
            serial_blas(len(states) * self.inference_flops_),
            progress_bar(n_steps, "steps") as bar,
        ):
            for step in range(1, n_steps + 1):
                mean[:, step], total = next(steps)
                if return_std:
                    std[:, step] = growth_at(model, step) * total
                bar.update()
        mean, std = (mean[0], std[0]) if single else (mean, std)
        return (mean, std) if return_std else mean

    def error_bound(self, U: ArrayLike, *, norm: float) -> Array:
        """Return a bound on the Euclidean norm of each prediction's error (theorem 5.6.7).

        It holds for every operator that made the training outputs and, less their mean, has at
        most this `norm` in the space of the kernel with its nugget. Data cannot bound that norm
        from above: `norm_` is the least it can be, and a multiple of it is an assumption. `U` and
        the error are on the training meshes.
        """
        inputs, single = self._inputs(U, None)
        if as_positive("norm", norm, allow_zero=True) < self.norm_:
            raise ValueError(f"norm must be at least norm_ = {self.norm_:g}; got {norm}")
        bounds = self._model.error_bound(inputs, norm, self.workers)
        return np.asarray(bounds[0] if single else bounds)

    def score(self, U: ArrayLike, V: ArrayLike) -> float:
        """Return minus the mean relative error, since scikit-learn takes more to be better."""
        inputs, truth = self._pairs(U, V)
        return -float(relative_errors(self.predict(inputs), truth).mean())

    def summary(self) -> str:
        """Return a short table of what was fitted."""
        check_is_fitted(self)
        fields = {
            "maps": f"{self._model.input.shape} to {self._model.output.shape}",
            "kernel": self.kernel_,
            "preconditioner": self.preconditioner_,
            "nugget": self.nugget_,
            "patches an axis": self.patches_,
            "held out": f"{self.n_groups_} groups in turn" if self.n_groups_ else "single pairs",
            "held-out error": f"{100 * self.cv_error_:.3g}%",
            "FLOPs a prediction": f"{self.inference_flops_:,}",
        }
        return format_fields("Kernel operator", fields)

    def plot(self, U: ArrayLike, V: ArrayLike) -> Any:
        """Draw a few inputs, true outputs, predictions and errors; return the figure."""
        from optinfer.plotting.operators import Sites, plot_predictions

        def sites(mesh: Mesh) -> Sites:
            if isinstance(mesh, Functionals):
                return Sites(np.arange(len(mesh.weights))[:, None])
            return Sites(mesh.points, mesh.axes if isinstance(mesh, Grid) else None)

        inputs, truth = self._pairs(U, V)
        mean, std = self.predict(inputs, return_std=True)
        meshes = sites(self._model.input.mesh), sites(self._model.output.mesh)
        return plot_predictions(inputs, truth, mean, std, relative_errors(mean, truth), *meshes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted operator to `path`, as a versioned ``.npz`` archive with no pickle."""
        check_is_fitted(self)
        storage.write(path, self.get_params(deep=False), self._model)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Return the operator that `save` wrote."""
        options, model = storage.read(path)
        operator = cls(**options)
        operator._adopt(model)
        return operator

    def _adopt(self, model: Model) -> None:
        self._model = model
        self.kernel_ = model.experts[0].regression.kernel
        self.preconditioner_ = model.preconditioner
        self.patches_ = model.patches
        self.nugget_ = max(expert.regression.nugget for expert in model.experts)
        self.cv_error_ = model.cv_error
        self.n_groups_ = model.n_groups
        self.rollout_error_ = model.rollout_errors
        self.norm_ = model.norm
        self.inference_flops_ = model.flops

    def _pairs(self, U: ArrayLike, V: ArrayLike) -> tuple[Array, Array]:
        """Return batches of inputs and of true outputs, on the training meshes."""
        inputs, single = self._inputs(U, None)
        V = in_training_order("V", V, self._model.output.labels)
        shape = len(inputs), *self._model.output.shape
        ordered = V if single else aligned("V", V, labels_of(U, 0), 0)
        truth = as_shaped("V", ordered, shape[single:], "to match U")
        return inputs, truth.reshape(shape)

    def _inputs(self, U: ArrayLike, mesh: Any) -> tuple[Array, bool]:
        """Return a batch on the training mesh, and whether `U` was a single function."""
        check_is_fitted(self)
        side = self._model.input
        transfer = transfer_for("input", side, mesh)
        inputs = as_array("U", in_training_order("U", U, side.labels if transfer is None else None))
        shape = side.shape
        if transfer is not None:
            shape = (*mesh_shape(transfer.source), *shape[len(side.mesh.shape) :])
        if shape not in (inputs.shape, inputs.shape[1:]):
            hint = " for this input_mesh"
            if mesh is None:
                hint = "; for data on another mesh, pass input_mesh"
            expected = ", ".join(map(str, shape))
            raise ValueError(f"U must have shape (n, {expected}); got {inputs.shape}{hint}")
        batch = inputs.reshape(-1, *shape)
        return batch if transfer is None else transfer(batch), inputs.shape == shape


def _has_constant(kernel: Kernel) -> bool:
    return isinstance(kernel, Sum) and any(isinstance(part, Constant) for part in kernel.parts)
