"""Find which variables of a table are functions of which."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from optinfer._checks import as_choice, as_positive
from optinfer._resources import draw_seed, require_memory, resolve_workers
from optinfer._tasks import map_on_threads
from optinfer._typing import Array, Seed
from optinfer.graphs.discovery.candidates import bundles_for, possible_edges, read_clusters
from optinfer.graphs.discovery.dependence import Judge
from optinfer.graphs.discovery.gaps import search_around_gaps
from optinfer.graphs.discovery.problem import KERNELS, Problem, Workspace
from optinfer.graphs.discovery.pruning import Inflection, Threshold
from optinfer.graphs.discovery.relations import describe, join_levels
from optinfer.graphs.discovery.results import Edge, Hypergraph, Relation
from optinfer.graphs.discovery.samples import Samples, read_samples
from optinfer.graphs.discovery.stepwise import Stepwise
from optinfer.graphs.table import MIN_ROWS, Name, as_names
from optinfer.kernels.threads import serial_blas

Method = Stepwise | Threshold | Inflection
METHODS: dict[str, Method] = {
    "stepwise": Stepwise(),
    "threshold": Threshold(),
    "inflection": Inflection(),
}
_STRONGEST_TIES = Inflection(threshold=1)
_ANY_TIES = Stepwise(max_error=1, min_share=0)
#: If this share of the rows is complete, all targets use those, and share their work.
_NEARLY_ALL = 0.9


@serial_blas()
def discover(
    table: Any,
    *,
    targets: Iterable[Name] | None = None,
    candidates: Iterable[Name] | None = None,
    allowed: Iterable[tuple[Name, Name]] | None = None,
    forbidden: Iterable[tuple[Name, Name]] = (),
    clusters: Iterable[Iterable[Name]] = (),
    groups: Any = None,
    time: Any = None,
    lags: int | Iterable[int] = 0,
    independent: bool = False,
    kernels: str | Sequence[str] = KERNELS,
    method: str | Method = "stepwise",
    gamma: str | float = "auto",
    ranks: bool = False,
    rng: Seed = None,
    workers: int | None = None,
) -> Hypergraph:
    """Find, for each variable of a table, the other variables that it is a function of.

    The relations are functional, not causal: if ``y = 2 x``, each is the other's ancestor. Rows
    that repeat are counted once, and the tests allow for rows that depend on those before them.

    Parameters
    ----------
    table : DataFrame, dict of columns, or array of shape (rows, columns)
        Numbers or categories, in at least 20 rows, perhaps with gaps. An array's columns are named
        0, 1, ...
    targets : list of names, optional
        The variables whose ancestors are sought. By default, all.
    candidates : list of names, optional
        The variables that may be ancestors. By default, all.
    allowed, forbidden : list of (ancestor, target), optional
        The only edges that may be found, and edges that may not.
    clusters : list of lists of names
        Variables that become ancestors together or not at all, and never of one another.
    groups : name or vector, optional
        A label for each row. Rows of one label may depend on one another, as those of one
        trajectory, patient or batch do. A column that is named here, or as `time`, is no variable.
    time : name or vector, optional
        Numbers or dates that order the rows. By default, the only column of dates, an index of
        dates, or else the order of the table.
    lags : int or list of int
        Earlier values of the variables are candidates too, named ``Lag(name, steps)``: those up to
        this many steps back, or those at the listed steps.
    independent : bool
        Take every row as an independent sample, whatever the data suggest.
    kernels : str or list of str
        Those of "linear", "quadratic" and "nonlinear" to try, always in that order.
    method : str, Stepwise, Threshold or Inflection
        "stepwise", or the paper's "threshold" (Algorithm 11) or "inflection" (Algorithm 12). Pass
        an object to set its options.
    gamma : {"auto", "residual", "eigenvalues"} or float
        The noise prior of the noise ratio and the activations: the residual sum of squares, the
        value that spreads the eigenvalues most, or a number. "auto" takes the residual unless the
        kernel can interpolate the rows, and otherwise the second rule's γ, raised to where the
        noise ratio is lowest.
    ranks : bool
        Replace each column by its ranks. This suits noisy, heavy-tailed data, where a few rows
        would otherwise hold most of the variance, but it blurs exact relations.
    rng : int or numpy.random.Generator, optional
        For the draws behind the curves' Z-test. The graph does not depend on it.
    workers : int, optional
        Threads, each taking one target at a time. By default, all cores.

    Returns
    -------
    Hypergraph
        Its `ancestors` maps each target to a set of names.

    Notes
    -----
    Copies, columns that are equal but for units, cannot be told apart. Where one is an ancestor,
    all are listed; their own ancestors are one another, unless those edges are forbidden.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), chapter 7.

    Examples
    --------
    >>> import numpy as np
    >>> a, b, c = np.random.default_rng(0).standard_normal((3, 200))
    >>> graph = discover({"a": a, "b": b, "c": c, "y": 2 * a * b + 3}, targets="y")
    >>> graph["y"].formula
    y = 2 a b + 3
    """
    search = _as_method("method", method)
    wanted = {as_choice("kernels", name, KERNELS) for name in as_names("kernels", kernels)}
    if not (kernels := tuple(kernel for kernel in KERNELS if kernel in wanted)):
        raise ValueError("kernels must name at least one kernel")
    if isinstance(gamma, str):
        as_choice("gamma", gamma, ("auto", "residual", "eigenvalues"))
    else:
        gamma = as_positive("gamma", gamma)
    threads, seed = resolve_workers(workers), draw_seed(np.random.default_rng(rng))

    data = read_samples(table, groups, time, lags, independent, ranks)
    (d, n), complete = data.raw.shape, np.asarray(data.known.all(axis=0))
    is_shared = complete.sum() >= max(_NEARLY_ALL * n, MIN_ROWS)
    # Bytes for each cell of the table, and for each pair of columns in each thread.
    cell, pair = (280, 300) if "nonlinear" in wanted else (32, 60)
    require_memory(
        cell * d * n * (1 if is_shared else threads) + pair * threads * d**2,
        f"discovery on {n} rows of {d} columns",
        'use fewer columns, or kernels=["linear", "quadratic"]',
    )
    sought = _read_targets(data, targets)
    partition = read_clusters(data, clusters)
    possible = possible_edges(data, candidates, allowed, forbidden, partition)
    common = Workspace(data.take(complete)) if complete.sum() >= MIN_ROWS else None

    def search_in(workspace: Workspace, target: int, columns: Array) -> Relation:
        bundles = bundles_for(target, columns, partition, workspace)
        judge = Judge(problem := Problem(workspace, target, bundles, kernels, gamma, seed))
        return describe(problem, judge, search._search(problem, judge))

    @serial_blas()
    def solve(target: int) -> Relation:
        if common and is_shared:
            return search_in(common, target, possible[:, target])
        return search_around_gaps(search_in, data, target, possible[:, target])

    found: dict[Name, list[Relation]] = {}
    for relation in map_on_threads(solve, sought, threads, "targets"):
        found.setdefault(relation.name, []).append(relation)
    relations = {name: join_levels(levels) for name, levels in found.items()}
    used = {name for relation in relations.values() for name in relation.activations}
    names = data.variables(
        [j for j, c in enumerate(data.columns) if not c.lag or c.variable in used]
    )
    return Hypergraph(names, relations, _redundant(common) if common else (), n, data.n_repeats)


class Stages(NamedTuple):
    """The strong relations that form clusters, and the weaker ones between the clusters."""

    within: Hypergraph
    between: Hypergraph

    @property
    def edges(self) -> list[Edge]:
        """The edges within clusters and then those between them, each strongest first."""
        return self.within.edges + self.between.edges


def discover_in_stages(
    table: Any,
    *,
    first: str | Method = _STRONGEST_TIES,
    second: str | Method = _ANY_TIES,
    groups: Any = None,
    time: Any = None,
    independent: bool = False,
    ranks: bool = True,
    rng: Seed = None,
    workers: int | None = None,
) -> Stages:
    """Find clusters with the linear and quadratic kernels, then the relations between them.

    Closely tied variables hide one another's weaker relations. So the second stage seeks each
    variable's ancestors outside its own cluster, with every kernel, and takes clusters whole.

    Parameters
    ----------
    table, groups, time, independent, ranks, rng, workers
        As in `discover`. Ranks are the default here, since the procedure is meant for noisy data.
    first, second : str, Stepwise, Threshold or Inflection
        The method of each stage. By default the first keeps only each variable's strongest ties,
        and the second every significant one, however weak.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), chapter 7.

    Examples
    --------
    >>> u, v, e, f = np.random.default_rng(0).standard_normal((4, 300))
    >>> table = {"u1": u, "u2": u + 0.1 * e, "v1": v, "v2": v + 0.1 * f}
    >>> discover_in_stages(table).within.clusters
    [('u1', 'u2'), ('v1', 'v2')]
    """
    first, second = _as_method("first", first), _as_method("second", second)
    shared: dict[str, Any] = {"ranks": ranks, "rng": np.random.default_rng(rng), "workers": workers}
    shared |= {"groups": groups, "time": time, "independent": independent}
    within = discover(table, kernels=("linear", "quadratic"), method=first, **shared)
    return Stages(within, discover(table, clusters=within.clusters, method=second, **shared))


def _as_method(argument: str, value: str | Method) -> Method:
    return value if isinstance(value, Method) else METHODS[as_choice(argument, value, METHODS)]


def _read_targets(data: Samples, targets: Iterable[Name] | None) -> list[int]:
    present = [j for j, column in enumerate(data.columns) if not column.lag]
    sought = present if targets is None else list(dict.fromkeys(data.indices("targets", targets)))
    if not sought or not set(sought) <= set(present):
        raise ValueError("targets must name at least one column, and no lag")
    return sought


def _redundant(workspace: Workspace) -> tuple[tuple[Name, ...], ...]:
    """Return the variables that linear identities tie."""
    data = workspace.table
    tied = (
        data.variables(group) for group in workspace.redundant if not data.columns[group[0]].lag
    )
    return tuple(names for names in tied if len(names) > 1)
