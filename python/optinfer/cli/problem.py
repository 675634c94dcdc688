"""Builds a model, its functionals and its methods from the files that the options name."""

import argparse
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from optinfer import intervals, models
from optinfer._typing import Array
from optinfer.cli.files import read_table
from optinfer.cli.files.table import name_key

Names = tuple[str, ...] | None

# The library's errors begin with the name of an argument; these options supply it.
_OPTIONS = {
    "K": ["response"],
    "y": ["data"],
    "h": ["functionals"],
    "x_true": ["truth"],
    "confidence_level": ["level"],
    "n_replicates": ["replicates"],
    "bounds": ["lower", "upper"],
    "constraints": ["inequalities", "equalities"],
    **{name: [name] for name in ("sigma", "cov", "background", "guess")},
}


class Axis(NamedTuple):
    """The rows or the columns of the response, which every other file must match."""

    size: int
    names: Names
    description: str

    def order(self, source: str, names: Names) -> Any:
        """Return the index that sorts the same names into this order; others go by position."""
        ours, theirs = list(map(name_key, self.names or ())), list(map(name_key, names or ()))
        place = {name: i for i, name in enumerate(theirs)}
        if len(set(ours)) == len(theirs) == self.size and set(ours) == set(theirs):
            return [place[name] for name in ours]
        # Mere numbers may count from 0 in one file and from 1 in the other.
        shared = [(i, name) for i, name in enumerate(ours) if name in place]
        moved = [name for i, name in shared if theirs[i : i + 1] != [name]]
        if moved and len({re.sub(r"\d+", "", name) for name in ours + theirs}) > 1:
            odd = sorted(set(ours) ^ set(theirs))[:4]
            cause = f"only one file has {odd}" if odd else "some are repeated"
            raise ValueError(
                f"{source}: {moved[0]!r} is not in the same place as in the response, "
                f"and the names cannot be matched: {cause}"
            )
        return slice(None)

    def read_rows(self, source: str, *, allow_inf: bool = False) -> tuple[Array, Names]:
        """Return the file's rows, each along this axis, and their names. One may be a column."""
        table = read_table(source).without_labels()
        values, along, names = table.numbers(allow_inf=allow_inf), table.header, table.labels
        n_rows, n_columns = values.shape
        if (n_rows, n_columns) == (self.size, 1) and self.size > 1:
            values, along, names = values.T, table.labels, table.header
        elif n_columns != self.size:
            hint = " (FILE:NAME picks a column)" if n_rows == self.size else ""
            raise ValueError(
                f"{source}: expected a column or rows of {self.size} values, {self.description}; "
                f"got {n_rows} rows of {n_columns}{hint}"
            )
        return values[:, self.order(source, along)], names

    def read_value(self, text: str | None, default: Any = None, *, allow_inf: bool = False) -> Any:
        """Return the number that `text` spells, or the vector in the file that it names."""
        if text is None:
            return default
        try:
            return float(text)
        except ValueError:
            rows, _ = self.read_rows(text, allow_inf=allow_inf)
        if len(rows) > 1:
            raise ValueError(f"{text}: expected one row or one column; got {len(rows)} rows")
        return rows[0]


class Problem:
    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        table = read_table(args.response).refuse_totals().without_labels()
        response = table.numbers()
        m, p = response.shape
        self.bins = Axis(m, table.labels, f"one for each row of {args.response}")
        self.parameters = Axis(p, table.header, f"one for each column of {args.response}")
        self.model = self._build_model(response)
        if args.functionals is None:
            self.h, names = np.eye(p), table.header
        else:
            self.h, names = self.parameters.read_rows(args.functionals)
        self.functionals = names or tuple(map(str, range(len(self.h))))

    def methods(self, names: Sequence[str]) -> list[Any]:
        guess = self.parameters.read_value(self._args.guess)
        if (guess is None) == ("prior-optimized" in names):
            raise ValueError("--guess and --method prior-optimized go together; give both")
        return [
            intervals.PriorOptimized(np.full(self.parameters.size, guess))
            if name == "prior-optimized"
            else name
            for name in names
        ]

    def _build_model(self, response: Array) -> models.Model:
        args, read = self._args, self.parameters.read_value
        shared = {
            "background": self.bins.read_value(args.background),
            "bounds": (
                read(args.lower, 0 if args.poisson else -np.inf, allow_inf=True),
                read(args.upper, np.inf, allow_inf=True),
            ),
            "constraints": list(self._constraints()),
        }
        if args.poisson:
            return models.LinearPoisson(response, **shared)
        if args.cov is None:
            return models.LinearGaussian(response, sigma=self.bins.read_value(args.sigma), **shared)
        table = read_table(args.cov).without_labels()
        cov = table.numbers()
        if cov.shape == (self.bins.size,) * 2:
            cov = cov[self.bins.order(args.cov, table.labels or table.header)]
            cov = cov[:, self.bins.order(args.cov, table.header or table.labels)]
        return models.LinearGaussian(response, cov=cov, **shared)

    def _constraints(self) -> Iterator[Any]:
        args, (p, _, description) = self._args, self.parameters
        for shape in args.shape:
            if shape in ("increasing", "decreasing"):
                yield models.monotone(p, decreasing=shape == "decreasing")
            else:
                yield models.convex(p, concave=shape == "concave")
        for source, equal in ((args.inequalities, False), (args.equalities, True)):
            if source is not None:
                from scipy.optimize import LinearConstraint

                table = read_table(source).without_labels()
                rows = table.numbers()
                if rows.shape[1] != p + 1:
                    raise ValueError(
                        f"{source}: expected rows of {p + 1} values, {description} and the limit; "
                        f"got {rows.shape[1]}"
                    )
                order = self.parameters.order(source, table.header and table.header[:-1])
                limit = rows[:, -1]
                yield LinearConstraint(rows[:, :-1][:, order], limit if equal else -np.inf, limit)


@contextmanager
def naming_options(args: argparse.Namespace) -> Iterator[None]:
    """Put the option and its file in front of the library's errors about an argument."""
    try:
        yield
    except (ValueError, TypeError) as error:
        word = re.match(r"(?:the (?:counts )?)?(\w+)[ \[]", str(error))
        options = _OPTIONS.get(word[1], []) if word else []
        values = {name: getattr(args, name, None) for name in options}
        given = " ".join(f"--{name} {value}" for name, value in values.items() if value is not None)
        if not given:
            raise
        raise ValueError(f"{given}: {error}") from None
