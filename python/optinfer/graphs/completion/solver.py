"""The search for the most probable functions and entries, by Gauss-Newton steps."""

from dataclasses import replace

import numpy as np

from optinfer._errors import ConvergenceError
from optinfer._resources import progress_bar
from optinfer._typing import Array
from optinfer.graphs.completion.hyperparameters import retuned
from optinfer.graphs.completion.laplace import Laplace
from optinfer.graphs.completion.likelihood import NoiseLikelihood
from optinfer.graphs.completion.model import Model
from optinfer.graphs.completion.row_search import refine, restarts

_TUNING_STEPS, _MAX_STEPS = 60, 400
# The steps at which rows are restarted and functions may get a finer length scale.
_REVIEWS = (3, 7, 12, 20, 35)
# In units of chi-squared.
_SMALL_GAIN = 0.1


def solve(model: Model) -> tuple[Model, int]:
    """Return the fitted model, and the number of steps taken."""
    for equation, misfit in zip(model.equations, model.misfits(model.z).T, strict=False):
        if not np.isfinite(misfit).all():
            raise ValueError(
                f"the function of {equation.edge.output!r} is not finite in row "
                f"{np.argmin(np.isfinite(misfit))} at the start; pass a guess for its inputs"
            )
    model, count = _search(model)
    if (errors := _errors_of_roots(model)).any():
        model, more = _search(replace(model, noise=model.noise + errors))
        count += more
    return model, count


def _search(model: Model) -> tuple[Model, int]:
    """Take steps while tuning the levels, and then with the levels fixed."""
    is_tuning, last_gain, last_cost = True, np.inf, np.inf
    first_stop = _REVIEWS[1 if model.is_linear else 2]
    with progress_bar(None, "steps") as bar:
        for count in range(1, _MAX_STEPS + 1):
            posterior = model.posterior()
            if not is_tuning:
                # Moving the features costs a little of each gain, so the net fall is what counts.
                if posterior.cost > last_cost - _SMALL_GAIN / 10:
                    return model, count
                last_cost = posterior.cost
            model, gain = _step(model, posterior)
            if is_review := is_tuning and count in _REVIEWS:
                # What nothing determines drifts to zero; its prior must not shrink with it.
                determined = posterior.variances.min(axis=0) < (10 * model.size) ** 2
                model = _restarted(model.resized(determined), count)
            if is_tuning:
                model, change = retuned(model, posterior, refine=is_review and count > _REVIEWS[0])
                is_steady = count > first_stop and not is_review and change < 0.1
                if is_steady and gain < _SMALL_GAIN:
                    return model, count
                is_stalled = is_steady and gain > last_gain and count > _REVIEWS[3]
                is_tuning = count < _TUNING_STEPS and not is_stalled
            else:
                model = model.respanned({})
            last_gain = gain
            bar.update()
    raise ConvergenceError(
        f"the completion did not settle in {_MAX_STEPS} steps; pass a guess for the variables "
        "that are never measured, or check that the data can determine them"
    )


def _errors_of_roots(model: Model) -> Array:
    """Return the errors of measurement that the data plainly show in variables taken as exact."""
    errors, e = np.zeros(len(model.noise)), len(model.equations)
    if not model.roles.roots.any():
        return errors
    noise = model.noise + model.least_noise * np.append(np.zeros(e), model.roles.roots)
    trial, kinds = replace(model, noise=noise), np.flatnonzero(noise)
    likelihood = NoiseLikelihood(trial, trial.posterior(), kinds)
    for k in np.flatnonzero(model.noise[kinds] == 0).tolist():
        level, significance = likelihood.best(k)
        if significance > 3 and level > 1e-3 * model.units[kinds[k]]:
            errors[kinds[k]] = level
    return errors


def _step(model: Model, posterior: Laplace) -> tuple[Model, float]:
    """Move towards the means of the posterior. Return the fall in the cost too."""
    weights, (weight_step, row_step, _) = posterior.weights, posterior.means
    for length in 0.4 ** np.arange(8):
        trial = weights + length * weight_step
        moved = replace(model, weights=model.weights + length * weight_step)
        z, costs = refine(moved, model.z + length * row_step, int(not model.is_linear))
        if (fall := posterior.cost - costs.sum() - trial @ trial) > 0:
            return replace(moved, z=z), float(fall)
    return model, 0.0


def _restarted(model: Model, offset: int) -> Model:
    """Let rows escape from local minima."""
    if model.is_linear:
        return model
    z, costs = refine(model, model.z, 1)
    for trial, trial_costs in restarts(model, offset, 4):
        z = np.where((trial_costs < costs - 1)[:, None], trial, z)
        costs = np.where(trial_costs < costs - 1, trial_costs, costs)
    return replace(model, z=z)
