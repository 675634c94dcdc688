"""Equations that the rows of a table satisfy, whether or not they solve for a variable."""

import functools
import math
import operator
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from optinfer._checks import as_count, as_positive
from optinfer._typing import Array
from optinfer.graphs.discovery.features import (
    chunks,
    median,
    middles_and_spreads,
    polynomial_rank,
    triangular_root,
)
from optinfer.graphs.discovery.polynomials import (
    Monomial,
    fewest_terms,
    format_terms,
    monomials_of,
    origin_of,
)
from optinfer.graphs.discovery.repeats import without_exact_repeats
from optinfer.graphs.table import (
    Name,
    check_size,
    named_columns,
    read_columns,
    refuse_constants,
    select,
)
from optinfer.kernels.threads import serial_blas

_MAX_TERMS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Equation:
    """A polynomial that is zero on the data. Call it with a table to evaluate it.

    Attributes
    ----------
    terms : dict
        The coefficient of each product of variables, in the table's units: ``("x", "x")`` is x²,
        and ``()`` the constant. The first term has coefficient one.
    origins : dict
        A number to subtract first from each variable that lies far from zero.
    distance : float
        The root mean square distance of the rows from the surface, in typical spreads of a column.
    """

    terms: dict[tuple[Name, ...], float]
    origins: dict[Name, float]
    distance: float

    @property
    def variables(self) -> set[Name]:
        """The variables that the equation ties."""
        return {name for term in self.terms for name in term}

    def __call__(self, table: Any) -> Array:
        names = list(self.variables)
        rows = read_columns(select(named_columns(table), names))
        x = {name: row - self.origins.get(name, 0) for name, row in zip(names, rows, strict=True)}
        return np.asarray(sum(c * math.prod(x[k] for k in term) for term, c in self.terms.items()))

    def __repr__(self) -> str:
        return f"{format_terms(self.terms, self.origins)} = 0"


@serial_blas()
def implicit_relations(table: Any, *, degree: int = 2, tolerance: float = 0.05) -> list[Equation]:
    """Find the polynomial equations that hold on a table, such as ``x² + y² = 1``.

    They are the principal components of the polynomial kernel that have almost no variance, in
    row echelon form: each equation has a leading term of its own and few others, and none is a
    multiple of an earlier one.

    Parameters
    ----------
    table : DataFrame, dict of columns, or array of shape (rows, columns)
        Numbers, in at least twice as many distinct rows as there are monomials. Rows with gaps are
        left out.
    degree : int
        The highest degree of an equation.
    tolerance : float
        The largest `Equation.distance`: about the relative noise that is accepted.

    Returns
    -------
    list of Equation
        Lowest degree first; empty if there is none.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), chapter 7.

    Examples
    --------
    >>> angle = np.linspace(0, 6, 50)
    >>> implicit_relations({"x": np.cos(angle), "y": np.sin(angle)})
    [x^2 + y^2 - 1 = 0]
    """
    degree, tolerance = as_count("degree", degree), as_positive("tolerance", tolerance)
    cells = named_columns(table)
    columns, values = list(cells), read_columns(cells, allow_gaps=True)
    if (gaps := np.isnan(values).any(axis=0)).any():
        values = values[:, ~gaps]
    check_size(columns, values.shape[-1])
    refuse_constants(columns, values)
    # A polynomial passes through a few points, however often they are recorded.
    d, n = len(columns), len(without_exact_repeats(values))
    count = polynomial_rank(degree, d)
    if count > min(_MAX_TERMS, n / 2):
        limit = f"at most {_MAX_TERMS} are allowed"
        limit = limit if count > _MAX_TERMS else f"{n} distinct rows are too few for them"
        raise ValueError(
            f"{d} columns have {count} monomials up to degree {degree}, and {limit}; "
            "lower the degree or leave columns out"
        )
    # An order by name makes the choice of leading terms independent of the order of the columns.
    order = sorted(range(d), key=lambda j: str(columns[j]), reverse=True)
    names, x = [columns[j] for j in order], values[order]
    middles, scales = middles_and_spreads(x)
    for name, scale in zip(names, scales.tolist(), strict=True):
        if abs(math.log10(scale)) * degree > 140:
            raise ValueError(
                f"column {name!r} varies by about {scale:.1g}, so the coefficients would overflow; "
                "give it units nearer to one"
            )
    origins = np.array(list(map(origin_of, middles.tolist(), scales.tolist())))
    space = _Polynomials((x - origins[:, None]) / scales[:, None], degree)

    equations = []
    for support, coefficients, distance in space.echelon_form(tolerance):
        monomials = [space.monomials[k] for k in support]
        unscaled = coefficients / [scales[list(m)].prod() for m in monomials]
        terms = {
            tuple(names[j] for j in reversed(monomial)): float(c / unscaled[-1])
            for monomial, c in zip(monomials[::-1], unscaled[::-1], strict=True)
        }
        shifted = {names[j]: float(origins[j]) for m in monomials for j in m if origins[j]}
        equations.append(Equation(terms, shifted, distance))
    return equations


