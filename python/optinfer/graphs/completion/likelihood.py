"""How much larger than their estimates the data allow the noise levels and amplitudes to be."""

import numpy as np
from scipy import optimize

from optinfer._nnls import nnls
from optinfer._typing import Array
from optinfer.graphs.completion.laplace import Laplace
from optinfer.graphs.completion.model import Model
from optinfer.graphs.completion.process import Process


def amplitude_errors(process: Process, determined: Array) -> Array:
    """Return the standard error of each squared amplitude, with all other levels fixed."""
    parts = process.whitener.T @ process.covariances() @ (process.whitener @ determined[1:, 1:])
    information = np.einsum("sij,sji->s", parts, parts) / 2
    return np.asarray(process.amplitudes**2 / np.sqrt(np.maximum(information, 1e-24)))


class NoiseLikelihood:
    """The quadratic approximation of the likelihood of the non-negative noise variances.

    Its deviance is ``|root @ v - target|²``, for variances v in units of their standard errors.
    """

    def __init__(self, model: Model, posterior: Laplace, kinds: Array) -> None:
        noisy = model.noisy
        information = posterior.information(kinds, noisy)
        score = (noisy * (posterior.means[2] ** 2 - posterior.spare())).sum(axis=0)[kinds] / 2
        evidence = np.sqrt(np.maximum(information.diagonal(), 1e-40))
        # The clipping is for the rounding in kinds of which the data say nothing.
        correlations = np.clip(information / np.outer(evidence, evidence), 0, 1)
        np.fill_diagonal(correlations, 1)
        score = np.clip(score / evidence, -1e3, 1e3)
        values, vectors = np.linalg.eigh(correlations)
        values = np.maximum(values, 1e-6)
        self._root = np.sqrt(values)[:, None] * vectors.T
        self._target = self._root @ evidence + score @ vectors / np.sqrt(values)
        self._units = model.noise[kinds] ** 2 / evidence
        self._best, self._least = nnls(self._root, self._target)

    def _deviance(self, k: int, value: float) -> float:
        """Return the rise in deviance when variance k has this value and the others adapt."""
        others = self._root.copy()
        others[:, k] = 0
        least = nnls(others, self._target - value * self._root[:, k])[1]
        return float(least**2 - self._least**2)

    def best(self, k: int) -> tuple[float, float]:
        """Return the estimate of a level, and how many standard errors it lies above zero."""
        return np.sqrt(self._best[k] * self._units[k]), np.sqrt(max(self._deviance(k, 0), 0))

    def upper_limit(self, k: int, n_errors: float) -> float:
        """Return the level that lies so many standard errors up the profile likelihood."""
        best = self._best[k]
        far = best + 2 * n_errors
        while self._deviance(k, far) < n_errors**2:
            far *= 4
        value = optimize.brentq(lambda v: self._deviance(k, v) - n_errors**2, best, far, rtol=1e-3)
        return float(np.sqrt(value * self._units[k]))
