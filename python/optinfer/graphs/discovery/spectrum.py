"""What the eigenvalues of a Gram matrix say about a regression: γ, the noise ratio, the Z-test."""

import math

import numpy as np
from scipy import special

from optinfer._typing import Array

MIN_GAMMA = 1e-9
# Cross-validation picks too small a γ now and then; charging more for each degree of freedom
# mends that.
_CAUTION = 1.4


class Spectrum:
    """A target of unit variance in the eigenvectors of a Gram matrix of `n` rows."""

    def __init__(self, eigenvalues: Array, energies: Array, n: int) -> None:
        #: The positive eigenvalues, and the squared projection of the target on each eigenvector.
        self.eigenvalues, self.energies = eigenvalues, energies
        self.n, self.rank = n, len(eigenvalues)
        #: The residual sum of squares: what lies outside the span of the kernel.
        self.rest = max(n - float(energies.sum()), 0.0) if self.rank < n else 0.0
        # Values of γ, three to a decade, from the floor to where all signal is damped.
        decades = math.log10(100 * max(eigenvalues.max(), MIN_GAMMA) / MIN_GAMMA)
        self._grid: Array = MIN_GAMMA * 10 ** np.arange(0, decades, 1 / 3)
        shares = self.noise_shares(self._grid[:, None])
        misfit = (shares**2 @ energies + self.rest) / n
        spare = (n - self.rank + shares.sum(axis=1)) / n
        best = np.argmin((misfit + 1e-13) / spare ** (2 * _CAUTION))
        #: The γ that predicts best by generalised cross-validation, and its degrees of freedom.
        self.best_gamma, self.freedom = float(self._grid[best]), float(n * (1 - spare[best]))
        #: The mean squared error at that γ, as a share of the target's variance.
        self.error = float(misfit[best] / spare[best] ** 2)

    def noise_shares(self, gamma: float | Array) -> Array:
        """Return the eigenvalues of ``γ (K + γ I)⁻¹`` in the span; outside it they are one."""
        return gamma / (gamma + self.eigenvalues)

    def noise_ratio(self, gamma: float) -> float:
        """Return V(n) / (V(s) + V(n)), equation (7.72)."""
        shares = self.noise_shares(gamma)
        return float((shares**2 @ self.energies + self.rest) / (shares @ self.energies + self.rest))

    def chance(self, gamma: float) -> float:
        """Return a bound on the chance that Gaussian noise has as low a noise ratio.

        The event is that a quadratic form in normal draws is negative; the bound is Chernoff's.
        It reaches tails that draws cannot.
        """
        shares = np.append(self.noise_shares(gamma), 1)
        form = shares * (shares - self.noise_ratio(gamma))
        if form.min() >= 0:
            return 1.0
        counts = np.append(np.ones(self.rank), self.n - self.rank)
        tilts = special.expit(np.linspace(-14, 14, 113)) / -form.min()
        return min(math.exp(-0.5 * np.max(np.log1p(tilts[:, None] * form) @ counts)), 1.0)

    def residual_gamma(self) -> float:
        """Return γ by equation (7.67), for a kernel that cannot interpolate."""
        return max(self.rest, MIN_GAMMA)

    def spread_gamma(self) -> float:
        """Return the γ that maximises the variance of the eigenvalues of ``γ (K + γ I)⁻¹``."""
        grid = self._grid
        for _ in range(3):
            signal = 1 - self.noise_shares(grid[:, None])
            best = int(np.argmax((signal**2).sum(axis=1) - signal.sum(axis=1) ** 2 / self.n))
            gamma = float(grid[best])
            grid = np.geomspace(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)], 21)
        return gamma

    def clearest_gamma(self) -> float:
        """Return the γ of the lowest noise ratio, among those from `spread_gamma` up.

        With few variables most eigenvalues vanish, and spreading them takes γ so far below the
        noise that even a precise relation has a ratio near one.
        """
        least, grid = self.spread_gamma(), self._grid
        return float(min([least, *grid[grid > least]], key=self.noise_ratio))