@functools.lru_cache(maxsize=2)
def _algebra(d: int, degree: int) -> tuple[list[Monomial], Array, Array]:
    """Return the monomials by rising degree, their factors padded with d, and their derivatives.

    Entry (j, l, k) of these is the coefficient of monomial l in the derivative of k by variable j.
    """
    monomials = monomials_of(range(d), degree)
    position = {monomial: k for k, monomial in enumerate(monomials)}
    derivatives = np.zeros((d, sum(len(p) < degree for p in monomials), len(monomials)))
    for k, monomial in enumerate(monomials):
        for i, j in enumerate(monomial):
            derivatives[j, position[monomial[:i] + monomial[i + 1 :]], k] += 1
    return monomials, np.array([m + (d,) * (degree - len(m)) for m in monomials]), derivatives


class _Polynomials:
    """The monomials of some variables, by rising degree, and their inner products on the rows."""

    def __init__(self, x: Array, degree: int) -> None:
        (d, n), self.x = x.shape, np.vstack([x, np.ones_like(x[0])])
        self.monomials, self.factors, self.derivatives = _algebra(d, degree)
        m = len(self.monomials)
        # A triangular root of the covariance (7.19) keeps the digits that the matrix would lose.
        self.root = np.zeros((0, m))
        for rows in chunks(n):
            features = self._features(slice(None), rows)
            stacked = np.hstack([self.root.T, features]) if len(self.root) else features
            self.root = triangular_root(stacked.T, overwrite=True)
        lower = self.derivatives.shape[1]
        self.slopes = (self.root[:lower, :lower] @ self.derivatives).reshape(-1, m)

    def _features(self, which: slice | list[int], rows: slice) -> Array:
        """Return some of the monomials, one in each row."""
        return functools.reduce(operator.imul, (self.x[k, rows] for k in self.factors[which].T))

    def echelon_form(self, tolerance: float) -> list[tuple[list[int], Array, float]]:
        """Return the monomials, coefficients and distance of each equation."""
        kept, found, last = list(range(len(self.monomials))), [], 0
        while candidate := self._next_dependent(kept, last, tolerance):
            last, size = candidate
            free = kept[: kept.index(last)]
            # The residual may grow by as much as chance would make it, and a tenth.
            allowed = size**2 * (1.1 + 3 * len(free) / self.x.shape[1])
            support = fewest_terms(self.root, free, last, allowed)
            coefficients, distance, runner_up = self._least_component(support)
            # Among many terms some sum is always small. An equation stands apart from the rest.
            is_isolated = len(support) * distance <= runner_up
            if is_isolated and self._median_distance(support, coefficients) <= tolerance:
                found.append((support, coefficients, distance))
                leading = Counter(self.monomials[last])
                kept = [k for k in kept if k < last or not leading <= Counter(self.monomials[k])]
        return found

    def _next_dependent(
        self, kept: list[int], last: int, tolerance: float
    ) -> tuple[int, float] | None:
        """Return the first monomial after `last` that those before it nearly give, and the rest."""
        r = triangular_root(self.root[:, kept])
        sizes = r.diagonal()
        # Columns after an exact dependence may overflow, but are not looked at.
        with np.errstate(all="ignore"):
            unit = r / np.where(sizes == 0, 1, sizes)[:, None]
            coefficients = linalg.lapack.dtrtri(unit, unitdiag=True)[0]
            np.fill_diagonal(coefficients, 1)
            slopes = np.linalg.norm(self.slopes[:, kept] @ coefficients, axis=0)
        hits = np.flatnonzero((np.array(kept) > last) & (np.abs(sizes) <= tolerance * slopes))
        return (kept[hits[0]], abs(sizes[hits[0]])) if len(hits) else None

    def _least_component(self, support: list[int]) -> tuple[Array, float, float]:
        """Return the polynomial of least variance for its slope, its distance and the next one's.

        Dividing by the slope removes most of the bias that noise gives a plain least variance.
        """
        values = self.root[:, support]
        q, r = np.linalg.qr(np.vstack([values, self.slopes[:, support]]))
        _, sizes, axes = np.linalg.svd(q[: len(values)], full_matrices=False)
        distances = np.append(np.inf, sizes / np.sqrt(np.maximum(1 - sizes**2, 1e-16)))
        return linalg.blas.dtrsv(r, axes[-1]), float(distances[-1]), float(distances[-2])

    def _median_distance(self, support: list[int], coefficients: Array) -> float:
        """A few outliers can make a mean square small, as they do that of x y; not a median."""
        distances = np.empty(self.x.shape[1])
        gradient = self.derivatives[:, :, support] @ coefficients
        for rows in chunks(len(distances)):
            slopes = gradient @ self._features(slice(gradient.shape[1]), rows)
            steepness = np.maximum(np.sqrt(np.einsum("jn,jn->n", slopes, slopes)), 1e-300)
            distances[rows] = np.abs(coefficients @ self._features(support, rows)) / steepness
        return float(median(distances))
