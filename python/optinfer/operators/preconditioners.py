"""Linear maps of the inputs, which set the distance that the kernel sees (thesis 5.29)."""

import functools
import math
import numbers
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

import numpy as np

from optinfer._checks import as_count, as_probability, as_real
from optinfer._typing import Array
from optinfer.kernels import Cholesky, Matern, Radial
from optinfer.operators._arrays import along_axes, magnitude, shuffled
from optinfer.operators.channels import Channels, deviations
from optinfer.operators.compression import count_components, principal_axes
from optinfer.operators.meshes import Functionals, Grid, Mesh
from optinfer.operators.patches import WHOLE, Patch
from optinfer.operators.recovery import Space, as_axis_kernel

#: Smoothing on more points than this goes through that many landmarks.
LANDMARKS = 1024
DEFAULT_SMOOTHING = Matern(1.5, 0.1)


def as_components(name: str, value: Any) -> float | None:
    """Return None, a whole number of components, or a share of the variance."""
    if value is None:
        return None
    check = as_count if isinstance(value, numbers.Integral) else as_probability
    return check(name, value)


@dataclass(frozen=True)
class NoPreconditioner:
    """Leaves the inputs as they are.

    With `standardize`, here and in the other preconditioners, each channel is first divided by its
    standard deviation; each value is, if there are no channels.

    Examples
    --------
    >>> from optinfer import operators
    >>> U = np.random.default_rng(0).normal(size=(40, 8))
    >>> choice = NoPreconditioner(standardize=True)
    >>> operator = operators.KernelOperator("linear", preconditioner=choice).fit(U, 2 * U)
    >>> operator.predict(np.ones(8))[:3].round(3).tolist()
    [2.0, 2.0, 2.0]
    """

    _: KW_ONLY
    standardize: bool = False


@dataclass(frozen=True)
class PCAPreconditioner:
    """Principal components of the inputs, each multiplied by its variance to the `power`.

    Parameters
    ----------
    n_components : int, float or None
        How many to keep, or the share of the variance to keep; by default all.
    power : float
        0 is plain PCA, −1/2 whitens, and a positive power smooths.
    standardize : bool
        As in `NoPreconditioner`.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), chapter 5.

    Examples
    --------
    >>> from optinfer import operators
    >>> U = np.random.default_rng(0).normal(size=(40, 8))
    >>> choice = PCAPreconditioner(n_components=8, power=-0.5)
    >>> operator = operators.KernelOperator("linear", preconditioner=choice).fit(U, 2 * U)
    >>> operator.predict(np.ones(8))[:3].round(3).tolist()
    [2.0, 2.0, 2.0]
    """

    n_components: float | None = None
    _: KW_ONLY
    power: float = 0.0
    standardize: bool = False

    def __post_init__(self) -> None:
        vars(self)["n_components"] = as_components("n_components", self.n_components)
        vars(self)["power"] = as_real("power", self.power)


@dataclass(frozen=True)
class CholeskyPreconditioner:
    """The Cholesky factor of the Gram matrix Q of a kernel on the input mesh.

    The squared distance between inputs that differ by u is ``uᵀQu``, which smooths them.

    Parameters
    ----------
    kernel : kernels.Radial
        Its product over the axes is Q. The length scale is in units of the sides of the domain.
    precision : bool
        Use ``uᵀQ⁻¹u``, the norm of the kernel's own space, which stresses fine detail.
    standardize : bool
        As in `NoPreconditioner`.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), equation
    (5.46).

    Examples
    --------
    >>> from optinfer import operators
    >>> U = np.random.default_rng(0).normal(size=(40, 8))
    >>> choice = CholeskyPreconditioner()
    >>> operator = operators.KernelOperator("linear", preconditioner=choice).fit(U, 2 * U)
    >>> operator.predict(np.ones(8))[:3].round(3).tolist()
    [2.0, 2.0, 2.0]
    """

    kernel: Radial = DEFAULT_SMOOTHING
    _: KW_ONLY
    precision: bool = False
    standardize: bool = False

    def __post_init__(self) -> None:
        as_axis_kernel("kernel", self.kernel)


