"""The model, the data and the functionals that a command's options describe."""

import argparse
from collections.abc import Sequence
from typing import Any

import numpy as np

from optinfer import intervals, io
from optinfer._display import listed
from optinfer._typing import Array
from optinfer.cli import options
from optinfer.cli.linear import LinearFiles, value_of
from optinfer.io.names import Names
from optinfer.io.reader import Axis, Reader
from optinfer.models import Model

_POWER_LAW = {"norm": (0, 1e3), "index": (-3, 10)}


class Problem:
    """A model from a response, a workspace or a spectrum.

    Attributes
    ----------
    y : ndarray (n, m)
        The observations, if the command takes any. `observations` are their names.
    positions : ndarray (m,) or None
        Where a plot puts each datum.
    """

    model: Model
    y: Array = np.empty(0)
    positions: Array | None = None
    _default: str | None = None

    def __init__(self, args: argparse.Namespace) -> None:
        self._args, self.files = args, Reader(args.key, options.DECIMAL_MARKS.get(args.decimal))
        options.check_source(args)
        names: Names = None
        if args.response is not None:
            linear = LinearFiles(args, self.files)
            self.model, self.parameters = linear.model, linear.parameters
            if linear.data is not None:
                self.y, names = linear.data
        else:
            self.y = (self._read_workspace() if args.workspace else self._read_spectrum())[None]
            space = self.model.space
            self.parameters = Axis(space.size, space.given_names, "one for each parameter")
        self.observations = _or_numbers(names, len(self.y))

    def functionals(self) -> tuple[Any, tuple[str, ...]]:
        """Return a list or matrix of the things to estimate, and their names."""
        args, parameters = self._args, self.parameters
        if args.band:
            flux: Any = getattr(self.model, "flux")  # noqa: B009
            names = tuple(f"{low:g} to {high:g} keV" for low, high in args.band)
            return [flux(*band) for band in args.band], names
        if args.functionals is not None:
            h, labels = self.files.rows(args.functionals, parameters, allow_total=True)
            return h, _or_numbers(labels, len(h))
        names = _or_numbers(parameters.names, parameters.size)
        if not (chosen := args.parameter or (self._default and [self._default])):
            if args.workspace or (args.spectrum and not args.power_law):
                option = "--parameter NAME" if args.workspace else "--band LOW HIGH, or --power-law"
                raise ValueError(f"the model has {parameters.size} parameters; give {option}")
            return np.eye(parameters.size), names
        if unknown := [name for name in chosen if names.count(name) != 1]:
            known = listed(names, str)
            raise ValueError(f"--parameter {unknown[0]} must name one of the parameters: {known}")
        return 1.0 * (np.array(chosen)[:, None] == np.array(names)), tuple(chosen)

    def methods(self, names: Sequence[str]) -> list[Any]:
        guess = value_of(self.files, self.parameters, self._args.guess)
        if (guess is None) == ("prior-optimized" in names):
            raise ValueError("--guess and --method prior-optimized go together; give both")
        if guess is None:
            return list(names)
        prior = intervals.PriorOptimized(np.full(self.parameters.size, guess))
        return [prior if name == "prior-optimized" else name for name in names]

    def _read_workspace(self) -> Array:
        args = self._args
        model, y = io.read_histfactory(
            args.workspace, patch=args.patch, measurement=args.measurement
        )
        self.model, self._default = model, model.poi
        return y

    def _read_spectrum(self) -> Array:
        args = self._args
        files = {name: getattr(args, name) for name in ("rmf", "arf", "background")}
        files |= {name: False for name, path in files.items() if path and path.lower() == "none"}
        model, y = io.read_ogip(
            args.spectrum,
            energy_range=args.energy_range,
            spectrum=io.power_law if args.power_law else None,
            bounds=_POWER_LAW if args.power_law else None,
            grouped=args.grouped,
            **files,
        )
        self.model, self.positions = model, model.channel_energies.mean(axis=1)
        return y


def _or_numbers(names: Names, count: int) -> tuple[str, ...]:
    return names or tuple(map(str, range(count)))


def together(h: Any) -> Any:
    """Return several functionals as one `h`. Those of a spectrum are functions."""
    if len(h) == 1:
        return h[0]
    return (lambda x: np.array([f(x) for f in h])) if callable(h[0]) else h
