"""Models whose data have the mean ``K @ x + background``."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from optinfer._checks import all_positive
from optinfer._histograms import histogram_variances, is_histogram, require_same_bins
from optinfer._labels import Labels, aligned, first_labels
from optinfer._typing import Array
from optinfer.models.base import StructuredModel
from optinfer.models.cells import GivenResponse, with_cells
from optinfer.models.fitting.solvers import Solver, solver_for
from optinfer.models.fitting.solvers.dense import require_dense_memory
from optinfer.models.linear_programs import any_point, functional_range
from optinfer.models.means import LinearMean
from optinfer.models.means.linear import dense, refuse_transposed
from optinfer.models.names import as_names, names_in
from optinfer.models.noise import GaussianNoise, PoissonNoise, as_noise
from optinfer.models.noise.base import NoiseChoice
from optinfer.models.noise.gaussian import GaussianErrors
from optinfer.models.per_datum import per_bin
from optinfer.models.space import ParameterSpace
from optinfer.models.structure import Structure
from optinfer.models.systematics import (
    ControlRegion,
    CountedBackground,
    Variation,
    as_systematics,
    uncertain_structure,
)


class LinearModel(StructuredModel):
    """A linear model: the expected data are ``K @ x + background``, with the noise of your choice.

    For Gaussian or Poisson noise, use `LinearGaussian` or `LinearPoisson`.

    Parameters
    ----------
    K : array_like, DataFrame, sparse matrix or SimulatedResponse, shape (m, p)
        The response matrix, with a row for each data bin and a column for each parameter. It may
        have any shape and rank. If it is a DataFrame, other labelled arguments are matched to it by
        label.
    noise : Noise
        The distribution of the data around their expected values, such as `NegativeBinomial`.
    response_error : array_like (m, p), optional
        The standard deviation of each entry of `K`, as from limited Monte Carlo statistics. The
        entries are independent. A `SimulatedResponse` supplies its own errors; pass 0 to ignore
        them.
    background : float, array_like (m,) or ControlRegion, optional
        The part of the expected data that does not depend on the parameters.
    background_error : float or array_like (m,), optional
        The standard deviation of the background in each bin. The bins are independent.
    systematics : dict of Variation, optional
        The sources of systematic uncertainty, by name. Each adds a nuisance parameter, which is
        handled internally: `y` and `h` keep their usual lengths.
    bounds : (lower, upper), optional
        Limits of the parameters: a pair of scalars or arrays, a `scipy.optimize.Bounds`, one (low,
        high) pair for each parameter, or ``{name: (low, high)}``. Parameters that would make an
        expected count negative are always excluded.
    constraints : scipy.optimize.LinearConstraint or list of them, optional
        Further linear inequalities and equalities, such as `monotone` and `convex`.
    names : list of str, optional
        The names of the parameters. If `K` is a DataFrame, the default is its columns.

    Examples
    --------
    >>> from optinfer import models
    >>> noise = models.NegativeBinomial(0.1)
    >>> model = models.LinearModel([[2.0], [4.0]], noise=noise, background=1, names=["rate"])
    >>> round(model.fit([11, 21])["rate"], 3)
    5.0
    """

    def __init__(
        self,
        K: Any,
        *,
        noise: NoiseChoice,
        response_error: Any = None,
        background: Any = None,
        background_error: Any = None,
        systematics: Mapping[str, Variation] | None = None,
        bounds: Any = None,
        constraints: Any = None,
        names: Any = None,
    ) -> None:
        response = GivenResponse.of(K, response_error)
        background_error = self._from_histograms(response, background, background_error)
        labels = first_labels(response.K, *as_noise(noise).arguments.values(), background)
        mean, space, counted = _parse(response.K, labels, background, bounds, constraints, names)
        refuse_transposed("K", mean.matrix, **noise.arguments)
        means = functools.partial(_spanning_means, mean, space)
        law = noise.for_data(mean.size, labels, means)
        # A background's error joins Gaussian noise. Otherwise it is one more column of a response
        # that has errors, or else it is taken to come from simulated counts.
        errors = _errors(background_error, counted, mean.size, labels)
        if errors is not None and (wider := law.widened(errors, means)):
            law, errors = wider, None
        cells = response.cells(mean.matrix.shape, labels, space.given_names, errors)
        if errors is not None and not cells:
            counted = CountedBackground.of_errors(mean.offset, errors)
        if np.isfinite(law.least_mean).any():
            require_dense_memory(mean.size, space)
            mean = LinearMean(dense(mean.matrix), mean.offset, np.full(mean.size, law.least_mean))
            space = _above_floor(space, mean)
        self.K, self.background = mean.matrix, mean.offset + response.fakes
        structure = Structure(space, LinearMean(self.K, self.background, mean.floor), law)
        if (varied := as_systematics(systematics)) or counted:
            structure = uncertain_structure(
                space, mean, law, labels, varied, counted, response.fakes
            )
        super().__init__(with_cells(structure, cells), labels)
        self.space, self.guess, self._counts = space, None, mean.floor is not None
        # Report contradictory constraints or too large a model now, and not at the first fit.
        if space.rows.shape[0]:
            any_point(space)
        _ = self.solver

    @property
    def solver(self) -> Solver:
        """The internal solver that fits this model."""
        return solver_for(self._structure)

    def _from_histograms(self, response: GivenResponse, background: Any, error: Any) -> Any:
        """Store the response's bin edges. Return `error`, or else a background histogram's own."""
        self._data_edges = response.edges
        if not is_histogram(background):
            return error
        require_same_bins("background", background.axes[0], response.edges, "the response")
        if error is not None:
            return error
        return np.sqrt(histogram_variances("background", background, "background_error"))


class LinearGaussian(LinearModel):
    """The model ``y = K @ x + background + noise``, with Gaussian noise of known covariance.

    Use it for least-squares fits and for unfolding. If the data are counts and some bins hold only
    a few, use `LinearPoisson`.

    Parameters
    ----------
    K : array_like, DataFrame, sparse matrix or SimulatedResponse, shape (m, p)
        The response matrix, with a row for each data bin and a column for each parameter. It may
        have any shape and rank. If it is a DataFrame, other labelled arguments are matched to it by
        label.
    sigma : float or array_like (m,), optional
        The standard deviation of the noise in each bin. Give either this or `cov`.
    cov : array_like (m, m), optional
        The covariance matrix of the noise. It may be singular, as it is for a normalised histogram.
    response_error, background, background_error, systematics, bounds, constraints, names
        As for `LinearModel`. By default there are no bounds. Pass ``bounds=(0, np.inf)`` to keep
        the parameters non-negative.

    Examples
    --------
    >>> import numpy as np
    >>> from optinfer import models
    >>> model = models.LinearGaussian(np.eye(2), sigma=1, bounds=(0, np.inf), names=["a", "b"])
    >>> model.fit([3.0, -1.0]).at_bound
    array([False,  True])
    """

    noise: GaussianNoise

    def __init__(
        self,
        K: Any,
        *,
        sigma: Any = None,
        cov: Any = None,
        response_error: Any = None,
        background: Any = None,
        background_error: Any = None,
        systematics: Mapping[str, Variation] | None = None,
        bounds: Any = None,
        constraints: Any = None,
        names: Any = None,
    ) -> None:
        super().__init__(
            K,
            noise=GaussianErrors(sigma, cov),
            response_error=response_error,
            background=background,
            background_error=background_error,
            systematics=systematics,
            bounds=bounds,
            constraints=constraints,
            names=names,
        )


class LinearPoisson(LinearModel):
    """Independent counts ``y ~ Poisson(K @ x + background)``.

    Use it for counting experiments, template fits and the unfolding of histograms. It uses the
    Poisson likelihood itself, so it stays valid in bins with few counts or none.

    Parameters
    ----------
    K : array_like, DataFrame, sparse matrix or SimulatedResponse, shape (m, p)
        The response matrix, with a row for each data bin and a column for each parameter. It may
        have any shape and rank. It is stored as a dense matrix.
    response_error, background, background_error, systematics, bounds, constraints, names
        As for `LinearModel`. By default the parameters are non-negative.

    Examples
    --------
    >>> from optinfer import models
    >>> models.LinearPoisson([[1.0]], background=3).fit([10]).x
    array([7.])
    """

    def __init__(
        self,
        K: Any,
        *,
        response_error: Any = None,
        background: Any = None,
        background_error: Any = None,
        systematics: Mapping[str, Variation] | None = None,
        bounds: Any = (0, np.inf),
        constraints: Any = None,
        names: Any = None,
    ) -> None:
        super().__init__(
            K,
            noise=PoissonNoise(),
            response_error=response_error,
            background=background,
            background_error=background_error,
            systematics=systematics,
            bounds=bounds,
            constraints=constraints,
            names=names,
        )


def _parse(
    K: Any, labels: Labels, background: Any, bounds: Any, constraints: Any, names: Any
) -> tuple[LinearMean, ParameterSpace, CountedBackground | None]:
    columns, names = names_in(K), as_names(names)
    if names is not None and columns is not None and set(names) == set(columns):
        K = aligned("K", K, names)
    region, counted = isinstance(background, ControlRegion), None
    known = None if region else aligned("background", background, labels)
    mean = LinearMean.parse("K", aligned("K", K, labels, 0), known)
    if region:
        counted = CountedBackground.of_region(background, mean.size, labels)
        mean = LinearMean(mean.matrix, counted.weights * counted.counts)
    space = ParameterSpace.parse(mean.matrix.shape[1], bounds, constraints, names or columns)
    return mean, space, counted


def _spanning_means(mean: LinearMean, space: ParameterSpace) -> Array:
    """Return the mean at one allowed point, and after a step along each free direction."""
    moves, point = np.vstack([np.zeros(space.size), space.free_directions().T]), any_point(space)
    sizes = np.linalg.norm(mean.matrix @ moves.T, axis=0).clip(1e-300)
    return mean(point + moves * (np.linalg.norm(mean(point[None])) + 1) / sizes[:, None])


def _errors(
    given: Any, counted: CountedBackground | None, size: int, labels: Labels
) -> Array | None:
    """Check `background_error`. Returns None if no bin has one."""
    if given is None:
        return None
    if counted is not None:
        raise ValueError("the counts of a ControlRegion give its error; leave out background_error")
    errors = per_bin("background_error", given, size, labels)
    return errors if errors.any() else None


def _above_floor(space: ParameterSpace, mean: LinearMean) -> ParameterSpace:
    """Add constraints that keep expected counts non-negative, where the bounds do not already."""
    room = all_positive("background", mean.offset - mean.floor, allow_zero=True)
    risky = functional_range(space.box, mean.matrix)[:, 0] + room < 0
    return space.with_rows(mean.matrix[risky], -room[risky], np.full(risky.sum(), np.inf))
