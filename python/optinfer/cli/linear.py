"""Builds a linear model, and reads its data, from the files that the options name."""

import argparse
from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from optinfer import models
from optinfer._histograms import bin_edges, histogram_variances, refuse_weighted, require_same_bins
from optinfer._typing import Array
from optinfer.io.formats.root import bin_names
from optinfer.io.names import name_key
from optinfer.io.reader import Axis, Reader


class LinearFiles:
    """The `model`, its `parameters`, and the `data` with their rows' names, if any are given."""

    def __init__(self, args: argparse.Namespace, files: Reader) -> None:
        self._args, self._files, data = args, files, getattr(args, "data", None)
        texts = data, args.sigma, args.background, args.background_error
        beside = [str(text) for text in texts if _is_file(text)]
        if (histogram := files.histogram(args.response)) is None:
            table = files.response(args.response, beside)
            response, (m, p), names = table.values, table.values.shape, (table.labels, table.header)
        else:
            if len(histogram.axes) != 2:
                raise ValueError(f"{args.response}: a response needs two axes, measured and true")
            response, (m, p) = histogram, histogram.values().shape
            names = bin_names(histogram.axes[0]), bin_names(histogram.axes[1])
            self._check_bins(histogram.axes[0], beside)
            self._check_bins(histogram.axes[1], [args.generated])
        self._bins = Axis(m, names[0], f"one for each row of {args.response}")
        self.parameters = Axis(p, names[1], f"one for each column of {args.response}")
        self._per_bin = partial(value_of, files, self._bins)
        self._per_parameter = partial(value_of, files, self.parameters)
        # The data are read first, so that their labels name the bins if the response has none.
        self.data = None if data is None else files.rows(data, self._bins)
        if args.poisson and data and (counts := files.histogram(data)) is not None:
            refuse_weighted(data, counts)
        self.model = self._build_model(self._simulated(response, histogram is not None))

    def _check_bins(self, axis: Any, sources: list[str]) -> None:
        for source in filter(_is_file, sources):
            if (other := self._files.histogram(source)) is not None:
                require_same_bins(source, other.axes[0], bin_edges(axis), self._args.response)

    def _simulated(self, response: Any, is_histogram: bool) -> Any:
        """Return the response, with its errors if it holds simulated events."""
        args = self._args
        if not (is_histogram or args.generated or args.simulation_scale is not None):
            return response
        variances = None
        if is_histogram and args.response_error is None:
            variances = histogram_variances(args.response, response, "--response-error")
        elif is_histogram:
            variances = 0 * response.values()
        generated = self._per_parameter(args.generated)
        return models.SimulatedResponse(
            response,
            generated=None if generated is None else np.full(self.parameters.size, generated),
            variances=variances,
            scale=1.0 if args.simulation_scale is None else args.simulation_scale,
        )

    def _errors(self) -> dict[str, Any]:
        """A histogram brings its own errors, unless an option gives others."""
        args, files = self._args, self._files
        background = self._per_bin(args.background_error)
        histogram = files.histogram(args.background) if _is_file(args.background) else None
        if background is None and histogram is not None:
            variances = histogram_variances(args.background, histogram, "--background-error")
            order = self._bins.order(args.background, bin_names(histogram.axes[0]))
            background = np.sqrt(variances[order])
        if not _is_file(args.response_error):
            response = self._per_bin(args.response_error)
        else:
            values, labels = files.rows(args.response_error, self.parameters)
            if len(values) != self._bins.size:
                raise ValueError(
                    f"{args.response_error}: expected {self._bins.size} rows, "
                    f"{self._bins.description}; got {len(values)}"
                )
            response = values[self._bins.order(args.response_error, labels)]
        return {"background_error": background, "response_error": response}

    def _build_model(self, response: Any) -> models.Model:
        args, names = self._args, self.parameters.names or ()
        lower = self._per_parameter(args.lower, 0 if args.poisson else -np.inf, allow_inf=True)
        upper = self._per_parameter(args.upper, np.inf, allow_inf=True)
        shared: dict[str, Any] = {
            "names": names if len(set(names)) == self.parameters.size else None,
            "background": self._per_bin(args.background),
            # SciPy's Bounds is slow to import, and a pair of pairs would be ambiguous.
            "bounds": SimpleNamespace(lb=lower, ub=upper),
            "constraints": list(self._constraints()),
            **self._errors(),
        }
        if args.poisson:
            return models.LinearPoisson(response, **shared)
        cov = None if args.cov is None else self._files.covariance(args.cov, self._bins)
        return models.LinearGaussian(response, sigma=self._per_bin(args.sigma), cov=cov, **shared)

    def _constraints(self) -> Iterator[Any]:
        args, p = self._args, self.parameters.size
        for shape in args.shape or ():
            if shape in ("increasing", "decreasing"):
                yield models.monotone(p, decreasing=shape == "decreasing")
            else:
                yield models.convex(p, concave=shape == "concave")
        for source, equal in ((args.inequalities, False), (args.equalities, True)):
            if source is not None:
                weights, limit = self._read_rows(source)
                yield SimpleNamespace(A=weights, lb=limit if equal else -np.inf, ub=limit)

    def _read_rows(self, source: str) -> tuple[Array, Array]:
        """Return the weights and the limits of linear constraints.

        The limit is the one column that is not named after a parameter, or else the last.
        """
        parameters, p = self.parameters, self.parameters.size
        table = self._files.matrix(source, parameters.names)
        if table.numbers().shape[1] != p + 1:
            raise ValueError(
                f"{source}: expected rows of {p + 1} values, {parameters.description} and the "
                f"limit; got {len(table.names)}"
            )
        known = set(map(name_key, parameters.names or ()))
        others = [j for j, name in enumerate(table.header or ()) if name_key(name) not in known]
        limit = others[0] if len(others) == 1 else p
        weights = table.drop([limit])
        order = parameters.order(source, table.header and weights.header)
        return weights.values[:, order], table.values[:, limit]


def value_of(
    files: Reader, axis: Axis, text: Any, default: Any = None, *, allow_inf: bool = False
) -> Any:
    """Return the number that `text` spells, or the vector in the file that it names."""
    if _is_file(text):
        return files.vector(text, axis, allow_inf=allow_inf)
    return default if text is None else float(text)


def _is_file(text: str | None) -> bool:
    """Whether an option that takes a number or a file was given a file."""
    try:
        float(text or 0)
    except ValueError:
        return True
    return False
