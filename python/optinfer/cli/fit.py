"""Find the best fit, with its errors and its goodness of fit.

The errors come from the curvature of the likelihood at its maximum. Near a bound, or with
few data, use `optinfer interval` for confidence intervals.

examples:
  optinfer fit --response K.csv --data y.csv --poisson --plot fit.png
  optinfer fit --spectrum source.pha --energy-range 0.5 7 --power-law
"""

import argparse

from optinfer.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_options(parser, functionals=False)
    options.add_output_options(parser)


def run(args: argparse.Namespace) -> None:
    from optinfer._display import format_table
    from optinfer.cli import output
    from optinfer.cli.problem import Problem

    problem = Problem(args)
    if len(problem.y) > 1:
        raise ValueError(f"{args.data} has {len(problem.y)} observations; a fit takes one")
    fit = problem.model.fit(problem.y[0])
    names = problem.parameters.names or fit.names
    columns = names, fit.x.tolist(), fit.errors.tolist(), fit.status
    header = ["parameter", "value", "error", "status"]
    rows = [dict(zip(header, row, strict=True)) for row in zip(*columns, strict=True)]
    about = {"deviance": fit.deviance, "goodness_of_fit": vars(fit.goodness_of_fit)}
    for name in ("covariance", "expected", "residuals"):
        about[name] = None if (values := getattr(fit, name)) is None else values.tolist()

    def table() -> str:
        errors = [f"{error:.3g}".replace("nan", "") for error in fit.errors]
        cells = [list(row) for row in zip(names, fit.x, errors, fit.status, strict=True)]
        return format_table(f"Best fit: {fit.goodness_of_fit}", header, cells, max_rows=len(cells))

    output.write(args, table, about, "parameters", rows)
    if args.plot:
        axes = fit.plot(problem.positions, axes=output.new_axes(2))
        output.save_figure(axes[0].figure, args.plot)
