"""The main functions of `optinfer.graphs` beside plain baselines.

The paper's package takes minutes for these jobs; graphs_released.py times it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from harness import Case, run
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.inspection import permutation_importance
from sklearn.preprocessing import PolynomialFeatures

from optinfer import graphs


def boosted_ancestors(table: Any) -> set[int]:
    """The usual stand-in: the columns whose shuffling harms a boosted model on held-out rows."""
    train, test = np.array_split(table, 2)
    model = HistGradientBoostingRegressor(random_state=0).fit(train[:, :-1], train[:, -1])
    harm = permutation_importance(model, test[:, :-1], test[:, -1], random_state=0)
    return set(np.flatnonzero(harm.importances_mean > 0.03).tolist())


def least_component(table: Any) -> float:
    """Return the ratio of the last two squares' coefficients in the null vector of the features."""
    null = np.linalg.svd(PolynomialFeatures(2).fit_transform(table), full_matrices=False)[2][-1]
    return float(null[-1] / null[-3])


def regressed(x: Any, y: Any) -> Any:
    seen = np.isfinite(y)
    model = GaussianProcessRegressor(ConstantKernel() * RBF() + WhiteKernel())
    return np.where(seen, y, model.fit(x[seen, None], y[seen]).predict(x[:, None]))


def cases() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    for n in (1000, 10_000):
        w = rng.standard_normal((20, n))
        table = np.vstack([w[:19], np.sin(2 * w[0]) + w[1] * np.cos(w[2]) + 0.1 * w[19]]).T
        yield Case(
            "graphs.discover, one target",
            f"{n} x 20",
            lambda table=table: graphs.discover(table, targets=19).ancestors[19],
            "scikit-learn boosting, permutation importance",
            lambda table=table: boosted_ancestors(table),
            lambda ours, peer: ours == peer == {0, 1, 2},
        )
    for n in (1000, 10_000):
        angle = rng.uniform(0, 2 * np.pi, n)
        table = np.column_stack([rng.standard_normal((n, 6)), np.cos(angle), 2 * np.sin(angle)])
        yield Case(
            "graphs.implicit_relations",
            f"{n} x 8",
            lambda table=table: graphs.implicit_relations(table)[0].terms[7, 7],
            "one SVD, with no echelon form",
            lambda table=table: least_component(table),
            lambda ours, peer: abs(ours - peer) < 1e-8,
        )
    for n in (200, 2000):
        x = rng.uniform(-3, 3, n)
        y = np.where(rng.random(n) < 0.3, np.nan, np.sin(2 * x) + 0.1 * rng.standard_normal(n))
        yield Case(
            "graphs.complete, one function",
            f"{n} rows",
            lambda x=x, y=y: graphs.complete({"x": x, "y": y}, [graphs.Unknown("y", "x")]).table[
                "y"
            ],
            "scikit-learn Gaussian process",
            lambda x=x, y=y: regressed(x, y),
            # Two different priors: every entry agrees to within half the noise.
            lambda ours, peer: np.abs(ours - peer).max() < 0.05,
        )


if __name__ == "__main__":
    run(cases())
