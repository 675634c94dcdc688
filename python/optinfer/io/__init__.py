"""Reading and writing files: tables, ROOT histograms, HistFactory workspaces and X-ray spectra.

A *source* is a path, or ``PATH:NAME`` to pick one column, sheet, block, array or histogram from the
file. A file that cannot be read raises a `ValueError` or an `OSError` that names it.
"""

from typing import TYPE_CHECKING

from optinfer._histograms import FlowWarning
from optinfer._lazy import on_first_use
from optinfer.io.frames import read_covariance, read_response, read_table, read_vector

if TYPE_CHECKING:
    from optinfer.io.hepdata import hepdata_table, write_hepdata
    from optinfer.io.histfactory import (
        HistFactoryModel,
        Patch,
        PatchSet,
        Scan,
        read_histfactory,
        read_patchset,
        scan_patchset,
    )
    from optinfer.io.ogip import SpectralModel, power_law, read_ogip
    from optinfer.io.results import load_result
else:
    # Reading a table needs none of these, which import the models and the intervals.
    __getattr__, __dir__ = on_first_use(__name__, "hepdata", "results", "ogip", "histfactory")

__all__ = [
    "FlowWarning",
    "HistFactoryModel",
    "Patch",
    "PatchSet",
    "Scan",
    "SpectralModel",
    "hepdata_table",
    "load_result",
    "power_law",
    "read_covariance",
    "read_histfactory",
    "read_ogip",
    "read_patchset",
    "read_response",
    "read_table",
    "read_vector",
    "scan_patchset",
    "write_hepdata",
]
