"""What a probabilistic numerical method returns, and the Hellinger distance between answers."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from optinfer._checks import all_positive, as_array, as_probability, as_shaped
from optinfer._display import format_fields
from optinfer._labels import aligned, labels_of
from optinfer._typing import Array, Seed
from optinfer.models.noise import GaussianNoise
from optinfer.numerics.sizes import as_size


def tail_probability(confidence_level: float) -> float:
    return (1 - as_probability("confidence_level", confidence_level)) / 2


def semidefinite_root(cov: Array) -> Array:
    """Return the symmetric root, which varies continuously with `cov` and lets it be singular."""
    values, vectors = np.linalg.eigh(cov)
    return np.asarray(vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T)


@dataclass(frozen=True, eq=False, repr=False)
class Normal:
    """A Gaussian distribution of a number or a vector, as the exact methods return it.

    Attributes
    ----------
    mean : float or ndarray, shape (m,)
        The mean.
    cov : float or ndarray, shape (m, m)
        The variance or covariance. It may be singular.

    Examples
    --------
    >>> from optinfer import numerics
    >>> low, high = numerics.Normal(10.0, 4.0).interval(0.95)
    >>> print(f"{low:.2f} to {high:.2f}")
    6.08 to 13.92
    """

    mean: Any
    cov: Any

    def __post_init__(self) -> None:
        cov = aligned("cov", self.cov, labels_of(self.mean, 0) or labels_of(self.cov, 0), 0, 1)
        mean = as_array("mean", self.mean, ndim=(0, 1))
        cov = as_shaped("cov", cov, mean.shape * 2, "to match mean")
        self._store(mean, cov)
        if cov.ndim and cov.any():
            # This refuses a matrix that is no covariance, beyond what rounding explains.
            GaussianNoise(None, cov, None, lambda: np.zeros((2, len(cov))))

    def _store(self, mean: Array, cov: Array) -> None:
        all_positive("the variances in cov", np.atleast_2d(cov).diagonal(), allow_zero=True)
        vars(self).update(mean=mean.copy()[()], cov=cov.copy()[()])

    @classmethod
    def _computed(cls, mean: Array, cov: Array) -> "Normal":
        """Allow a `cov` that rounding has left indefinite, as in a nearly certain posterior."""
        law = object.__new__(cls)
        law._store(as_array("mean", mean), as_array("cov", cov))
        return law

    @property
    def std(self) -> Any:
        """The standard deviation of each component."""
        return np.sqrt(np.diagonal(self.cov) if np.ndim(self.cov) else self.cov)

    def interval(self, confidence_level: float = 0.95) -> tuple[Any, Any]:
        """Return the ends of the central credible interval of each component."""
        half = -ndtri(tail_probability(confidence_level)) * self.std
        return self.mean - half, self.mean + half

    def sample(self, n: int, *, rng: Seed = None) -> Array:
        """Return `n` independent draws."""
        size = np.size(self.mean)
        white = np.random.default_rng(rng).standard_normal((as_size("n", n, 24 * size), size))
        # The root of the correlations, as that of the covariance would lose small components.
        units = np.atleast_1d(np.where(self.std > 0, self.std, 1.0))
        spread = white @ (semidefinite_root(self.cov / units / units[:, None]) * units)
        return np.asarray(self.mean + spread.reshape(n, *np.shape(self.mean)))

    def __repr__(self) -> str:
        return format_fields("Normal", {"mean": self.mean, "std": self.std})


@dataclass(frozen=True, eq=False, repr=False)
class Empirical:
    """A distribution that is represented by equally weighted samples.

    Attributes
    ----------
    samples : ndarray, shape (n,) or (n, m)
        The samples, one in each row.
    """

    samples: Array

    def __post_init__(self) -> None:
        vars(self).update(samples=as_array("samples", self.samples, ndim=(1, 2)).copy())

    @property
    def mean(self) -> Any:
        """The mean of each component."""
        return self.samples.mean(axis=0)

    @property
    def std(self) -> Any:
        """The standard deviation of each component."""
        return self.samples.std(axis=0)

    def interval(self, confidence_level: float = 0.95) -> tuple[Any, Any]:
        """Return the ends of the central credible interval of each component."""
        tail = tail_probability(confidence_level)
        low, high = np.quantile(self.samples, [tail, 1 - tail], axis=0)
        return low, high

    def sample(self, n: int, *, rng: Seed = None) -> Array:
        """Return `n` of the samples, drawn with replacement."""
        count = as_size("n", n, 24 * self.samples[0].size)
        rows = np.random.default_rng(rng).integers(len(self.samples), size=count)
        return np.asarray(self.samples[rows])

    def __repr__(self) -> str:
        fields = {"samples": len(self.samples), "mean": self.mean, "std": self.std}
        return format_fields(type(self).__name__, fields)


@dataclass(frozen=True, eq=False, repr=False)
class Sampled(Empirical):
    """Samples from Markov chains or particles, with their diagnostics."""

    mixed: bool
    effective_size: float
    r_hat: float

    def __post_init__(self) -> None:
        """A sampler's own output needs no check and no copy."""

    def _summary(self) -> dict[str, Any]:
        return {
            "mean": self.mean,
            "std": self.std,
            "samples": f"{len(self.samples)}, worth {self.effective_size:.0f}",
            "mixed": f"{'yes' if self.mixed else 'NO'} (R̂ = {self.r_hat:.3f})",
        }


