"""Whether one fit predicts better than another beyond chance, if the rows are independent."""

import math

import numpy as np
from scipy import special

from optinfer._typing import Array
from optinfer.graphs.discovery.features import median
from optinfer.graphs.discovery.fits import FeatureFit
from optinfer.graphs.discovery.variables import rank_scores


def residual_scores(x: Array) -> Array:
    """Return the rank scores of standardised values; those equal but for rounding share theirs."""
    return rank_scores(x, 1e-11)


def is_better(fit: FeatureFit, other: FeatureFit, level: float, run: int = 1) -> bool:
    """Test the errors as if the noise were Gaussian, and then the residuals' ranks.

    The second test allows for any dependence that is left within `run` rows.
    """
    spare_rows = fit.spectrum.n - fit.spectrum.freedom
    critical = -special.stdtrit(spare_rows, max(level, 1e-100))
    if other.error <= fit.error * (1 + critical**2 / spare_rows):
        return False
    # Both are leave-one-out residuals, so their difference is the change in each row's prediction.
    # Ranks bound what a row can contribute: a chance meeting of outliers cannot make an edge. The
    # change enters as ranks for heavy tails, and as it is for effects on few rows.
    scores, change = residual_scores(other.residuals[1]), other.residuals[1] - fit.residuals[1]
    products = scores * np.array([residual_scores(change), change - median(change)])
    return bool(t_statistic(products, run).max() > critical)


def t_statistic(terms: Array, run: int = 1) -> Array:
    """Return the mean along the last axis over its standard error.

    The variance is the larger of that for independent terms and that of sums of `run` of them.
    """
    n, mean = terms.shape[-1], terms.mean(axis=-1)
    variance = terms.var(axis=-1, ddof=1)
    if run > 1:
        sums = np.cumsum(terms - mean[..., None], axis=-1)
        batches = np.mean((sums[..., run:] - sums[..., :-run]) ** 2, axis=-1) / run
        variance = np.maximum(variance, batches)
    return np.asarray(math.sqrt(n) * mean / np.maximum(np.sqrt(variance), 1e-300))
