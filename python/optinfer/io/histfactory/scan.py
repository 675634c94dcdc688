"""CLs or an upper limit for every hypothesis of a patch set."""

import functools
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from optinfer._checks import as_choice, as_probability, as_real
from optinfer._display import listed
from optinfer._errors import ConvergenceError, OptinferWarning
from optinfer._resources import progress_bar, workers_beside
from optinfer._tasks import map_on_threads
from optinfer._typing import Array, Seed
from optinfer.intervals.limits import CLs, UpperLimit, cls, upper_limit
from optinfer.intervals.limits.exclusion import CALIBRATIONS
from optinfer.intervals.limits.results import COLUMNS
from optinfer.io.histfactory.document import load
from optinfer.io.histfactory.patches import Patch, PatchSet, read_patchset
from optinfer.io.histfactory.workspace import read_histfactory

_Outcome = CLs | UpperLimit | str


@dataclass(frozen=True, eq=False, repr=False)
class Scan:
    """The result of `scan_patchset`. Index it by a patch's name or values for that one's result.

    Attributes
    ----------
    patchset : PatchSet
        The hypotheses that were tested.
    results : dict of CLs or UpperLimit
        The result of each patch, by its name.
    failures : dict of str
        The error message of each patch that failed, by its name.
    """

    patchset: PatchSet
    results: dict[str, CLs | UpperLimit]
    failures: dict[str, str]

    def __getitem__(self, key: Any) -> CLs | UpperLimit:
        if (name := self.patchset[key].name) in self.failures:
            raise ValueError(f"patch {name!r} failed: {self.failures[name]}")
        return self.results[name]

    @property
    def observed(self) -> Array:
        """The observed values (n,), in the order of the patches. NaN where one failed."""
        return self._values()[:, 0]

    @property
    def expected(self) -> Array:
        """The expected values (n, 5)."""
        return self._values()[:, 1:]

    def to_dataframe(self) -> Any:
        """Return a pandas DataFrame with a row for each patch."""
        import pandas as pd

        index = pd.Index([patch.name for patch in self.patchset], name="patch")
        grid = pd.DataFrame([p.values for p in self.patchset], index, list(self.patchset.labels))
        return pd.concat([grid, pd.DataFrame(self._values(), index, COLUMNS)], axis=1)

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the results and their bands along the grid, if only one of its axes varies."""
        from optinfer.plotting.limits import plot_bands

        grid = zip(*(patch.values for patch in self.patchset), strict=True)
        axes = zip(self.patchset.labels, grid, strict=True)
        varied = {label: values for label, values in axes if len(set(values)) > 1}
        if len(varied) != 1:
            raise ValueError(
                f"a plot needs a grid that varies along one axis; got {len(varied)}. "
                "Draw contours from to_dataframe()"
            )
        [(label, values)], first = varied.items(), next(iter(self.results.values()))
        ax = plot_bands(np.array(values), self.observed, self.expected, ax)
        ax.set_xlabel(label, parse_math=False)
        ax.set(ylabel="CLs" if isinstance(first, CLs) else "upper limit", yscale="log")
        ax.legend()
        return ax

    def _values(self) -> Array:
        found = (self.results.get(patch.name) for patch in self.patchset)
        return np.array([[one.observed, *one.expected] if one else [np.nan] * 6 for one in found])

    def __repr__(self) -> str:
        return str(self.to_dataframe())


def scan_patchset(
    workspace: Any,
    patchset: Any,
    *,
    mu: float | None = None,
    confidence_level: float = 0.95,
    calibration: str = "simulated",
    n_draws: int | None = None,
    measurement: str | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    rng: Seed = None,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Scan:
    """Set a CLs upper limit on the parameter of interest, for each signal patch of a set.

    Parameters
    ----------
    workspace : path or dict
        The background-only workspace.
    patchset : path, dict or PatchSet
        The signal hypotheses, as for `read_patchset`.
    mu : float, optional
        If given, CLs is computed at this signal strength instead of a limit. Use ``mu=1`` for an
        exclusion contour.
    confidence_level, calibration, n_draws
        As for `optinfer.intervals.upper_limit`.
    measurement, bounds
        As for `read_histfactory`.
    rng : int or numpy.random.Generator, optional
        The same seed gives the same results for any `workers` or `executor`.
    workers : int, optional
        The number of threads. With an `executor` it is the number in each task, and the default is
        one.
    executor : concurrent.futures.Executor, optional
        Runs one task for each patch, such as Dask's ``client.get_executor()``.

    Returns
    -------
    Scan
        The observed and expected results of every patch.

    Warns
    -----
    OptinferWarning
        If some patches failed. The others keep their results.

    Examples
    --------
    >>> from optinfer import examples, io
    >>> workspace, patchset = examples.search_patchset([130, 170])
    >>> io.scan_patchset(workspace, patchset, calibration="asymptotic").expected.shape
    (2, 5)
    """
    threads = workers_beside(executor, workers)
    as_choice("calibration", calibration, CALIBRATIONS)
    document, patches = load(workspace), read_patchset(patchset)
    patches.patches[0].verify(document)
    each = threads if executor is not None else max(threads // len(patches), 1)
    options: dict[str, Any] = {"calibration": calibration, "n_draws": n_draws, "workers": each}
    if mu is None:
        level = as_probability("confidence_level", confidence_level)
        analyse: Callable[..., CLs | UpperLimit] = functools.partial(
            upper_limit, confidence_level=level, **options
        )
    else:
        analyse = functools.partial(cls, mu=as_real("mu", mu), **options)
    read = functools.partial(read_histfactory, document, measurement=measurement, bounds=bounds)
    task = functools.partial(_analyse_patch, read, analyse)
    items = list(
        zip(patches, np.random.default_rng(rng).integers(2**63, size=len(patches)), strict=True)
    )
    if executor is None:
        outcomes = map_on_threads(task, items, threads, "patches")
    else:
        outcomes = _map_on(executor, task, items)

    named = {patch.name: outcome for patch, outcome in zip(patches, outcomes, strict=True)}
    results = {name: one for name, one in named.items() if not isinstance(one, str)}
    failures = {name: one for name, one in named.items() if isinstance(one, str)}
    if failures:
        message = (
            f"patches {listed(failures)} failed; the first with: {next(iter(failures.values()))}"
        )
        if not results:
            raise ValueError(message)
        warnings.warn(message, OptinferWarning, stacklevel=2)
    return Scan(patches, results, failures)


def _analyse_patch(
    read: Callable[..., Any], analyse: Callable[..., CLs | UpperLimit], item: tuple[Patch, Any]
) -> _Outcome:
    """Return the result, or the cause of a failure."""
    patch, seed = item
    try:
        model, y = read(patch=patch.operations)
        if model.poi is None:
            return "no sample has the measurement's parameter of interest"
        return analyse(model, y, model.poi, rng=seed)
    except (ValueError, ConvergenceError) as error:
        return str(error)


def _map_on(
    executor: Executor, task: Callable[[Any], _Outcome], items: Sequence[Any]
) -> list[_Outcome]:
    outcomes = []
    with progress_bar(len(items), "patches") as bar:
        # An error or Ctrl-C cancels the tasks that have not begun.
        for outcome in executor.map(task, items):
            outcomes.append(outcome)
            bar.update()
    return outcomes
