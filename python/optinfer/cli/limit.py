"""Compute CLs upper limits: the observed one, and those expected without a signal.

examples:
  optinfer limit --workspace background.json --patch patchset.json:m700 --plot limit.png
  optinfer limit --response K.csv --data y.csv --poisson --background b.csv --parameter signal
"""

import argparse
from typing import Any

from optinfer.cli import options

_BANDS = ["minus_2_sigma", "minus_1_sigma", "median", "plus_1_sigma", "plus_2_sigma"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_options(parser)
    group = parser.add_argument_group("limits")
    add = group.add_argument
    add("--level", type=float, default=0.95, help="the confidence level (default: 0.95)")
    add(
        "--calibration",
        choices=("simulated", "asymptotic"),
        default="simulated",
        help="asymptotic is quicker, but needs many events (default: simulated)",
    )
    add("--draws", type=int, metavar="N", help="the number of toys for each hypothesis")
    options.add_simulation_options(group)
    options.add_output_options(parser)


def run(args: argparse.Namespace) -> None:
    from optinfer import intervals
    from optinfer.cli import output
    from optinfer.cli.problem import Problem

    problem = Problem(args)
    functionals, names = problem.functionals()
    if args.plot and (count := len(problem.y) * len(names)) > 1:
        raise ValueError(f"--plot draws one limit, and there are {count}; give --parameter")
    about = {"confidence_level": args.level, "calibration": args.calibration}
    simulation = {"n_draws": args.draws, "rng": args.seed or 0, "workers": args.workers}
    rows = []
    for observation, y in zip(problem.observations, problem.y, strict=True):
        for name, h in zip(names, functionals, strict=True):
            limit = intervals.upper_limit(problem.model, y, h, **about, **simulation)
            row = {"observation": observation, "functional": name, "observed": limit.observed}
            row |= dict(zip(_BANDS, limit.expected.tolist(), strict=True))
            rows.append(row | {"error": limit.error, "estimate": limit.estimate})
    output.write(args, lambda: _table(args, rows, len(problem.y) > 1), about, "limits", rows)
    if args.plot:
        output.save_figure(limit.plot(ax=output.new_axes()).figure, args.plot)


def _table(args: argparse.Namespace, rows: list[dict[str, Any]], several: bool) -> str:
    from optinfer._display import format_table
    from optinfer.intervals.limits.results import COLUMNS

    labels = ["observation"] * several + ["functional"]
    cells = [
        [row[name] for name in labels] + [f"{row[name]:.4g}" for name in ("observed", *_BANDS)]
        for row in rows
    ]
    title = f"{100 * args.level:g}% CLs upper limit{'s' * (len(rows) > 1)}, {args.calibration}"
    return format_table(title, [*labels, *COLUMNS], cells, max_rows=len(cells))
