"""What a study keeps of each replicate."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from optinfer._resources import require_memory
from optinfer._typing import Array

# Checkpoints store these codes, so they never change.
PENDING, COVERED, MISSED, EMPTY, FAILED = range(5)


class Task(NamedTuple):
    """The replicates from `start` up to `stop` of one method at one truth, given by position."""

    method: int
    truth: int
    start: int
    stop: int


class Block(NamedTuple):
    """A finished task, with the message of each replicate that failed.

    `arrays` has "outcome" and, if lengths are kept, "low" and "high", each of shape (functionals,
    replicates).
    """

    task: Task
    arrays: dict[str, Array]
    errors: dict[int, str]


@dataclass(frozen=True)
class Layout:
    """The labels and options of a study, without its outcomes.

    `axes` says, for methods, truths and functionals, whether the user gave several or just one.
    """

    methods: tuple[str, ...]
    truths: tuple[str, ...]
    functionals: tuple[str, ...]
    axes: tuple[bool, bool, bool]
    true_values: tuple[tuple[float, ...], ...]
    confidence_level: float
    alternative: str
    simultaneous: bool
    lengths: bool
    seed: int

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.methods), len(self.truths), len(self.functionals)

    def blank(self, shape: tuple[int, ...], outcome: int) -> dict[str, Array]:
        """Return the arrays of replicates that have no intervals, and all have this `outcome`."""
        ends = {name: np.full(shape, np.nan) for name in ("low", "high") if self.lengths}
        return {"outcome": np.full(shape, outcome, dtype=np.uint8), **ends}


class Records:
    """The `arrays` of all blocks together, of shape (methods, truths, functionals, replicates).

    Each replicate has its own place, so one that arrives twice is still counted once.
    """

    def __init__(self, layout: Layout, n_replicates: int) -> None:
        shape = (*layout.shape, n_replicates)
        require_memory(
            np.prod(shape, dtype=float) * (17 if layout.lengths else 1),
            f"a study of {n_replicates:,} replicates",
            "use fewer, or lengths=False",
        )
        self.arrays = layout.blank(shape, PENDING)
        self.outcome = self.arrays["outcome"]
        self.errors: dict[tuple[int, int, int], str] = {}

    def add(self, block: Block) -> None:
        """Store a block, or the part of it that this study asks for."""
        method, truth, start, stop = block.task
        stop = max(start, min(stop, self.outcome.shape[-1]))
        for name, array in self.arrays.items():
            array[method, truth, :, start:stop] = block.arrays[name][:, : stop - start]
        self.errors |= {(method, truth, i): text for i, text in block.errors.items() if i < stop}

    def pending(self) -> list[Task]:
        """Return the runs of replicates that are still to do."""
        tasks = []
        for method, truth in np.ndindex(self.outcome.shape[:2]):
            waiting = self.outcome[method, truth, 0] == PENDING
            edges = np.flatnonzero(np.diff(waiting, prepend=False, append=False))
            tasks += [Task(method, truth, *run) for run in edges.reshape(-1, 2).tolist()]
        return tasks
