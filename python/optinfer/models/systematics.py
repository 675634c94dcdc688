"""Uncertain inputs of a linear model: named variations, and backgrounds that were measured."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse

from optinfer._checks import as_array, as_instance
from optinfer._labels import Labels, aligned
from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.models.linear_programs import any_point
from optinfer.models.means.linear import LinearMean, dense
from optinfer.models.means.templates import Measurement, Sample
from optinfer.models.noise import Noise
from optinfer.models.per_datum import per_bin
from optinfer.models.space import ParameterSpace
from optinfer.models.structure import Structure
from optinfer.models.templates import column_samples, template_structure

# A variation's parameter stays within this many standard deviations, which only a misfit reaches.
_REACH = 10.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Variation:
    """The effect of one source of systematic uncertainty, at one standard deviation.

    Pass it in the `systematics` of a linear model. It adds a nuisance parameter that is measured as
    0 ± 1, and everything that you give here varies together with it. The response and the
    background are interpolated smoothly through their variations at -1 and 1, and extrapolated
    linearly, as for a HistFactory ``histosys``. Scales are extrapolated exponentially, as for a
    ``normsys``.

    Parameters
    ----------
    response : (K_down, K_up) or K_up, optional
        The varied response matrix itself, not its change. A single one is mirrored about the
        nominal response. Either member of a pair may be None.
    background : (b_down, b_up) or b_up, optional
        The varied background, in the same form. A tuple is always taken as a pair.
    scale : float or (down, up), optional
        A relative uncertainty of all the expected data, such as 0.05, or a pair of factors, such as
        (0.9, 1.2). An uncertainty r means the factors ``1 / (1 + r)`` and ``1 + r``.
    response_scale, background_scale : float or (down, up), optional
        The same, for the signal alone or for the background alone.

    Examples
    --------
    >>> from optinfer import models
    >>> systematics = {
    ...     "luminosity": models.Variation(response_scale=0.03),
    ...     "fakes": models.Variation(background=([4, 1], [6, 3])),
    ... }
    >>> model = models.LinearPoisson([[1], [2]], background=[5, 2], systematics=systematics)
    >>> model.fit([15, 22]).pulls.names
    ('luminosity', 'fakes')
    """

    response: Any = None
    background: Any = None
    scale: Any = None
    response_scale: Any = None
    background_scale: Any = None

    def __post_init__(self) -> None:
        if all(value is None for value in vars(self).values()):
            raise ValueError("a Variation needs a response, a background or a scale")
        for name in ("scale", "response_scale", "background_scale"):
            _factors(name, getattr(self, name))


@dataclass(frozen=True, eq=False)
class ControlRegion:
    """A background that was measured by counting in a region without signal.

    Pass it as the `background` of a linear model. Its counts are Poisson data that are fitted
    together with the rest, and are never subtracted.

    Parameters
    ----------
    counts : float or array_like (m,)
        One count for each bin, or a single one that normalises them all.
    scale : float or array_like (m,)
        The transfer factor: the expected background in a bin, divided by the expected count in the
        control region.

    Examples
    --------
    Thirty events in a region three times as large:

    >>> from optinfer import models
    >>> model = models.LinearPoisson([[1.0]], background=models.ControlRegion(30, scale=1 / 3))
    >>> model.fit([35]).x.round(3)
    array([25.])
    """

    counts: Any
    scale: Any = 1.0


@dataclass(frozen=True, eq=False)
class CountedBackground:
    """A background of ``weights * counts``, with one count for each bin or one for all.

    Bins of weight zero are known exactly.
    """

    counts: Array
    weights: Array

    @classmethod
    def of_region(cls, region: ControlRegion, size: int, labels: Labels) -> "CountedBackground":
        counts = per_bin("the counts of a ControlRegion", region.counts, size, labels)
        weights = per_bin("the scale of a ControlRegion", region.scale, size, labels)
        return cls(counts[:1] if np.ndim(region.counts) == 0 else counts, weights)

    @classmethod
    def of_errors(cls, background: Array, errors: Array) -> "CountedBackground":
        """The counts of a simulation that has these errors. An empty bin's error is its weight."""
        counts = np.divide(background, errors, out=np.zeros(len(errors)), where=errors > 0) ** 2
        return cls(counts, np.divide(background, counts, out=errors.copy(), where=counts > 0))


def uncertain_structure(
    space: ParameterSpace,
    mean: LinearMean,
    noise: Noise,
    labels: Labels,
    systematics: Mapping[str, Variation],
    counted: CountedBackground | None,
    fakes: Array | float,
) -> Structure:
    """Return the structure of a linear model with a hidden parameter for each uncertainty."""
    p, (m, _) = space.size, mean.matrix.shape
    job = f"a response of shape {mean.matrix.shape} with {len(systematics)} systematics"
    require_memory(80.0 * m * p * (1 + len(systematics)), job, "use fewer bins")
    columns, background = _varied_samples(space, mean, noise, labels, systematics)
    names = list(systematics)
    measurements = [Measurement(p + k, 0.0, 1.0) for k in range(len(names))]
    nominal, limits = [0.0] * len(names), [(-_REACH, _REACH)] * len(names)
    samples = [*columns, background]
    if np.any(fakes) and columns:
        # Fakes come from the response's own simulation, and scale with it.
        samples.append(Sample(0, np.asarray(fakes), scales=columns[0].scales))

    # A count that is zero multiplies nothing, so its background is a sample of its own.
    shared = counted is not None and len(counted.counts) < m
    for i, count in enumerate([] if counted is None else counted.counts.tolist()):
        assert counted is not None
        weights, k = counted.weights if shared else counted.weights[i : i + 1], p + len(names)
        if not weights.any():
            continue
        if count == 0:
            samples.append(Sample(i, weights, scales=background.scales, factors=[k]))
        else:
            background.bin_factors += [(k, i + offset) for offset in range(len(weights))]
        names.append(
            "background" if shared or m == 1 else f"background[{labels[i] if labels else i}]"
        )
        measurements.append(Measurement(k, count, gain=count or 1.0, private=True))
        nominal.append(float(count > 0))
        limits.append((0.0, np.inf))

    guess = np.concatenate([any_point(space), nominal])
    whole = _with_parameters(space, names, np.reshape(limits, (-1, 2)))
    return template_structure(whole, samples, noise, measurements, guess, len(names))


