"""A mean that is a sum of templates, which parameters shift, scale and multiply."""

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from optinfer._core import templates
from optinfer._typing import Array
from optinfer.models.means.base import CoreMean, Mean
from optinfer.models.pickling import HoldsCore


@dataclass(eq=False)
class Sample:
    """One process in a run of bins: ``(nominal + shifts) * scales * factors``.

    Each modifier begins with the index of its parameter.

    Attributes
    ----------
    shifts : list of (int, ndarray, ndarray)
        What `nominal` becomes when the parameter is -1 and 1. It is linear beyond them.
    scales : list of (int, float, float)
        What multiplies the sample when the parameter is -1 and 1. It is exponential beyond them.
    factors : list of int
        Parameters that multiply the whole sample.
    bin_factors : list of (int, int)
        Parameters that multiply one bin, counted from the sample's first.
    """

    first_bin: int
    nominal: Array
    shifts: list[tuple[int, Array, Array]] = field(default_factory=list)
    scales: list[tuple[int, float, float]] = field(default_factory=list)
    factors: list[int] = field(default_factory=list)
    bin_factors: list[tuple[int, int]] = field(default_factory=list)

    @property
    def curved(self) -> bool:
        depth = max(Counter(offset for _, offset in self.bin_factors).values(), default=0)
        return bool(self.shifts or self.scales) or len(self.factors) + depth > 1

    def moved(self, first_bin: int, positions: Sequence[int]) -> "Sample":
        """Return it within a larger model, where its parameters have these `positions`."""
        return Sample(
            first_bin + self.first_bin,
            self.nominal,
            [(positions[k], down, up) for k, down, up in self.shifts],
            [(positions[k], down, up) for k, down, up in self.scales],
            [positions[k] for k in self.factors],
            [(positions[k], offset) for k, offset in self.bin_factors],
        )


class Measurement(NamedTuple):
    """A measured `value` of the mean ``gain * x[parameter]``. With no `sigma` it is a count.

    If `private`, a parameter of the same name in another model is not this one.
    """

    parameter: int
    value: float
    sigma: float = 0.0
    gain: float = 1.0
    private: bool = False


class TemplateMean(Mean, HoldsCore):
    """The bins, followed by the means of the auxiliary measurements.

    A bin whose templates add up to less than its entry of `least` has that mean instead.
    """

    def __init__(
        self,
        samples: Sequence[Sample],
        measurements: Sequence[Measurement],
        n_parameters: int,
        least: Array,
    ) -> None:
        self.samples, self.measurements, self._least = samples, measurements, least
        self.n_bins, self.n_parameters = len(least), n_parameters
        self.size = self.n_bins + len(measurements)
        self.measured = np.array([one.parameter for one in measurements], dtype=int)
        self.gains = np.array([one.gain for one in measurements], dtype=float)

    @functools.cached_property
    def curved(self) -> bool:
        """Whether the bins may be nonlinear in the parameters."""
        return any(sample.curved for sample in self.samples)

    @functools.cached_property
    def core(self) -> templates.Templates:
        fields = []
        for sample in self.samples:
            factors = [(k, 0, len(sample.nominal)) for k in sample.factors]
            factors += [(k, offset, 1) for k, offset in sample.bin_factors]
            fields.append((sample.first_bin, sample.nominal, sample.shifts, sample.scales, factors))
        return templates.Templates(self.n_bins, self.n_parameters, fields)

    def unclipped(self) -> "TemplateMean":
        anything = np.full(self.n_bins, -np.inf)
        return TemplateMean(self.samples, self.measurements, self.n_parameters, anything)

    def for_core(self) -> CoreMean:
        matrix = np.zeros((self.size, self.n_parameters))
        matrix[np.arange(self.n_bins, self.size), self.measured] = self.gains
        return CoreMean(matrix, np.zeros(self.size), self.core)

    def __call__(self, x: Array) -> Array:
        bins = np.maximum(self.core.means(x), self._least)
        return np.concatenate([bins, self.gains * x[:, self.measured]], axis=1)

    def slopes(self, x: Array, values: Array, lengths: Array) -> Array:
        slopes = np.zeros((*x.shape, self.size))
        slopes[..., : self.n_bins] = self.core.jacobians(x).reshape(*x.shape, self.n_bins)
        if (values[:, : self.n_bins] == self._least).any():
            slopes[..., : self.n_bins] *= self.core.means(x)[:, None] >= self._least
        slopes[:, self.measured, np.arange(self.n_bins, self.size)] = self.gains
        return slopes
