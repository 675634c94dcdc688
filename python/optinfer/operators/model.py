"""A fitted operator on its training meshes: features, regression, and the way back to outputs."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from optinfer._typing import Array
from optinfer.kernels import Radial
from optinfer.operators._arrays import blocks, row_norms
from optinfer.operators.alignment import INPUT, Alignment
from optinfer.operators.compression import Basis
from optinfer.operators.meshes import Mesh
from optinfer.operators.preconditioners import FeatureMap, Preconditioner
from optinfer.operators.recovery import choose_kernel
from optinfer.operators.regression import Regression

Transfer = Callable[[Array], Array]


@dataclass(frozen=True)
class Side:
    """The input or the output: its mesh, a few training functions, and the user's kernel if any."""

    mesh: Mesh
    samples: Array
    given_kernel: Radial | None

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one function, with its channels."""
        return self.samples.shape[1:]

    @functools.cached_property
    def kernel(self) -> Radial:
        """The kernel that recovers functions, tuned when another mesh is first asked for."""
        return self.given_kernel or choose_kernel(self.mesh, self.samples)


@dataclass(frozen=True)
class OutputMap:
    """Outputs are ``mean + unit * basis.decode(coordinates)``; `missed` is the training misfit."""

    mean: Array
    unit: float
    basis: Basis
    missed: float

    def offsets(self, coordinates: Array) -> Array:
        """Return outputs less their mean, in units of `unit`."""
        return self.basis.decode(coordinates).reshape(len(coordinates), *self.mean.shape)


@dataclass(frozen=True)
class Model:
    """All that a prediction needs. `errors` are held-out residuals over their deviations."""

    input: Side
    output: Side
    alignment: Alignment | None
    preconditioner: Preconditioner
    feature_map: FeatureMap
    feature_basis: Basis
    regression: Regression
    output_map: OutputMap
    errors: Array
    cv_error: float

    @property
    def flops(self) -> int:
        """The cost of one prediction."""
        stages = self.alignment, self.feature_map, self.feature_basis, self.regression
        total = sum(stage.flops for stage in (*stages, self.output_map.basis) if stage is not None)
        return total + 2 * self.output_map.mean.size

    def predict(self, inputs: Array, workers: int | None) -> Array:
        """Return the posterior mean."""

        def mean(features: Array, poses: Array) -> Array:
            outputs = self.output_map.offsets(self.regression.predict(features, workers))
            outputs *= self.output_map.unit
            outputs += self.output_map.mean
            return outputs if self.alignment is None else self.alignment.move_back(outputs, poses)

        return self._over_poses(mean, inputs)

    def deviation(self, inputs: Array, transfer: Transfer | None, workers: int | None) -> Array:
        """Return the posterior deviation of each output value, after the linear `transfer`."""
        errors = self.output_map.offsets(self.errors)

        def profile(samples: Array) -> Array:
            samples = samples if transfer is None else transfer(samples)
            return np.asarray(self.output_map.unit * np.sqrt(np.mean(samples**2, axis=0)))

        def profiles(poses: Array) -> Array:
            if self.alignment is None:
                return profile(errors)[None]
            if transfer is None:
                repeated = np.broadcast_to(profile(errors), (len(poses), *errors.shape[1:]))
                return np.abs(self.alignment.move_back(repeated, poses))
            distinct, index = np.unique(poses, return_inverse=True)
            moved = (self.alignment.move_back(errors, np.full(len(errors), p)) for p in distinct)
            return np.stack([profile(samples) for samples in moved])[index]

        def deviation(features: Array, poses: Array) -> Array:
            variance = self.regression.spread(features, workers).variance
            return np.asarray((profiles(poses).T * np.sqrt(variance)).T)

        return self._over_poses(deviation, inputs)

    def error_bound(self, inputs: Array, norm: float, workers: int | None) -> Array:
        """Return the bound of theorem 5.6.7, plus what compressing the outputs may add."""

        def bound(features: Array, poses: Array) -> Array:
            _, power, gain = self.regression.spread(features, workers)
            return power * norm + gain * self.output_map.missed * self.output_map.unit

        return self._over_poses(bound, inputs)

    def _features(self, inputs: Array) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            features = self.feature_map(inputs)
            if not row_norms(features).max() < 1e100:
                raise ValueError("U is over 1e100 times larger than the training inputs")
        return with_remainder(self.feature_basis, *self.feature_basis.encode(features))

    def _over_poses(self, job: Callable[[Array, Array], Array], inputs: Array) -> Array:
        """Run `job` on blocks of aligned inputs, and average over poses that tie."""
        width = max(len(self.regression.weights), inputs[0].size, self.output_map.mean.size)
        results = []
        for block in (inputs[rows] for rows in blocks(len(inputs), width)):
            if self.alignment is None:
                results.append(job(self._features(block), np.zeros(len(block), dtype=int)))
                continue
            owners, poses = self.alignment.tied_poses(block)
            total = None
            for part in blocks(len(poses), width):
                aligned = self.alignment.move(block[owners[part]], poses[part], INPUT)
                values = job(self._features(aligned), poses[part])
                if total is None:
                    total = np.zeros((len(block), *values.shape[1:]))
                rows, starts = np.unique(owners[part], return_index=True)
                total[rows] += (
                    values if len(rows) == len(values) else np.add.reduceat(values, starts)
                )
            results.append((np.asarray(total).T / np.bincount(owners)).T)
        return results[0] if len(results) == 1 else np.concatenate(results)


def with_remainder(basis: Basis, coordinates: Array, missed: Array) -> Array:
    """Append the norm that `basis` misses, so that distances to the training inputs stay right."""
    return coordinates if basis.vectors is None else np.column_stack([coordinates, missed])
