"""The names of the methods."""

import functools
import importlib
from typing import Any

from optinfer._checks import as_choice
from optinfer.intervals.method import Method

# A name's module, class and options. Modules load on use: some need scikit-learn.
METHODS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "calibrated": ("calibrated", "Calibrated", {}),
    "ssb": ("fixed", "SSB", {}),
    "osb": ("fixed", "OSB", {}),
    "mq": ("max_quantile", "MQ", {}),
    "mq-mu": ("max_quantile", "MQMu", {}),
    "global-inverted": ("sampled", "GlobalInverted", {}),
    "global-optimized": ("sampled", "GlobalOptimized", {}),
    "sliced-inverted": ("sampled", "SlicedInverted", {}),
    "sliced-optimized": ("sampled", "SlicedOptimized", {}),
}


def as_method(method: Any) -> Method:
    """Return the options object for a method's name, or the object itself."""
    if isinstance(method, Method):
        return method
    if isinstance(method, type) and issubclass(method, Method):
        raise TypeError(f"method must be an instance; write {method.__name__}(...)")
    return _default_options(as_choice("method", method, METHODS))


@functools.cache
def _default_options(method: str) -> Method:
    module, name, options = METHODS[method]
    found: Method = getattr(importlib.import_module(f"{__package__}.{module}"), name)(**options)
    return found
