"""Bayesian methods that feed one another, and whether the whole is still Bayesian."""

import functools
import graphlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optinfer._labels import aligned, labels_of
from optinfer._resources import progress_bar
from optinfer._typing import Array, Seed
from optinfer.numerics.decision import coherence
from optinfer.numerics.decision.finite import Discrete
from optinfer.numerics.decision.linear import Conditional, Functionals, submatrix
from optinfer.numerics.decision.method import BayesianMethod, as_normal, as_observed, read_operators
from optinfer.numerics.distributions import Empirical
from optinfer.numerics.sizes import as_size
from optinfer.numerics.user_functions import evaluate


@dataclass(frozen=True, repr=False)
class Coherence:
    """The result of `Pipeline.coherence`. It is true if the pipeline is coherent.

    A pipeline is coherent if each node is independent of the earlier nodes, given its parents.

    Attributes
    ----------
    node : str or None
        The first node for which that fails, or None.
    depends_on : tuple of str
        The earlier nodes that it depends on, although they are not its parents.
    strength : float
        The largest such dependence: a partial correlation for a Gaussian prior, nats for a
        discrete one, and otherwise a covariance of normal scores.
    exact : bool
        False for a Monte Carlo check, which can miss a weak or unusual dependence.
    """

    node: str | None
    depends_on: tuple[str, ...]
    strength: float
    exact: bool

    @property
    def coherent(self) -> bool:
        """Whether no node fails."""
        return self.node is None

    def __bool__(self) -> bool:
        return self.coherent

    def __repr__(self) -> str:
        if self.coherent:
            return "Coherent" if self.exact else "Coherent, as far as a Monte Carlo check can tell"
        others = ", ".join(map(repr, self.depends_on))
        return (
            f"Not coherent: given its parents, {self.node!r} depends on {others} "
            f"(strength {self.strength:.3g})"
        )


