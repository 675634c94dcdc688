"""The prior-optimized interval of Stanley, Patil and Kuusela (2022)."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import scipy.special

from optinfer._checks import as_array
from optinfer._labels import labels_of
from optinfer.intervals.method import Ends, Method, Request


@dataclass(frozen=True, eq=False)
class PriorOptimized(Method):
    """An interval whose ends are linear in the data, tuned to be short near a guess.

    Its coverage is proved for all true parameters and any guess, as long as the guess does not
    depend on the data. A poor guess only makes the interval longer. Choose it when you need a
    guarantee and have a prediction, such as a simulated spectrum. It needs a
    `optinfer.models.LinearGaussian` model and a linear `h`.

    Parameters
    ----------
    guess : array_like (p,)
        Your best guess of the true parameters, made without looking at the data.

    References
    ----------
    M. Stanley, P. Patil and M. Kuusela, "Uncertainty quantification for wide-bin unfolding:
    one-at-a-time strict bounds and prior-optimized confidence intervals", arXiv:2111.01091.

    Examples
    --------
    >>> from optinfer import intervals, models
    >>> model = models.LinearGaussian([[1, 0.5], [0.5, 1]], sigma=1, bounds=(0, None))
    >>> method = intervals.PriorOptimized(guess=[10, 0])
    >>> low, high = intervals.confidence_interval(model, [10, 5], [1, 0], method=method)
    >>> round(low, 2), round(high, 2)
    (7.08, 11.75)
    """

    guess: Any
    name: ClassVar[str] = "prior-optimized"

    def __post_init__(self) -> None:
        # Labels are kept, to be matched with the model's names.
        guess = self.guess
        if not isinstance(guess, Mapping) and labels_of(guess, 0) is None:
            guess = np.atleast_1d(as_array("guess", guess, ndim=(0, 1)))
        object.__setattr__(self, "guess", copy.copy(guess))

    def ends(self, request: Request) -> Ends:
        model, solver, h = request.model, request.solver, request.h
        request.require_linear_gaussian(self.name)
        guess = request.structure.whole_point(model.space.check_point("guess", self.guess))
        expected = solver.prepare(request.structure.predict(guess[None]))
        z = -scipy.special.ndtri(request.miss if request.side else request.miss / 2)
        found = solver.extremes(expected, h, z**2, relative=False, points=True)
        bounded = np.isfinite(found.values[0])
        x = np.where(bounded[..., None], found.x[0], guess).reshape(-1, len(guess))
        fitted = solver.prepare(request.structure.predict(x))
        # The multipliers make h - K'w point into the constraints at x, for any data. So
        # h.x + w.(y - K x) is a bound whose only error is Gaussian, with deviation |w|.
        with np.errstate(divide="ignore", invalid="ignore"):
            w = 2 * (fitted - expected) / found.slopes.reshape(-1, 1)
        w = np.where(bounded.reshape(-1, 1), w, 0)
        margin = np.tile([-z, z], h.size) * np.linalg.norm(w, axis=1)
        shift = request.data @ w.T - (fitted * w).sum(axis=1) + margin
        values = found.values + shift.reshape(request.shape)

        edges = solver.functional_range(h)
        if request.side:
            values[..., int(request.side < 0)] = edges[..., int(request.side < 0)]
        values[..., 0] = np.maximum(values[..., 0], edges[:, 0])
        values[..., 1] = np.minimum(values[..., 1], edges[:, 1])
        values[values[..., 0] > values[..., 1]] = np.nan
        nothing = np.zeros(request.shape)
        return Ends.given(request, values, nothing + np.nan, nothing, values == edges)
