"""Intervals as a table for HEPData."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from optinfer._checks import as_array, as_instance
from optinfer._errors import require
from optinfer._files import write_text
from optinfer._typing import Array
from optinfer.intervals import ConfidenceInterval

# The default of hepdata_lib, five, would round away the error of a precise result.
_DIGITS = 12


def library() -> Any:
    # It uses a part of jsonschema that is deprecated, about which a user can do nothing.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return require("hepdata_lib", "hepdata", "writing a HEPData table")


def hepdata_table(
    result: ConfidenceInterval,
    *,
    name: str = "Intervals",
    quantity: str = "Estimate",
    units: str = "",
    variable: str = "Quantity",
    variable_units: str = "",
    edges: Any = None,
    labels: Sequence[str] | None = None,
) -> Any:
    """Return the intervals of one observation as a table to add to a HEPData submission.

    Each interval becomes an asymmetric error on the estimate. If the intervals are one-sided, or an
    end is missing, the limits get columns of their own, with a dash where there is none. To write a
    single table to a file, use `write_hepdata`. Both need the ``hepdata`` extra.

    Parameters
    ----------
    result : ConfidenceInterval
        What `optinfer.intervals.confidence_interval` returned.
    name : str
        The name of the table.
    quantity, units : str
        The name and the units of the quantity that was estimated.
    variable, variable_units : str
        The name and the units of the independent variable, which labels the rows.
    edges : array_like (k + 1,), optional
        The bin edges of the independent variable.
    labels : list of str, optional
        A name for each row, if there are no `edges`. The default is the names of the functionals.

    Returns
    -------
    hepdata_lib.Table
        The table.

    Examples
    --------
    >>> from optinfer import intervals, io, models
    >>> model = models.LinearGaussian([[1, 0], [0, 1]], sigma=1)
    >>> result = intervals.confidence_interval(model, [5, 3], [[1, 0], [0, 1]])
    >>> table = io.hepdata_table(result, quantity="Flux", variable="E", edges=[0, 10, 30])
    >>> [column.name for column in table.variables]
    ['E', 'Flux']
    """
    hepdata_lib = library()
    as_instance("result", result, ConfidenceInterval, "a ConfidenceInterval")
    if np.ndim(result.iterations):
        raise ValueError("a HEPData table holds the intervals of one observation; got several")
    estimate, low, high = (np.ravel(v) for v in (result.estimate, result.low, result.high))
    table = hepdata_lib.Table(name)
    table.description = f"{quantity}: {result.title}"

    def add(title: str, values: Any, **options: Any) -> Any:
        column = hepdata_lib.Variable(
            title, values=values, zero_uncertainties_warning=False, **options
        )
        column.digits = _DIGITS
        table.add_variable(column)
        return column

    def add_result(title: str, values: Array) -> Any:
        cells = [value if np.isfinite(value) else "-" for value in values.tolist()]
        column = add(title, cells, is_independent=False, is_binned=False, units=units)
        column.add_qualifier("Confidence level", round(100 * result.confidence_level, 10), "%")
        column.add_qualifier("Method", result.method + ", simultaneous" * result.simultaneous)
        return column

    rows = _rows(len(low), edges, result.names if labels is None else labels)
    add(variable, rows, is_binned=edges is not None, units=variable_units)
    column = add_result(quantity, estimate)
    if result.alternative == "two-sided" and np.isfinite([estimate, low, high]).all():
        error = hepdata_lib.Uncertainty(
            f"{100 * result.confidence_level:.10g}% CL", is_symmetric=False
        )
        error.set_values_from_intervals(np.column_stack([low, high]), estimate)
        column.add_uncertainty(error)
        return table
    if result.alternative != "less":
        add_result(f"{quantity}, lower limit", low)
    if result.alternative != "greater":
        add_result(f"{quantity}, upper limit", high)
    return table


def hepdata_text(result: ConfidenceInterval, **options: Any) -> str:
    """Return the YAML of `hepdata_table`. The library itself writes only whole submissions."""
    columns = hepdata_table(result, **options).variables
    document = {
        "independent_variables": [columns[0].make_dict()],
        "dependent_variables": [column.make_dict() for column in columns[1:]],
    }
    return str(require("yaml", "hepdata", "writing a HEPData table").dump(document))


def write_hepdata(result: ConfidenceInterval, path: str | os.PathLike[str], **options: Any) -> None:
    """Write the intervals of one observation to a YAML file, as a HEPData table.

    Parameters
    ----------
    result : ConfidenceInterval
        What `optinfer.intervals.confidence_interval` returned.
    path : path
        The file to write.
    **options
        As for `hepdata_table`.

    Examples
    --------
    >>> from optinfer import intervals, io, models
    >>> model = models.LinearGaussian([[1, 0], [0, 1]], sigma=1)
    >>> result = intervals.confidence_interval(model, [5, 3], [[1, 0], [0, 1]])
    >>> io.write_hepdata(result, "spectrum.yaml", variable="E", edges=[0, 10, 30])
    """
    write_text(path, hepdata_text(result, **options))


def _rows(count: int, edges: Any, labels: Sequence[str] | None) -> list[Any]:
    if edges is None:
        if labels is not None and len(labels) != count:
            raise ValueError(f"labels must name each of {count} intervals; got {len(labels)}")
        return list(range(count) if labels is None else map(str, labels))
    values = as_array("edges", edges, ndim=1)
    if len(values) != count + 1 or (np.diff(values) <= 0).any():
        raise ValueError(f"edges must be {count + 1} rising values; got {edges!r:.60}")
    return list(zip(values[:-1].tolist(), values[1:].tolist(), strict=True))
