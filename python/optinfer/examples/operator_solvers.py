"""The PDE solvers behind the operator-learning data. Each maps a batch of inputs to outputs."""

import numpy as np
import scipy.fft
import scipy.linalg
import scipy.sparse.linalg

from optinfer._errors import ConvergenceError
from optinfer._typing import Array


def solve_burgers(initial: Array, viscosity: float) -> Array:
    """Return w(·, 1) on the periodic unit interval by Cole-Hopf, for w(·, 0) of mean zero."""
    size = initial.shape[-1]
    wavenumbers = 2 * np.pi * np.arange(size // 2 + 1)
    spectrum = scipy.fft.rfft(initial)
    spectrum[..., 0] = 0
    spectrum[..., 1:] /= 1j * wavenumbers[1:]
    exponent = scipy.fft.irfft(spectrum, size) / (-2 * viscosity)
    heat = scipy.fft.rfft(np.exp(exponent - exponent.max(axis=-1, keepdims=True)))
    heat *= np.exp(-viscosity * wavenumbers**2)
    potential = scipy.fft.irfft(heat, size)
    if potential.min() < 1e-11:
        raise ValueError(
            f"viscosity {viscosity:g} is too small: the Cole-Hopf transform loses all its digits"
        )
    return np.asarray(-2 * viscosity * scipy.fft.irfft(1j * wavenumbers * heat, size) / potential)


def solve_darcy(permeability: Array) -> Array:
    """Solve −∇·(a∇v) = 1 on the unit square, v = 0 on its sides, by the five-point scheme."""
    inner = permeability.shape[-1] - 2
    source = np.full(inner * inner, 1 / (inner + 1) ** 2)
    pressure = np.zeros_like(permeability)
    for a, solution in zip(permeability, pressure, strict=True):
        down = (a[:-1, 1:-1] + a[1:, 1:-1]) / 2
        right = (a[1:-1, :-1] + a[1:-1, 1:]) / 2
        bands = np.zeros((inner, inner, inner + 1))
        bands[..., 0] = down[:-1] + down[1:] + right[:, :-1] + right[:, 1:]
        bands[:, :-1, 1] = -right[:, 1:-1]
        bands[:-1, :, inner] = -down[1:-1]
        solution[1:-1, 1:-1] = scipy.linalg.solveh_banded(
            bands.reshape(-1, inner + 1).T,
            source,
            lower=True,
            overwrite_ab=True,
            check_finite=False,
        ).reshape(inner, inner)
    return pressure


def solve_helmholtz(speed: Array, frequency: float) -> Array:
    """Solve −Δv − (ω/c)² v = 0 on the unit square, with unit flux on [0.35, 0.65] × {1} alone.

    The elements are bilinear, with (ω/c)² v interpolated at the nodes. Cosines diagonalise the
    problem of constant speed, which preconditions GMRES: ten times faster than a banded solve.
    """
    size = speed.shape[-1]
    step = 1 / (size - 1)
    nodes = np.linspace(0, 1, size)
    angles = np.pi * nodes
    cosines = np.cos(np.outer(np.arange(size), angles))
    analysis = np.linalg.inv(cosines)
    mass = step * (2 + np.cos(angles)) / 3
    eigenvalues = 2 * (1 - np.cos(angles)) / (step * mass)

    def hat_integral(upper: float) -> Array:
        t = np.clip((upper - nodes) / step, -1, 1)
        return np.asarray(step * (t - t * np.abs(t) / 2))

    # In the symmetric extension that cosines describe, a boundary node's load counts twice.
    flux = analysis @ (hat_integral(0.65) - hat_integral(0.35))
    load = np.outer(flux / mass, 2 * analysis[:, -1] / mass)

    def solve(squared_wavenumber: Array) -> Array:
        mean = squared_wavenumber.mean()
        contrast = squared_wavenumber - mean
        green = 1 / (eigenvalues[:, None] + eigenvalues - mean)

        def scatter(flat: Array) -> Array:
            field = cosines @ flat.reshape(size, size) @ cosines.T
            return np.asarray(flat - (green * (analysis @ (contrast * field) @ analysis.T)).ravel())

        system = scipy.sparse.linalg.LinearOperator((size**2, size**2), scatter, dtype=float)
        modes, failed = scipy.sparse.linalg.gmres(
            system, (green * load).ravel(), rtol=1e-8, restart=100, maxiter=5
        )
        if failed:
            raise ConvergenceError("GMRES did not solve the Helmholtz problem; it is at resonance")
        return np.asarray(cosines @ modes.reshape(size, size) @ cosines.T)

    return np.stack([solve((frequency / c) ** 2) for c in speed])


def solve_navier_stokes(
    forcing: Array, initial: Array, viscosity: float, duration: float, n_steps: int
) -> Array:
    """Return the vorticity on the periodic square [0, 2π]² after `duration`.

    The method is pseudo-spectral with the 2/3 rule, and fourth-order Runge-Kutta with an
    integrating factor for the viscous term.
    """
    size = forcing.shape[-1]
    k1 = scipy.fft.fftfreq(size, 1 / size)[:, None]
    k2 = np.arange(size // 2 + 1)
    squared = k1**2 + k2**2
    inverse = np.divide(1, squared, out=np.zeros_like(squared), where=squared > 0)
    kept = (np.abs(k1) < size / 3) & (k2 < size / 3)
    to_velocity = np.stack([1j * k2 * inverse, -1j * k1 * inverse])[:, None]
    shear, stretch = kept * (k1**2 - k2**2), kept * -k1 * k2
    force = scipy.fft.rfft2(forcing)

    def rate(vorticity: Array) -> Array:
        # Basdevant's form of the advection term takes four transforms in place of five.
        u, v = scipy.fft.irfft2(to_velocity * vorticity, (size, size))
        return np.asarray(
            force + shear * scipy.fft.rfft2(u * v) + stretch * scipy.fft.rfft2(u * u - v * v)
        )

    step = duration / n_steps
    decay = np.exp(-viscosity * squared * step / 2)
    state = np.broadcast_to(scipy.fft.rfft2(initial), force.shape)
    for _ in range(n_steps):
        first, halfway = decay * rate(state), decay * state
        second = rate(halfway + step / 2 * first)
        third = rate(halfway + step / 2 * second)
        fourth = rate(decay * (halfway + step * third))
        state = decay * (halfway + step / 6 * (first + 2 * (second + third))) + step / 6 * fourth
    return np.asarray(scipy.fft.irfft2(state, (size, size)))