class Pipeline:
    """A chain or graph of Bayesian methods that share one prior, each feeding the next.

    A node without parents is a *source*, whose value is observed. Any other node is computed by the
    `BayesianMethod` whose information is its parents, applied to a random draw of each. So the
    uncertainty of each step is passed on. `coherence` checks whether the result is still the true
    posterior.

    Parameters
    ----------
    prior : Kernel, Prior or Discrete
        The prior of the state, as in `BayesianMethod`.
    nodes : mapping
        For each name, the function of the state that the node stands for, in any form that
        `BayesianMethod` takes as a quantity.
    parents : mapping
        For each computed node, the names of the nodes that it is computed from.

    Attributes
    ----------
    graph : dict
        The parents of each node. Parents come before their children.
    sources : tuple of str
        The names of the nodes without parents.

    References
    ----------
    J. Cockayne, M. Girolami, H. C. Lie, C. Oates, T. J. Sullivan and A. Teckentrup, "Bayesian
    probabilistic numerical methods", slides (2018), part 5.

    Examples
    --------
    An integral that is computed from its two halves:

    >>> from optinfer import kernels, numerics
    >>> nodes = {"middle": 0.5, "end": 1.0, "total": numerics.Integral((0, 1))}
    >>> nodes |= {"left": numerics.Integral((0, 0.5)), "right": numerics.Integral((0.5, 1))}
    >>> parents = {"left": ["middle"], "right": ["middle", "end"], "total": ["left", "right"]}
    >>> pipeline = numerics.Pipeline(kernels.Brownian(), nodes, parents)
    >>> total = pipeline({"middle": 1.0, "end": 2.0})["total"]
    >>> print(f"{total.mean:.2f} ± {total.std:.2f}")
    1.00 ± 0.14
    >>> pipeline.coherence()
    Coherent
    """

    def __init__(
        self, prior: Any, nodes: Mapping[str, Any], parents: Mapping[str, Sequence[str]]
    ) -> None:
        self.prior, self.graph = prior, _ordered(nodes, parents)
        self.sources = tuple(name for name, inputs in self.graph.items() if not inputs)
        self._labels = {name: labels_of(nodes[name], 0) for name in self.sources}
        self._linear, operators = read_operators(prior, {repr(n): nodes[n] for n in self.graph})
        if self._linear:
            joined = Functionals.join(operators)
            self._mean, self._cov = joined.mean(), joined.cov(joined)
            shapes = [() if each.scalar else (len(each),) for each in operators]
        else:
            self._operators = dict(zip(self.graph, operators, strict=True))
            probe = prior.sample(3, rng=0)
            shapes = [evaluate(repr(n), f, probe).shape[1:] for n, f in self._operators.items()]
        self._shapes = dict(zip(self.graph, shapes, strict=True))
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])
        self._columns = dict(zip(self.graph, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
        self._width = int(ends[-1])

    def _of(self, names: Sequence[str]) -> Array:
        return np.concatenate([self._columns[name] for name in names])

    def _table(self, states: Array) -> Array:
        """Return the checked values of all nodes, with a row for each state."""
        return np.column_stack([evaluate(repr(n), f, states) for n, f in self._operators.items()])

    def _values(self, names: Sequence[str], states: Array) -> Array:
        return np.column_stack([self._operators[name](states.copy()) for name in names])

    def __call__(
        self,
        observed: Mapping[str, ArrayLike],
        *,
        n_samples: int = 200,
        rng: Seed = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Return the distribution of each computed node, given the value of each source.

        A linear Gaussian pipeline gives an exact `Normal` for each. Any other pipeline passes
        `n_samples` draws from node to node, and gives an `Empirical`. It then calls a method once
        for each distinct input, with the `options`, such as ``delta``. That is slow where computed
        nodes feed a disintegration.
        """
        if not isinstance(observed, Mapping) or set(observed) != set(self.sources):
            got = list(observed) if isinstance(observed, Mapping) else type(observed).__name__
            raise ValueError(f"observed must map the sources {self.sources} to values; got {got}")
        values = np.zeros(self._width)
        for name in self.sources:
            columns = self._columns[name]
            label = f"observed[{name!r}]"
            given = aligned(label, observed[name], self._labels[name], 0)
            values[columns] = as_observed(label, given, len(columns))
        if self._linear:
            return self._propagate(values)
        draws = np.tile(values, (as_size("n_samples", n_samples, 32 * self._width), 1))
        return self._simulate(draws, np.random.default_rng(rng), options)

    def _propagate(self, mean: Array) -> dict[str, Any]:
        # Nodes are in order of age. The sources come first and have no spread, so `cov` leaves out
        # their `known` columns. Their values are checked by a step that is given all of them, which
        # has their factor already, or else at the end.
        sources, outputs = self._of(self.sources), {}
        known = len(sources)
        cov, checked = np.zeros((self._width - known,) * 2), False
        for name in list(self.graph)[len(self.sources) :]:
            own, inputs = self._columns[name], self._of(self.graph[name])
            step = Conditional.within(self._mean, self._cov, inputs, own)
            if not checked and np.array_equal(np.sort(inputs), sources):
                step.require_attainable(mean[inputs])
                checked = True
            mean[own], block, age = step.mean(mean[inputs]), step.cov, own[0] - known
            rows = slice(age, age + len(own))
            if (random := inputs >= known).any():
                gain, parents = step.gain[:, random], inputs[random] - known
                cov[rows, :age] = shared = gain @ submatrix(cov, parents, np.arange(age))
                cov[:age, rows] = shared.T
                block += shared[:, parents] @ gain.T
                np.fill_diagonal(block, np.maximum(block.diagonal(), 0))
            cov[rows, rows] = block
            outputs[name] = as_normal(mean[own], block, not self._shapes[name])
        if not checked:
            given = Conditional.within(self._mean, self._cov, sources, sources[:1])
            given.require_attainable(mean[sources])
        return outputs

    def _simulate(
        self, draws: Array, rng: np.random.Generator, options: dict[str, Any]
    ) -> dict[str, Any]:
        outputs = {}
        for name in list(self.graph)[len(self.sources) :]:
            own, parents = self._columns[name], self.graph[name]
            method = BayesianMethod(
                self.prior, lambda x, names=parents: self._values(names, x), self._operators[name]
            )
            inputs, groups = np.unique(draws[:, self._of(parents)], axis=0, return_inverse=True)
            with progress_bar(len(inputs), name) as bar:
                for group, given in enumerate(inputs):
                    rows = np.flatnonzero(groups.ravel() == group)
                    settings = {"method": "smc", "n_samples": max(512, 8 * len(rows)), **options}
                    try:
                        drawn = method(given, rng=rng, **settings).sample(len(rows), rng=rng)
                    except ValueError as error:
                        raise ValueError(f"at node {name!r}: {error}") from None
                    draws[np.ix_(rows, own)] = drawn.reshape(len(rows), -1)
                    bar.update()
            outputs[name] = Empirical(draws[:, own].reshape(-1, *self._shapes[name]))
        return outputs

    def coherence(self, *, n_draws: int = 20000, rng: Seed = None) -> Coherence:
        """Check that, under the prior, each node depends on earlier ones only through its parents.

        If so, the pipeline gives the same result as one Bayesian method applied to all the sources.
        The check is exact for linear Gaussian pipelines and for discrete priors. Otherwise it uses
        `n_draws` draws from the prior.
        """
        if self._linear:
            dependence = functools.partial(coherence.gaussian_dependence, self._cov)
        elif isinstance(self.prior, Discrete):
            table, mass = self._table(self.prior.values), self.prior.probabilities
            dependence = functools.partial(coherence.finite_dependence, table, mass)
        else:
            size = 32 * (self._width + self.prior.dimension)
            states = self.prior.sample(as_size("n_draws", n_draws, size, minimum=2000), rng=rng)
            dependence = functools.partial(coherence.sampled_dependence, self._table(states))
        names, exact = list(self.graph), self._linear or isinstance(self.prior, Discrete)
        for age, (name, parents) in enumerate(self.graph.items()):
            older = [other for other in names[:age] if other not in parents]
            if not (parents and older):
                continue
            strengths, level = dependence(self._columns[name], self._of(parents), self._of(older))
            if len(failing := self._of(older)[strengths > level]):
                culprits = tuple(n for n in older if np.isin(self._columns[n], failing).any())
                return Coherence(name, culprits, float(strengths.max()), exact)
        return Coherence(None, (), 0.0, exact)

    def plot(self, ax: Any = None, *, coherence: Coherence | None = None) -> Any:
        """Draw the pipeline, and the dependence that a failed `coherence` check found."""
        from optinfer.plotting.numerics import plot_pipeline

        if coherence is None or coherence.node is None:
            return plot_pipeline(self.graph, [], ax)
        return plot_pipeline(self.graph, [(n, coherence.node) for n in coherence.depends_on], ax)

    def __repr__(self) -> str:
        steps = (f"  {name} ← {', '.join(map(str, p))}" for name, p in self.graph.items() if p)
        return "\n".join(["Pipeline", *steps])


def _ordered(
    nodes: Mapping[str, Any], parents: Mapping[str, Sequence[str]]
) -> dict[str, tuple[str, ...]]:
    """Return the parents of each node: sources first, then as given but never before a parent."""
    inputs = {name: (p,) if isinstance(p, str) else tuple(p) for name, p in parents.items()}
    if not any(inputs.values()):
        raise ValueError("parents must give the inputs of at least one node")
    for name in (*inputs, *(parent for group in inputs.values() for parent in group)):
        if name not in nodes:
            raise ValueError(f"parents names {name!r}, which is not one of nodes {list(nodes)}")
    try:
        graphlib.TopologicalSorter(inputs).prepare()
    except graphlib.CycleError as error:
        raise ValueError(f"parents has a cycle: {' → '.join(error.args[1])}") from None
    graph: dict[str, tuple[str, ...]] = {name: () for name in nodes if not inputs.get(name)}
    while len(graph) < len(nodes):
        name = next(n for n in nodes if n not in graph and set(inputs[n]) <= set(graph))
        graph[name] = inputs[name]
    return graph
