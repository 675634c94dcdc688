"""Measures of how much a node depends on earlier nodes, once its parents are given.

Each takes the joint law of all nodes, and the columns in it of the node, of its parents and of the
other earlier nodes. It returns a value for each of the last, and the threshold of significance.
"""

import numpy as np
from scipy.special import ndtri

from optinfer import kernels
from optinfer._typing import Array
from optinfer.numerics.decision.finite import cells
from optinfer.numerics.decision.linear import Conditional

Dependence = tuple[Array, float]


def gaussian_dependence(cov: Array, node: Array, parents: Array, older: Array) -> Dependence:
    """Return partial correlations, from the joint covariance."""
    asked = np.concatenate([node, older])
    conditional = Conditional.within(np.zeros(len(cov)), cov, parents, asked)
    left, m = conditional.cov, len(node)
    # Rounding and the nugget leave this much covariance where there should be none.
    std = np.sqrt(cov.diagonal())
    reach = std[asked] + np.abs(conditional.gain) @ std[parents]
    noise = 2e-14 * np.sqrt(len(parents)) * np.outer(reach[:m], reach[m:])
    cross = np.abs(left[:m, m:])
    scale = np.sqrt(np.outer(left.diagonal()[:m], left.diagonal()[m:]))
    correlations = np.divide(cross, np.maximum(scale, cross), out=0 * cross, where=cross > noise)
    return correlations.max(axis=0), 1e-9


def finite_dependence(
    table: Array, mass: Array, node: Array, parents: Array, older: Array
) -> Dependence:
    """Return the information that the older nodes add about the node, in nats."""

    def entropy(*groups: Array) -> float:
        probabilities = np.bincount(cells(table[:, np.hstack(groups)]), mass)
        return float(-probabilities @ np.log(probabilities))

    def added(others: Array) -> float:
        return before - entropy(node, parents, others) + entropy(parents, others)

    before = entropy(node, parents) - entropy(parents)
    each = np.array([added(column) for column in older])
    # Several nodes may be informative together, although none is alone.
    return each if each.max() > 1e-12 else np.full(len(each), added(older)), 1e-12


def sampled_dependence(table: Array, node: Array, parents: Array, older: Array) -> Dependence:
    """Return the covariances of normal scores, and of their squares, after regressing on parents.

    The threshold allows for sampling noise, and for the error of the regression.
    """
    from scipy.stats import rankdata

    def scores(columns: Array) -> Array:
        return np.asarray(ndtri((rankdata(table[:, columns], axis=0) - 0.5) / len(table)))

    def with_squares(values: Array) -> Array:
        return np.hstack([values, (values**2 - 1) / np.sqrt(2)])

    x, y = scores(parents), np.hstack([with_squares(scores(part)) for part in (node, older)])
    lengths = np.sqrt(x.shape[1]) * np.array([0.25, 1.0])
    features = np.hstack([x, *(kernels.Gaussian(s)(x, x[:200]) for s in lengths)])
    features -= features.mean(axis=0)
    y -= y.mean(axis=0)
    factor = kernels.Cholesky(features.T @ features, noise=1e-6, warn=False)
    y -= features @ factor.solve(features.T @ y)
    own, others = np.split(y, [2 * len(node)], axis=1)
    covariance = np.abs(own.T @ others) / len(y)
    error = np.sqrt((own**2).T @ others**2) / len(y)
    significant = np.where(covariance > 5 * error, covariance, 0)
    return significant.max(axis=0).reshape(2, -1).max(axis=0), 0.03
