"""Runs independent searches side by side. Solvers release the GIL, so threads are enough."""

import queue
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

from optinfer._resources import progress_bar
from optinfer._stopping import stopping_on

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_on_threads(
    task: Callable[[Item], Result],
    items: Sequence[Item],
    threads: int,
    label: str,
    *,
    progress: bool = True,
) -> list[Result]:
    """Return ``task(item)`` for each item. An error or Ctrl-C stops them all."""
    stop, threads = threading.Event(), min(threads, len(items))
    results: dict[int, Result] = {}
    # Not an executor: Ctrl-C in the middle of its submissions can leave one of its locks held.
    waiting: queue.SimpleQueue[int] = queue.SimpleQueue()
    finished: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
    for index in range(len(items)):
        waiting.put(index)

    def run_next() -> None:
        index = waiting.get_nowait()
        with stopping_on(stop):
            results[index] = task(items[index])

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
    with progress_bar(len(items), label, enabled=progress) as bar:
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
