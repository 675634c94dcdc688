"""What every noise distribution provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import numpy as np

from optinfer._checks import as_instance
from optinfer._labels import Labels
from optinfer._typing import Array
from optinfer.models.noise.tails import Tail

_MOMENT_DRAWS = 256
#: Returns expected data (k, m) whose differences span every direction that the parameters can
#: move the data in. A singular covariance needs them.
Means = Callable[[], Array]


class FromScores(NamedTuple):
    """Data (n, m) written as a function of independent standard normal numbers (n, size)."""

    size: int
    data: Callable[[Array], Array]


class CorrelatedRows(NamedTuple):
    """Gaussian data whose covariance is ``root @ root.T``."""

    rows: Array  # (k,)
    root: Array  # (k, rank)
    whitening: Array  # (rank, k)


class CoreLaw(NamedTuple):
    deviations: Array  # of each datum; zero for a Poisson count
    correlated: Sequence[CorrelatedRows] = ()


class NoiseChoice(ABC):
    """What a model takes as its `noise`, before the number of data is known."""

    #: Its arguments by name. They may have a value for each datum, and labels.
    arguments: Mapping[str, Any] = MappingProxyType({})

    @abstractmethod
    def for_data(self, size: int, labels: Labels, means: Means) -> "Noise":
        """Return the noise of `size` data, with its own arrays in the order of their `labels`."""


class Noise(ABC):
    """The distribution of the data, given their mean. Arrays hold the data along their last axis.

    Attributes
    ----------
    size : int
        The number of data, m.
    discrete : bool
        Whether the data may take only a few values, so that a test statistic can have ties.
    gaussian : bool
        Whether the deviance at the true parameters follows a chi-square distribution exactly.
    has_mean : bool
        Whether the distribution is determined by the expected data, with a deviance of zero where
        the data equal them. If not, the methods take the parameters in place of `mean`.
    padded : bool
        Whether observations differ in length. NaN then fills the shorter ones, and `size` is 1.
    least_mean : float or ndarray
        The smallest possible mean, such as 0 for counts.
    trials : ndarray (m,) or None
        If the data are binomial counts, their numbers of trials. It is infinite for Poisson counts.
    profiled : int
        The number of data, at the end, that measure nuisance parameters which `deviance` profiles
        out by itself.
    """

    size: int
    discrete = False
    gaussian = False
    has_mean = True
    padded = False
    least_mean: Array | float = -np.inf
    profiled = 0

    @abstractmethod
    def deviance(self, mean: Array, y: Array) -> Array:
        """Return -2 log-likelihood, relative to a perfect fit. It is NaN or inf if undefined."""

    @abstractmethod
    def draw(self, mean: Array, n: int, rng: np.random.Generator) -> Array:
        """Return `n` observations (n, m) of one mean."""

    @abstractmethod
    def derivatives(
        self, mean: Array, y: Array, slopes: Array, deviance: Array | None, spread: Array
    ) -> tuple[Array, Array]:
        """Return the deviance's gradient (n, p) and a positive semidefinite curvature (n, p, p).

        `slopes` (n, p, m) are the derivatives of the mean. The `deviance`, if it is known, and each
        parameter's uncertainty, `spread`, are needed only for finite differences.
        """

    @abstractmethod
    def information_root(self, mean: Array, slopes: Array, spread: Array) -> Array:
        """Return W (p, r) such that ``W @ W.T`` is the Fisher information, at one point."""

    @abstractmethod
    def residuals(self, mean: Array, y: Array) -> Array:
        """Return each datum's departure from its mean, in standard deviations."""

    @abstractmethod
    def signal_to_noise(self, mean: Array) -> Array:
        """Return the norm of each mean in standard deviations, to set finite-difference steps."""

    @property
    @abstractmethod
    def tail(self) -> Tail | None:
        """A bound on the upper tail of the deviance that holds at every mean, if one is known."""

    @property
    def dof(self) -> int:
        """The number of independent data."""
        return self.size

    @property
    def trials(self) -> Array | None:
        return None

    def for_core(self) -> CoreLaw | None:
        """Return the noise in the C++ fitters' form, if each datum is Gaussian or Poisson."""
        return None

    def of_first(self, count: int) -> "Noise":
        """Return the noise of the first `count` data, which must be all of them or one block."""
        assert count == self.size
        return self

    def from_scores(self, mean: Array) -> FromScores | None:
        """Return the data as a function of standard normal numbers, for subset simulation."""
        return None

    def deviance_moments(self, mean: Array) -> tuple[Array, Array]:
        """Return the expectation and the variance of the deviance at each true mean (n, m)."""
        draws = (self.draw(row, _MOMENT_DRAWS, np.random.default_rng(0)) for row in mean)
        values = np.array([self.deviance(row, y) for row, y in zip(mean, draws, strict=True)])
        return values.mean(axis=1), values.var(axis=1, ddof=1)

    def binned(self, mean: Array, y: Array) -> tuple[Array, Array]:
        """Return Poisson counts and their means, on which to test a `padded` observation's fit."""
        raise NotImplementedError

    def draw_deviance(self, mean: Array, y: Array) -> Array:
        """Return -2 log of the density that `draw` samples from, for importance weights."""
        return self.deviance(mean, y)

    def estimated_from(self, y: Array) -> Self:
        """Return the noise to simulate from when the observation `y` is tested.

        It differs from this one only if the deviance profiles out something that a simulation
        needs.
        """
        return self

    def check_data(self, y: Array) -> None:  # noqa: B027
        """Raise an error if the data `y`, (m,) or (n, m), are impossible at every mean."""

    def failure(self, mean: Array, y: Array) -> str | None:
        """Return why the likelihood is undefined at one mean, or None. A value of 0 is defined."""
        return None

    def widened(self, errors: Array, means: Means) -> "Noise | None":
        """Return the noise with independent Gaussian `errors` added, if it has a closed form."""
        return None

    @property
    def pooling_scales(self) -> Array | None:
        """The relative noise of each datum, or None if `pooled` cannot merge these data."""
        return None

    def pooled(self, weights: Any) -> "Noise":
        """Return the noise of ``weights @ y``. Each datum is in at most one row of `weights`."""
        raise NotImplementedError

    @classmethod
    def join(cls, laws: Sequence[Self]) -> Self | None:
        """Return a single noise for the concatenated data of several, if this class can."""
        return None


def stack_data(batches: Sequence[Array]) -> Array:
    """Return batches of observations one after another, with NaN after the shorter ones."""
    width = max(batch.shape[1] for batch in batches)
    if any(batch.shape[1] < width for batch in batches):
        widths = (((0, 0), (0, width - batch.shape[1])) for batch in batches)
        batches = [
            np.pad(b, w, constant_values=np.nan) for b, w in zip(batches, widths, strict=True)
        ]
    return np.concatenate(batches)


def as_noise(noise: NoiseChoice) -> NoiseChoice:
    kind = "a distribution such as models.NegativeBinomial(0.1)"
    return as_instance("noise", noise, NoiseChoice, kind)
