"""The options that the commands share."""

import argparse
import re
from functools import partial
from pathlib import Path
from typing import Any

SHAPES = ("increasing", "decreasing", "convex", "concave")
DECIMAL_MARKS = {"point": ".", "comma": ","}
METHODS_HELP = (
    "calibrated (the default), conditional, ssb, prior-optimized, osb (does not always cover), "
    "mq, mq-mu, global-inverted, global-optimized, sliced-inverted or sliced-optimized"
)
# The options that belong to each kind of model.
_OWN_OPTIONS = {
    "response": "data sigma cov poisson background background_error response_error generated "
    "simulation_scale lower upper shape inequalities equalities",
    "workspace": "patch measurement",
    "spectrum": "background rmf arf energy_range grouped power_law band",
}
# The library's errors begin with the name of an argument; these options supply it.
_SUPPLIERS = {
    "K": ["response"],
    "y": ["data"],
    "h": ["functionals", "parameter"],
    "x_true": ["truth"],
    "confidence_level": ["level"],
    "n_replicates": ["replicates"],
    "n_draws": ["draws"],
    "bounds": ["lower", "upper"],
    "constraints": ["inequalities", "equalities"],
    "events": ["response"],
    "size": ["shape"],
    **{name: [name] for name in ("sigma", "cov", "background", "guess", "generated")},
    **{name: [name] for name in ("response_error", "background_error", "energy_range")},
}
_FORMATS = {"": "table", ".txt": "table", ".csv": "csv", ".json": "json"}
#: The settings of an option that takes several names, and of one that takes two energies.
NAMES: dict[str, Any] = {"nargs": "+", "metavar": "NAME", "action": "extend"}
_RANGE: dict[str, Any] = {"type": float, "nargs": 2, "metavar": ("LOW", "HIGH")}


def add_model_options(
    parser: argparse.ArgumentParser, *, data: bool = True, functionals: bool = True
) -> argparse._ArgumentGroup:
    """Add the model's options, and return the group of input files for the command's own."""
    files = parser.add_argument_group(
        "input",
        "A FILE is delimited text, .xlsx, a HEPData table, .npy, .npz or .root.\n"
        "FILE:NAME picks one column, sheet, block, array or histogram.\n"
        "A VALUE is one number for all, or a FILE with one number for each.",
    )
    source = files.add_mutually_exclusive_group(required=True).add_argument
    source(
        "--response",
        metavar="FILE",
        help="the matrix K: a row for each data bin, a column for each parameter",
    )
    source("--workspace", metavar="JSON", help="a HistFactory workspace, with its data")
    source("--spectrum", metavar="PHA", help="an X-ray spectrum in the OGIP format")
    if data:
        files.add_argument(
            "--data", metavar="FILE", help="for --response: one observation, or one in each row"
        )
    files.add_argument(
        "--key",
        nargs="*",
        action="extend",
        metavar="NAME",
        help="numeric columns that label the rows; with no NAME, ambiguous columns are parameters",
    )
    add_decimal_option(files)
    if functionals:
        _add_functional_options(parser)
    _add_linear_options(parser)
    add = parser.add_argument_group("with --workspace").add_argument
    add("--patch", action="append", metavar="JSON", help="a patch, or FILE:NAME of a patch set")
    add("--measurement", metavar="NAME", help="the measurement to use (default: the first)")
    add = parser.add_argument_group(
        "with --spectrum",
        "--rmf, --arf and --background override the files that the spectrum's header names.\n"
        'Give "none" to use no such file.',
    ).add_argument
    add("--energy-range", **_RANGE, help="the channels to use, in keV")
    add(
        "--power-law",
        action="store_true",
        help="fit a power law (default: a free flux in each bin)",
    )
    add(
        "--grouped",
        action=argparse.BooleanOptionalAction,
        help="whether to group channels (default: as the file says)",
    )
    add("--rmf", metavar="FITS", help="the redistribution matrix")
    add("--arf", metavar="FITS", help="the effective area")
    return files


def _add_functional_options(parser: argparse.ArgumentParser) -> None:
    default = "The default is every parameter, or a workspace's parameter of interest."
    group = parser.add_argument_group("what to estimate", default)
    add = group.add_mutually_exclusive_group().add_argument
    add("--parameter", **NAMES, help="some of the parameters")
    add(
        "--functionals",
        metavar="FILE",
        help="weighted sums of the parameters, one row of weights each",
    )
    add(
        "--band",
        **_RANGE,
        action="append",
        help="a spectrum's flux in photons / cm2 / s between two energies in keV; may be repeated",
    )


