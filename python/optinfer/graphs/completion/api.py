"""The function that users call, its starting point and its result."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optinfer._checks import as_array
from optinfer._display import format_table
from optinfer._typing import Array
from optinfer.graphs.completion.edges import Known, Mode, Unknown
from optinfer.graphs.completion.solver import Equation, Solver
from optinfer.graphs.completion.uncertainty import standard_errors
from optinfer.graphs.table import Name, list_names, named_columns, read_columns
from optinfer.kernels.threads import serial_blas


@dataclass(frozen=True, eq=False)
class RecoveredFunction:
    """An unknown function as recovered. Call it with one number or array for each input."""

    inputs: tuple[Name, ...]
    _modes: list[Mode] = field(repr=False)

    def __call__(self, *values: ArrayLike) -> Array:
        if len(values) != len(self.inputs):
            raise TypeError(f"expected values of {list_names(self.inputs)}; got {len(values)}")
        arrays = np.broadcast_arrays(*map(as_array, map(str, self.inputs), values))
        x = np.column_stack([array.ravel() for array in arrays])
        return np.reshape(sum(mode(x) for mode in self._modes), arrays[0].shape)


@dataclass(frozen=True, eq=False, repr=False)
class Completion:
    """A completed graph.

    Attributes
    ----------
    table : dict
        Every variable's column. Measured entries are unchanged.
    std : dict
        The standard error of each entry; zero where measured. It allows for the uncertainty of
        the functions, of their smoothness and of the noise levels. It describes one solution, and
        says nothing of others far from it.
    missing : dict
        Which entries were filled in.
    functions : dict
        Each unknown function, by the name of its output.
    noise : list of (name, float)
        For each equation, its output and the estimated standard deviation of its misfit.
    n_iterations : int
    """

    table: dict[Name, Array]
    std: dict[Name, Array]
    missing: dict[Name, Array]
    functions: dict[Name, RecoveredFunction]
    noise: list[tuple[Name, float]]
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

    Each unknown function is a Gaussian process, and each edge holds up to noise whose level is
    estimated. The result is the most probable set of functions and entries that a local search
    finds. Time and memory are linear in the rows.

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
    """
    edges = list(edges) if isinstance(edges, Iterable) else [edges]
    if not edges or not all(isinstance(edge, Known | Unknown) for edge in edges):
        raise TypeError(f"edges must be a list of graphs.Known and graphs.Unknown; got {edges!r}")
    columns = named_columns(table)
    measured = read_columns(columns, columns, allow_gaps=True)
    if measured.size == 0:
        raise ValueError("table is empty")
    names, equations = _equations(list(columns), edges)
    z = np.full((measured.shape[1], len(names)), np.nan)
    z[:, : len(columns)] = measured.T
    missing = np.isnan(z)
    _check_structure(names, equations, missing)
    for name, value in (guess or {}).items():
        if name not in names:
            raise ValueError(f"guess names {name!r}, but the variables are {list_names(names)}")
        start, j = as_array(f"the guess of {name!r}", value, ndim=(0, 1)), names.index(name)
        if start.size not in (1, len(z)):
            raise ValueError(
                f"the guess of {name!r} must have 1 or {len(z)} values; got {start.size}"
            )
        z[:, j] = np.where(missing[:, j], start, z[:, j])

    solver = Solver(names, equations, _first_estimate(z, equations), missing)
    n_iterations = solver.solve()
    return Completion(
        dict(zip(names, np.where(missing, solver.z, z).T.copy(), strict=True)),
        dict(zip(names, standard_errors(solver).T.copy(), strict=True)),
        dict(zip(names, missing.T.copy(), strict=True)),
        {e.output: RecoveredFunction(tuple(e.sources), m) for e, m in solver.functions.items()},
        [(names[j], float(level)) for j, level in zip(solver.outputs, solver.noise, strict=True)],
        n_iterations,
    )


def _equations(
    names: list[Name], edges: list[Known | Unknown]
) -> tuple[list[Name], list[Equation]]:
    position = {name: j for j, name in enumerate(names)}

    def index(name: Name) -> int:
        return position.setdefault(name, len(position))

    equations, unknown = [], set()
    for edge in edges:
        inputs = list(map(index, edge.sources))
        equations.append(Equation(edge, index(edge.output), inputs))
        if isinstance(edge, Unknown):
            if edge.output in unknown:
                raise ValueError(f"{edge.output!r} is the output of two unknown functions")
            unknown.add(edge.output)
            if edge.derivative is not None:
                equations.append(Equation(edge, index(edge.derivative), inputs, True))
    return list(position), equations


def _check_structure(names: list[Name], equations: list[Equation], missing: Array) -> None:
    """Refuse variables about which the graph plainly says nothing, as after a misspelt name."""
    for j in np.flatnonzero(missing.any(axis=0)):
        using = [e for e in equations if j in (e.output, *e.inputs)]
        if not using:
            raise ValueError(f"column {names[j]!r} has gaps, but no edge involves it")
        if missing[:, j].all() and all(isinstance(e.edge, Unknown) for e in using):
            edge = using[0].edge
            has_rate = isinstance(edge, Unknown) and edge.derivative is not None
            if len(using) == 1 and not (has_rate and using[0].output == j):
                raise ValueError(
                    f"{names[j]!r} is never measured, and only one unknown function involves it, "
                    "so nothing determines it; is the name misspelt?"
                )


def _first_estimate(z: Array, equations: list[Equation]) -> Array:
    """Fill the gaps by passing values along the edges, and what is left with means."""
    z = z.copy()
    for last_resort in (False, True):
        if last_resort:
            # One rather than zero, so that a product of two unmeasured variables has a slope.
            for column in z.T:
                gaps = np.isnan(column)
                column[gaps] = 1.0 if gaps.all() else column[~gaps].mean()
        for equation in equations * len(equations):
            edge, output, inputs, _ = equation
            ready = np.isfinite(z[:, inputs].sum(axis=1))
            if (wanted := ready & np.isnan(z[:, output])).any():
                if isinstance(edge, Known):
                    values = edge(z[wanted][:, inputs])
                elif np.isnan(z[:, output]).all() or any(output in e.inputs for e in equations):
                    values = _interpolate(equation, equations, z, ready)[wanted]
                else:
                    continue  # Nothing depends on this variable, so any start will do.
                z[wanted, output] = np.where(np.isfinite(values), values, np.nan)
    return z


def _interpolate(equation: Equation, equations: list[Equation], z: Array, ready: Array) -> Array:
    """Return the values of an unknown function fitted by itself to the rows that are complete."""
    edge, output, inputs, _ = next(e for e in equations if e.edge == equation.edge)
    values, complete = np.full(len(z), np.nan), ready & np.isfinite(z[:, output])
    if complete.sum() >= 3:
        rows = z[complete][:, [*inputs, output]]
        alone = Equation(edge, len(inputs), list(range(len(inputs))))
        solver = Solver([*edge.sources, edge.output], [alone], rows, np.zeros(rows.shape, bool))
        solver.solve()
        values[ready] = equation.evaluate(solver.functions, z[ready][:, inputs])
    return values
