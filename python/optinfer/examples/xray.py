"""A simulated X-ray observation, as the files that a mission's pipeline would make."""

import os
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import scipy.special

from optinfer._errors import require
from optinfer._files import atomic_write
from optinfer._typing import Seed
from optinfer.io import power_law

# Seconds, and the background's counts in each channel of the source's region.
_EXPOSURE, _BACKGROUND = 20_000.0, 0.4


def write_xray_spectrum(
    folder: str | os.PathLike[str],
    *,
    norm: float = 2e-4,
    index: float = 1.8,
    background_area: float = 5.0,
    rng: Seed = None,
) -> Path:
    """Write the OGIP files of a power-law source, as a small CCD would see it in 20 ks.

    The files are ``simulated.pha``, ``simulated_background.pha``, ``simulated.rmf`` and
    ``simulated.arf``. It needs the ``ogip`` extra.

    Parameters
    ----------
    folder : path
        Where to write them.
    norm : float
        The flux at 1 keV, in photons / cm² / s / keV.
    index : float
        The photon index.
    background_area : float
        The area of the background region, divided by that of the source region.
    rng : int or numpy.random.Generator, optional
        The seed of the random numbers.

    Returns
    -------
    pathlib.Path
        The path of the spectrum, for `optinfer.io.read_ogip`.

    Examples
    --------
    >>> from optinfer import examples
    >>> examples.write_xray_spectrum(".", rng=0).name
    'simulated.pha'
    """
    fits = require("astropy.io.fits", "ogip", "writing a spectrum")
    generator = np.random.default_rng(rng)
    edges, bounds, channels = np.linspace(0.3, 9, 88), np.linspace(0, 9.6, 49), np.arange(1, 49)
    energy = (edges[:-1] + edges[1:]) / 2
    area = 400 * np.exp(-0.5 * np.log(energy / 1.5) ** 2 / 0.8**2)
    resolution = 0.08 * np.sqrt(energy)
    matrix = np.diff(scipy.special.ndtr((bounds - energy[:, None]) / resolution[:, None])).round(6)
    source = _EXPOSURE * (area * power_law(np.array([norm, index]), edges)) @ matrix
    background = np.full(len(channels), _BACKGROUND)

    def table(name: str, keywords: dict[str, Any], **columns: Any) -> Any:
        fields = [(key, values.dtype, values.shape[1:]) for key, values in columns.items()]
        unit = fits.BinTableHDU(np.rec.fromarrays(columns.values(), fields), name=name)
        unit.header.update(keywords, HDUCLASS="OGIP", DETCHANS=len(channels))
        return unit

    def write(name: str, *tables: Any) -> Path:
        fits.HDUList([fits.PrimaryHDU(), *tables]).writeto(content := BytesIO())
        with atomic_write(path := Path(folder) / f"simulated{name}") as file:
            file.write(content.getvalue())
        return path

    def spectrum(mean: Any, **keywords: Any) -> Any:
        keywords = {"EXPOSURE": _EXPOSURE} | keywords
        return table("SPECTRUM", keywords, CHANNEL=channels, COUNTS=generator.poisson(mean))

    bins, ones = {"ENERG_LO": edges[:-1], "ENERG_HI": edges[1:]}, np.ones(len(energy), np.int16)
    runs = {"N_GRP": ones, "F_CHAN": ones, "N_CHAN": len(channels) * ones, "MATRIX": matrix}
    write(
        ".rmf",
        table("MATRIX", {"HDUCLAS3": "REDIST", "TLMIN4": 1}, **bins, **runs),
        table("EBOUNDS", {}, CHANNEL=channels, E_MIN=bounds[:-1], E_MAX=bounds[1:]),
    )
    write(".arf", table("SPECRESP", {}, **bins, SPECRESP=area))
    write("_background.pha", spectrum(background_area * background, BACKSCAL=background_area))
    names = {"RESPFILE": ".rmf", "ANCRFILE": ".arf", "BACKFILE": "_background.pha"}
    files = {keyword: f"simulated{name}" for keyword, name in names.items()}
    return write(".pha", spectrum(source + background, BACKSCAL=1.0, **files))
