"""Find which columns of a table are functions of which others, their ancestors.

A column of text is treated as categories, and an empty cell as a missing value. Repeated
rows count once. Rows may be correlated with earlier rows, as in a time series. If exactly
one column holds dates, written as 2024-01-31, it sets the order of the rows.

examples:
  optinfer discover samples.csv --ignore id --plot graph.png
  optinfer discover visits.csv --groups patient --time day --lags 2
"""

import argparse
import re
import unicodedata
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from optinfer.cli import options
from optinfer.cli.options import NAMES

if TYPE_CHECKING:
    from optinfer.io.table import Table

_KERNELS = ("linear", "quadratic", "nonlinear")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    pair: dict[str, Any] = {"nargs": 2, "metavar": ("ANCESTOR", "TARGET"), "action": "append"}
    add("table", metavar="TABLE", help="one sample in each row: text, .xlsx, .npy or .npz")
    options.add_decimal_option(parser)
    add("--ignore", **NAMES, default=[], help="columns to leave out")
    add("--targets", **NAMES, help="the columns whose ancestors are sought (default: all)")
    add("--candidates", **NAMES, help="the columns that may be ancestors (default: all)")
    add("--allow", **pair, help="consider only the edges given this way; may be repeated")
    add("--forbid", **pair, default=[], help="rule out this edge; may be repeated")
    add(
        "--cluster",
        nargs="+",
        metavar="NAME",
        action="append",
        default=[],
        help="columns that become ancestors together, never of one another; may be repeated",
    )
    add("--groups", metavar="NAME", help="a column that labels groups of related rows")
    add("--time", metavar="NAME", help="a column of numbers or dates that orders the rows")
    add("--lags", type=int, default=0, metavar="N", help="also try values up to N steps earlier")
    add("--independent", action="store_true", help="take every row as an independent sample")
    add(
        "--kernels",
        nargs="+",
        choices=_KERNELS,
        default=_KERNELS,
        help="the kinds of function to try (default: all)",
    )
    add(
        "--method",
        choices=("stepwise", "threshold", "inflection"),
        default="stepwise",
        help="how the ancestors are selected (default: stepwise)",
    )
    add("--ranks", action="store_true", help="use ranks, for noisy and heavy-tailed columns")
    add("--workers", type=int, metavar="N", help="threads (default: the cores it may use)")
    add("--dot", type=Path, metavar="FILE", help="write the graph for Graphviz")
    add("--plot", type=Path, metavar="FILE", help="draw the graph (.png, .pdf, .svg)")
    add("--curves", type=Path, metavar="FILE", help="draw the pruning curves")


def run(args: argparse.Namespace) -> None:
    from optinfer import graphs
    from optinfer._files import write_text
    from optinfer.cli import output
    from optinfer.io.margins import refuse_total_row
    from optinfer.io.reader import Reader

    table = Reader(decimal=options.DECIMAL_MARKS.get(args.decimal)).table(args.table)
    refuse_total_row(table)
    table = table.drop([table.index(name) for name in args.ignore])

    def spelt(names: list[str]) -> Any:
        """Return the names as the file spells them; `index` refuses unknown and repeated ones."""
        return tuple(table.names[table.index(name)] for name in names)

    groups, time = (name and spelt([name])[0] for name in (args.groups, args.time))
    names = spelt(list(table.names))
    graph = graphs.discover(
        {name: _column(table, j, name == groups) for j, name in enumerate(names)},
        groups=groups,
        time=time,
        lags=args.lags,
        independent=args.independent,
        targets=args.targets and spelt(args.targets),
        candidates=args.candidates and spelt(args.candidates),
        allowed=args.allow and list(map(spelt, args.allow)),
        forbidden=list(map(spelt, args.forbid)),
        clusters=list(map(spelt, args.cluster)),
        kernels=args.kernels,
        method=args.method,
        ranks=args.ranks,
        rng=0,
        workers=args.workers,
    )
    print(graph.summary())
    if args.dot:
        write_text(args.dot, graph.to_dot())
    if args.plot:
        output.save_figure(graph.plot().figure, args.plot)
    if args.curves:
        output.save_figure(graph.plot_curves(), args.curves)


def _column(table: "Table", j: int, is_label: bool) -> Any:
    """Return numbers, dates or text, with NaN, NaT or None at the gaps."""
    import numpy as np

    values, text = table.values[:, j], table.text[j]
    if not text:
        return values
    if not is_label and not np.isnan(values).all():
        try:
            table.take([j]).numbers()
        except ValueError as error:
            raise ValueError(
                f"{error}; correct it, or leave the column out with --ignore"
            ) from None
    cells = [cell if i in text or cell != "nan" else None for i, cell in enumerate(table.cells(j))]
    if not is_label and all(re.match(r"\d{4}-\d\d-\d\d", cell) for cell in text.values()):
        return np.array([cell and _moment(cell) for cell in cells], dtype="datetime64[us]")
    if not is_label and all(re.match(r"\d+[-/.]\d+[-/.]\d+", cell) for cell in text.values()):
        row, cell = next(iter(text.items()))
        raise ValueError(
            f"{table.row_name(row)}, column {table.names[j]!r}: write dates such as {cell!r} as "
            "2024-01-31, or leave the column out with --ignore"
        )
    return np.array([cell and unicodedata.normalize("NFKC", cell) for cell in cells], dtype=object)


def _moment(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
