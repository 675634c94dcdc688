"""Runs a coverage study, or reads one from its checkpoint."""

import os
import warnings
from collections.abc import Generator, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

import numpy as np

from optinfer._checks import as_array, as_count, as_probability
from optinfer._errors import OptinferWarning
from optinfer._labels import aligned
from optinfer._resources import draw_seed, progress_bar, workers_beside
from optinfer._typing import Array, Seed
from optinfer.intervals.coverage.checkpoint import Checkpoint, open_checkpoint
from optinfer.intervals.coverage.experiment import Experiment
from optinfer.intervals.coverage.identity import first_difference, identify
from optinfer.intervals.coverage.records import Block, Layout, Records, Task
from optinfer.intervals.coverage.result import CoverageStudy
from optinfer.intervals.coverage.schedule import TaskQueue, run_here, run_on, run_on_threads
from optinfer.intervals.method import Method
from optinfer.intervals.methods.registry import as_method
from optinfer.models.base import Model, structure_of


def coverage_study(
    model: Model,
    x_true: Any,
    h: Any,
    *,
    method: Any = "calibrated",
    confidence_level: float = 0.95,
    n_replicates: int = 1000,
    lengths: bool = True,
    alternative: str = "two-sided",
    simultaneous: bool = False,
    rng: Seed = None,
    workers: int | None = None,
    executor: Executor | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> CoverageStudy:
    """Simulate data at known true parameters, and count how often the intervals cover.

    Run it to check a method on your own model before you rely on it. `worst_case` finds true
    parameters that make a hard test. All methods see the same data, and all truths use the same
    random numbers, so differences between them are more precise than each figure alone.

    Parameters
    ----------
    model : Model
        Any model of `optinfer.models`.
    x_true : array_like (p,) or (t, p), or dict
        The true parameters. For several truths, give one in each row, or ``{label: parameters}``.
    h : array_like (p,) or (k, p), callable or dict
        The quantities of interest, as in `confidence_interval`, or ``{label: weights}``.
    method : str or Method, or a list or dict of them
        The interval methods to compare, as in `confidence_interval`. The keys of a dict label them
        in the table.
    confidence_level : float
        The nominal level, such as 0.95.
    n_replicates : int
        The number of simulated data sets at each truth, including those already in the checkpoint.
    lengths : bool
        If false, only the true value is tested and no endpoints are found, which is faster. An
        interval contains every accepted value, so its coverage is at least the one reported.
    alternative, simultaneous
        As in `confidence_interval`.
    rng : int or numpy.random.Generator, optional
        Seeds the simulations. The same seed gives identical results for any `workers` or
        `executor`. A resumed study uses its checkpoint's seed by default.
    workers : int, optional
        The number of threads. The default is all the cores that this process may use. With an
        `executor` it is the number of threads in each task, and the default is one.
    executor : concurrent.futures.Executor, optional
        Runs the study on other processes or machines. It may be a ``ProcessPoolExecutor``, or
        Dask's ``client.get_executor()``.
    checkpoint : path, optional
        A file in which the results are saved as they arrive. Repeating the call resumes a stopped
        study, and a larger `n_replicates` extends it. The file of a different study is refused.

    Returns
    -------
    CoverageStudy
        The coverage and the mean length for each method, truth and functional.

    Warns
    -----
    OptinferWarning
        If any replicate failed. It counts as not covered, and is listed in ``failures``.

    Examples
    --------
    On the thesis's counterexample, a 68% profile-likelihood interval covers too seldom, while the
    conditional interval is safe:

    >>> from optinfer import examples, intervals
    >>> problem = examples.counterexample(dimension=10, last=10)
    >>> study = intervals.coverage_study(
    ...     problem.model,
    ...     problem.x_true,
    ...     problem.h,
    ...     method=["osb", "conditional"],
    ...     confidence_level=0.68,
    ...     rng=0,
    ... )
    >>> (study.coverage > 0.68).tolist()
    [False, True]
    """
    named = _is_table(model, h)
    quantity = structure_of(model).quantity(list(h.values()) if named else h)
    truth_names, truths, several_truths = _as_truths(model, x_true)
    method_names, methods, several_methods = _as_methods(method)
    n_replicates = as_count("n_replicates", n_replicates)
    threads = workers_beside(executor, workers)
    # One truth at a time, so that its value does not depend on the others by rounding.
    true_values = as_array(
        "h at x_true", [quantity(structure_of(model).whole_point(x[None]))[0] for x in truths]
    )
    layout = Layout(
        methods=method_names,
        truths=truth_names,
        functionals=tuple(map(str, h if named else quantity.names or range(quantity.size))),
        axes=(several_methods, several_truths, not quantity.scalar),
        true_values=tuple(map(tuple, true_values.tolist())),
        confidence_level=as_probability("confidence_level", confidence_level),
        alternative=alternative,
        simultaneous=bool(simultaneous),
        lengths=bool(lengths),
        seed=draw_seed(np.random.default_rng(rng)),
    )
    experiment = Experiment(model, truths, quantity, methods, layout, threads)
    # This checks the remaining arguments, before any file is made.
    ones = structure_of(model).whole_data(np.ones(model.n_data))
    threaded = experiment.request(ones, lambda: np.zeros(1)).solver.compiled
    records = Records(layout, n_replicates)

    with ExitStack() as stack:
        store = None if checkpoint is None else stack.enter_context(open_checkpoint(checkpoint))
        if store is not None:
            experiment = _resume(store, experiment, records, seeded=rng is not None)
        pending = records.pending()
        total = sum(task.stop - task.start for task in pending)
        bar = stack.enter_context(progress_bar(total, "replicates"))
        blocks = stack.enter_context(closing(_compute(experiment, pending, executor, threaded)))
        for block in blocks:
            if store is not None:
                store.add(block)
            records.add(block)
            bar.update(block.task.stop - block.task.start)

    study = CoverageStudy(experiment.layout, records)
    if failures := study.failures:
        warnings.warn(
            f"{len(failures)} replicates failed and count as not covered; the first is number "
            f"{failures[0].replicate} of {failures[0].method}: {failures[0].message}",
            OptinferWarning,
            stacklevel=2,
        )
    return study


def load_coverage_study(checkpoint: str | os.PathLike[str]) -> CoverageStudy:
    """Read a coverage study from its checkpoint, even while it is still running.

    The model is not needed.

    Parameters
    ----------
    checkpoint : path
        A file that `coverage_study` wrote.

    Returns
    -------
    CoverageStudy
        The replicates that have finished so far.

    Examples
    --------
    >>> from optinfer import intervals, models
    >>> model = models.LinearGaussian([[1.0]], sigma=1)
    >>> study = intervals.coverage_study(model, [0], [1], checkpoint="study.sqlite", rng=0)
    >>> intervals.load_coverage_study("study.sqlite").n_replicates
    1000
    """
    os.stat(checkpoint)  # Refuses a missing file, which SQLite would create.
    with open_checkpoint(checkpoint) as store:
        if store.layout is None:
            raise ValueError(f"{store.path} holds no coverage study")
        records = Records(store.layout, store.extent())
        for block in store.blocks():
            records.add(block)
        return CoverageStudy(store.layout, records)


def _resume(
    store: Checkpoint, experiment: Experiment, records: Records, *, seeded: bool
) -> Experiment:
    """Fill `records` from the checkpoint, and return the experiment with the stored seed."""
    layout = experiment.layout
    identity = identify(experiment)
    stored = store.begin(layout, identity)
    differs = first_difference(store.identity, identity)
    for name in ("confidence_level", "alternative", "simultaneous", "lengths"):
        if getattr(stored, name) != getattr(layout, name):
            differs = differs or f"{name}, which was {getattr(stored, name)!r}"
    if seeded and stored.seed != layout.seed:
        differs = differs or "rng (leave it out to use the stored seed)"
    if differs:
        raise ValueError(
            f"{store.path} is the checkpoint of a different study: it has another {differs}"
        )
    for block in store.blocks():
        records.add(block)
    return replace(experiment, layout=replace(layout, seed=stored.seed))


def _compute(
    experiment: Experiment, pending: list[Task], executor: Executor | None, threaded: bool
) -> Generator[Block, None, None]:
    """Yield the blocks as they finish. Closing the generator cancels those that have not begun."""
    sizes, runs = {}, []
    for run in pending:
        if run.method not in sizes:
            sizes[run.method], block = experiment.pilot(run.method)
            if block is not None and block.task == run._replace(stop=1):
                yield block
                run = run._replace(start=1)
        runs += [run] * (run.start < run.stop)
    experiment = replace(experiment, batch_sizes=sizes)
    queue = TaskQueue(runs, sizes, largest=2**17 // experiment.quantity.size)
    if executor is not None:
        yield from run_on(executor, experiment.run_remotely, queue)
    elif experiment.workers == 1 or not threaded:
        yield from run_here(experiment.run, queue)
    else:
        # One thread for each task keeps every core busy. Threads that shared a batch would wait for
        # one another.
        yield from run_on_threads(replace(experiment, workers=1).run, queue, experiment.workers)


def _is_table(model: Model, value: Any) -> bool:
    """Return whether `value` is a dict of named rows, and not one of numbers by parameter."""
    names = set(structure_of(model).space.names)
    return isinstance(value, Mapping) and not (
        value and all(key in names and np.isscalar(item) for key, item in value.items())
    )


def _as_truths(model: Model, x_true: Any) -> tuple[tuple[str, ...], Array, bool]:
    """Return the names of the truths, their parameters, and whether several were given."""
    check = model.space.check_point
    if _is_table(model, x_true):
        if not x_true:
            raise ValueError("x_true is empty")
        labels, rows = x_true.keys(), x_true.values()
    elif isinstance(x_true, Mapping):
        return ("0",), check("x_true", x_true)[None], False
    else:
        x_true = aligned("x_true", x_true, model.space.given_names)
        given = as_array("x_true", x_true, ndim=(0, 1, 2))
        if given.ndim < 2 and (model.n_parameters > 1 or given.size == 1):
            return ("0",), check("x_true", given)[None], False
        labels, rows = x_true.index if hasattr(x_true, "columns") else range(len(given)), given
    points = [check(f"x_true[{label}]", row) for label, row in zip(labels, rows, strict=True)]
    return tuple(map(str, labels)), np.array(points), True


def _as_methods(method: Any) -> tuple[tuple[str, ...], list[Method], bool]:
    several = isinstance(method, Mapping | list | tuple)
    given = method.values() if isinstance(method, Mapping) else method if several else [method]
    methods = [as_method(item) for item in given]
    if not methods:
        raise ValueError("method is empty")
    names = list(map(str, method)) if isinstance(method, Mapping) else [m.name for m in methods]
    unique = (f"{name} #{i}" if names.count(name) > 1 else name for i, name in enumerate(names))
    return tuple(unique), methods, several
