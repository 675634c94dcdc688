"""Tables that are sorted by a column, or scan a grid.

Their rows look dependent, since neighbours are alike. But where the sorted columns account for
that, the rows are as good as independent samples.
"""

import numpy as np

from optinfer.graphs.discovery.features import median
from optinfer.graphs.discovery.problem import Workspace
from optinfer.graphs.discovery.whitening import shows_dependence

#: A fit on a grid that leaves less than this share of the variance is exact but for its resolution.
_RESOLVED = 3e-3
_MAX_AXES = 8


def explained_by_sorting(workspace: Workspace, target: int) -> set[int]:
    """Return the columns that go with the target through the way the table is sorted."""
    table = workspace.table
    if not table.order.may_be_sorted:
        return set()
    keys, cycles = workspace.once(_sorted_columns)
    found = {key for key in keys if _follows(workspace, target, key)}
    if target in keys:
        varying = np.flatnonzero(table.varies).tolist()
        found |= {j for j in varying if _follows(workspace, j, target)}
    # The slowest axis of a grid rises in steps, and the others run in cycles.
    stepped = [key for key in keys if not np.diff(table.values[key]).all()]
    axes = tuple(sorted({*stepped[:1], *cycles[:_MAX_AXES]} - {target}))
    if cycles and axes:
        fit = workspace.feature_fit("nonlinear", axes, target)
        is_white = not shows_dependence(fit.residuals[0], np.arange(table.n_rows))
        if fit.error < _RESOLVED or (is_white and fit.spectrum.freedom < table.n_rows / 5):
            found |= {*stepped, *cycles}
    return found


def _sorted_columns(workspace: Workspace) -> tuple[list[int], list[int]]:
    """Return the columns that only rise or fall, and those that repeat one cycle exactly."""
    keys, cycles = [], []
    for j, x in enumerate(workspace.table.values):
        steps = np.diff(x)
        if not steps.any():
            continue
        if (steps >= 0).all() or (steps <= 0).all():
            keys.append(j)
        elif len(returns := np.flatnonzero((x[1:] == x[0]) & (steps != 0)) + 1):
            period = returns[0]
            if 2 * period <= len(x) and np.array_equal(x[period:], x[:-period]):
                cycles.append(j)
    return keys, cycles


def _follows(workspace: Workspace, column: int, key: int) -> bool:
    """Return whether a column is a function of the sorted `key`, but for independent noise."""
    if column == key:
        return False
    x, y = workspace.table.values[[key, column]]
    residuals = workspace.feature_fit("nonlinear", (key,), column).residuals[0]
    if not shows_dependence(residuals, np.arange(len(y))):
        return True
    if not np.diff(x).all():
        return False

    def miss(k: int, power: int = 0) -> float:
        """The typical error of interpolating between the rows k before and k after."""
        before, after = x[k:-k] - x[: -2 * k], x[2 * k :] - x[k:-k]
        errors = y[k:-k] - (after * y[: -2 * k] + before * y[2 * k :]) / (before + after)
        return float(median(np.abs(errors) / (before * after) ** power))

    # The fit may be too coarse. The error of interpolation is constant in k for noise, and grows as
    # the product of the two intervals for a smooth function. Random walks lie in between.
    return miss(1) < 1e-9 or miss(4) < 1.25 * miss(1) or miss(2, 1) > 0.9 * miss(1, 1)
