"""Simulate data at known true parameters, and count how often the intervals cover.

With --checkpoint, repeating the command resumes a stopped study, and a larger
--replicates extends a finished one.

example:
  optinfer coverage --response K.csv --truth x.csv --sigma 0.5 --lower 0 \\
      --functionals bins.csv --method calibrated osb --checkpoint study.sqlite
"""

import argparse
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from optinfer._errors import require
from optinfer.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_options(parser, data=False).add_argument(
        "--truth", required=True, metavar="FILE", help="the true parameters, one set in each row"
    )
    options.add_interval_options(parser).add_argument(
        "--method", **options.NAMES, help=f"one or more of {options.METHODS_HELP}"
    )
    add = parser.add_argument_group("study").add_argument
    add("--replicates", type=int, default=1000, metavar="N", help="data sets (default: 1000)")
    add("--no-lengths", action="store_true", help="test the true value alone, which is faster")
    add("--checkpoint", type=Path, metavar="FILE", help="save progress here, to resume later")
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")
    options.add_output_options(parser)


def run(args: argparse.Namespace) -> None:
    from optinfer import intervals
    from optinfer.cli import output
    from optinfer.cli.problem import Problem, together

    problem, settings = Problem(args), options.interval_settings(args)
    truths, names = problem.files.rows(args.truth, problem.parameters)
    h, functionals = problem.functionals()
    h = together(h) if callable(h[0]) else _named(args.functionals or args.response, functionals, h)
    resuming = args.checkpoint is not None and args.checkpoint.is_file()
    dask = args.scheduler and require("distributed", "dask", "--scheduler")
    with dask.Client(args.scheduler, set_as_default=False) if dask else nullcontext() as client:
        study = intervals.coverage_study(
            problem.model,
            truths[0] if len(truths) == 1 else _named(args.truth, names, truths),
            h,
            method=problem.methods(args.method or ["calibrated"]),
            n_replicates=args.replicates,
            lengths=not args.no_lengths,
            rng=args.seed if resuming else args.seed or 0,
            workers=args.workers,
            executor=client and client.get_executor(),
            checkpoint=args.checkpoint,
            **settings,
        )
    rows, failures = study.table(), [failure._asdict() for failure in study.failures]
    about = settings | {"joint_coverage": study.joint_coverage.tolist(), "failures": failures}
    output.write(args, lambda: study.format(len(rows)), about, "coverage", rows)
    if args.plot:
        axes = study.plot(output.new_axes(1 if args.no_lengths else 2))
        output.save_figure(axes[0].figure, args.plot)


def _named(source: str, names: tuple[str, ...] | None, rows: Any) -> Any:
    if names is not None and len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"{source}: the name {repeated!r} is used twice")
    return rows if names is None else dict(zip(names, rows, strict=True))
