"""Error bars that do not take the fitted noise levels and amplitudes for known.

The likelihood sets to zero every level that the data do not demand, though it may allow a large
one. The Laplace approximation there denies the errors of fine scales and of whole equations.
"""

from dataclasses import replace

import numpy as np
from scipy import spatial, special

from optinfer._typing import Array
from optinfer.graphs.completion.edges import Unknown
from optinfer.graphs.completion.laplace import Laplace
from optinfer.graphs.completion.likelihood import NoiseLikelihood, amplitude_errors
from optinfer.graphs.completion.model import FIRST_NOISE, Model
from optinfer.graphs.completion.process import DECAY, Process
from optinfer.graphs.completion.row_search import refine, restarts

# Each variance is raised by this many of its standard errors, as a 95% interval would.
_CAUTION = 2.0
_NEIGHBOURS = 5


def standard_errors(model: Model) -> Array:
    """Return the root mean square error of the entries if the levels are on the high side."""
    fitted = model.posterior()
    noise = _cautious_noise(model, fitted)
    # The floors of the levels serve the search. The residuals may show that they are too high.
    at_floor = model.noise < 1.5 * model.least_noise
    squares, spare = (
        np.sum(part * model.noisy * at_floor) for part in (fitted.means[2] ** 2, fitted.spare())
    )
    excess = np.sqrt(np.clip(squares / spare, 1e-4, 1)) if spare > 5 else 1.0
    noise[at_floor] *= excess
    priors = {}
    for unknown, own in model.blocks.items():
        process, size = model.processes[unknown], model.size[model.equation_of(unknown).output]
        amplitudes = _cautious_amplitudes(process, fitted.determined(own), size)
        amplitudes[process.amplitudes < 1.5 * process.least_amplitude] *= excess
        priors[unknown] = amplitudes, process.tolerance
    cautious = replace(model, noise=noise).respanned(priors)
    variances = cautious.deviations**2
    for k, (edge, _, _, is_derivative) in enumerate(model.equations):
        if isinstance(edge, Unknown):
            variances[:, k] += cautious.processes[edge].left_out(is_derivative)
    if not model.is_linear:
        variances[:, : len(model.equations)] += _curvature(cautious, np.sqrt(variances))
    posterior = cautious.posterior(np.sqrt(variances))
    squares = (posterior.variances + posterior.means[1] ** 2) * _local_excess(model, posterior)
    if not model.is_linear:
        squares = np.maximum(squares, _other_solutions(model))
    return np.asarray(model.missing * np.sqrt(squares))


def _local_excess(model: Model, posterior: Laplace) -> Array:
    """Return by how much the rows near each output miss, when left out, beyond what is expected.

    The prior and the noise are the same everywhere; a kink or a noisy stretch is not.
    """
    excess = np.ones(model.z.shape)
    scores = posterior.means[2] ** 2 / np.maximum(posterior.spare(), 1e-12)
    for edge in model.processes:
        equation = model.equation_of(edge)
        k, x = model.equations.index(equation), (model.z / model.spread)[:, equation.inputs]
        is_telling = (posterior.rows.complement[:, k] ** 2).sum(axis=1) > 0.1
        if is_telling.sum() > _NEIGHBOURS:
            nearest = spatial.KDTree(x[is_telling]).query(x, _NEIGHBOURS)[1]
            local = scores[is_telling, k][nearest].mean(axis=1)
            excess[:, equation.output] = np.maximum(local, 1)
    return excess


def _other_solutions(model: Model) -> Array:
    """Return the squared distance to a row's rival solution, such as -x, times its chance."""
    costs, squares = refine(model, model.z, 0)[1], np.zeros(model.z.shape)
    for rival, rival_costs in restarts(model, 0, 8):
        chance = special.expit((costs - rival_costs) / 2)
        squares = np.maximum(squares, chance[:, None] * (rival - model.z) ** 2)
    return squares


def _curvature(model: Model, deviations: Array) -> Array:
    """Return the mean square of what the linearised equations miss, over each row's own errors.

    Without it, an uncertain input at the top of a curve would give a certain output.
    """
    e, misfits = len(model.equations), model.misfits(model.z)
    rows, missed = model.linearise(model.z, deviations, misfits), np.zeros((len(model.z), e))
    # The three-point Gauss-Hermite rule, along each axis of a row's covariance.
    for axis in rows.inverse.transpose(2, 0, 1)[model.free.any(axis=0)]:
        for step in (np.sqrt(3) * axis, -np.sqrt(3) * axis):
            rise = (model.misfits(model.z + step) - misfits)[:, :e]
            rest = np.nan_to_num(rise - np.einsum("ned,nd->ne", rows.slopes, step))
            missed += np.minimum(np.abs(rest), 100 * model.units[:e]) ** 2 / 6
    return missed


def _cautious_noise(model: Model, fitted: Laplace) -> Array:
    """Raise each level as far as it goes when the others give way: they are hard to tell apart."""
    exact = np.append(model.roles.definitions, np.zeros(len(model.size), dtype=bool))
    noise = np.where(exact, model.least_noise, model.noise)
    if len(kinds := np.flatnonzero((noise > 0) & ~exact)):
        likelihood = NoiseLikelihood(model, fitted, kinds)
        limits = [likelihood.upper_limit(k, _CAUTION) for k in range(len(kinds))]
        usual = FIRST_NOISE * model.units
        # An unknown function that no row checks may explain nothing at all.
        unknown = [k for k, e in enumerate(model.equations) if isinstance(e.edge, Unknown)]
        usual[unknown] = model.units[unknown]
        noise[kinds] = _raised(noise[kinds], np.array(limits), usual[kinds])
    return noise


def _cautious_amplitudes(process: Process, determined: Array, size: float) -> Array:
    fitted = process.amplitudes
    limits = np.sqrt(fitted**2 + _CAUTION * amplitude_errors(process, determined))
    raised = _raised(fitted, limits, size)
    # The data alone would allow a faint ripple of any fineness, and so any slope.
    finest_used = np.flatnonzero(process.traces(determined)[0] > 0.5).max(initial=0)
    for k in range(finest_used + 2, len(raised)):
        raised[k] = max(fitted[k], min(raised[k], raised[k - 1] / DECAY))
    return raised


def _raised(level: Array, limit: Array, usual: Array | float) -> Array:
    """Where the data set no limit, a level stops at its `usual` size or at twice its estimate."""
    return np.asarray(np.clip(limit, level, np.maximum(usual, 2 * level)))
