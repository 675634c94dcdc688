"""Estimates of the LLR's quantile at many points."""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from optinfer._calibration.quantiles import draws_for, order_statistic
from optinfer._calibration.statistic import Statistic
from optinfer._checks import as_array, as_count
from optinfer._resources import batches, require_memory
from optinfer._stopping import check_stop
from optinfer._typing import Array
from optinfer.models.fitting.solvers.dense import DenseSolver
from optinfer.models.functional import Quantity

# scikit-learn edits the global warning filters as it fits, which threads must not do at once.
_FITTING = threading.Lock()
_CHUNK_ENTRIES = 1 << 17


@dataclass(frozen=True, eq=False)
class Simulator:
    """Draws of the LLR of the true value, at points of a linear Gaussian model."""

    solver: DenseSolver
    h: Quantity
    statistic: Statistic
    rng: np.random.Generator

    def llr(self, data: Array, mu: Array) -> Array:
        fits = self.solver.profile(data, self.h, mu, workers=self.statistic.workers)
        return self.statistic.of(fits, mu)

    def batches(self, points: Array, n_draws: int) -> Iterator[Array]:
        """Yield `n_draws` values for each point, as rows, a few points at a time."""
        K = self.solver.K
        require_memory(24.0 * n_draws * len(K), f"a sample of {n_draws} draws", "lower n_draws")
        size = 1 + _CHUNK_ENTRIES // (n_draws * len(K))
        for x in (points[rows] for rows in batches(len(points), size)):
            check_stop()
            data = self.rng.standard_normal((len(x), n_draws, len(K))) + (x @ K.T)[:, None]
            mu = np.repeat(self.h(x)[:, 0], n_draws)
            yield self.llr(data.reshape(-1, len(K)), mu).reshape(len(x), n_draws)


class QuantileEstimator(ABC):
    #: How many independent sets of points it needs. Quantiles are estimated at the last.
    n_sets: ClassVar[int]

    @abstractmethod
    def points_needed(self, miss: float) -> int:
        """Return the size of each set."""

    @abstractmethod
    def estimate(self, simulator: Simulator, sets: Array, miss: float) -> tuple[Array, Array]:
        """Return the values exceeded with probability `miss`, and their standard errors."""


@dataclass(frozen=True)
class DirectQuantiles(QuantileEstimator):
    """Estimate the LLR's quantile at each sampled point from many simulations there.

    Pass it as the `quantiles` of a sampled method. It suits a few hundred points; for many more,
    use `QuantileRegression`. The largest of many noisy quantiles is biased upward, so too few draws
    make the intervals longer.

    Parameters
    ----------
    n_points : int
        The number of points sampled from the Berger-Boos set.
    n_draws : int, optional
        The number of simulations at each point. The default is about 2,000 at 68% and 3,700 at 95%.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), Algorithm 2.

    Examples
    --------
    >>> from optinfer import examples, intervals
    >>> method = intervals.GlobalOptimized(quantiles=intervals.DirectQuantiles(n_points=20))
    >>> method.survey(examples.difference_of_means().model, [3, 1], [1, -1], rng=0).quantiles.shape
    (20,)
    """

    n_points: int = 300
    n_draws: int | None = None
    n_sets: ClassVar[int] = 1

    def __post_init__(self) -> None:
        as_count("n_points", self.n_points, minimum=3)
        if self.n_draws is not None:
            as_count("n_draws", self.n_draws)

    def points_needed(self, miss: float) -> int:
        if self.n_draws is not None and (self.n_draws + 1) * miss < 1:
            least = math.ceil(1 / miss - 1)
            raise ValueError(f"n_draws must be at least {least} at this level; got {self.n_draws}")
        return self.n_points

    def estimate(self, simulator: Simulator, sets: Array, miss: float) -> tuple[Array, Array]:
        drawn = simulator.batches(sets[0], self.n_draws or draws_for(miss, 600))
        found = np.array([order_statistic(row, miss) for batch in drawn for row in batch])
        return found[:, 0], found[:, 1]


