"""The ``optinfer`` command.

Each command is a module of this package with ``add_arguments(parser)`` and ``run(args)``; its
docstring is its help text. So that ``--help`` is instant, a command imports NumPy, the file reader
and the library inside ``run``. `main` checks its outputs before it runs. It reports a problem by
raising: `main` prints the message as one line and picks the exit code.
"""

import argparse
import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from optinfer._errors import ConvergenceError
from optinfer.cli import options

COMMANDS = ("demo", "fit", "interval", "limit", "coverage", "discover")

SUCCESS, FAILED, BAD_INPUT, INTERRUPTED, BROKEN_PIPE = 0, 1, 2, 130, 141

_EXIT_CODES = """exit codes:
  0    success
  1    the computation failed or does not fit in memory
  2    a bad option or file
  130  stopped by Ctrl-C"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


class _PrintVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print("optinfer", importlib.import_module("optinfer").__version__)
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    layout: dict[str, Any] = {
        "epilog": _EXIT_CODES,
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "allow_abbrev": False,
    }
    parser = _Parser("optinfer", description="Optimization-based statistical inference.", **layout)
    parser.add_argument("--version", action=_PrintVersion, nargs=0, help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = importlib.import_module(f"optinfer.cli.{name}")
        text = module.__doc__ or ""
        command = commands.add_parser(
            name, help=text.partition("\n")[0], description=text, **layout
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit code."""
    args = build_parser().parse_args(argv)
    from concurrent.futures import BrokenExecutor

    from optinfer.cli import output

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")

    def report(kind: str, message: object) -> None:
        text = " ".join(str(message).splitlines())
        print(f"optinfer {args.command}: {kind}: {text}", file=sys.stderr)

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: report("warning", message)
            output.prepare(args)
            args.run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        report("stopped", "interrupted")
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has left, as `head` does; Python's flush at exit must not complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except OSError as error:
        report("error", f"{error.filename}: {error.strerror}" if error.filename else error)
        return BAD_INPUT
    except (ValueError, TypeError) as error:
        report("error", options.explained(args, error))
        return BAD_INPUT
    except (ConvergenceError, MemoryError, ImportError, BrokenExecutor) as error:
        report("error", str(error) or "out of memory")
        return FAILED
    return SUCCESS


def program() -> int:
    """Run `main` as a process of its own, which has little garbage to collect.

    Searching the imported libraries for it, on the way in and out, took a tenth of a short run.
    """
    gc.set_threshold(100_000)
    code = main()
    gc.freeze()
    return code
