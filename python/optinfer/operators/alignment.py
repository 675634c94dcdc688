"""Turns each input to face a template, which makes any regression exactly equivariant.

A pose is an element of the symmetry group: a turn (axes permuted and flipped, signs changed), then
a shift. The regression sees each input in the pose that best matches the template, so it needs to
learn one cell of the input space, however large the group.
"""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.fft

from optinfer._typing import Array
from optinfer.operators._arrays import blocks, magnitude, row_norms
from optinfer.operators.meshes import Grid, Mesh
from optinfer.operators.symmetries import Reflections, Rotations, Shifts, Symmetry

INPUT, OUTPUT = 0, 1
MAX_TURNS = 1024


@dataclass(frozen=True)
class Alignment:
    """A symmetry group acting on two grids, and a template on the first.

    A turn is a signed permutation matrix of d + 2 rows: d axes, then the signs of input and output.
    `steps` is the number of shifts along each axis. Poses are numbered over ``(turns, *steps)``.
    """

    grids: tuple[Grid, Grid]
    turns: Array
    steps: tuple[int, ...]
    template: Array

    @classmethod
    def learn(
        cls, symmetries: Sequence[Symmetry], meshes: tuple[Mesh, Mesh], inputs: Array, scale: Array
    ) -> "Alignment":
        """Build the group, and find a template by aligning and averaging `inputs` in turn.

        Each channel counts in units of its `scale`.
        """
        first, second = meshes
        if not (isinstance(first, Grid) and isinstance(second, Grid)):
            raise ValueError(f"symmetries need two Grid meshes; got {first} and {second}")
        if first.periodic != second.periodic:
            raise ValueError(
                f"symmetries need grids with the same periodic axes; got {first} and {second}"
            )
        grids = first, second
        turns = _close(_generators(symmetries, grids), len(first.shape) + 2)
        inputs = inputs / scale
        inputs /= magnitude(inputs)
        start = inputs[row_norms(inputs - inputs.mean()).argmax()]
        alignment = cls(grids, turns, _steps(symmetries, grids, turns), start)
        for _ in range(6):
            aligned = alignment.move(inputs, alignment.best_poses(inputs, 1)[:, 0], INPUT)
            alignment = dataclasses.replace(alignment, template=aligned.mean(axis=0))
        return dataclasses.replace(alignment, template=alignment.template / (scale / scale.max()))

    @property
    def order(self) -> int:
        """The number of poses."""
        return len(self.turns) * math.prod(self.steps)

    @property
    def flops(self) -> int:
        """The cost of choosing a pose, with 2.5 n log₂ n for a real transform."""
        per_value = 3 + 5 * math.log2(math.prod(self.steps))
        return round(len(self.turns) * self.template.size * per_value)

    def best_poses(self, inputs: Array, count: int) -> Array:
        """Return the `count` best poses of each input, the best first."""
        poses = np.empty((len(inputs), count), dtype=int)
        for rows in blocks(len(inputs), self.order + self.template.size):
            poses[rows] = np.argpartition(-self._scores(inputs[rows]), range(count))[:, :count]
        return poses

    def tied_poses(self, inputs: Array) -> tuple[Array, Array]:
        """Return rows and their best poses. An input that is itself symmetric has several."""
        scores = self._scores(inputs)
        slack = 1e-13 * np.abs(inputs).reshape(len(inputs), -1) @ np.abs(self.template).ravel()
        rows, poses = np.nonzero(scores >= (scores.max(axis=1) - slack)[:, None])
        return rows, poses

    def move(self, values: Array, poses: Array, side: int) -> Array:
        """Return each function of the `side` INPUT or OUTPUT in its pose."""
        turns, *shifts = np.unravel_index(poses, (len(self.turns), *self.steps))
        return self._shift(self._turn_each(values, self.turns, turns, side), shifts, side)

    def move_back(self, outputs: Array, poses: Array) -> Array:
        """Undo `move` on outputs."""
        turns, *shifts = np.unravel_index(poses, (len(self.turns), *self.steps))
        outputs = self._shift(outputs, [-shift for shift in shifts], OUTPUT)
        return self._turn_each(outputs, self.turns.swapaxes(1, 2), turns, OUTPUT)

    def _scores(self, inputs: Array) -> Array:
        """Return the inner product of the template with every pose of every input."""
        turned = (self._turn(inputs, turn, INPUT) for turn in self.turns)
        sliding = [axis + 1 for axis, count in enumerate(self.steps) if count > 1]
        if not sliding:
            return np.column_stack([u.reshape(len(u), -1) @ self.template.ravel() for u in turned])
        others = tuple(axis for axis in range(1, inputs.ndim) if axis not in sliding)
        sizes = [inputs.shape[axis] for axis in sliding]
        strides = [slice(0, None, inputs.shape[k] // self.steps[k - 1]) for k in sliding]
        pattern = scipy.fft.rfftn(self.template[None], axes=sliding)
        spectra = ((scipy.fft.rfftn(u, axes=sliding).conj() * pattern).sum(others) for u in turned)
        scores = (scipy.fft.irfftn(spectrum, sizes)[:, *strides] for spectrum in spectra)
        return np.hstack([score.reshape(len(inputs), -1) for score in scores])

    def _turn(self, values: Array, turn: Array, side: int) -> Array:
        grid, d = self.grids[side], len(self.steps)
        sources = np.abs(turn[:d]).argmax(axis=1)
        values = np.moveaxis(values, (sources + 1).tolist(), range(1, d + 1))
        for axis in np.flatnonzero(turn[:d].sum(axis=1) < 0).tolist():
            values = np.flip(values, axis + 1)
            if grid.periodic[axis]:
                values = np.roll(values, 1, axis + 1)
        return values if turn[d + side, d + side] > 0 else -values

    def _turn_each(self, values: Array, turns: Array, choices: Array, side: int) -> Array:
        turned = np.empty(values.shape)
        for choice in np.unique(choices):
            turned[choices == choice] = self._turn(values[choices == choice], turns[choice], side)
        return turned

    def _shift(self, values: Array, shifts: Sequence[Array], side: int) -> Array:
        for axis, (size, count) in enumerate(zip(self.grids[side].shape, self.steps, strict=True)):
            if count > 1:
                index = (np.arange(size) - shifts[axis][:, None] * (size // count)) % size
                others = [k for k in range(1, values.ndim) if k != axis + 1]
                values = np.take_along_axis(values, np.expand_dims(index, others), axis + 1)
        return values


def _generators(symmetries: Sequence[Symmetry], grids: tuple[Grid, Grid]) -> list[Array]:
    d = len(grids[0].shape)
    generators = []
    for symmetry in symmetries:
        if isinstance(symmetry, Shifts):
            continue
        axes = symmetry._axes_in(d, range(d))
        for grid in grids:
            if not all(grid.periodic[axis] or grid.endpoint[axis] for axis in axes):
                raise ValueError(f"{symmetry} does not map {grid} to itself: it lacks the endpoint")
            kinds = {(grid.shape[axis], grid.periodic[axis]) for axis in axes}
            if isinstance(symmetry, Rotations) and (len(axes) < 2 or len(kinds) > 1):
                raise ValueError(f"{symmetry} needs two or more like axes; got shape {grid.shape}")
        if isinstance(symmetry, Reflections):
            for axis in axes:
                signs = [-1 if k == axis else 1 for k in range(d)]
                generators.append(np.diag([*signs, symmetry.input_sign, symmetry.output_sign]))
        else:
            for i, j in itertools.pairwise(axes):
                generators.append(np.eye(d + 2, dtype=int))
                generators[-1][np.ix_([i, j], [i, j])] = [[0, -1], [1, 0]]
    return generators


def _close(generators: Sequence[Array], size: int) -> Array:
    """Return every product of the generators, the identity first."""
    turns = [np.eye(size, dtype=int)]
    seen = {turns[0].tobytes()}
    for turn in turns:
        for product in (generator @ turn for generator in generators):
            if product.tobytes() not in seen:
                seen.add(product.tobytes())
                turns.append(product)
        if len(turns) > MAX_TURNS:
            raise ValueError(f"symmetries must make at most {MAX_TURNS} rotations and reflections")
    if any(np.array_equal(turn, np.diag([1] * (size - 1) + [-1])) for turn in turns):
        raise ValueError("the symmetries' signs conflict: they make each output its own negative")
    return np.array(turns)


def _steps(
    symmetries: Sequence[Symmetry], grids: tuple[Grid, Grid], turns: Array
) -> tuple[int, ...]:
    periodic = np.array(grids[0].periodic)
    d = len(periodic)
    sliding = np.zeros(d, dtype=bool)
    for symmetry in symmetries:
        if isinstance(symmetry, Shifts):
            axes = symmetry._axes_in(d, np.flatnonzero(periodic).tolist())
            if not axes or not periodic[axes].all():
                raise ValueError(f"{symmetry} needs periodic axes; got {grids[0]}")
            sliding[axes] = True
    # A shift along one axis, turned, is a shift along another.
    sliding = turns[:, :d, :d].any(axis=0) @ sliding
    return tuple(np.where(sliding, np.gcd(grids[0].shape, grids[1].shape), 1).tolist())
