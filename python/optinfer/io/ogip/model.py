"""The model of an X-ray spectrum."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from optinfer._checks import as_callable, as_real
from optinfer._typing import Array
from optinfer.io.ogip.observation import Companion, Observation, read_observation
from optinfer.models import LinearPoisson, ParameterSpace
from optinfer.models.base import StructuredModel, structure_of
from optinfer.models.callables import BatchFunction
from optinfer.models.calls import UserFunction
from optinfer.models.free_background import with_free_background
from optinfer.models.means.folded import FoldedMean
from optinfer.models.noise import PoissonNoise
from optinfer.models.structure import Structure

_ERG_PER_KEV = 1.602176634e-9


class SpectralModel(StructuredModel):
    """The model that `read_ogip` returns. Its data are the counts in m channels or groups.

    Attributes
    ----------
    edges : ndarray (k + 1,)
        The edges of the response's energy bins, in keV.
    response : sparse matrix (m, k)
        The expected counts in each channel from one photon / cm² / s in each energy bin.
    channels, channel_energies : ndarray (m,) and (m, 2)
        The number of each datum's first channel, and the energies that it spans.
    background_counts, background_scale : ndarray (m,) or None
        The background spectrum, and the factor that scales it to the source's region.
    """

    def __init__(
        self, observation: Observation, spectrum: UserFunction | None, bounds: Any, names: Any
    ) -> None:
        self.edges, self.response = observation.edges.copy(), observation.response
        # Most spectra are infinite at zero, where some responses begin.
        self.edges[0] = self.edges[0] or self.edges[1] / 2
        self.edges.flags.writeable = False
        self.channels, self.channel_energies = observation.channels, observation.channel_energies
        self.background_counts = counts = observation.background_counts
        self.background_scale = scale = observation.background_scale
        as_callable("spectrum", spectrum, optional=True)
        # Unlike a closure, a partial function pickles.
        self._photons = None if spectrum is None else partial(_photons, spectrum, self.edges)
        if self._photons is None:
            bounds = (0, np.inf) if bounds is None else bounds
            structure = structure_of(LinearPoisson(self.response, bounds=bounds, names=names))
        elif bounds is None:
            raise ValueError('a spectrum needs bounds, such as {"norm": (0, 1), "index": (0, 5)}')
        else:
            space = ParameterSpace.with_guess(None, bounds, None, names)[0]
            mean = FoldedMean(BatchFunction("spectrum", self._photons, space), self.response)
            structure = Structure(space, mean, PoissonNoise(mean.size))
        if counts is not None and scale is not None:
            structure = with_free_background(structure, counts, scale)
        super().__init__(structure)

    def flux(self, low: float, high: float, *, energy: bool = False) -> Any:
        """Return the flux between two energies in keV, as a functional to pass as `h`.

        It is in photons / cm² / s, or in erg / cm² / s if `energy` is true. A bin that lies partly
        in the band counts in proportion.
        """
        low, high, edges = as_real("low", low), as_real("high", high), self.edges
        if not edges[0] * (1 - 1e-6) <= low < high <= edges[-1] * (1 + 1e-6):
            raise ValueError(
                f"the band must lie within the response's {edges[0]:.4g} to {edges[-1]:.4g} keV; "
                f"got {low:g} to {high:g}"
            )
        inside = edges.clip(low, high)
        weights = np.diff(inside) / np.diff(edges)
        # An edge in single precision leaves a sliver of the next bin, which may be unbounded.
        weights[np.diff(inside) < 2e-7 * inside[1:]] = 0
        if energy:
            weights *= _ERG_PER_KEV * (inside[:-1] + inside[1:]) / 2
        return weights if self._photons is None else partial(_flux, self._photons, weights)


def _photons(spectrum: UserFunction, edges: Array, x: Array) -> Any:
    values, bins = spectrum(x, edges), len(edges) - 1
    if np.shape(values)[-1:] != (bins,):
        raise ValueError(
            f"spectrum must return the flux in each of the {bins} bins between the edges; "
            f"got shape {np.shape(values)}"
        )
    return values


def _flux(photons: UserFunction, weights: Array, x: Array) -> Any:
    return np.sum(photons(x) * weights, axis=-1, keepdims=np.ndim(x) > 1)


def read_ogip(
    path: str | os.PathLike[str],
    *,
    energy_range: Any = None,
    spectrum: UserFunction | None = None,
    bounds: Any = None,
    names: Any = None,
    grouped: bool | None = None,
    rmf: Companion = None,
    arf: Companion = None,
    background: Companion = None,
) -> tuple[SpectralModel, Array]:
    """Read an X-ray spectrum in the OGIP format, with its response and its background.

    The background spectrum is treated as Poisson data too, with a free mean in each channel, and is
    never subtracted. Channels that have a quality flag in either spectrum are left out. It needs
    the ``ogip`` extra.

    Parameters
    ----------
    path : path
        A PHA file. ``FILE{2}`` picks the second spectrum of a file that has several.
    energy_range : (low, high), optional
        Keep the channels, or groups, that overlap these energies in keV.
    spectrum : callable, optional
        The source model, such as `power_law`. ``spectrum(x, edges)`` returns the photons / cm² / s
        in each bin between the `edges`, which are in keV. By default the flux of each bin is a
        non-negative parameter of its own.
    bounds, names
        The limits and the names of the parameters, as for `optinfer.models.NonlinearPoisson`. A
        `spectrum` needs `bounds`.
    grouped : bool, optional
        Whether to add up channels as the file's GROUPING column says. By default they are added up,
        unless the header says ``GROUPING = 0``.
    rmf, arf, background : path or False, optional
        Files to use in place of those that the header names; False for none.

    Returns
    -------
    model : SpectralModel
        The model.
    y : ndarray (m,)
        The observed counts.

    References
    ----------
    Arnaud, George and Tennant, OGIP memo 92-007. George et al., OGIP memo CAL/GEN/92-002.

    Examples
    --------
    >>> from optinfer import examples, io
    >>> path, box = examples.write_xray_spectrum(".", rng=0), {"norm": (0, 1), "index": (0, 5)}
    >>> model, y = io.read_ogip(path, energy_range=(0.5, 7), spectrum=io.power_law, bounds=box)
    >>> round(model.fit(y)["index"])
    2
    """
    observation = read_observation(Path(path), energy_range, grouped, rmf, arf, background)
    return SpectralModel(observation, spectrum, bounds, names), observation.counts