def _add_linear_options(parser: argparse.ArgumentParser) -> None:
    model = parser.add_argument_group("with --response", "data = K x + background + noise")
    noise = model.add_mutually_exclusive_group().add_argument
    noise("--sigma", metavar="VALUE", help="Gaussian noise of this standard deviation")
    noise("--cov", metavar="FILE", help="Gaussian noise of this covariance")
    noise("--poisson", action="store_true", help="the data are counts")
    add = model.add_argument
    value, file = partial(add, metavar="VALUE"), partial(add, metavar="FILE")
    value("--background", help="the expected background in each bin")
    value("--background-error", help="its error (default: a histogram's own, or 0)")
    file(
        "--response-error",
        help="the error of each entry of K (default: a histogram's own; 0 for none)",
    )
    value("--generated", help="the events generated in each true bin, if K holds simulated counts")
    add(
        "--simulation-scale",
        type=float,
        metavar="R",
        help="the size of the experiment divided by that of the simulation",
    )
    value("--lower", help="lower bounds of x (default: none; 0 with --poisson)")
    value("--upper", help="upper bounds of x (default: none)")
    add("--shape", choices=SHAPES, action="append", help="constrain x; may be repeated")
    file("--inequalities", help="rows (a, b), each meaning a.x <= b")
    file("--equalities", help="rows (a, b), each meaning a.x = b")


def check_source(args: argparse.Namespace) -> None:
    """Raise an error for options that this kind of model needs but lacks, or would ignore."""
    kind = next(name for name in _OWN_OPTIONS if getattr(args, name) is not None)
    for name in " ".join(_OWN_OPTIONS.values()).split():
        value = getattr(args, name, None)
        given = value is not None and (value is not False or name == "grouped")
        if given and name not in _OWN_OPTIONS[kind].split():
            raise ValueError(f"{_spelled(name)} does not go with --{kind}")
    if kind == "response" and getattr(args, "data", "") is None:
        raise ValueError("--response needs --data")
    if kind == "response" and args.sigma is None and args.cov is None and not args.poisson:
        raise ValueError("one of the arguments --sigma --cov --poisson is required with --response")


def explained(args: argparse.Namespace, error: Exception) -> str:
    """Return the message, after the options that supplied the argument which it is about."""
    word = re.match(r"(?:the (?:counts )?)?(\w+)[ \[]", str(error))
    given = []
    for name in _SUPPLIERS.get(word[1], []) if word else []:
        if (value := getattr(args, name, None)) is not None:
            given += [_spelled(name), *(value if isinstance(value, list) else [value])]
    return f"{' '.join(map(str, given))}: {error}" if given else str(error)


def _spelled(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_decimal_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--decimal", choices=DECIMAL_MARKS, help="the decimal mark, if a file is ambiguous"
    )


def add_interval_options(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("intervals")
    add = group.add_argument
    add("--level", type=float, default=0.95, help="the confidence level (default: 0.95)")
    add(
        "--alternative",
        choices=("two-sided", "less", "greater"),
        default="two-sided",
        help="less gives upper limits and greater lower ones (default: two-sided)",
    )
    add("--simultaneous", action="store_true", help="a band that covers all functionals at once")
    add("--guess", metavar="VALUE", help="the guess of x that prior-optimized needs")
    add_simulation_options(group)
    return group


def interval_settings(args: argparse.Namespace) -> dict[str, Any]:
    """Return the kind of interval that was asked for, as the library and the JSON name it."""
    return {
        "confidence_level": args.level,
        "alternative": args.alternative,
        "simultaneous": args.simultaneous,
    }


def add_simulation_options(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add("--seed", type=seed, metavar="N", help="seeds the simulations (default: 0)")
    add("--workers", type=int, metavar="N", help="threads (default: the cores it may use)")


def add_output_options(parser: argparse.ArgumentParser, *, hepdata: bool = False) -> None:
    formats = _FORMATS | ({".yaml": "hepdata", ".yml": "hepdata"} if hepdata else {})
    parser.set_defaults(formats=formats)
    add = parser.add_argument_group("output").add_argument
    add(
        "--format",
        choices=list(dict.fromkeys(formats.values())),
        help="the default follows the extension of --output, or else is table",
    )
    endings = f".csv, .json{', .yaml' * hepdata} or .txt"
    add("--output", type=Path, metavar="FILE", help=f"write here ({endings})")
    add("--plot", type=Path, metavar="FILE", help="save a plot (.png, .pdf, .svg)")


def seed(text: str) -> int:
    if int(text) < 0:
        raise argparse.ArgumentTypeError(f"must not be negative; got {text}")
    return int(text)
