"""The equations that the edges stand for, and what their pattern alone says about the noise."""

from typing import NamedTuple

import numpy as np

from optinfer._typing import Array
from optinfer.graphs.completion.edges import Known, Unknown
from optinfer.graphs.table import Name


class Equation(NamedTuple):
    """An edge, or the derivative of one, between variables given by their positions."""

    edge: Known | Unknown
    output: int
    inputs: list[int]
    is_derivative: bool = False


def list_equations(
    columns: list[Name], edges: list[Known | Unknown]
) -> tuple[list[Name], list[Equation]]:
    """Return all variables, the columns first, and the equations between them."""
    position = {name: j for j, name in enumerate(columns)}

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


def check_structure(names: list[Name], equations: list[Equation], missing: Array) -> None:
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


class Roles:
    """Which equations have no noise of their own, and which variables may be measured with error.

    The error of a variable in only one equation is that equation's noise, and needs no level.
    """

    def __init__(self, equations: list[Equation], latent: Array) -> None:
        #: Variables that are never measured.
        self.latent = latent
        outputs = [equation.output for equation in equations]
        involves = np.zeros((len(equations), len(latent)), dtype=bool)
        feeds = np.zeros((len(latent), len(latent)), dtype=bool)
        for row, equation in zip(involves, equations, strict=True):
            row[[equation.output, *equation.inputs]] = True
            feeds[equation.inputs, equation.output] = True
        # An equation is idle if its output is never measured, and leads nowhere.
        idle = np.zeros(len(equations), dtype=bool)
        for _ in equations:
            idle |= (latent & (involves[~idle].sum(axis=0) == 1))[outputs]
        several = ~latent & (involves.sum(axis=0) > 1)
        is_output = np.isin(np.arange(len(latent)), outputs)
        is_linked = involves[~idle].sum(axis=0) > 1
        #: Measured outputs in several equations. For those `checked`, the data can show the error.
        self.shared: Array = several & is_output
        self.checked: Array = self.shared & is_linked
        #: Measured variables in several equations and the output of none, such as time.
        self.roots: Array = several & ~is_output
        for j in range(len(latent)):
            feeds |= np.outer(feeds[:, j], feeds[j])
        #: Outputs that lie on no cycle, and so follow from what comes before them.
        self.derived: Array = is_output & ~feeds.diagonal()
        is_known = np.array([isinstance(equation.edge, Known) for equation in equations])
        is_derivative = np.array([equation.is_derivative for equation in equations])
        #: Equations that define their output: derivatives, and known ones that are idle.
        self.definitions = (idle & is_known) | (is_derivative & (latent | self.shared)[outputs])
        #: The unknown functions whose derivative enters another equation.
        self.trajectories = {e.edge for e in equations if e.is_derivative and is_linked[e.output]}
