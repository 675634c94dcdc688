"""A fitted operator on its training meshes: features, regression, and the way back to outputs."""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from optinfer._labels import Labels
from optinfer._typing import Array
from optinfer.kernels import Radial
from optinfer.kernels.arrays import label_repeats
from optinfer.operators._arrays import blocks, row_norms
from optinfer.operators.alignment import INPUT, Alignment
from optinfer.operators.compression import Basis
from optinfer.operators.meshes import Mesh
from optinfer.operators.preconditioners import FeatureMap, Preconditioner
from optinfer.operators.recovery import choose_kernel
from optinfer.operators.regression import Regression

Transfer = Callable[[Array], Array]
Placing = Callable[[Alignment, Array, Array], Array]


@dataclass(frozen=True)
class Side:
    """The input or the output: its mesh, a few training functions, and the user's kernel if any."""

    mesh: Mesh
    samples: Array
    given_kernel: Radial | None
    #: The columns of the DataFrame that the functions came in, if they did.
    labels: Labels = None

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one function, with its channels."""
        return self.samples.shape[1:]

    @functools.cached_property
    def kernel(self) -> Radial:
        """The kernel that recovers functions, tuned when another mesh is first asked for."""
        return self.given_kernel or choose_kernel(self.mesh, self.samples)


@dataclass(frozen=True)
class Expert:
    """The regression for one patch, from inputs to its `share` of the centred outputs.

    `missed` is the norm of what `output_basis` loses of the training outputs.
    """

    feature_map: FeatureMap
    feature_basis: Basis
    regression: Regression
    output_basis: Basis
    missed: float
    share: Array

    @property
    def flops(self) -> int:
        """The cost of one prediction."""
        stages = self.feature_map, self.feature_basis, self.regression, self.output_basis
        blending = 2 * self.share.size if self.share.ndim else 0
        return sum(stage.flops for stage in stages) + blending

    def predict(self, inputs: Array, shape: tuple[int, ...], workers: int | None) -> Array:
        """Return this patch's term in the centred outputs, each of the given shape."""
        coordinates = self.regression.predict(self.features(inputs), workers)
        outputs = self.output_basis.decode(coordinates).reshape(-1, *shape)
        return outputs * self.share if self.share.ndim else outputs

    def features(self, inputs: Array) -> Array:
        """Return the inputs as the regression sees them."""
        with np.errstate(over="ignore", invalid="ignore"):
            features = self.feature_map(inputs)
            if not row_norms(features).max() < 1e100:
                raise ValueError("U is over 1e100 times larger than the training inputs")
        return with_remainder(self.feature_basis, *self.feature_basis.encode(features))