def as_systematics(systematics: Mapping[str, Variation] | None) -> Mapping[str, Variation]:
    if systematics is None:
        return {}
    as_instance("systematics", systematics, Mapping, "a dict {name: Variation}")
    for name, variation in systematics.items():
        if not isinstance(name, str) or not isinstance(variation, Variation):
            raise TypeError(
                f"systematics must map names to models.Variation; got {name!r}: {variation!r:.60}"
            )
    return systematics


def _varied_samples(
    space: ParameterSpace,
    mean: LinearMean,
    noise: Noise,
    labels: Labels,
    systematics: Mapping[str, Variation],
) -> tuple[list[Sample], Sample]:
    """Return the columns of the response, and the background, with their modifiers."""
    K, background = dense(mean.matrix), Sample(0, mean.offset)
    signed = not np.isfinite(noise.least_mean).any()

    def as_response(name: str, value: Any) -> Array:
        value = aligned(name, aligned(name, value, labels, 0), space.given_names)
        matrix = as_array(name, value.toarray() if scipy.sparse.issparse(value) else value)
        if matrix.shape != K.shape:
            hint = "; for a relative error use response_scale" if matrix.size == 1 else ""
            raise ValueError(
                f"{name} must have the shape of K, {K.shape}; got {matrix.shape}{hint}"
            )
        if not signed and matrix.min() < 0 <= K.min():
            raise ValueError(
                f"{name} has negative entries; give the varied response, not its change"
            )
        return matrix

    def as_background(name: str, value: Any) -> Array:
        return per_bin(name, value, len(K), labels, signed=signed)

    shifts, scales = [], []
    for k, (name, variation) in enumerate(systematics.items(), space.size):
        if variation.response is not None:
            both = _both(f"the response of {name!r}", variation.response, K, as_response)
            shifts.append((k, *both))
        if variation.background is not None:
            both = _both(
                f"the background of {name!r}", variation.background, mean.offset, as_background
            )
            background.shifts.append((k, *both))
        whole = _factors("scale", variation.scale)
        down, up = whole * _factors("response_scale", variation.response_scale)
        scales.append((k, down, up))
        down, up = whole * _factors("background_scale", variation.background_scale)
        background.scales.append((k, down, up))
    columns = column_samples(K, shifts)
    for column in columns:
        column.scales = scales
    return columns, background


def _both(
    name: str, given: Any, nominal: Array, check: Callable[[str, Any], Array]
) -> tuple[Array, Array]:
    """Return the variations down and up, from a pair or from one that is then mirrored."""
    if isinstance(given, np.ndarray | list | tuple) and np.iterable(given) and len(given) == 2:
        # One variation has entries of one dimension less than its own, and as many as the nominal.
        entries = all(one is not None and np.ndim(one) == nominal.ndim - 1 for one in given)
        is_pair = not (entries and (len(nominal) == 2 or nominal.ndim == 2))
        is_pair |= isinstance(given, tuple) and nominal.ndim == 1
    else:
        is_pair = False
    down, up = (
        None if one is None else check(name, one) for one in (given if is_pair else (None, given))
    )
    if down is not None:
        return down, 2 * nominal - down if up is None else up
    if up is None:
        raise ValueError(f"{name} needs a variation up or down; got None for both")
    return 2 * nominal - up, up


def _factors(name: str, scale: Any) -> Array:
    """Return the factors (2,) at -1 and 1."""
    if scale is None:
        return np.ones(2)
    values = as_array(name, scale, ndim=(0, 1))
    factors = (
        np.array([1 / (1 + values), 1 + values]) if values.ndim == 0 and values > -1 else values
    )
    if factors.shape != (2,) or factors.min() <= 0:
        raise ValueError(
            f"{name} must be a relative error, such as 0.05, or two positive factors, such as "
            f"(0.9, 1.2); got {scale!r:.60}"
        )
    return factors


def _with_parameters(space: ParameterSpace, names: list[str], limits: Array) -> ParameterSpace:
    everything = [*space.names, *names]
    for name in (name for name, count in Counter(everything).items() if count > 1):
        raise ValueError(f"{name!r} names both a parameter and a nuisance parameter; rename one")
    blank = scipy.sparse.csr_array((space.rows.shape[0], len(names)))
    return replace(
        space,
        lower=np.concatenate([space.lower, limits[:, 0]]),
        upper=np.concatenate([space.upper, limits[:, 1]]),
        rows=scipy.sparse.hstack([space.rows, blank], "csr"),
        given_names=tuple(everything),
    )