def hellinger_distance(
    p: "Normal | ArrayLike", q: "Normal | ArrayLike", *, weights: ArrayLike | None = None
) -> float:
    """Return the Hellinger distance ``√(1 − ∫√(p q))`` between two distributions.

    Parameters
    ----------
    p, q : Normal, or array_like of one shape
        Two Gaussians with positive definite covariances. Or the logarithms of two densities, which
        need not be normalised, at the same points. The points may be a grid, or draws from the
        measure that the densities refer to.
    weights : array_like, optional
        The weight of each point, if they differ.

    Returns
    -------
    float
        The distance, from 0 for equal distributions to 1 for ones that do not overlap.

    Examples
    --------
    >>> from optinfer import numerics
    >>> round(numerics.hellinger_distance(numerics.Normal(0, 1), numerics.Normal(1, 1)), 3)
    0.343
    """
    if isinstance(p, Normal) and isinstance(q, Normal):
        return _gaussian_hellinger(p, q)
    labels = labels_of(p, 0)
    q, weights = aligned("q", q, labels, 0), aligned("weights", weights, labels, 0)
    p = as_array("p", p, allow_inf=True)
    q = as_shaped("q", q, p.shape, "to match p", allow_inf=True)
    if weights is not None:
        log_weights = np.log(all_positive("weights", as_shaped("weights", weights, p.shape)))
        p, q = p + log_weights, q + log_weights
    first, second = _unit_root(p.ravel()), _unit_root(q.ravel())
    first -= second
    return math.sqrt(first @ first / 2)


def _unit_root(log_density: Array) -> Array:
    if not math.isfinite(peak := log_density.max()):
        raise ValueError("p and q must each be finite somewhere, and nowhere +inf")
    root: Array = log_density - peak
    root *= 0.5
    np.exp(root, out=root)
    root *= 1 / math.sqrt(root @ root)
    return root


def _gaussian_hellinger(p: Normal, q: Normal) -> float:
    if np.size(p.mean) != np.size(q.mean):
        raise ValueError(f"p and q must have one size; got {np.size(p.mean)} and {np.size(q.mean)}")
    covariances = np.atleast_2d(p.cov), np.atleast_2d(q.cov), np.atleast_2d(p.cov + q.cov) / 2
    try:
        logs = 2 * np.log(np.linalg.cholesky(covariances).diagonal(axis1=1, axis2=2)).sum(axis=1)
    except np.linalg.LinAlgError:
        raise ValueError("p and q must have positive definite covariances") from None
    gap = np.atleast_1d(p.mean - q.mean)
    log_overlap = logs @ [0.25, 0.25, -0.5] - gap @ np.linalg.solve(covariances[2], gap) / 8
    return float(np.sqrt(max(0.0, -np.expm1(log_overlap))))
