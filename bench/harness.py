"""Side-by-side timing, shared by the benchmarks."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Case:
    """One job done by us and by a peer. `agree` gets both answers and says whether they match."""

    name: str
    size: str
    ours: Callable[[], Any]
    peer_name: str
    peer: Callable[[], Any]
    agree: Callable[[Any, Any], bool]


def best_time(job: Callable[[], Any], budget: float = 1.0) -> tuple[float, Any]:
    """Return the least wall time of up to 50 runs within `budget` seconds, and the answer."""
    times: list[float] = []
    while not times or (sum(times) + min(times) < budget and len(times) < 50):
        start = time.perf_counter()
        answer = job()
        times.append(time.perf_counter() - start)
    return min(times), answer


def race(case: Case) -> list[tuple[float, Any]]:
    """Return `best_time` of each side. Short jobs take turns, so both meet the same machine."""
    sides = [best_time(job, 0.4) for job in (case.ours, case.peer)]
    for _ in range(2):
        for i, job in enumerate((case.ours, case.peer)):
            if sides[i][0] < 3:
                sides[i] = min(sides[i][0], best_time(job, 0.4)[0]), sides[i][1]
    return sides


def format_seconds(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.3g} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} µs"


def run(cases: Iterable[Case]) -> None:
    """Print a Markdown table of the cases. A wrong answer stops the run."""
    print("| job | size | optinfer | peer | its time | ratio |\n|---|---|---|---|---|---|")
    for case in cases:
        (ours, answer), (peer, reference) = race(case)
        if not case.agree(answer, reference):
            raise AssertionError(f"{case.name} ({case.size}) disagrees with {case.peer_name}")
        times = f"{format_seconds(ours)} | {case.peer_name} | {format_seconds(peer)}"
        print(f"| {case.name} | {case.size} | {times} | {peer / ours:.1f}x |", flush=True)
