"""The kernel under which the values are most likely."""

import functools

import numpy as np

from optinfer import kernels
from optinfer._resources import progress_bar
from optinfer._typing import Array
from optinfer.numerics.integration.domains import Domain
from optinfer.numerics.integration.integrals import Stationary
from optinfer.numerics.integration.rules import Regression

FAMILIES = (*(kernels.Matern(nu) for nu in (0.5, 1.5, 2.5, 4.5)), kernels.Gaussian())
# Length scales are sought up to this many times the width of the domain.
_LONGEST = 10.0


def fit_kernel(
    given: kernels.Kernel | None, domain: Domain, nodes: Array, values: Array, trend: bool
) -> kernels.Kernel:
    """Return `given` with fitted parameters, or the best of `FAMILIES`."""
    longest = np.log(_LONGEST)
    shortest = np.log(0.5) - np.log(len(nodes)) / domain.dimension
    widths = np.maximum(domain.widths, np.ptp(nodes, axis=0))

    def build(family: kernels.Kernel, logs: tuple[float, ...]) -> kernels.Kernel:
        if isinstance(family, Stationary):
            lengths = (widths * np.exp(logs)).tolist()
            return type(family)(**{**vars(family), "length_scale": np.squeeze(lengths)})
        return family.with_parameters(family.parameters * np.exp(logs))

    @functools.cache
    def score(family: kernels.Kernel, logs: tuple[float, ...]) -> float:
        bar.update()
        return Regression(build(family, logs), domain, nodes, trend).log_likelihood(values)

    def climb(
        family: kernels.Kernel, logs: tuple[float, ...], directions: Array, steps: list[float]
    ) -> tuple[float, ...]:
        """Search by compass, as rounding makes the likelihood too ragged for gradients."""
        low, high = (shortest, longest) if isinstance(family, Stationary) else (-12, 12)
        for step in steps:
            start = None
            while logs != start:
                start = logs
                for direction in (*directions, *-directions):
                    trial = tuple(np.clip(logs + step * direction, low, high).round(9))
                    logs = max(logs, trial, key=functools.partial(score, family))
        return logs

    with progress_bar(None, "kernels tried") as bar:
        if given is not None and not isinstance(given, Stationary):
            size = len(given.parameters)
            return build(given, climb(given, (0.0,) * size, np.eye(size), [2, 0.5, 0.125]))
        d, fits = domain.dimension, []
        grid = [(float(log),) * d for log in np.linspace(shortest, longest, 6)]
        for family in FAMILIES if given is None else [given]:
            logs = max(grid, key=functools.partial(score, family))
            fits.append((family, climb(family, logs, np.ones((1, d)), [0.6, 0.2])))
        finalists = sorted(fits, key=lambda fit: -score(*fit))[:2]
        steps = [0.07] if d == 1 else [0.6, 0.2, 0.07]
        fits = [(family, climb(family, logs, np.eye(d), steps)) for family, logs in finalists]
        return build(*max(fits, key=lambda fit: score(*fit)))
