"""Bayesian inverse problems whose misfit is random: sketched, or from a probabilistic solver."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from optinfer._checks import as_array, as_choice, as_count, as_instance, as_shaped
from optinfer._display import format_fields
from optinfer._errors import OptinferWarning
from optinfer._labels import aligned, labels_of
from optinfer._typing import Array, Seed
from optinfer.models.noise import GaussianNoise
from optinfer.numerics.distributions import Sampled, hellinger_distance
from optinfer.numerics.inverse import misfits
from optinfer.numerics.inverse.chains import Chains
from optinfer.numerics.inverse.misfits import Misfit, ProbabilisticSolver
from optinfer.numerics.inverse.sketches import Sketch, SparseSketch
from optinfer.numerics.mcmc.charts import Charts
from optinfer.numerics.mcmc.mixing import run_chains
from optinfer.numerics.mcmc.modes import descend, distinct_modes, find_modes
from optinfer.numerics.mcmc.target import States, Target, squared_norm
from optinfer.numerics.priors import Prior, as_prior
from optinfer.numerics.sizes import as_size
from optinfer.numerics.user_functions import defined

_N_CHAINS, _N_RUNS = 32, 8
# The whole misfit is evaluated at this many samples to measure a sketch's error.
_N_CHECKS = 64
_SEARCH_SKETCH = SparseSketch(2000)
_LARGE_ERROR = 0.3


class SketchWarning(OptinferWarning):
    """A sketched posterior is far from the posterior of the whole misfit."""


@dataclass(frozen=True, eq=False, repr=False)
class PosteriorSamples(Sampled):
    """Samples from the posterior of an `InverseProblem`.

    Attributes
    ----------
    samples : ndarray, shape (n, d)
        The samples, one in each row.
    mixed, effective_size, r_hat
        As in `Disintegration`.
    acceptance : float
        The fraction of the proposals that were accepted.
    hellinger : float or None
        If a sketch was used, the Hellinger distance to the posterior of the full misfit, estimated
        from 64 samples. For a marginal posterior, it estimates an upper bound.
    """

    acceptance: float
    hellinger: float | None

    def __repr__(self) -> str:
        fields = self._summary() | {"acceptance": self.acceptance}
        if self.hellinger is not None:
            fields["Hellinger error"] = self.hellinger
        return format_fields("Posterior", fields)


class _Estimated(Target):
    """A target whose `information` estimates twice the negative log likelihood, at random."""

    def misfit(self, x: Array) -> Array:
        return np.asarray(self.information(x))


class InverseProblem:
    """A Bayesian inverse problem: data ``y = G(u) + noise``, with Gaussian noise and a prior on u.

    The *misfit* is half the chi-square. With very many data, a *sketch* replaces it by that of a
    few random projections, which is cheaper. For frequentist intervals without a prior, use
    `optinfer.intervals`.

    Parameters
    ----------
    prior : Prior
        The prior of the d unknowns u.
    forward : array_like of shape (J, d), callable or ProbabilisticSolver
        The forward model G. A function must map states of shape (n, d) to predictions of shape (n,
        J).
    data : array_like, shape (J,)
        The J observed values.
    sigma : float or array_like, shape (J,), optional
        The standard deviation of the noise. Give either this or `cov`.
    cov : array_like, shape (J, J), optional
        The covariance of the noise.
    rowwise : bool
        If true, the function is called as ``forward(u, rows)``, and predicts only ``data[rows]``.
        This is what makes a `SparseSketch` fast.

    References
    ----------
    J. Cockayne, M. Girolami, H. C. Lie, C. Oates, T. J. Sullivan and A. Teckentrup, "Bayesian
    probabilistic numerical methods", slides (2018), part 6.

    Examples
    --------
    The rate of an exponential decay:

    >>> import numpy as np
    >>> from optinfer import numerics
    >>> t = np.linspace(0, 2, 50)
    >>> prior = numerics.GaussianPrior(mean=1, std=0.5)
    >>> data = np.exp(-2 * t)
    >>> problem = numerics.InverseProblem(prior, lambda u: np.exp(-u * t), data, sigma=0.01)
    >>> problem.sample(1000, rng=0).mean.round(1)
    array([2.])
    """

    def __init__(
        self,
        prior: Prior,
        forward: "ArrayLike | Callable[..., Any] | ProbabilisticSolver",
        data: ArrayLike,
        *,
        sigma: ArrayLike | None = None,
        cov: ArrayLike | None = None,
        rowwise: bool = False,
    ) -> None:
        self.prior = as_prior(prior)
        rows = labels_of(data, 0) or labels_of(forward, 0)
        forward = aligned("forward", aligned("forward", forward, rows, 0), prior.labels, 1)
        self._labels = prior.labels or labels_of(forward, 1)
        sigma, cov = aligned("sigma", sigma, rows, 0), aligned("cov", cov, rows, 0, 1)
        self.data = np.array(as_array("data", data, ndim=(0, 1)), ndmin=1)
        self._solver = isinstance(forward, ProbabilisticSolver)
        if not (callable(forward) or self._solver):
            shape = len(self.data), prior.dimension
            forward = as_shaped("forward", forward, shape, "to match data and prior").copy()
        noise = GaussianNoise(sigma, cov, len(self.data))
        self._misfit = Misfit(prior, forward, self.data, noise, rowwise, noise.whiten(self.data))

    def misfit(self, u: ArrayLike, *, sketch: Sketch | None = None, rng: Seed = None) -> Any:
        """Return ``Φ(u) = ½‖Γ^(−1/2) (y − G(u))‖²`` for a state, or for each row of `u`.

        With a `sketch` or a probabilistic solver, one draw of the random misfit serves all rows.
        """
        u = aligned("u", u, self._labels)
        states = as_shaped("u", u, (..., self.prior.dimension), ndim=(1, 2))
        self._check(sketch)
        target, rows = (
            self._misfit.draw(sketch, np.random.default_rng(rng)),
            np.array(states, ndmin=2),
        )
        misfit = defined("forward", target.misfit(rows) / 2, rows)
        return misfit if states.ndim == 2 else float(misfit[0])

    def sample(
        self,
        n_samples: int = 4000,
        *,
        sketch: Sketch | None = None,
        posterior: str | None = None,
        corrected: bool = True,
        n_estimates: int = 1,
        n_starts: int = 16,
        max_sweeps: int = 20000,
        rng: Seed = None,
    ) -> PosteriorSamples:
        """Sample the posterior, or an approximation of it in which the misfit Φ_N is random.

        Parameters
        ----------
        n_samples : int
            The number of samples, rounded up so that all 32 chains have the same number.
        sketch : GaussianSketch or SparseSketch, optional
            Replaces the J data by N random projections. By default all the data are used.
        posterior : {"sample", "marginal"}, optional
            The ``"sample"`` posterior uses the likelihood ``exp(−Φ_N)`` of one draw of the misfit,
            and is the default for a sketch. The ``"marginal"`` posterior averages that over draws,
            by pseudo-marginal sampling. It is the default for a probabilistic solver, whose
            uncertainty it carries into the answer.
        corrected : bool
            Whether to shift the sketched data so that, at the modes, the sketch has the same slope
            as the full misfit. Without that, the posterior is off by about √(J/N) of its standard
            deviations.
        n_estimates : int
            The number of draws of Φ_N in each estimate of the marginal likelihood. Raise it if the
            chains get stuck.
        n_starts : int
            The number of prior draws from which the search for modes starts.
        max_sweeps : int
            The largest number of sweeps to make while waiting for the chains to mix.
        rng : int or numpy.random.Generator, optional
            The seed of the random numbers.

        Returns
        -------
        PosteriorSamples
            The samples, with their diagnostics.

        Warns
        -----
        MixingWarning
            If the chains have not mixed.
        SketchWarning
            If the Hellinger error is above 0.3.
        """
        self._check(sketch)
        if posterior is None:
            posterior = "marginal" if self._solver else "sample"
        marginal = as_choice("posterior", posterior, ("sample", "marginal")) == "marginal"
        d, generator = self.prior.dimension, np.random.default_rng(rng)
        n_draws = max(8, math.ceil(as_size("n_samples", n_samples, 48 * d) / _N_CHAINS))
        n_estimates = as_count("n_estimates", n_estimates)
        max_sweeps = as_count("max_sweeps", max_sweeps)
        starts = generator.standard_normal((as_size("n_starts", n_starts, 48 * d), d))

        def draw() -> tuple[Target, float]:
            plain = self._misfit.draw(sketch, generator)
            return misfits.corrected(plain, modes) if corrected else (plain, 0.0)

        def estimate(u: Array) -> float:
            if self._solver:
                return self._misfit.solver_estimate(u, generator)
            sketched, offset = draw()
            return float(
                squared_norm(sketched.information(u[None])[0] - sketched.observed) + offset
            )

        def averaged(states: Array) -> Array:
            draws = np.array([[estimate(u) for _ in range(n_estimates)] for u in states])
            return np.asarray(-2 * logsumexp(-draws / 2, axis=1))

        with np.errstate(all="ignore"):
            target = self._misfit.draw(None if corrected or marginal else sketch, generator)
            modes = self._find_modes(target, starts, generator)
            if random := marginal and (self._solver or sketch is not None):
                target = _Estimated(self.prior, averaged, np.zeros(1), name="forward")
            elif corrected and sketch is not None:
                target = draw()[0]
            chains = Chains(target, modes, generator, _N_CHAINS)
            states, mixing = run_chains(chains.advance, _N_RUNS, n_draws, max_sweeps)
        mixing.warn("raise n_estimates" if random else "raise max_sweeps")
        return PosteriorSamples(
            samples=self.prior.transform(states.z),
            acceptance=float(np.mean(chains.accepted)),
            hellinger=None if sketch is None else self._sketch_error(states),
            **mixing._asdict(),
        )

    def _check(self, sketch: Sketch | None) -> None:
        as_instance("sketch", sketch, Sketch | None, "a GaussianSketch or a SparseSketch")
        if self._solver and sketch is not None:
            raise ValueError("sketch cannot be combined with a probabilistic solver")

    def _find_modes(self, target: Target, starts: Array, rng: np.random.Generator) -> Charts:
        """Search on a sketch if that is much cheaper, and finish on the target itself."""
        cheap = self._misfit.rowwise and target.shape[0] > 5 * _SEARCH_SKETCH.size
        rough = self._misfit.draw(_SEARCH_SKETCH, rng) if cheap and not self._solver else target
        starts = rough.starts(starts).z
        if rough is target:
            return find_modes(target, starts, 1.0)
        found = find_modes(rough, starts, 1.0, slack=0.2)
        return distinct_modes(target, descend(target, found.z, 1.0), 1.0)

    def _sketch_error(self, states: States) -> float:
        checked = states[np.linspace(0, len(states) - 1, _N_CHECKS).astype(int)]
        log_ratio = checked.misfit / 2 - self.misfit(self.prior.transform(checked.z))
        error = hellinger_distance(np.zeros(_N_CHECKS), log_ratio)
        if error > _LARGE_ERROR:
            message = f"the sketch moves the posterior by a Hellinger distance of {error:.2f}"
            warnings.warn(f"{message}; use a larger sketch", SketchWarning, stacklevel=3)
        return error
