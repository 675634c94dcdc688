"""Runs independent searches side by side. The solvers release the GIL, so threads are enough."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from optinfer._resources import progress_bar
from optinfer.intervals.method import Request

Item = TypeVar("Item")
Result = TypeVar("Result")


def run_tasks(
    request: Request, task: Callable[[Item, int, threading.Event], Result], items: Sequence[Item]
) -> list[Result]:
    """Return ``task(item, workers, stop)`` for each item. `stop` is set on an error or Ctrl-C."""
    stop = threading.Event()
    threads = min(request.workers, len(items)) if request.solver.threaded else 1
    workers = request.workers // max(threads, 1)
    results = []
    with progress_bar(len(items), "calibrating", enabled=request.progress) as bar:
        pool = ThreadPoolExecutor(max(threads, 1))
        mapper = pool.map if threads > 1 else map
        try:
            for result in mapper(lambda item: task(item, workers, stop), items):
                results.append(result)
                bar.update()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
    return results
