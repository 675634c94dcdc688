"""Estimates of the noise levels and amplitudes, by the updates of MacKay (1992).

Each level is matched to the sum of its squares, given how many degrees of freedom they have.
"""

from dataclasses import replace

import numpy as np

from optinfer._typing import Array
from optinfer.graphs.completion.edges import Unknown
from optinfer.graphs.completion.laplace import Laplace
from optinfer.graphs.completion.model import Model
from optinfer.graphs.completion.process import DECAY

# Each kernel is charged up to this many more degrees of freedom, so that none stays to fit noise.
_ENTRY_FEE = 2.0
# The features leave out no more than could change the cost by this much.
_FAINT = 0.01
# An equation is drawn no tighter than this share of the uncertainty of its terms. Tighter, it
# would add little knowledge, and bend the search's valley too sharply for its steps.
_SLACK = 0.3


def retuned(model: Model, posterior: Laplace, refine: bool) -> tuple[Model, float]:
    """Return the model with better levels, and the noise's largest change in standard errors.

    With `refine`, a function that uses its finest length scale gets a finer one.
    """
    squares = (model.noisy * (model.misfits(model.z) / model.deviations) ** 2).sum(axis=0)
    spare = np.maximum((model.noisy * posterior.spare()).sum(axis=0), 0)
    noise = _noise(model, posterior, _adjustment(model, squares, spare), spare)
    used = noise > 0
    changes = np.abs(np.log(noise[used] / model.noise[used])) * np.sqrt(2 * spare[used])
    change = float(changes.max())

    # About one for residuals with real noise, and zero for those of exact equations.
    looseness = np.minimum((squares + 1e-12) / (spare + 1e-12), 1)
    priors = {}
    for edge, process in model.processes.items():
        tuned, freedom = _amplitudes(model, posterior, edge, looseness)
        # Ripples as fine as the inputs' errors would let each row slide onto the curve, and so
        # pass off noise as signal. The most probable fit does not pay for that; it is forbidden.
        is_blurred = process.scales.lengths < 3 * _input_std(model, posterior, edge)
        is_blurred[0] = False
        tuned = np.where(is_blurred, process.amplitudes / 2, tuned)
        if refine and not is_blurred[-1] and freedom[-1] > 3 and process.scales.can_be_finer():
            tuned, change = np.append(tuned, tuned[-1] / 8), np.inf
        priors[edge] = tuned.clip(process.least_amplitude), _tolerance(model, posterior, edge)
    return replace(model, noise=noise).respanned(priors), change


def _adjustment(model: Model, squares: Array, freedom: Array) -> Array:
    """Return the factor for a standard deviation. Without any evidence it is one."""
    # Levels that fall slowly keep a nonlinear search out of local minima.
    least = 0.2 if model.is_linear else 0.5
    return np.asarray(np.clip(np.sqrt((squares + 1e-6) / (freedom + 1e-6)), least, 2))


def _noise(model: Model, posterior: Laplace, factors: Array, spare: Array) -> Array:
    e, noise = len(model.equations), model.noise * factors
    old = model.noise[:e]
    # Definitions start slack, like the other equations, and are then drawn tight.
    noise[:e] = np.where(model.roles.definitions, np.minimum(noise[:e], 0.7 * old), noise[:e])
    if not model.is_linear:
        variances = posterior.rows.slopes**2 @ posterior.variances[..., None]
        # Terms can be far more uncertain than any data, as when only their sum is determined.
        noisiest = np.max((noise / model.units)[spare > 1], initial=0) * model.units[:e]
        slack = _SLACK * np.minimum(np.sqrt(variances.min(axis=0)[:, 0]), noisiest)
        noise[:e] = np.maximum(noise[:e], np.minimum(old, slack))
    return np.asarray(np.maximum(noise, model.least_noise * (model.noise > 0)))


def _amplitudes(
    model: Model, posterior: Laplace, edge: Unknown, looseness: Array
) -> tuple[Array, Array]:
    """Return a function's new amplitudes, and the degrees of freedom of its kernels."""
    process, own = model.processes[edge], model.blocks[edge]
    weights = model.weights[own]
    squares, freedom = process.traces(np.outer(weights, weights), posterior.determined(own))
    fee = _ENTRY_FEE * np.minimum(freedom, 1)
    if edge not in model.roles.trajectories:
        return process.amplitudes * _adjustment(model, squares, freedom + fee), freedom
    # The wiggles that exact laws force on a trajectory are free of charge. Otherwise its prior
    # would shrink, and then pass for strong evidence in favour of laws that force fewer.
    charged = np.minimum(process.traces(posterior.determined_by(own, looseness))[0], freedom)
    tuned = process.amplitudes * _adjustment(model, squares, charged + fee)
    # For the same reason it may not deny wiggles that are too small for the measurements to show.
    unseen = 4 * np.sqrt(posterior.variances[:, model.equation_of(edge).output].min())
    for k in range(1, len(tuned)):
        tuned[k] = max(tuned[k], min(tuned[k - 1] / DECAY, unseen))
    return tuned, freedom


def _input_std(model: Model, posterior: Laplace, edge: Unknown) -> float:
    """Return the error of an edge's inputs without its help, in their standard deviations.

    Rows count as much as they tell about the function.
    """
    if model.is_linear:
        return 0.0
    equation = model.equation_of(edge)
    told = (posterior.rows.complement[:, model.equations.index(equation)] ** 2).sum(axis=1)
    variances = told @ (posterior.rows.inverse[:, equation.inputs] ** 2).sum(axis=2)
    return float(
        np.sqrt(np.max(variances / model.spread[equation.inputs] ** 2) / (told @ told + 1e-300))
    )


def _tolerance(model: Model, posterior: Laplace, edge: Unknown) -> float:
    """Return a variance of the function that is too small for all rows together to show."""
    total = 1e-300
    for k, equation in enumerate(model.equations):
        if equation.edge == edge:
            length = model.processes[edge].scales.length if equation.is_derivative else 1
            total += np.sum(posterior.rows.complement[:, k] ** 2) / (model.noise[k] * length) ** 2
    return _FAINT / total
