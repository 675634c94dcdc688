"""Keeps the BLAS to one thread in short jobs.

NumPy and SciPy each bring a BLAS whose threads spin for a while after every call. A job that
alternates between the two, or with the core's own threads, can then run several times slower.
"""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

#: From about this many floating-point operations between changes of library, threads pay.
_LONG_JOB = 1e10
_lock = threading.Lock()


@functools.cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def serial_blas(flops: float = 0.0) -> Iterator[None]:
    """Limit the BLAS to one thread, unless a step of the job takes many `flops`."""
    # Whoever finds the limit in place must not "restore" it after its owner has lifted it.
    with _lock:
        libraries = _blas().lib_controllers if flops < _LONG_JOB else []
        counts = [(library, library.get_num_threads() or 1) for library in libraries]
        limited = [(library, count) for library, count in counts if count > 1]
        for library, _ in limited:
            library.set_num_threads(1)
    try:
        yield
    finally:
        for library, count in limited:
            library.set_num_threads(count)