@dataclass(frozen=True)
class Model:
    """All that a prediction needs: it is ``mean + unit * (the sum over the experts)``.

    `errors` are held-out residuals over their deviations, in units of `unit`.
    """

    input: Side
    output: Side
    alignment: Alignment | None
    preconditioner: Preconditioner
    patches: int
    experts: tuple[Expert, ...]
    mean: Array
    unit: float
    errors: Array
    cv_error: float
    #: How many groups were held out whole; None if pairs were held out one by one.
    n_groups: int | None = None
    #: Whether the regression gives the change in a step of time, to which the input is added.
    increments: bool = False
    #: For each step of a held-out trajectory: its mean relative error, and the multiple of the
    #: summed deviations of single steps that covers it.
    rollout_errors: Array | None = None
    rollout_growth: Array | None = None

    @property
    def flops(self) -> int:
        """The cost of one prediction."""
        posing = 0 if self.alignment is None else self.alignment.flops
        assembly = (2 + self.increments) * self.mean.size
        return posing + sum(expert.flops for expert in self.experts) + assembly

    @property
    def norm(self) -> float:
        """A lower bound on the norm of the true operator."""
        return self.unit * math.hypot(*(expert.regression.norm for expert in self.experts))

    def predict(self, inputs: Array, workers: int | None) -> Array:
        """Return the posterior mean."""

        def mean(aligned: Array) -> Array:
            terms = (expert.predict(aligned, self.mean.shape, workers) for expert in self.experts)
            outputs: Array = functools.reduce(operator.iadd, terms)
            outputs *= self.unit
            outputs += self.mean
            return outputs

        outputs = self._over_poses(mean, Alignment.move_back, inputs)
        return outputs + inputs if self.increments else outputs

    def deviation(self, inputs: Array, transfer: Transfer | None, workers: int | None) -> Array:
        """Return the posterior deviation of each output value, after the linear `transfer`."""
        errors = self.errors

        def profile(samples: Array) -> Array:
            samples = samples if transfer is None else transfer(samples)
            return np.asarray(self.unit * np.sqrt(np.mean(samples**2, axis=0)))

        def size(aligned: Array) -> Array:
            variances = (e.regression.variance(e.features(aligned), workers) for e in self.experts)
            return np.asarray(np.sqrt(sum(variances)))

        def place(alignment: Alignment, sizes: Array, poses: Array) -> Array:
            if transfer is None:
                return np.abs(alignment.move_back(np.multiply.outer(sizes, profile(errors)), poses))
            distinct, index = np.unique(poses, return_inverse=True)
            moved = (alignment.move_back(errors, np.full(len(errors), p)) for p in distinct)
            return np.asarray(
                (np.stack([profile(samples) for samples in moved])[index].T * sizes).T
            )

        found = self._over_poses(size, place, inputs)
        return np.multiply.outer(found, profile(errors)) if self.alignment is None else found

    def error_bound(self, inputs: Array, norm: float, workers: int | None) -> Array:
        """Return the bound of theorem 5.6.7, plus what compressing the outputs may add."""
        missed = self.unit * math.hypot(*(expert.missed for expert in self.experts))

        def bound(aligned: Array) -> Array:
            # The shares form a tight frame, so the worst patch bounds the whole.
            spreads = [e.regression.spread(e.features(aligned), workers) for e in self.experts]
            power, gain = np.max(spreads, axis=0)
            return np.asarray(power * norm + gain * missed)

        return self._over_poses(bound, lambda alignment, bounds, poses: bounds, inputs)

    def _over_poses(self, evaluate: Transfer, place: Placing, inputs: Array) -> Array:
        """Evaluate blocks of inputs. If they are aligned first, `place` the values by pose."""
        width = max(len(self.experts[0].regression.weights), inputs[0].size, self.mean.size)
        alignment, results = self.alignment, []
        for block in (inputs[rows] for rows in blocks(len(inputs), width)):
            if alignment is None:
                results.append(evaluate(block))
                continue
            owners, poses = alignment.tied_poses(block)
            counts = np.bincount(owners)
            firsts = poses[np.cumsum(counts) - counts]
            values = place(alignment, evaluate(alignment.move(block, firsts, INPUT)), firsts)
            # An input with several best poses gets the mean over them.
            for row in np.flatnonzero(counts > 1):
                others = poses[owners == row][1:]
                for part in (others[run] for run in blocks(len(others), width)):
                    aligned = alignment.move(block[np.full(len(part), row)], part, INPUT)
                    # Many poses may be one function, as all those of a constant are.
                    distinct, copies = label_repeats(aligned.reshape(len(part), -1))
                    found = evaluate(aligned[distinct])[copies]
                    values[row] += place(alignment, found, part).sum(axis=0)
                values[row] /= counts[row]
            results.append(values)
        return results[0] if len(results) == 1 else np.concatenate(results)


def with_remainder(basis: Basis, coordinates: Array, missed: Array) -> Array:
    """Append the norm that `basis` misses, so that distances to the training inputs stay right."""
    return coordinates if basis.vectors is None else np.column_stack([coordinates, missed])
