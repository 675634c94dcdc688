"""Compute confidence intervals from a response and data, a workspace or a spectrum.

examples:
  optinfer interval --response K.csv --data y.csv --sigma 0.5 --lower 0 \\
      --functionals bins.csv --level 0.68 --plot spectrum.png
  optinfer interval --spectrum source.pha --energy-range 0.5 7 --power-law --parameter index
"""

import argparse
from typing import TYPE_CHECKING, Any

from optinfer.cli import options

if TYPE_CHECKING:
    from optinfer.intervals import ConfidenceInterval


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_options(parser)
    options.add_interval_options(parser).add_argument(
        "--method", default="calibrated", metavar="NAME", help=options.METHODS_HELP
    )
    options.add_output_options(parser, hepdata=True)


def run(args: argparse.Namespace) -> None:
    from optinfer import intervals
    from optinfer.cli import output
    from optinfer.cli.problem import Problem, together
    from optinfer.io import hepdata
    from optinfer.plotting._axes import name_ticks

    if args.format == "hepdata":
        hepdata.library()
    problem, settings = Problem(args), options.interval_settings(args)
    y, observations, (h, functionals) = problem.y, problem.observations, problem.functionals()
    several = len(y) > 1
    if args.format == "hepdata" and several:
        raise ValueError(f"a HEPData table holds one observation; {args.data} has {len(y)}")
    if args.plot and several and len(h) > 1:
        raise ValueError(
            f"--plot draws one observation or one functional; {args.data} has {len(y)} "
            f"observations and there are {len(h)} functionals"
        )
    ci = intervals.confidence_interval(
        problem.model,
        y if several else y[0],
        together(h),
        method=problem.methods([args.method])[0],
        rng=args.seed or 0,
        workers=args.workers,
        **settings,
    )
    rows = _rows(ci, observations, functionals)

    def table() -> str:
        if args.format == "hepdata":
            return hepdata.hepdata_text(ci, labels=functionals)
        return _table(ci, rows, several=several)

    output.write(args, table, {"method": ci.method, **settings}, "intervals", rows)
    if args.plot:
        ax, labels = ci.plot(output.new_axes()), observations if several else functionals
        if len(labels) > 1:
            name_ticks(ax, labels)
        output.save_figure(ax.figure, args.plot)


def _rows(
    ci: "ConfidenceInterval", observations: tuple[str, ...], functionals: tuple[str, ...]
) -> list[dict[str, Any]]:
    import numpy as np

    columns = {
        "observation": np.repeat(observations, len(functionals)),
        "functional": np.tile(functionals, len(observations)),
        "low": ci.low,
        "high": ci.high,
    }
    for name in ("status", "threshold", "threshold_error"):
        columns[f"low_{name}"], columns[f"high_{name}"] = np.moveaxis(getattr(ci, name), -1, 0)
    for name in ("statistic", "dof", "pvalue"):
        values = np.broadcast_to(getattr(ci.goodness_of_fit, name), len(observations))
        columns[f"fit_{name}"] = np.repeat(values, len(functionals))
    columns["estimate"] = ci.estimate
    cells = zip(*(np.ravel(column).tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in cells]


def _table(ci: "ConfidenceInterval", rows: list[dict[str, Any]], *, several: bool) -> str:
    from optinfer._display import format_table

    header = ["observation"] * several + ["functional", "low", "high"]
    cells = [
        [row[name] for name in header]
        + ["/".join(dict.fromkeys([row["low_status"], row["high_status"]]))]
        for row in rows
    ]
    table = format_table(ci.title, [*header, "status"], cells, max_rows=len(cells))
    tested = any(row["fit_dof"] for row in rows)
    return f"{table}\n{'worst ' * several}fit: {ci.goodness_of_fit}" if tested else table