Preconditioner: TypeAlias = NoPreconditioner | PCAPreconditioner | CholeskyPreconditioner


@dataclass(frozen=True)
class FeatureMap:
    """Centres and scales inputs, then applies a matrix along each axis, or one to all values."""

    mean: Array
    scale: Array
    factors: tuple[Array, ...] = ()
    projection: Array | None = None

    def __call__(self, inputs: Array) -> Array:
        scaled = inputs - self.mean
        scaled /= self.scale
        rows = along_axes(scaled, self.factors).reshape(len(inputs), -1)
        return rows if self.projection is None else rows @ self.projection.T

    @property
    def flops(self) -> int:
        """The cost for one input."""
        size, total = self.mean.size, 2 * self.mean.size
        for factor in self.factors:
            size = size // factor.shape[1] * len(factor)
            total += size * (2 * factor.shape[1] - 1)
        return total + (0 if self.projection is None else len(self.projection) * (2 * size - 1))


class InputSample:
    """Some training inputs, from which feature maps are made. The maps share one PCA."""

    def __init__(
        self, inputs: Array, mesh: Mesh, channels: Channels, window: Array = WHOLE.window
    ) -> None:
        self.inputs, self.mesh, self.channels, self._window = inputs, mesh, channels, window
        self._mean, self._unit = inputs.mean(axis=0), magnitude(inputs)
        self._axes: dict[bool, tuple[Array, Array]] = {}

    @functools.cached_property
    def _deviations(self) -> Array:
        return deviations(self.inputs, self._mean, self.channels)

    def within(self, patch: Patch) -> "InputSample":
        """Return this sample weighted by the patch's window."""
        if patch is WHOLE:
            return self
        return InputSample(self.inputs, self.mesh, self.channels, patch.window)

    def features(self, preconditioner: Preconditioner) -> tuple[FeatureMap, Array]:
        """Return the map and the sample's features, which have a mean squared norm of one."""
        standardize = preconditioner.standardize
        scale = (self._deviations if standardize else self._unit) / self._window
        factors: tuple[Array, ...] = ()
        projection = None
        if isinstance(preconditioner, CholeskyPreconditioner):
            factors = _cholesky_factors(preconditioner, self.mesh)
        elif isinstance(preconditioner, PCAPreconditioner):
            if standardize not in self._axes:
                self._axes[standardize] = principal_axes(FeatureMap(self._mean, scale)(self.inputs))
            axes, shares = self._axes[standardize]
            count = count_components(shares, preconditioner.n_components or len(shares))
            projection = axes[:count] * (shares[:count, None] / shares[0]) ** preconditioner.power
        features = FeatureMap(self._mean, scale, factors, projection)(self.inputs)
        spread = math.sqrt(np.vdot(features, features) / len(features)) or 1.0
        features /= spread
        return FeatureMap(self._mean, np.asarray(scale * spread), factors, projection), features


def _cholesky_factors(options: CholeskyPreconditioner, mesh: Mesh) -> tuple[Array, ...]:
    if isinstance(mesh, Functionals):
        raise ValueError("the Cholesky preconditioner needs inputs at points; got Functionals")
    space = Space.around(options.kernel, mesh)

    def factor(space: Space, points: Array) -> Array:
        if options.precision:
            return Cholesky(space.gram(points), warn=False).whiten(np.eye(len(points)))
        chosen = shuffled(len(points))[:LANDMARKS]
        cross = space.gram(points[chosen], points)
        return Cholesky(cross[:, chosen], overwrite=True, warn=False).whiten(cross)

    if isinstance(mesh, Grid):
        return tuple(factor(space.along(k), x[:, None]) for k, x in enumerate(mesh.axes))
    return (factor(space, mesh.points),)
