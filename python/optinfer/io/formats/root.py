"""Histograms in a ROOT file."""

from pathlib import Path
from typing import Any

import numpy as np

from optinfer._display import listed
from optinfer._errors import require
from optinfer._files import decoding
from optinfer._histograms import bin_edges, histogram_values, histogram_variances
from optinfer.io.table import Table

_HISTOGRAMS = ("TH1", "TH2")
_ERROR = ":error"


def read_histogram(path: Path, name: str | None) -> Any:
    """Return the histogram called `name`, or the file's only one, as uproot gives it."""
    name = name and name.removesuffix(_ERROR)
    uproot = require("uproot", "root", "reading a ROOT file")
    # Given an open file, uproot cannot take the path for a URL.
    with path.open("rb") as file, decoding(path, "a ROOT file"), uproot.open(file) as content:
        kinds = content.classnames(cycle=False) | content.classnames()
        names = [key for key, kind in kinds.items() if kind[:3] in _HISTOGRAMS and ";" not in key]
        name = names[0] if name is None and len(names) == 1 else name and name.lstrip("/")
        if kinds.get(name, "")[:3] in _HISTOGRAMS and kinds[name] != "TH2Poly":
            return content[name]
    cause = "pick a histogram as FILE:NAME" if name is None else f"nothing is named {name!r}"
    if name in kinds:
        cause = f"{name} is a {kinds[name]}, and not a histogram of one or two axes"
    raise ValueError(f"{path}: {cause}; its histograms are {listed(names, str) or 'none'}")


def read_table(path: Path, name: str | None) -> Table:
    """Return a histogram's contents, or for ``NAME:error`` their errors. The x axis gives rows."""
    errors = name is not None and name.endswith(_ERROR)
    histogram = read_histogram(path, name)
    source = str(path) if name is None else f"{path}:{name}"
    values = (
        histogram_variances(source, histogram) ** 0.5
        if errors
        else histogram_values(source, histogram)
    )
    values = np.asarray(values, dtype=float).reshape(len(values), -1)
    labels, *header = map(bin_names, histogram.axes)
    return Table(
        source, values, header[0] if header else None, ({},) * values.shape[1], None, labels
    )


def bin_names(axis: Any) -> tuple[str, ...]:
    if (edges := bin_edges(axis)) is None:
        return tuple(map(str, axis))
    return tuple(f"{edges[i]:.7g} to {edges[i + 1]:.7g}" for i in range(len(axis)))
