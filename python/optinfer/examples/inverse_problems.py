"""The constrained inverse problems of Batlle's thesis, chapters 2 and 3."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.special

from optinfer._checks import as_count, as_positive
from optinfer._typing import Array, Seed
from optinfer.models import LinearGaussian, LinearPoisson


@dataclass(frozen=True, eq=False)
class InverseProblem:
    """An example for `optinfer.intervals`: a linear model, its true parameters and functionals.

    Attributes
    ----------
    model : LinearGaussian or LinearPoisson
        The model.
    x_true : ndarray (p,)
        The true parameters.
    h : ndarray (p,)
        The functional that the thesis studies.
    H : ndarray (k, p)
        All the functionals of interest, one in each row.
    edges : ndarray (k + 1,) or None
        If the functionals are the bins of a spectrum, their edges.
    """

    model: LinearGaussian | LinearPoisson
    x_true: Array
    h: Array
    H: Array
    edges: Array | None = None

    def simulate(self, n: int | None = None, *, rng: Seed = None) -> Array:
        """Return one observation at the truth, or `n` of them."""
        return self.model.simulate(self.x_true, n, rng=rng)

    def twins(self) -> tuple[Array, Array]:
        """Return two other allowed truths that give exactly the same expected data as `x_true`.

        They have the smallest and the largest ``h @ x``. No method can tell the three apart, so
        they are a hard test of coverage.
        """
        from scipy.optimize import linprog

        # Rows in units of the Poisson error keep the linear program well scaled.
        expected = self.model.predict(self.x_true)
        response = np.asarray(self.model.K) / np.where(expected > 0, expected, 1)[:, None] ** 0.5
        bounds = np.c_[self.model.space.lower, self.model.space.upper]
        low, high = (
            linprog(sign * self.h, A_eq=response, b_eq=response @ self.x_true, bounds=bounds).x
            for sign in (1, -1)
        )
        return np.clip(low, *bounds.T), np.clip(high, *bounds.T)


def bounded_mean(x_true: float = 0.5) -> InverseProblem:
    """Return the `InverseProblem` of one Gaussian mean that cannot be negative, with unit noise.

    `x_true` is the true mean.

    References
    ----------
    G. J. Feldman and R. D. Cousins, "A unified approach to the classical statistical analysis of
    small signals", Phys. Rev. D 57, 3873 (1998).

    Examples
    --------
    >>> from optinfer import examples, intervals
    >>> problem = examples.bounded_mean()
    >>> round(intervals.confidence_interval(problem.model, [0.0], problem.h).high, 2)
    1.96
    """
    return _direct([x_true], [1])


def difference_of_means(*, box: bool = False) -> InverseProblem:
    """Return the `InverseProblem` of the difference between two non-negative Gaussian means.

    If `box` is true, both means are also at most 1.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), section 2.5.

    Examples
    --------
    >>> from optinfer import examples
    >>> examples.difference_of_means().h
    array([ 1., -1.])
    """
    return _direct([0.5, 0.5], [1, -1], 1 if box else np.inf)


def counterexample(dimension: int = 3, last: float = 1.0) -> InverseProblem:
    """Return the `InverseProblem` on which the profile-likelihood interval fails to cover.

    It has `dimension` non-negative means, each measured with unit noise. The functional is ``h =
    (1, ..., 1, -1)``, and the true parameters are ``(0, ..., 0, last)``.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), section 2.4.

    Examples
    --------
    >>> from optinfer import examples
    >>> problem = examples.counterexample()
    >>> problem.h, problem.x_true
    (array([ 1.,  1., -1.]), array([0., 0., 1.]))
    """
    zeros = np.zeros(as_count("dimension", dimension, minimum=2) - 1)
    return _direct([*zeros, last], [*(zeros + 1), -1])


def unfolding(*, events: float = 1e4, poisson: bool = False) -> InverseProblem:
    """Return an unfolding problem: two Gaussian peaks in 80 true bins, smeared into 40 bins.

    There are ten functionals, each the sum of eight adjacent true bins. ``h`` is ``H[6]``.

    Parameters
    ----------
    events : float
        The expected number of events.
    poisson : bool
        Whether the data are counts. Otherwise they are Gaussian, with the variance of the counts.

    Returns
    -------
    InverseProblem
        The model, the true spectrum and the functionals.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), section 3.6.

    Examples
    --------
    >>> from optinfer import examples
    >>> problem = examples.unfolding()
    >>> problem.simulate(rng=0).shape, round(float(problem.h @ problem.x_true))
    ((40,), 3598)
    """
    nodes, weights = np.polynomial.legendre.leggauss(12)
    half_width = 7 / 80
    t = np.linspace(-7 + half_width, 7 - half_width, 80)[:, None] + half_width * nodes
    density = (0.3 * np.exp(-((t + 2) ** 2) / 2) + 0.7 * np.exp(-((t - 2) ** 2) / 2)) * weights
    x_true = as_positive("events", events) * half_width / np.sqrt(2 * np.pi) * density.sum(axis=1)
    # By symmetry only lower tails are needed, whose differences keep their digits.
    distance = np.abs(np.linspace(-6.825, 6.825, 40)[:, None, None] - t) / 0.35
    share = scipy.special.ndtr(0.5 - distance) - scipy.special.ndtr(-0.5 - distance)
    K = (share * density).sum(axis=2) / density.sum(axis=1)
    model = (
        LinearPoisson(K)
        if poisson
        else LinearGaussian(K, sigma=np.sqrt(K @ x_true), bounds=(0, np.inf))
    )
    H = np.kron(np.eye(10), np.ones(8))
    return InverseProblem(model, x_true, H[6], H, np.linspace(-7, 7, 11))


def _direct(x_true: Any, h: Any, upper: float = np.inf) -> InverseProblem:
    model = LinearGaussian(np.eye(len(h)), sigma=1, bounds=(0, upper))
    weights = np.array(h, dtype=float)
    return InverseProblem(model, model.space.check_point("x_true", x_true), weights, weights[None])
