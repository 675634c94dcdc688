"""Unfold a simulated spectrum, and print its intervals beside the truth.

Two peaks in 80 true bins are smeared into 40 observed bins, so the data alone bound no bin. The
intervals, for ten sums of eight bins, use only that no bin is negative.
"""

import argparse
import importlib.util
from pathlib import Path

from optinfer.cli.options import seed

_PLOT = Path("optinfer-demo.png")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--level", type=float, default=0.68, help="the confidence level (default: 0.68)")
    add("--method", default="calibrated", metavar="NAME", help="as for the interval command")
    add("--seed", type=seed, default=0, metavar="N", help="seeds the data (default: 0)")
    add("--plot", type=Path, metavar="FILE", help=f"where the plot goes (default: {_PLOT})")
    parser.set_defaults(plot=_PLOT if importlib.util.find_spec("matplotlib") else None)


def run(args: argparse.Namespace) -> None:
    import numpy as np

    from optinfer import examples, intervals
    from optinfer._display import format_table
    from optinfer.cli import output

    problem, rng = examples.unfolding(), np.random.default_rng(args.seed)
    y = problem.simulate(rng=rng)
    ci = intervals.confidence_interval(
        problem.model, y, problem.H, confidence_level=args.level, method=args.method, rng=rng
    )
    truth, edges = problem.H @ problem.x_true, problem.edges
    rows = [
        [
            f"{edges[j]:4.1f} to {edges[j + 1]:4.1f}",
            *(f"{value[j]:.1f}" for value in (ci.low, truth, ci.high)),
            "yes" if covered else "no",
        ]
        for j, covered in enumerate(ci.contains(truth))
    ]
    print(format_table(ci.title, ["bin", "low", "truth", "high", "covers"], rows))
    if args.plot is None:
        print("For a plot too: pip install 'optinfer[plot]'")
        return
    ax = ci.plot(output.new_axes(), truth=truth, edges=edges)
    ax.set(xlabel="true energy", ylabel="events")
    output.save_figure(ax.figure, args.plot)
    print(f"Saved {args.plot}")
