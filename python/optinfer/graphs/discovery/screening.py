"""Cheap tests of which unused columns could explain the residual of a fit."""

from functools import reduce

import numpy as np
from scipy import special

from optinfer._typing import Array
from optinfer.graphs.discovery.features import chunks, median
from optinfer.graphs.discovery.fits import FeatureFit
from optinfer.graphs.discovery.problem import DEGREES, Workspace
from optinfer.graphs.discovery.significance import residual_scores

# How many smooth functions of a column are tried alone, and how many in products with another's.
_ALONE, _PAIRED = 8, 3


def _smooth_probes(workspace: Workspace) -> Array:
    """Return orthonormal functions of each column, with shape (columns, functions, rows)."""
    d, n = workspace.table.values.shape
    probes = np.zeros((d, _ALONE, n))
    for probe, x in zip(probes, workspace.table.values, strict=True):
        ranks = residual_scores(x)
        count = min(_ALONE, len(np.unique(ranks)) - 1)
        basis = np.linalg.qr(np.polynomial.legendre.legvander(ranks, count))[0]
        probe[:count] = np.sqrt(n) * basis.T[1:]
    return probes


def _as_deviate(statistic: Array, freedom: int) -> Array:
    """Return a chi-squared statistic as a normal deviate, by Wilson and Hilferty's cube root."""
    variance = 2 / (9 * freedom)
    deviates: Array = (np.cbrt(statistic / freedom) - 1 + variance) / np.sqrt(variance)
    return deviates


def _test_singles(scores: Array, probes: Array, fit: FeatureFit | None) -> Array:
    """Test each column by itself, crediting it only with what `fit` cannot already express."""
    d, count, n = probes.shape
    flat = probes.reshape(-1, n)
    lengths = n if fit is None else np.maximum(n - fit.explained(flat), 1e-3 * n)
    squares = ((flat @ scores) ** 2 / lengths).reshape(d, count) / np.mean(scores**2)
    return reduce(np.maximum, (_as_deviate(squares[:, :k].sum(axis=1), k) for k in {1, count}))


def _test_pairs(scores: Array, probes: Array) -> Array:
    """Test each product of two columns. For linear probes these are the terms of (7.82)."""
    d, count, n = probes.shape
    sums, variances = np.zeros((2, d * count, d * count), dtype=np.float32)
    for rows in chunks(n):
        flat = probes[:, :, rows].astype(np.float32).reshape(d * count, -1)
        weighted = flat * scores[rows].astype(np.float32)
        sums += weighted @ flat.T
        squares = flat * weighted
        variances += squares @ squares.T
    ratios = (sums**2 / np.maximum(variances, 1e-6)).reshape(d, count, d, count)
    blocks = (_as_deviate(ratios[:, :k, :, :k].sum(axis=(1, 3)), k * k) for k in {1, count})
    return reduce(np.maximum, blocks)


def propose(
    workspace: Workspace, kernel: str, fit: FeatureFit, allowed: Array
) -> tuple[list[tuple[int, ...]], list[tuple[int, ...]]]:
    """Return columns and pairs that go with the residual, and columns that go with its size.

    Both lists start with the most promising. The second finds products of three or more.
    """
    probes = (
        workspace.table.values[:, None] if kernel in DEGREES else workspace.once(_smooth_probes)
    )
    unused = np.setdiff1d(allowed, fit.columns)
    residuals = fit.residuals[0]
    scores = residuals if kernel == "linear" else residual_scores(residuals)
    # A ranked residual is no longer orthogonal to the fit, so it cannot use the fit's credit.
    found = _significant(_test_singles(residuals, probes, fit)[unused], unused[:, None])
    if kernel != "linear":
        found += _significant(_test_singles(scores, probes, None)[unused], unused[:, None])
        pairs = np.column_stack([allowed[k] for k in np.triu_indices(len(allowed))])
        deviates = _test_pairs(scores, probes[allowed, :_PAIRED])[np.triu_indices(len(allowed))]
        new = np.isin(pairs, unused).any(axis=1)
        found += _significant(deviates[new], pairs[new])
    by_size = []
    if kernel == "nonlinear":
        sizes = residual_scores(np.abs(residuals - median(residuals)))
        if sizes.any():
            by_size = _significant(_test_singles(sizes, probes, None)[unused], unused[:, None])
    return [c for _, c in sorted(found, reverse=True)], [c for _, c in sorted(by_size)[::-1]]


def _significant(deviates: Array, columns: Array) -> list[tuple[float, tuple[int, ...]]]:
    """Keep what chance would give in one call of twenty. A false lead costs only one fit."""
    kept = deviates > -special.ndtri(0.025 / max(len(deviates), 1))
    return list(zip(deviates[kept].tolist(), map(tuple, columns[kept].tolist()), strict=True))