@dataclass(frozen=True)
class QuantileRegression(QuantileEstimator):
    """Estimate the LLR's quantiles by regression, from one simulation at each sampled point.

    Pass it as the `quantiles` of a sampled method, where it is the default.

    Parameters
    ----------
    n_points : int, optional
        The number of points in the training set, and also in the second set at which the quantiles
        are predicted. The default is 10,000, or more above 98% confidence. The thesis uses 21,000.
    regressor : estimator or callable, optional
        A scikit-learn quantile regressor, or a pipeline that contains one. It is cloned, and its
        quantile and any unset ``random_state`` are set. It may also be a function that takes the
        quantile's level, such as 0.69, and returns an object with ``fit`` and ``predict``. The
        default is ``HistGradientBoostingRegressor`` with 150 trees of depth 2, as in the thesis.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), Algorithm 3.

    Examples
    --------
    >>> from optinfer import examples, intervals
    >>> method = intervals.SlicedOptimized(quantiles=intervals.QuantileRegression(n_points=500))
    >>> method.survey(examples.difference_of_means().model, [3, 1], [1, -1], rng=0).quantiles.shape
    (500,)
    """

    n_points: int | None = None
    regressor: Any = None
    n_sets: ClassVar[int] = 2

    def __post_init__(self) -> None:
        if self.n_points is not None:
            as_count("n_points", self.n_points, minimum=3)
        is_class = isinstance(self.regressor, type)
        if hasattr(self.regressor, "get_params") and not is_class:
            _level_parameters(self.regressor)
        elif is_class or not (self.regressor is None or callable(self.regressor)):
            raise TypeError(
                "regressor must be an instance of a scikit-learn quantile regressor, or a function "
                f"of the level that returns one; got {self.regressor!r:.60}"
            )

    def points_needed(self, miss: float) -> int:
        if self.n_points is not None and self.n_points * miss < 10:
            least = math.ceil(10 / miss)
            raise ValueError(
                f"n_points must be at least {least} at this level; got {self.n_points}"
            )
        return self.n_points or max(10_000, math.ceil(200 / miss))

    def estimate(self, simulator: Simulator, sets: Array, miss: float) -> tuple[Array, Array]:
        from threadpoolctl import ThreadpoolController

        training, test = sets
        values = np.concatenate(list(simulator.batches(training, 1)))[:, 0]
        regressor = self._make_regressor(miss, int(simulator.rng.integers(2**31)))
        # OpenMP is limited to one thread, because a process forked after a parallel region hangs.
        # BLAS is left alone: its limit is global, so restoring it could undo another thread's
        # setting.
        with _FITTING, ThreadpoolController().select(user_api="openmp").limit(limits=1):
            regressor.fit(training, values)
            predicted = as_array("the regressor's prediction", regressor.predict(test)).ravel()
        if len(predicted) != len(test):
            raise ValueError(f"regressor must predict {len(test)} values; got {len(predicted)}")
        return np.maximum(predicted, 0), np.full(len(test), np.nan)

    def _make_regressor(self, miss: float, seed: int) -> Any:
        from sklearn.base import clone
        from sklearn.ensemble import HistGradientBoostingRegressor

        if self.regressor is None:
            return HistGradientBoostingRegressor(
                loss="quantile",
                quantile=1 - miss,
                max_iter=150,
                max_depth=2,
                # A leaf's quantile is too low unless several of its points lie above it.
                min_samples_leaf=max(20, math.ceil(5 / miss)),
                early_stopping=False,
                random_state=seed,
            )
        if not hasattr(self.regressor, "get_params"):
            return self.regressor(1 - miss)
        settings: dict[str, float] = dict.fromkeys(_level_parameters(self.regressor), 1 - miss)
        for name, value in self.regressor.get_params().items():
            if name.rpartition("__")[2] == "random_state" and value is None:
                settings[name] = seed
        return clone(self.regressor).set_params(**settings)


def _level_parameters(regressor: Any) -> list[str]:
    """Return the names of the parameters that set a regressor's quantile."""
    parameters, names = regressor.get_params(), []
    for name in parameters:
        own = name.rpartition("__")[2]
        prefix = name.removesuffix(own)
        loss = parameters.get(prefix + "loss", parameters.get(prefix + "objective"))
        # Boosting calls the level alpha, which elsewhere is a penalty.
        if (own, loss) in (("quantile", "quantile"), ("quantile", None), ("alpha", "quantile")):
            names.append(name)
    if not names:
        raise ValueError(
            f'regressor must estimate quantiles, as with loss="quantile"; got {regressor!r:.60}. '
            "For another kind, pass a function of the level that returns it"
        )
    return names
