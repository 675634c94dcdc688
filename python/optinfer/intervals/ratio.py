"""The log-likelihood ratio."""

import math
from typing import Any

import numpy as np

from optinfer._checks import as_array
from optinfer._labels import aligned
from optinfer._resources import batches, progress_bar, require_memory, resolve_workers
from optinfer._typing import Seed
from optinfer.models.base import Model, structure_of
from optinfer.models.fitting.solvers import solver_for

# Observations are whitened this many numbers at a time, so memory does not grow with the batch.
_CHUNK_ENTRIES = 1 << 19


def llr(
    model: Model, y: Any, h: Any, mu: Any, *, rng: Seed = None, workers: int | None = None
) -> Any:
    """Return the profile log-likelihood ratio statistic (LLR) of the hypothesis ``h(x) = mu``.

    It is the minimum of -2 log-likelihood over the allowed parameters with ``h(x) = mu``, minus the
    minimum over all allowed parameters. For Gaussian noise this is Δχ². It is infinite if no
    allowed parameters have that value. Use it to scan a profile likelihood, or to build a test of
    your own.

    Parameters
    ----------
    model : Model
        Any model of `optinfer.models`.
    y : array_like (m,) or (n, m)
        One observation, or n of them.
    h : str, array_like (p,) or (k, p), dict or callable
        The quantity of interest, or k of them, as in `confidence_interval`.
    mu : float or array_like
        The values to test. For one functional, give a number or one for each observation; with a
        single observation, give as many values as you like. For k functionals, it broadcasts
        against shape (n, k).
    rng : int or numpy.random.Generator, optional
        Seeds the global search of a nonlinear model. The default is a fixed seed.
    workers : int, optional
        The number of threads. The default is all the cores that this process may use.

    Returns
    -------
    float or ndarray
        The LLR. Its shape is (n, k), without the axes that the arguments did not have.

    Examples
    --------
    >>> from optinfer import intervals, models
    >>> model = models.LinearPoisson([[1.0]], background=3, names=["signal"])
    >>> intervals.llr(model, [10], "signal", [0, 7, 14]).round(2)
    array([10.08,  0.  ,  3.39])
    """
    quantity = structure_of(model).quantity(h)
    observed, threads = model.check_data(y), resolve_workers(workers)
    names, ndim = (None, (0, 1)) if quantity.scalar else (quantity.names, (0, 1, 2))
    values = as_array("mu", aligned("mu", mu, names), ndim=ndim)
    expected = (*observed.shape[:-1], *(() if quantity.scalar else (quantity.size,)))
    try:
        shape = np.broadcast_shapes(expected, values.shape)
    except ValueError:
        raise ValueError(
            f"mu must be a number or have shape {expected}; got shape {values.shape}"
        ) from None
    require_memory(8.0 * math.prod(shape), f"a table of {shape} values", "pass fewer at a time")
    result = np.empty(shape)
    table = result.reshape(-1, quantity.size)
    n = len(table)
    values = np.broadcast_to(values[..., None] if quantity.scalar else values, table.shape)
    width = observed.shape[-1]
    observed = np.broadcast_to(observed, (n, width))
    solver, chunk = solver_for(structure_of(model), quantity, rng), max(_CHUNK_ENTRIES // width, 64)
    with progress_bar(n, "LLR", enabled=n > chunk) as bar:
        for rows in batches(n, chunk):
            data = np.ascontiguousarray(solver.prepare(observed[rows]))
            for j in range(quantity.size):
                part = quantity.component(j)
                table[rows, j] = solver.profile(data, part, values[rows, j], workers=threads).llr
            bar.update(len(data))
    return result[()]
