"""Linear and quadratic relations as formulas, in the units of the table."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy import linalg

from optinfer.graphs.discovery.features import polynomial_rank, triangular_root
from optinfer.graphs.discovery.polynomials import (
    fewest_terms,
    format_terms,
    monomials_of,
    origin_of,
)
from optinfer.graphs.discovery.samples import Samples
from optinfer.graphs.discovery.whitening import AnyFilter
from optinfer.graphs.table import Name

#: No one reads a longer formula, and its cost would show.
_MAX_TERMS, _MAX_VALUES = 300, 2**24


@dataclass(frozen=True, eq=False, repr=False)
class Formula:
    """A variable as a polynomial of its ancestors, such as ``y = 2 a b - 0.5 c + 3``.

    The coefficients are fitted by least squares, and terms that chance explains are left out.

    Attributes
    ----------
    name
        The variable.
    terms, origins : dict
        As in `Equation`. The indicator of a category is a factor such as ``"[site=north]"``.
    """

    name: Name
    terms: dict[tuple[Name, ...], float]
    origins: dict[Name, float]
    #: The variable's standard deviation, which decides how many digits the constant needs.
    _scale: float = field(repr=False)

    def __repr__(self) -> str:
        digits = 4 + int(math.log10(max(abs(self.terms.get((), 0)) / self._scale, 1)))
        left = format_terms({(self.name,): 1}, {})
        return f"{left} = {format_terms(self.terms, self.origins, digits)}"


def fit_formula(
    table: Samples, target: int, columns: tuple[int, ...], degree: int, filter: AnyFilter | None
) -> Formula | None:
    """Return the formula; None for ranks, categories, too many terms or overflowing units."""
    # The first level of a category is the one from which the others differ.
    kept = [j for j in columns if table.columns[j].levels[:1] != (table.columns[j].level,)]
    n, count, output = table.n_rows, polynomial_rank(degree, len(kept)), table.units[target]
    if output.ranks or table.columns[target].levels:
        return None
    if count > min(_MAX_TERMS, 0.8 * n, max(_MAX_VALUES / n, 30)):
        return None
    units = {j: table.units[j] for j in (*kept, target)}
    origins = {j: origin_of(unit.mean, unit.scale) for j, unit in units.items()}
    x = {j: table.values[j] + (unit.mean - origins[j]) / unit.scale for j, unit in units.items()}
    monomials = monomials_of(kept, degree)
    products = [math.prod((x[j] for j in m), start=np.ones(n)) for m in monomials]
    rows = np.array([*products, x[target]])
    root = triangular_root((rows if filter is None else filter(rows)).T, overwrite=True)
    sizes = np.linalg.norm(root, axis=0)
    free = np.flatnonzero(np.abs(root.diagonal()[:-1]) > 1e-9 * sizes[:-1]).tolist()
    residual = triangular_root(root[:, [*free, count]])[-1, -1]
    # Terms that are zero cost one variance each to leave out, and seldom more than this in all.
    allowed = residual**2 * (1 + (2 * len(free) + 8) / (n - len(free)))
    support = fewest_terms(root, free, count, allowed)
    if len(support) == 1:
        return None
    r = triangular_root(root[:, support])
    terms: dict[tuple[Name, ...], float] = {}
    for k, value in zip(support, linalg.solve_triangular(r[:-1, :-1], r[:-1, -1]), strict=False):
        coefficient = float(value) * output.scale
        for j in monomials[k]:
            coefficient /= units[j].scale
        if not 0 < abs(coefficient) < math.inf:
            return None
        terms[tuple(table.columns[j].label for j in monomials[k])] = coefficient
    if origins[target]:
        terms[()] = terms.get((), 0.0) + origins[target]
    terms = dict(sorted(terms.items(), key=lambda item: -len(item[0])))
    shifted = {table.columns[j].label: origins[j] for j in kept if origins[j]}
    return Formula(table.columns[target].variable, terms, shifted, output.scale)
