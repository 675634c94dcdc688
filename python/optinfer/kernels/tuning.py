"""Choice of a kernel's parameters and nugget by marginal likelihood or by leave-one-out."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import blas

from optinfer import _core
from optinfer._checks import as_choice, as_positive
from optinfer._errors import ConvergenceError
from optinfer._labels import aligned, labels_of
from optinfer._resources import progress_bar, require_memory, resolve_workers
from optinfer._typing import Array
from optinfer.kernels.arrays import as_levels, as_rows, mirror_lower
from optinfer.kernels.base import Constant, Kernel, Product, as_kernel
from optinfer.kernels.cholesky import Cholesky
from optinfer.kernels.conditioning import Posterior
from optinfer.kernels.families import Matern, spreads
from optinfer.kernels.measurements import as_points

CRITERIA = ("likelihood", "loo")
# The search starts on this many points, where it is cheap, and then takes four times as many.
_FIRST_STAGE = 500
_RESTARTS = 10
_LEAST_NUGGET, _MOST_NUGGET = 1e-13, 1e4
# How far a parameter may move from the size that the data suggest, as a logarithm.
_RANGE = math.log(1e5)
# The prior deviation of the logarithms of the default kernel's length scales, about their mean.
_LENGTH_SPREAD = 1.5
# With fewer rows than this for each column, a length scale for each has to earn its place.
_ROWS_FOR_A_LENGTH = 30


class Tuned(NamedTuple):
    """A kernel, scaled to the size of the outputs, and the nugget that goes with it."""

    kernel: Kernel
    nugget: float


class _Score(NamedTuple):
    loss: float
    scale: float
    #: Returns the derivative of the loss by the Gram matrix, in a column-major lower triangle.
    adjoint: Callable[[], Array]


def _likelihood(factor: Cholesky, posterior: Posterior, scale: float) -> _Score:
    """The negative log likelihood of one value, at this scale."""
    weights = posterior.weights
    n, k = weights.shape

    def adjoint() -> Array:
        inverse = factor._invert_in_place()
        outer, own = -0.5 / (n * k * scale), 0.5 / n
        return np.asarray(blas.dsyrk(outer, weights, own, inverse, lower=True, overwrite_c=True))

    return _Score(-posterior.log_marginal_likelihood(scale=scale) / (n * k), scale, adjoint)


def _leave_one_out(factor: Cholesky, posterior: Posterior) -> _Score:
    """The logarithm of the root mean square leave-one-out residual."""
    weights, inverse = posterior.weights, factor._invert_in_place()
    precisions = inverse.diagonal()[:, None].copy()
    residuals = weights / precisions
    total = float(np.sum(residuals**2))

    def adjoint() -> Array:
        pull = blas.dsymm(1.0, inverse, residuals / precisions, lower=True)
        mirror_lower(inverse)
        inverse[:] *= np.sqrt(np.sum(residuals**2 / precisions, axis=1))
        square = blas.dsyrk(1 / total, inverse, lower=True)
        return np.asarray(
            blas.dsyr2k(-0.5 / total, pull, weights, 1.0, square, lower=True, overwrite_c=True)
        )

    return _Score(math.log(total / weights.size) / 2, float(np.mean(residuals * weights)), adjoint)


@dataclass(frozen=True, eq=False)
class Objective:
    """A criterion as a function of the logarithms of the parameters and, last, of the nugget.

    The fields are the arguments of `tune`.
    """

    kernel: Kernel
    points: Array
    values: Array
    sigma: Array | None
    criterion: str
    threads: int
    #: Whether a prior holds the last parameters, a length scale for each column, near one another.
    ties_lengths: bool = False

    def on(self, rows: Array) -> "Objective":
        """Return the criterion on some of the rows."""
        sigma = None if self.sigma is None else self.sigma[rows]
        return replace(self, points=self.points[rows], values=self.values[rows], sigma=sigma)

    def score(self, logs: Array) -> tuple[_Score, Tuned]:
        kernel = self.kernel.with_parameters(np.exp(logs[:-1]))
        gram = kernel(self.points, workers=self.threads)
        noise = 0.0 if self.sigma is None else self.sigma**2
        factor = Cholesky(gram, nugget=math.exp(logs[-1]), noise=noise, overwrite=True, warn=False)
        posterior, tuned = Posterior(factor, self.values), Tuned(kernel, factor.nugget)
        if self.criterion == "loo":
            return _leave_one_out(factor, posterior), tuned
        return _likelihood(factor, posterior, posterior.scale if self.sigma is None else 1.0), tuned

    def __call__(self, logs: Array) -> tuple[float, Array]:
        """Return the loss and its gradient."""
        score, (kernel, nugget) = self.score(logs)
        adjoint, (n, d) = score.adjoint(), self.points.shape
        by_nugget = nugget * adjoint.diagonal() @ kernel.diagonal(self.points)
        np.einsum("ii->i", adjoint)[:] *= 1 + nugget
        compiled = kernel._compile(d)
        gradient = _core.kernels.parameter_gradient(compiled, self.points, adjoint, self.threads)
        loss = score.loss
        if self.ties_lengths:
            gaps, weight = logs[-d - 1 : -1] - logs[-d - 1 : -1].mean(), 1 / (_LENGTH_SPREAD**2 * n)
            loss += weight * gaps @ gaps / 2
            gradient[-d:] += weight * gaps
        return loss, np.append(gradient, by_nugget)


def tune(
    kernel: Kernel,
    X: ArrayLike,
    y: ArrayLike,
    *,
    criterion: str = "likelihood",
    min_nugget: float = 1e-10,
    sigma: ArrayLike | None = None,
    workers: int | None = None,
) -> Tuned:
    """Return the `Kernel.parameters` and the nugget that explain the data best.

    The search starts from the given kernel and from length scales that suit the inputs, so units
    do not matter. The overall variance is found in closed form and returned as a constant factor.

    Parameters
    ----------
    kernel : Kernel
    X : array_like, shape (n, d)
    y : array_like, shape (n,) or (n, k)
    criterion : {"likelihood", "loo"}
        The marginal likelihood, or the mean square leave-one-out residual. The second costs about
        twice as much and holds two matrices, but relies less on the kernel being right.
    min_nugget : float
        The nugget stands for noise, and is tuned down to this.
    sigma : float or array_like, shape (n,), optional
        Known standard deviations of the noise in `y`. The nugget is then any noise beyond them.
    workers : int, optional

    Examples
    --------
    >>> from optinfer import kernels
    >>> x = np.linspace(0, 6, 200)
    >>> y = np.sin(x) + np.random.default_rng(0).normal(0, 0.1, 200)
    >>> kernel, nugget = tune(kernels.Gaussian(), x, y)
    >>> print(np.sqrt(nugget * kernel.diagonal([0.0])).round(1))  # the deviation of the noise
    [0.1]
    """
    kernel, points, rows = as_kernel("kernel", kernel), as_points("X", X), labels_of(X, 0)
    values = as_rows("y", aligned("y", y, rows, 0), len(points), "X")
    sigma = as_levels("sigma", aligned("sigma", sigma, rows or labels_of(y, 0), 0), len(points))
    criterion, threads = as_choice("criterion", criterion, CRITERIA), resolve_workers(workers)
    return minimise(Objective(kernel, points, values, sigma, criterion, threads), min_nugget)[0]


def tune_default(objective: Objective, min_nugget: float) -> Tuned:
    """Return a tuned Matérn 5/2 kernel, with a length scale for each column if the data support it.

    Many free length scales overfit a small table. So a prior holds them near the proportions of
    the columns' spreads, and they must beat those very proportions by Akaike's criterion.
    """
    points, fits = objective.points, []
    (n, d), units = points.shape, spreads(points)
    standard = replace(objective, points=(points - points.mean(axis=0)) / units)
    if d == 1 or n < _ROWS_FOR_A_LENGTH * d:
        fits.append(minimise(replace(standard, kernel=1.0 * Matern(2.5, math.sqrt(d))), min_nugget))
    if 1 < d < n:
        start = fits[0][0].kernel.parameters[-1] if fits else math.sqrt(d)
        separate = replace(standard, kernel=1.0 * Matern(2.5, np.full(d, start)), ties_lengths=True)
        tuned, loss = minimise(separate, min_nugget)
        fits.append((tuned, loss + (d - 1) / n))
    kernel, nugget = min(fits, key=lambda fit: fit[1])[0]
    variance, *lengths = kernel.parameters
    return Tuned(variance * Matern(2.5, units * lengths), nugget)


def minimise(objective: Objective, min_nugget: float) -> tuple[Tuned, float]:
    """Return the tuned kernel and its loss for each value."""
    n, sigma, criterion = len(objective.points), objective.sigma, objective.criterion
    floor = as_positive("min_nugget", min_nugget, allow_zero=True)
    n_matrices = 2 if criterion == "loo" else 1
    require_memory(8 * n_matrices * n**2, f"tuning on {n} points", "use a subset")
    size, shape = float(np.abs(objective.values).max()), _without_scale(objective.kernel)
    if sigma is not None:
        if criterion != "likelihood":
            raise ValueError(f"sigma needs tuning by likelihood; got {criterion!r}")
        # Beside a known noise the kernel's variance has no closed form, so it is a parameter.
        size, shape = max(size, float(sigma.min())), 0.1 * shape
    if size == 0 or n == 1:
        return Tuned(objective.kernel, floor), 0.0
    if not 1e-150 < size < 1e150:
        raise ValueError(
            f"y reaches {size:g}, so its variance is no floating-point number; rescale"
        )
    values, sigma = objective.values.reshape(n, -1) / size, None if sigma is None else sigma / size
    scaled = replace(objective, kernel=shape, values=values, sigma=sigma)

    # The same shuffle every time; the largest value comes first, so that no stage is all zero.
    order = np.random.default_rng(0).permutation(n)
    first = int(np.argmax(np.abs(values[order]).max(axis=1)))
    order[[0, first]] = order[[first, 0]]
    stages = [scaled.on(order)]
    while (count := len(stages[0].points)) > _FIRST_STAGE:
        stages.insert(0, scaled.on(order[: max(count // 4, _FIRST_STAGE // 2)]))
    final, (tuned, nugget) = stages[-1].score(_search(stages, max(floor, _LEAST_NUGGET)))
    variance = final.scale
    if sigma is not None and isinstance(tuned, Product):
        variance, tuned = tuned.parameters[0], Product(tuned.parts[1:])
    return Tuned(variance * size**2 * tuned, nugget), final.loss


def _without_scale(kernel: Kernel) -> Kernel:
    if not isinstance(kernel, Product):
        return kernel
    parts = tuple(part for part in kernel.parts if not isinstance(part, Constant))
    return Product(parts) if parts else Constant()


def _search(objectives: list[Objective], floor: float) -> Array:
    """Minimise each objective in turn, each from the best of what the one before found."""
    from scipy.optimize import minimize

    kernel, points = objectives[-1].kernel, objectives[-1].points
    given, leaves = np.log(kernel.parameters), list(kernel._leaves())
    suggested = np.log(np.concatenate([leaf._suggested_parameters(points) for leaf in leaves]))
    is_length = np.array([not isinstance(k, Constant) for k in leaves for _ in k.parameters])
    low = np.append(np.minimum(suggested - _RANGE, given), math.log(floor))
    high = np.append(np.maximum(suggested + _RANGE, given), math.log(max(floor, _MOST_NUGGET)))

    def starts(shapes: list[Array], nuggets: list[float]) -> list[Array]:
        return [np.clip(np.append(s, math.log(n)), low, high) for s in shapes for n in nuggets]

    shifted = [suggested + shift * is_length for shift in (-4, -3, -2, -1, 0.5)]
    with progress_bar(None, "tuning") as bar:

        def descend(objective: Objective, start: Array) -> tuple[float, Array]:
            # It stops when a step gains under about 0.001 in total log likelihood.
            n = len(objective.points)
            options = {"ftol": 1e-3 / n / 10, "gtol": 1e-2 / n, "maxiter": 500, "maxls": 8}
            before = math.inf
            for _ in range(_RESTARTS):
                found = minimize(
                    objective, start, jac=True, method="L-BFGS-B", bounds=np.c_[low, high],
                    options=options, callback=lambda _: bar.update(),
                )  # fmt: skip
                # A failed line search is rounding only if a fresh start gains nothing either.
                if np.isfinite(found.fun) and (found.success or n * (before - found.fun) < 0.5):
                    return found.fun, found.x
                before, start = found.fun, found.x
            raise ConvergenceError(f"tuning {kernel} did not converge: {found.message}")

        def rank(objective: Objective, candidates: list[Array]) -> list[Array]:
            return sorted(candidates, key=lambda logs: objective.score(logs)[0].loss)

        first = starts([given, *shifted], [1e-5, 1e-2, 0.3])
        ends = [descend(objectives[0], start) for start in rank(objectives[0], first)[:2]]
        best = min(ends, key=lambda end: end[0])[1]
        for objective in objectives[1:]:
            # More points may show detail that looked like noise, so small stages look around again.
            if len(objective.points) <= 2.5 * _FIRST_STAGE:
                best = rank(objective, [best, *starts(shifted[:3], [1e-3])])[0]
            best = descend(objective, best)[1]
    return best
