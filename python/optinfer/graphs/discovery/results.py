"""What discovery returns."""

import itertools
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from optinfer._display import format_table, listed
from optinfer._errors import require
from optinfer._typing import Array
from optinfer.graphs.discovery.formulas import Formula
from optinfer.graphs.discovery.prediction import FittedFunction
from optinfer.graphs.discovery.redundancy import components
from optinfer.graphs.table import Name, as_names


@dataclass(frozen=True, eq=False, repr=False)
class PruningCurve:
    """The steps from many candidate ancestors to none. Each attribute has one entry for a step.

    Attributes
    ----------
    kernel : str
        The kernel of all steps.
    ancestors : tuple of tuple
        The candidates that are left.
    noise_ratio, gamma : ndarray
        V(n) / (V(s) + V(n)), and the γ at which it is taken.
    error : ndarray
        The cross-validated mean squared error, as a share of the variance.
    null_low, null_high, z_score : ndarray
        The Z-test: the 5% and 95% points of the noise ratio of a target that is Gaussian noise,
        and the distance from its mean in standard deviations. Signal makes it negative.
    chosen : int
        The step that gave the result.
    """

    kernel: str
    ancestors: tuple[tuple[Name, ...], ...]
    noise_ratio: Array
    gamma: Array
    error: Array
    null_low: Array
    null_high: Array
    z_score: Array
    chosen: int

    @property
    def removed(self) -> list[tuple[Name, ...]]:
        """The candidates whose removal led to each step."""
        pairs = itertools.pairwise([self.ancestors[0], *self.ancestors])
        return [tuple(name for name in before if name not in after) for before, after in pairs]

    def __repr__(self) -> str:
        header = ["", "ancestors", "noise ratio", "Z", "error", "removed"]
        rows = [
            [
                "chosen" if k == self.chosen else "",
                len(self.ancestors[k]),
                f"{self.noise_ratio[k]:.3f}",
                f"{self.z_score[k]:.3g}",
                _format_error(self.error[k]),
                _join(removed) if len(removed) < 6 else f"{len(removed)} others",
            ]
            for k, removed in enumerate(self.removed)
        ]
        return format_table(f"Pruning curve, {self.kernel} kernel", header, rows)


@dataclass(frozen=True, eq=False, repr=False)
class Relation:
    """What was found for one variable.

    Attributes
    ----------
    name
        The variable.
    activations : dict
        For each ancestor, the share of the signal that involves it. A product of two ancestors
        counts for both, so the shares can add up to more than one.
    kernel : str or None
        "linear", "quadratic" or "nonlinear"; None without ancestors.
    noise_ratio, error, z_score : float
        As in `PruningCurve`, at the chosen step; 1, 1 and 0 without ancestors.
    curve : PruningCurve
    predict : callable
        Maps a table of new rows, which needs only the ancestors, to the variable's values. It is
        the mean for a variable without ancestors, and the likeliest category for a categorical
        one. A row that lacks an ancestor gives NaN, or None for a category.
    formula : Formula or None
        A linear or quadratic relation of a numeric variable, written out. None with ``ranks=True``.
    n_rows : int
        The number of rows on which it was found.
    dependent_rows : bool
        Whether the tests had to allow for dependence between those rows.
    """

    name: Name
    activations: dict[Name, float]
    kernel: str | None
    noise_ratio: float
    error: float
    z_score: float
    curve: PruningCurve
    predict: FittedFunction
    formula: Formula | None
    n_rows: int
    dependent_rows: bool

    @property
    def ancestors(self) -> set[Name]:
        """The variables that this one is a function of."""
        return set(self.activations)

    def __repr__(self) -> str:
        return _format_relations("Relation", [self])


class Edge(NamedTuple):
    """`source` is an ancestor of `target`; `strength` is its share of the target's variance."""

    source: Name
    target: Name
    strength: float


