"""Plots of discovered hypergraphs, their pruning curves, and completed graphs."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from optinfer._typing import Array
from optinfer.plotting._axes import literal, subplots

_STYLES = {"linear": ("C0", "-"), "quadratic": ("C1", "--"), "nonlinear": ("C2", "-")}
_MAX_PANELS = 24


class Graph(Protocol):
    """What is drawn of a `graphs.Hypergraph`."""

    @property
    def names(self) -> Sequence[Any]: ...
    @property
    def relations(self) -> Mapping[Any, Any]: ...
    @property
    def edges(self) -> Sequence[tuple[Any, Any, float]]: ...
    @property
    def clusters(self) -> Sequence[tuple[Any, ...]]: ...


class Completed(Protocol):
    """What is drawn of a `graphs.Completion`."""

    @property
    def table(self) -> Mapping[Any, Array]: ...
    @property
    def missing(self) -> Mapping[Any, Array]: ...
    @property
    def functions(self) -> Mapping[Any, Any]: ...


def _spring_layout(linked: Array) -> Array:
    """Place one connected group so that distances on paper follow those along the edges."""
    from scipy.sparse.csgraph import shortest_path

    hops = shortest_path(linked, directed=False, unweighted=True)
    n = len(hops)
    weights = 1 / np.maximum(hops, 1) ** 2 - np.eye(n)
    laplacian_inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights)
    # Stress majorisation, from classical scaling nudged off any symmetry.
    centred = hops**2 - (hops**2).mean(axis=0)
    values, vectors = np.linalg.eigh((centred.mean(axis=1)[:, None] - centred) / 2)
    points: Array = vectors[:, :-3:-1] * np.sqrt(np.maximum(values[:-3:-1], 0))
    points += 0.05 * np.column_stack([np.cos(np.arange(n)), np.sin(np.arange(n))])
    for _ in range(200):
        distances = np.linalg.norm(points[:, None] - points, axis=2)
        pulls = weights * hops / np.maximum(distances, 1e-9)
        points = laplacian_inverse @ (pulls.sum(axis=1)[:, None] * points - pulls @ points)
    points -= points.min(axis=0)
    return points


def _layout(graph: Graph) -> dict[Any, Array]:
    """Pack the connected groups in rows, largest first, and the lone variables after them."""
    pairs = {edge[:2] for edge in graph.edges}
    groups = sorted(graph.clusters, key=len, reverse=True)
    blocks = [_spring_layout(np.array([[(a, b) in pairs for b in g] for a in g])) for g in groups]
    joined = {name for group in groups for name in group}
    groups += [(name,) for name in graph.names if name not in joined]
    blocks += [np.zeros((1, 2))] * (len(groups) - len(blocks))
    sizes = np.array([block.max(axis=0) + 0.8 for block in blocks])
    width = max(sizes[:, 0].max(), 1.5 * math.sqrt(sizes.prod(axis=1).sum()))
    positions: dict[Any, Array] = {}
    left, top, height = 0.0, 0.0, 0.0
    for group, block, size in zip(groups, blocks, sizes, strict=True):
        if left + size[0] > width:
            left, top, height = 0.0, top - height, 0.0
        positions.update(zip(group, block * (1, -1) + (left, top), strict=True))
        left, height = left + size[0], max(height, size[1])
    return positions


def plot_graph(graph: Graph, ax: Any = None) -> Any:
    """Draw an arrow from each ancestor. Its colour shows the kernel, and its width the strength."""
    positions = _layout(graph)
    points = np.array(list(positions.values()))
    if ax is None:
        inches = np.clip(1.2 * np.ptp(points, axis=0) + 1.5, (5, 2.5), 16)
        ax = subplots(figsize=tuple(inches))[1]
    size = 10 if len(positions) <= 40 else 6
    labels = {}
    for name, point in positions.items():
        is_dependent = name in graph.relations and graph.relations[name].ancestors
        box = {"boxstyle": "round", "fc": "0.88" if is_dependent else "white", "ec": "0.3"}
        labels[name] = ax.text(*point, literal(name), ha="center", va="center", size=size, bbox=box)
    for source, target, strength in graph.edges:
        color, style = _STYLES[str(graph.relations[target].kernel)]
        arrow = {
            "arrowstyle": "-|>",
            "connectionstyle": "arc3,rad=0.12",
            "patchA": labels[source].get_bbox_patch(),
            "patchB": labels[target].get_bbox_patch(),
            "linewidth": 0.7 + 1.6 * strength,
            "linestyle": style,
            "color": color,
        }
        ax.annotate("", positions[target], positions[source], arrowprops=arrow, size=size + 2)
    used = {relation.kernel for relation in graph.relations.values()}
    keys = [ax.plot([], [], s, color=c, label=k)[0] for k, (c, s) in _STYLES.items() if k in used]
    if keys:
        ax.legend(handles=keys, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False)
    (left, bottom), (right, top) = points.min(axis=0) - 0.4, points.max(axis=0) + 0.4
    ax.set(xlim=(left, right), ylim=(bottom, top))
    ax.set_axis_off()
    return ax


def _panels(count: int, size: tuple[float, float]) -> tuple[Any, list[Any]]:
    columns = min(count, 3)
    rows = math.ceil(count / columns)
    figsize = size[0] * columns, size[1] * rows
    figure, axes = subplots(rows, columns, squeeze=False, figsize=figsize)
    for ax in axes.flat[count:]:
        ax.remove()
    return figure, list(axes.flat[:count])


def plot_curves(graph: Graph, names: Sequence[Any]) -> Any:
    """Draw how each target's noise ratio and error change as its ancestors are pruned."""
    if not 0 < len(names) <= _MAX_PANELS or not set(names) <= set(graph.relations):
        raise ValueError(f"targets must list 1 to {_MAX_PANELS} targets of the graph; got {names}")
    figure, axes = _panels(len(names), (4.0, 3.2))
    for ax, name in zip(axes, names, strict=True):
        curve = graph.relations[name].curve
        steps = np.arange(len(curve.ancestors))
        band = ax.fill_between(steps, curve.null_low, curve.null_high, color="0.8", lw=2)
        (ratio,) = ax.plot(steps, curve.noise_ratio, "o-", markersize=4)
        chosen = ax.axvline(curve.chosen, color="k", linestyle=":")
        twin = ax.twinx()
        errors = np.maximum(curve.error, 1e-10)
        (error,) = twin.semilogy(steps, errors, "s--", color="C1", markersize=3)
        twin.set_ylabel("error", color="C1")
        ticks = [str(len(left)) for left in curve.ancestors]
        for k, removed in enumerate(curve.removed if len(steps) <= 8 else []):
            ticks[k] += f"\n−{literal(removed[0])}" if len(removed) == 1 else ""
        every = math.ceil(len(steps) / 12)
        ax.set_xticks(steps[::every], ticks[::every], size=8)
        ax.set(
            title=f"{literal(name)} ({curve.kernel})", xlabel="ancestors left", ylim=(-0.05, 1.05)
        )
        ax.set_ylabel("noise ratio", color="C0")
    labels = ["noise ratio", "its 90% band for pure noise", "error", "chosen"]
    columns = 2 * min(len(names), 2)
    figure.legend([ratio, band, error, chosen], labels, loc="outside lower center", ncols=columns)
    return figure


def plot_completion(completion: Completed) -> Any:
    """Draw each recovered function of one input, and the rows where both ends were measured."""
    functions = {name: f for name, f in completion.functions.items() if len(f.inputs) == 1}
    if not functions:
        raise ValueError("there is no unknown function of one input to draw")
    figure, axes = _panels(len(functions), (3.4, 2.6))
    for ax, (name, function) in zip(axes, functions.items(), strict=True):
        (source,) = function.inputs
        x, y = completion.table[source], completion.table[name]
        grid = np.linspace(x.min(), x.max(), 400)
        ax.plot(grid, function(grid), label="recovered")
        seen = ~(completion.missing[source] | completion.missing[name])
        ax.plot(x[seen], y[seen], "k.", markersize=4, label="measured")
        ax.set(xlabel=literal(source), ylabel=literal(name))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure
