"""Simulates replicates and computes their intervals. This is what is sent to a cluster's workers.

Replicate i has the same data and seed in every task. It is also always computed in the same batch,
because BLAS rounds a row differently in a matrix of another size. So the results are identical to
the last bit, however a study is divided, resumed or extended.
"""

import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from optinfer._stopping import check_stop
from optinfer._typing import Array
from optinfer.intervals.arguments import make_request
from optinfer.intervals.coverage.records import (
    COVERED,
    EMPTY,
    FAILED,
    MISSED,
    Block,
    Layout,
    Task,
)
from optinfer.intervals.interval import final_ends
from optinfer.intervals.method import Method, Request
from optinfer.models.base import Model
from optinfer.models.functional import Quantity
from optinfer.models.noise.base import stack_data

# Replicates that share one random stream. Changing it changes the data of every seeded study.
_STREAM = 256
# If this many replicates all raise the same error, it is blamed on the arguments and raised.
_REPEATS_OF_AN_ERROR = 8

# A worker keeps its first copy of the running experiment, with whatever its methods have cached.
_resident: dict[str, "Experiment"] = {}


@dataclass(frozen=True, eq=False)
class Experiment:
    model: Model
    truths: Array
    quantity: Quantity
    methods: list[Method]
    layout: Layout
    workers: int = 1
    batch_sizes: dict[int, int] = field(default_factory=dict)
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def request(self, y: Array, seeds: Callable[[], Array]) -> Request:
        request = make_request(
            self.model,
            self.quantity,
            y,
            confidence_level=self.layout.confidence_level,
            alternative=self.layout.alternative,
            workers=self.workers,
        )
        return replace(request, seeds=seeds, progress=False)

    def pilot(self, method: int) -> tuple[int, Block | None]:
        """Return how many replicates to compute in one call: just one if the method simulates.

        The first replicate is run to find that out. If it did simulate, it was slow, so its result
        is returned too.
        """
        (y, seeds), block, simulates = self.simulate(0, 0, 1), None, False

        def give_seeds() -> Array:
            nonlocal simulates
            simulates = True
            return seeds

        # If it fails, the replicate itself will report it.
        with suppress(Exception):
            block = self._evaluate(Task(method, 0, 0, 1), self.request(y, give_seeds))
        if simulates:
            return 1, block
        compiled = self.request(y, give_seeds).solver.compiled
        work = self.model.n_data * self.model.n_parameters * self.quantity.size
        return int(np.clip(2**20 // work, 1, 512 if compiled else 16)), None

    def simulate(self, truth: int, start: int, stop: int) -> tuple[Array, Array]:
        """Return the replicates' data and seeds. Every truth uses the same random numbers."""
        data, seeds = [], []
        for stream in range(start // _STREAM, (stop - 1) // _STREAM + 1):
            rng = np.random.default_rng([self.layout.seed, stream])
            part = slice(max(start - stream * _STREAM, 0), stop - stream * _STREAM)
            seeds.append(rng.integers(2**63, size=_STREAM)[part])
            data.append(self.model.draw(self.truths[truth], _STREAM, rng)[part])
        return stack_data(data), np.concatenate(seeds)

    def run(self, task: Task) -> Block:
        """Compute the whole batches that hold the task, and return its part of them."""
        size = self.batch_sizes[task.method]
        first = task.start - task.start % size
        batches = (task._replace(start=i, stop=i + size) for i in range(first, task.stop, size))
        blocks = [block for batch in batches for block in self._attempt(batch)]
        part = slice(task.start - first, task.stop - first)
        joined = {name: [block.arrays[name] for block in blocks] for name in blocks[0].arrays}
        arrays = {name: np.hstack(pieces)[:, part] for name, pieces in joined.items()}
        errors = {i: b.errors[i] for b in blocks for i in b.errors if task.start <= i < task.stop}
        return Block(task, arrays, errors)

    def run_remotely(self, task: Task) -> Block:
        if (resident := _resident.get(self.token)) is None:
            _resident.clear()
            resident = _resident[self.token] = self
        return resident.run(task)

    def _compute(self, task: Task) -> Block:
        check_stop()
        y, seeds = self.simulate(task.truth, task.start, task.stop)
        return self._evaluate(task, self.request(y, lambda: seeds))

    def _evaluate(self, task: Task, request: Request) -> Block:
        layout, method = self.layout, self.methods[task.method]
        truth = np.array(layout.true_values[task.truth])
        if not (layout.lengths or layout.simultaneous or request.side):
            return Block(task, {"outcome": _outcome(method.covers(request, truth))}, {})
        ends = final_ends(method, request, simultaneous=layout.simultaneous)
        arrays = {"outcome": _outcome(method.contain(request, ends, truth))}
        if layout.lengths:
            arrays["low"], arrays["high"] = ends.values.T
            arrays["outcome"][np.isnan(arrays["low"])] = EMPTY
        return Block(task, arrays, {})

    def _attempt(self, task: Task) -> list[Block]:
        """Compute a batch. If it fails, halve it repeatedly to isolate the replicates that fail."""
        try:
            return [self._compute(task)]
        except (MemoryError, ImportError, Warning):
            raise
        except Exception as error:
            if isinstance(error, ValueError | TypeError) and self._always_raises(task, error):
                raise
            message = f"{type(error).__name__}: {error}"
        if task.stop - task.start == 1:
            arrays = self.layout.blank((self.quantity.size, 1), FAILED)
            return [Block(task, arrays, {task.start: message})]
        half = (task.start + task.stop) // 2
        return self._attempt(task._replace(stop=half)) + self._attempt(task._replace(start=half))

    def _always_raises(self, task: Task, error: Exception) -> bool:
        for i in range(_REPEATS_OF_AN_ERROR):
            try:
                self._compute(task._replace(start=i, stop=i + 1))
            except Exception as other:
                if str(other) == str(error):
                    continue
            return False
        return True


def _outcome(covered: Array) -> Array:
    return np.where(covered.T, COVERED, MISSED).astype(np.uint8)
