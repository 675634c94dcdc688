"""The examples of the slides on Bayesian probabilistic numerical methods."""

from typing import Any

import numpy as np

from optinfer import kernels, numerics
from optinfer._checks import as_choice, as_count
from optinfer._typing import Array


class Painleve:
    """``u″ − u² = −t``, ``u(0) = 0``, ``u(10) = √10`` as information about Chebyshev coefficients.

    Attributes
    ----------
    series : numerics.ChebyshevSeries
    prior : numerics.Prior
    points : ndarray
        Where the equation is imposed.
    observed : ndarray
        The right-hand side at `points`, then the two boundary values.
    """

    def __init__(
        self, series: numerics.ChebyshevSeries, prior: numerics.Prior, points: Array
    ) -> None:
        self.series, self.prior, self.points = series, prior, points
        self.observed, ends = np.append(-points, [0.0, np.sqrt(10)]), series.basis([0.0, 10.0])
        self._linear = np.vstack([series.basis(points, derivative=2), ends])
        self._squared = np.vstack([series.basis(points), np.zeros_like(ends)])

    def information(self, coefficients: Array) -> Any:
        """Return ``u″ − u²`` at the points, then ``u(0)`` and ``u(10)``, for each row."""
        return coefficients @ self._linear.T - (coefficients @ self._squared.T) ** 2

    def jacobian(self, coefficients: Array) -> Any:
        """Return the derivatives of `information`."""
        return self._linear - 2 * (coefficients @ self._squared.T)[..., None] * self._squared


def painleve(
    n_points: int = 24,
    n_terms: int = 40,
    *,
    prior: str = "gaussian",
    scale: float = 8.0,
    decay: float = 1.5,
) -> Painleve:
    """Return Painlevé's first transcendent on [0, 10], a boundary value problem with two solutions.

    The problem is ``u″ − u² = −t``, with ``u(0) = 0`` and ``u(10) = √10``.

    Parameters
    ----------
    n_points : int
        The number of collocation points, which are the roots of a Chebyshev polynomial.
    n_terms : int
        The length of the series.
    prior : {"gaussian", "cauchy"}
        The distribution of the series' coefficients.
    scale, decay : float
        Coefficient i has the scale ``scale / decay**i``.

    Returns
    -------
    Painleve
        The ``prior``, ``information``, ``observed`` and ``jacobian`` for
        `optinfer.numerics.disintegrate`, and the ``series`` that turns its samples into functions.

    References
    ----------
    J. Cockayne, M. Girolami, H. C. Lie, C. Oates, T. J. Sullivan and A. Teckentrup, "Bayesian
    probabilistic numerical methods", slides (2018), part 4.

    Examples
    --------
    >>> from optinfer import examples
    >>> problem = examples.painleve()
    >>> problem.information(problem.prior.sample(5, rng=0)).shape
    (5, 26)
    """
    series = numerics.ChebyshevSeries(n_terms, (0.0, 10.0))
    gaussian = as_choice("prior", prior, ("gaussian", "cauchy")) == "gaussian"
    make_prior = series.gaussian_prior if gaussian else series.cauchy_prior
    points = 5 + 5 * np.polynomial.chebyshev.chebpts1(as_count("n_points", n_points))
    return Painleve(series, make_prior(scale, decay), points)


def card_methods() -> tuple[numerics.BayesianMethod, numerics.BayesianMethod]:
    """Return two methods for guessing whether a random card is a diamond.

    The first is told whether the card is red, and the second whether it is not a club.

    References
    ----------
    J. Cockayne, M. Girolami, H. C. Lie, C. Oates, T. J. Sullivan and A. Teckentrup, "Bayesian
    probabilistic numerical methods", slides (2018), example 9.

    Examples
    --------
    >>> from optinfer import examples
    >>> red, not_club = examples.card_methods()
    >>> print(f"{red(1).mean:.2f} and {not_club(1).mean:.2f}")
    0.50 and 0.33
    """
    prior = numerics.Discrete(["♣", "♦", "♥", "♠"])

    def told(suits: list[str]) -> numerics.BayesianMethod:
        return numerics.BayesianMethod(prior, lambda x: np.isin(x, suits), lambda x: x == "♦")

    return told(["♦", "♥"]), told(["♦", "♥", "♠"])


def split_integration(
    kernel: kernels.Kernel, m: int = 3
) -> tuple[numerics.Pipeline, dict[str, Array]]:
    """Return the pipeline that integrates over [0, 1] by halves, and the nodes of its sources.

    There are `m` nodes on each side of the one at 1/2, which both halves use. `kernel` is the prior
    of the integrand.

    References
    ----------
    J. Cockayne, M. Girolami, H. C. Lie, C. Oates, T. J. Sullivan and A. Teckentrup, "Bayesian
    probabilistic numerical methods", slides (2018), part 5.

    Examples
    --------
    >>> from optinfer import examples, kernels
    >>> pipeline, nodes = examples.split_integration(kernels.Brownian())
    >>> pipeline.coherence()
    Coherent
    """
    t = np.linspace(0, 1, 2 * as_count("m", m) + 1)
    sources = {"left": t[:m], "middle": t[m : m + 1], "right": t[m + 1 :]}
    domains = {"first half": (0, 0.5), "second half": (0.5, 1), "total": (0, 1)}
    integrals = {name: numerics.Integral(domain) for name, domain in domains.items()}
    parents = {
        "first half": ["left", "middle"],
        "second half": ["middle", "right"],
        "total": ["first half", "second half"],
    }
    return numerics.Pipeline(kernel, {**sources, **integrals}, parents), sources
