"""What equations and formulas share: their origins, their fewest terms, and how they print."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
from scipy import linalg

from optinfer._typing import Array
from optinfer.graphs.discovery.features import triangular_root
from optinfer.graphs.table import Name

Monomial = tuple[int, ...]


def monomials_of(variables: Sequence[int], degree: int) -> list[Monomial]:
    """Return the products of up to `degree` variables, by rising degree."""
    return [m for k in range(degree + 1) for m in combinations_with_replacement(variables, k)]


def origin_of(middle: float, scale: float) -> float:
    """Return zero, about which polynomials are sparsest, unless powers would then be collinear."""
    return round(middle, -math.floor(math.log10(scale))) if abs(middle) > 30 * scale else 0.0


def fewest_terms(root: Array, free: list[int], leading: int, allowed: float) -> list[int]:
    """Return the fewest columns that give the `leading` one, last, to a squared error `allowed`."""
    allowed += 1e-20 * np.sum(root[:, leading] ** 2)
    kept = np.array([*free, leading])
    while len(kept) > 1:
        r = triangular_root(root[:, kept])
        inverse = linalg.lapack.dtrtri(r[:-1, :-1])[0]
        rises = (inverse @ r[:-1, -1]) ** 2 / (inverse**2).sum(axis=1)
        if rises.min() > (room := allowed - r[-1, -1] ** 2):
            break
        # The least useful term goes, with as many more as together take half the room.
        order = np.argsort(-rises)
        joint = np.cumsum(triangular_root(r[:, [*order, -1]])[-2::-1, -1] ** 2)
        kept = np.delete(kept, order[-max(np.sum(joint <= room / 2), 1) :])
    return list(kept)


def format_terms(
    terms: dict[tuple[Name, ...], float], origins: dict[Name, float], constant_digits: int = 4
) -> str:
    def power(name: Name, exponent: int) -> str:
        base = str(name) if isinstance(name, str | tuple) else f"[{name}]"
        if origin := origins.get(name):
            base = f"({base} {'-' if origin > 0 else '+'} {abs(origin):.15g})"
        return base if exponent == 1 else f"{base}^{exponent}"

    text = ""
    for term, coefficient in terms.items():
        factors = [power(*item) for item in Counter(term).items()]
        size = f"{abs(coefficient):.{4 if term else constant_digits}g}"
        if size != "1" or not factors:
            factors.insert(0, size)
        text += f" {'-' if coefficient < 0 else '+'} {' '.join(factors)}"
    return text[3:] if text[1] == "+" else f"-{text[3:]}"