@dataclass(frozen=True, eq=False, repr=False)
class Hypergraph:
    """The variables of a table and the relations among them. ``graph[name]`` is one `Relation`.

    Attributes
    ----------
    names : tuple
        All variables, and then the lags that are ancestors.
    relations : dict
        A `Relation` for each target.
    redundant : tuple of tuple
        Groups of columns that exact linear identities tie, such as a copy or a total.
    n_rows : int
        The number of rows, without repeats.
    n_repeats : int
        The number of rows that were left out because they repeat another.
    """

    names: tuple[Name, ...]
    relations: dict[Name, Relation]
    redundant: tuple[tuple[Name, ...], ...]
    n_rows: int
    n_repeats: int

    def __getitem__(self, name: Name) -> Relation:
        return self.relations[name]

    @property
    def ancestors(self) -> dict[Name, set[Name]]:
        """For each target, the set of its ancestors."""
        return {name: relation.ancestors for name, relation in self.relations.items()}

    @property
    def edges(self) -> list[Edge]:
        """All edges, strongest first: activation times the share of the variance explained."""
        edges = [
            Edge(source, target, activation * max(1 - relation.error, 0))
            for target, relation in self.relations.items()
            for source, activation in relation.activations.items()
        ]
        return sorted(edges, key=lambda edge: -edge.strength)

    @property
    def clusters(self) -> list[tuple[Name, ...]]:
        """The groups of two or more variables that edges connect."""
        position = {name: j for j, name in enumerate(self.names)}
        linked = np.zeros((len(position),) * 2, dtype=bool)
        for edge in self.edges:
            linked[position[edge.source], position[edge.target]] = True
        return [tuple(self.names[j] for j in group) for group in components(linked)]

    def predict(self, table: Any) -> dict[Name, Array]:
        """Return the fitted value of every target that has ancestors, at the rows of `table`."""
        return {name: r.predict(table) for name, r in self.relations.items() if r.activations}

    def to_networkx(self) -> Any:
        """Return a `networkx.DiGraph`.

        Targets carry `kernel`, `noise_ratio` and `error`, and edges `activation` and `strength`.
        """
        graph = require("networkx", "graphs", "to_networkx").DiGraph()
        graph.add_nodes_from(self.names)
        for name, r in self.relations.items():
            if r.activations:
                graph.add_node(name, kernel=r.kernel, noise_ratio=r.noise_ratio, error=r.error)
        for source, target, strength in self.edges:
            activation = self[target].activations[source]
            graph.add_edge(source, target, activation=activation, strength=strength)
        return graph

    def to_dot(self) -> str:
        """Return the graph in Graphviz's language. The style of an edge shows its kernel."""
        node = {name: f"n{j}" for j, name in enumerate(self.names)}
        styles = {"linear": "solid", "quadratic": "dashed", "nonlinear": "dotted"}
        lines = [f'  {node[name]} [label="{_escape(name)}"];' for name in self.names]
        for source, target, strength in self.edges:
            style = f"style={styles[str(self[target].kernel)]}, penwidth={1 + 2 * strength:.2f}"
            lines.append(f"  {node[source]} -> {node[target]} [{style}];")
        return "\n".join(["digraph {", *lines, "}", ""])

    def plot(self, ax: Any = None) -> Any:
        """Draw the graph and return the axes."""
        from optinfer.plotting.graphs import plot_graph

        return plot_graph(self, ax)

    def plot_curves(self, targets: Any = None) -> Any:
        """Draw the pruning curves, by default of the targets with ancestors; return the figure."""
        from optinfer.plotting.graphs import plot_curves

        if targets is None:
            targets = [name for name, found in self.ancestors.items() if found] or self.relations
        return plot_curves(self, as_names("targets", targets))

    def summary(self) -> str:
        """Return the table that the graph prints as, never shortened."""
        return self._format(len(self.relations))

    def __repr__(self) -> str:
        return self._format(40)

    def _format(self, max_rows: int) -> str:
        title = f"Hypergraph of {len(self.names)} variables, from {self.n_rows} rows"
        lines = [_format_relations(title, self.relations.values(), max_rows)]
        if self.n_repeats:
            lines.append(f"repeated rows, left out: {self.n_repeats}")
        if dependent := [name for name, r in self.relations.items() if r.dependent_rows]:
            lines.append(f"dependent rows, allowed for in the tests of: {listed(dependent)}")
        lines += [f"redundant (an exact linear identity): {_join(g)}" for g in self.redundant]
        return "\n".join(lines)


def _format_relations(title: str, relations: Collection[Relation], max_rows: int = 40) -> str:
    rows = [
        [r.name, r.kernel, f"{r.noise_ratio:.3f}", _format_error(r.error), _join(r.activations)]
        if r.activations
        else [r.name, "-", "-", "-", "none"]
        for r in relations
    ]
    header = ["variable", "kernel", "noise ratio", "error", "ancestors"]
    formulas = [repr(r.formula) for r in relations if r.formula and len(relations) <= max_rows]
    return "\n".join([format_table(title, header, rows, max_rows=max_rows), *formulas])


def _format_error(error: float) -> str:
    return "<1e-10" if error < 1e-10 else f"{error:.3g}"


def _join(names: Iterable[Name]) -> str:
    return ", ".join(map(str, names))


def _escape(name: Name) -> str:
    """Graphviz reads backslashes and HTML entities even in quoted labels."""
    return str(name).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
