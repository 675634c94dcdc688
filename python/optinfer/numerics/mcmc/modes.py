"""A search for the modes of the target. It only informs proposals, which Metropolis corrects."""

import math

import numpy as np

from optinfer._typing import Array
from optinfer.numerics.mcmc.charts import Charts
from optinfer.numerics.mcmc.target import Target, squared_norm
from optinfer.numerics.sizes import blocks

MAX_MODES = 32
# A mode whose Gaussian mass is this far below the best, in logarithm, is dropped.
_NEGLIGIBLE = 25.0


def approach(target: Target, z: Array, width: float) -> Array:
    """Return each start moved to a small residual, by Levenberg-Marquardt steps.

    The prior is left out, as its pull would gather all starts in one basin.
    """
    z = z.copy()
    residual = target.residual(z)
    misfit = squared_norm(residual)
    rows = np.flatnonzero(np.isfinite(misfit))
    for _ in range(60):
        rows = rows[misfit[rows] > width**2 / 4]
        if not len(rows):
            break
        charts = Charts.at(target, z[rows], residual[rows])
        along = np.einsum("nk,nkr->nr", charts.residual, charts.U)
        before = misfit[rows]
        # Damping by μ|r| bounds the step by 1/2μ standard deviations of the prior.
        for damping in (0.03, 0.1, 0.3, 1.0, 4.0, 30.0):
            gain = charts.S / (charts.S**2 + damping**2 * before[:, None])
            trial = charts.z - np.einsum("ndr,nr->nd", charts.V, gain * along)
            trial_residual = target.residual(trial)
            better = squared_norm(trial_residual) < misfit[rows]
            z[rows[better]], residual[rows[better]] = trial[better], trial_residual[better]
            misfit = squared_norm(residual)
        rows = rows[misfit[rows] < 0.99 * before]
    return z


def descend(target: Target, z: Array, width: float) -> Array:
    """Return each start moved along the constraint to a mode, where its coordinates vanish."""
    z = z.copy()
    residual = target.residual(z)
    energy = squared_norm(z) + squared_norm(residual / width)
    rows = np.flatnonzero(np.isfinite(energy))
    for _ in range(40):
        if not len(rows):
            break
        charts = Charts.at(target, z[rows], residual[rows])
        widths = np.full((len(rows), 1), width)
        here = charts.coordinates(charts.z, charts.residual, widths)
        far = squared_norm(here) > 0.05**2
        pending, before = np.flatnonzero(far), energy[rows]
        for fraction in 3.0 ** -np.arange(6):
            if not len(pending):
                break
            goal = (1 - fraction) * here[pending]
            trial, trial_residual, _ = charts[pending].locate(target, goal, widths[pending])
            trial_energy = squared_norm(trial) + squared_norm(trial_residual / width)
            better = trial_energy < before[pending]
            moved = rows[pending[better]]
            z[moved], residual[moved] = trial[better], trial_residual[better]
            energy[moved], pending = trial_energy[better], pending[~better]
        rows = rows[energy[rows] < before - 1e-3]
    return z


def distinct_modes(target: Target, z: Array, width: float, slack: float = 0.0) -> Charts:
    """Return charts at the points that matter, without those that a better one's chart covers.

    `slack` is the relative error of a misfit that is only an estimate.
    """
    residual = target.residual(z)
    energy = np.nan_to_num(squared_norm(z) + squared_norm(residual / width), nan=np.inf) / 2
    rows = np.argsort(energy)
    negligible = _NEGLIGIBLE + slack * energy[rows[0]]
    rows = rows[energy[rows] <= energy[rows[0]] + 2 * negligible]
    kept: list[Charts] = []
    while len(rows) and len(kept) < MAX_MODES:
        best, rows = rows[:1], rows[1:]
        chart = Charts.at(target, z[best], residual[best], precise=True)
        kept.append(chart)
        gaps = chart[0].coordinates(z[rows] - z[best], residual[rows] - residual[best], width)
        near = np.flatnonzero(squared_norm(gaps) < 1)
        covered = np.zeros(len(rows), bool)
        for block in blocks(len(near), math.prod(target.shape)):
            others = rows[near[block]]
            copies, widths = chart[np.zeros_like(others)], np.full((len(others), 1), width)
            covered[near[block]] = copies.reaches(target, z[others], residual[others], widths)
        rows = rows[~covered]
    modes = Charts.concatenate(kept)
    log_mass = modes.gaussian(width)[1]
    return modes[~(log_mass < log_mass.max() - negligible)]


def find_modes(target: Target, starts: Array, width: float, slack: float = 0.0) -> Charts:
    parts = blocks(len(starts), math.prod(target.shape) // 8 + 1)
    ends = [descend(target, approach(target, starts[part], width), width) for part in parts]
    return distinct_modes(target, np.concatenate(ends), width, slack)
