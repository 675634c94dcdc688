"""Loads a package's public names on first use, so that importing it stays quick."""

import importlib
import sys
from collections.abc import Callable
from typing import Any


def on_first_use(package: str, *modules: str) -> tuple[Callable[[str], Any], Callable[[], Any]]:
    """Return the ``__getattr__`` and ``__dir__`` of a package whose `modules` load when needed.

    They are searched in turn for a name in its ``__all__``, so the most used should come first.
    """
    own = sys.modules[package]

    def find(name: str) -> Any:
        for module in modules if name in own.__all__ else ():
            if hasattr(loaded := importlib.import_module(f"{package}.{module}"), name):
                return vars(own).setdefault(name, getattr(loaded, name))
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find, lambda: sorted({*vars(own), *own.__all__})
