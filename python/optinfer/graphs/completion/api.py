"""The function that users call, and its result."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optinfer._checks import as_array, as_instance
from optinfer._display import format_table, listed
from optinfer._labels import aligned
from optinfer._typing import Array
from optinfer.graphs.completion.edges import Known, Unknown
from optinfer.graphs.completion.model import Model, require_room
from optinfer.graphs.completion.process import Function
from optinfer.graphs.completion.solver import solve
from optinfer.graphs.completion.start import first_estimate
from optinfer.graphs.completion.structure import check_structure, list_equations
from optinfer.graphs.completion.uncertainty import standard_errors
from optinfer.graphs.table import Name, named_columns, read_columns, row_labels
from optinfer.kernels import Measurements
from optinfer.kernels.threads import serial_blas


@dataclass(frozen=True, eq=False)
class RecoveredFunction:
    """An unknown function as recovered. Call it with one number or array for each input."""

    inputs: tuple[Name, ...]
    _function: Function = field(repr=False)

    def __call__(self, *values: ArrayLike) -> Array:
        if len(values) != len(self.inputs):
            raise TypeError(f"expected values of {listed(self.inputs)}; got {len(values)}")
        labels = (f"the input {name!r}" for name in self.inputs)
        arrays = np.broadcast_arrays(*map(as_array, labels, values))
        x = np.column_stack([array.ravel() for array in arrays])
        return np.reshape(self._function(Measurements(x)), arrays[0].shape)


@dataclass(frozen=True, eq=False, repr=False)
class Completion:
    """A completed graph.

    Attributes
    ----------
    table : dict
        Every variable's column. Measured entries are unchanged.
    std : dict
        The standard error of each filled entry, as an estimate of the true value; zero where
        measured. It allows for the uncertainty of the functions, of their smoothness and of the
        noise levels. A row with a second solution gets a wide error, but wholly different
        functions that fit as well are not looked for.
    missing : dict
        Which entries were filled in.
    functions : dict
        Each unknown function, by the name of its output.
    noise : list of (name, float)
        For each equation, its output and the estimated standard deviation of its misfit. This
        noise is part of the output, and passes on to whatever the output feeds.
    measurement_noise : dict
        The estimated standard deviation of the errors of measurement, which pass nowhere, for the
        variables where several equations tell them from `noise`.
    n_iterations : int
    """

    table: dict[Name, Array]
    std: dict[Name, Array]
    missing: dict[Name, Array]
    functions: dict[Name, RecoveredFunction]
    noise: list[tuple[Name, float]]
    measurement_noise: dict[Name, float]
    n_iterations: int

    def plot(self) -> Any:
        """Draw each unknown function of one input, with its measured points; return the figure."""
        from optinfer.plotting.graphs import plot_completion

        return plot_completion(self)

    def __repr__(self) -> str:
        rows = [
            [name, gaps.sum(), f"{np.median(self.std[name][gaps]):.2g}" if gaps.any() else "-"]
            for name, gaps in self.missing.items()
        ]
        title = f"Completion with {len(self.functions)} recovered function(s)"
        return format_table(title, ["variable", "filled", "median std"], rows)


@serial_blas()
def complete(
    table: Any,
    edges: Iterable[Known | Unknown],
    *,
    guess: Mapping[Name, ArrayLike] | None = None,
) -> Completion:
    """Recover the unknown functions of a graph, and the missing entries of its table.

    Each unknown function is a Gaussian process. Each edge holds between true values up to noise,
    and measurements may have errors of their own; all levels are estimated. The result is the most
    probable set of functions and entries that a local search finds. Time and memory are linear in
    the rows.

    Parameters
    ----------
    table : DataFrame, dict of columns, or array of shape (rows, columns)
        The measurements, with NaN at the gaps. A variable that is never measured may be left out.
    edges : list of Known and Unknown
        The structure. It may have cycles, and several edges into one variable.
    guess : dict, optional
        A number or a column from which the search for a variable's missing entries starts. Give
        the order of magnitude of any unmeasured variable that is far from one.

    Returns
    -------
    Completion

    Raises
    ------
    ConvergenceError
        If the search does not settle.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), chapter 7.

    Examples
    --------
    >>> x = np.linspace(0, 2, 21)
    >>> y = np.where(x == 1.5, np.nan, x**2)
    >>> result = complete({"x": x, "y": y}, [Unknown("y", "x")])
    >>> print(result.table["y"][15].round(2))
    2.25
    """
    edges = list(edges) if isinstance(edges, Iterable) else [edges]
    if not edges or not all(isinstance(edge, Known | Unknown) for edge in edges):
        raise TypeError(f"edges must be a list of graphs.Known and graphs.Unknown; got {edges!r}")
    columns = named_columns(table)
    measured = read_columns(columns, allow_gaps=True)
    if measured.size == 0:
        raise ValueError("table is empty")
    names, equations = list_equations(list(columns), edges)
    # No function starts with much fewer features than this.
    n_weights = 60 * sum(isinstance(edge, Unknown) for edge in edges)
    require_room(measured.shape[1], len(names), len(equations), n_weights)
    z = np.full((measured.shape[1], len(names)), np.nan)
    z[:, : len(columns)] = measured.T
    missing = np.isnan(z)
    for name, size in zip(names, np.abs(np.nan_to_num(z)).max(axis=0), strict=True):
        if size and not 1e-100 < size < 1e100:
            raise ValueError(f"column {name!r} is of size {size:.1g}; give it units nearer to one")
    check_structure(names, equations, missing)
    if guess is not None:
        _fill_in(guess, names, z, table)

    model, n_iterations = solve(Model.starting_at(equations, first_estimate(z, equations), missing))
    noise, errors = np.split(model.noise, [len(equations)])
    noise = np.where(model.roles.definitions, 0, noise)
    errors = np.where(model.roles.checked | model.roles.roots, errors, 0)
    functions = {}
    for edge, process in model.processes.items():
        function = process.trimmed(model.weights[model.blocks[edge]])
        functions[edge.output] = RecoveredFunction(tuple(edge.sources), function)
    return Completion(
        dict(zip(names, np.where(missing, model.z, z).T.copy(), strict=True)),
        dict(zip(names, standard_errors(model).T.copy(), strict=True)),
        dict(zip(names, missing.T.copy(), strict=True)),
        functions,
        [(names[e.output], float(level)) for e, level in zip(equations, noise, strict=True)],
        {name: float(level) for name, level in zip(names, errors, strict=True) if level},
        n_iterations,
    )


def _fill_in(guess: Mapping[Name, ArrayLike], names: list[Name], z: Array, table: Any) -> None:
    as_instance("guess", guess, Mapping, "a dict from names to values")
    for name, value in guess.items():
        if name not in names:
            raise ValueError(f"guess names {name!r}, but the variables are {listed(names)}")
        value = aligned(f"the guess of {name!r}", value, row_labels(table, value), 0)
        start, j = as_array(f"the guess of {name!r}", value, ndim=(0, 1)), names.index(name)
        if start.size not in (1, len(z)):
            raise ValueError(
                f"the guess of {name!r} must have 1 or {len(z)} values; got {start.size}"
            )
        z[:, j] = np.where(np.isnan(z[:, j]), start, z[:, j])
