"""Keeps BLAS to one thread. On matrices this small its own threads cost more than they give."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()


@functools.cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def serial_blas() -> Iterator[None]:
    """The limit is the process's or the thread's, by library: enter this in every thread."""
    with contextlib.ExitStack() as stack:
        # Whoever finds the limit in place must not "restore" it after its owner has lifted it.
        with _lock:
            if any(library["num_threads"] > 1 for library in _blas().info()):
                stack.enter_context(_blas().limit(limits=1))
        yield
