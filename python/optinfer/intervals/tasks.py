"""Runs independent searches side by side. The solvers release the GIL, so threads are enough."""

import queue
import threading
from collections.abc import Callable, Sequence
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
    results: dict[int, Result] = {}
    # Not an executor: Ctrl-C in the middle of its submissions can leave one of its locks held.
    waiting: queue.SimpleQueue[int] = queue.SimpleQueue()
    finished: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
    for index in range(len(items)):
        waiting.put(index)

    def run_next() -> None:
        index = waiting.get_nowait()
        results[index] = task(items[index], workers, stop)

    def work() -> None:
        try:
            while not stop.is_set():
                run_next()
                finished.put(None)
        except queue.Empty:
            pass
        except BaseException as error:
            finished.put(error)

    pool = [threading.Thread(target=work) for _ in range(threads if threads > 1 else 0)]
    with progress_bar(len(items), "calibrating", enabled=request.progress) as bar:
        try:
            for thread in pool:
                thread.start()
            for _ in items:
                if not pool:
                    run_next()
                elif (error := finished.get()) is not None:
                    raise error
                bar.update()
        finally:
            stop.set()
            for thread in filter(threading.Thread.is_alive, pool):
                thread.join()
    return [results[index] for index in range(len(items))]
