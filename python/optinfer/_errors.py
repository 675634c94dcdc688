"""The package's own exception, the base of its warnings, and the error for a missing extra."""

import importlib
from typing import Any


class ConvergenceError(RuntimeError):
    """A solver stopped without an answer that can be trusted."""


class OptinferWarning(UserWarning):
    """The base class of every warning of this package, so that one filter can catch them all."""


def require(module: str, extra: str, job: str) -> Any:
    """Import `module`, or raise an error that says which extra of the package installs it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        library = module.partition(".")[0]
        raise ImportError(f"{job} needs {library}: pip install 'optinfer[{extra}]'") from None
