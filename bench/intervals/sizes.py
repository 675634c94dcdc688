"""The default interval on large problems: python -m bench.intervals.sizes {speed,coverage}

`speed --released DIR` also times the built checkout in DIR, and checks the lengths against it.
`--data DIR` is a folder with 3c273.pi and its companions, from Sherpa's test data.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
import scipy.special

from optinfer import examples, intervals, models

Problem = tuple[Any, np.ndarray, np.ndarray]  # a model, a truth and functionals
KEV = 1.602e-9  # in erg


def unfolding(
    m: int, p: int, resolution: float, events: float, *, counts: bool = False, width: int = 8
) -> Problem:
    """The two peaks of `examples.unfolding`, with a resolution in measured bins."""
    true, measured = (7 * (2 * np.arange(n) + 1 - n) / n for n in (p, m))
    peaks = 0.3 * np.exp(-((true + 2) ** 2) / 2) + 0.7 * np.exp(-((true - 2) ** 2) / 2)
    x = events * 14 / p * peaks / np.sqrt(2 * np.pi)
    distance, half = np.abs(measured[:, None] - true) * m / 14 / resolution, 0.5 / resolution
    K = scipy.special.ndtr(half - distance) - scipy.special.ndtr(-half - distance)
    h = 1.0 * (np.arange(p) >= int(0.6 * p)) * (np.arange(p) < int(0.6 * p) + width)
    if counts:
        return models.LinearPoisson(K), x, h
    return models.LinearGaussian(K, sigma=np.sqrt(K @ x), bounds=(0, np.inf)), x, h


def example(*, counts: bool = False, band: bool = False) -> Problem:
    problem = examples.unfolding(poisson=counts)
    return problem.model, problem.x_true, np.kron(np.eye(40), np.ones(2)) if band else problem.h


def banded(p: int) -> Problem:
    column = np.repeat(np.arange(p), 11)
    row = column // 2 + np.tile(np.arange(-5, 6), p)
    share, seen = np.exp(-0.5 * (row + 0.25 - column / 2) ** 2), (row >= 0) & (row < p // 2)
    K = scipy.sparse.csr_array((share[seen], (row[seen], column[seen])), shape=(p // 2, p))
    x, h = 100 * (1 + np.sin(np.arange(p) / 300)) ** 2, 1.0 * (np.arange(p) // 8 == 500)
    return models.LinearGaussian(K, sigma=1, bounds=(0, np.inf)), x, h


PROBLEMS: dict[str, Callable[[], Problem]] = {
    "40x80": example,
    "200x400, narrow": lambda: unfolding(200, 400, 1, 5e4),
    "200x400, wide": lambda: unfolding(200, 400, 5, 5e4),
    "40 functionals at 40x80": lambda: example(band=True),
    "Poisson 40x80": lambda: example(counts=True),
    "Poisson 80x160": lambda: unfolding(80, 160, 1, 2e4, counts=True),
    "Poisson 2000x40": lambda: unfolding(2000, 40, 50, 1e4, counts=True, width=4),
    "sparse 5,000x10,000": lambda: banded(10_000),
}
QUASAR = "3C 273"


def measure(name: str, data: Path | None) -> dict[str, Any]:
    """Time one 95% interval on one thread."""
    if name == QUASAR:
        from optinfer import io

        model, y = io.read_ogip(data / "3c273.pi", energy_range=(0.5, 7))
        energy = (model.edges[1:] + model.edges[:-1]) / 2
        h = KEV * energy * (energy > 2) * (energy < 7)
    else:
        model, x, h = PROBLEMS[name]()
        y = model.simulate(x, rng=0)
    start = time.process_time()
    ci = intervals.confidence_interval(model, y, h, rng=0, workers=1)
    seconds = time.process_time() - start
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    assert ci.method == "calibrated"
    return {"seconds": seconds, "length": float(np.mean(ci.length)), "megabytes": megabytes}


def in_process(name: str, options: argparse.Namespace, checkout: Path | None) -> dict[str, Any]:
    """Run `measure` afresh. The result is empty if a `checkout` refuses or runs out of time."""
    command = [sys.executable, __file__, "one", "--rows", name, "--data", str(options.data)]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    if checkout:
        environment["PYTHONPATH"] = str(checkout / "python")
    run = subprocess.run(
        command,
        env=environment,
        capture_output=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (options.limit, options.limit)),
    )
    if checkout and (run.returncode < 0 or b"too large" in run.stderr):
        return {}
    if run.returncode:
        raise RuntimeError(f"{name} failed or ran out of time: {run.stderr.decode()}")
    return json.loads(run.stdout)


def fastest(name: str, options: argparse.Namespace, checkout: Path | None) -> dict[str, Any]:
    """Return the best of three runs, or of as many as start within 20 seconds."""
    runs = [in_process(name, options, checkout)]
    while runs[-1] and len(runs) < 3 and sum(run["seconds"] for run in runs) < 20:
        runs.append(in_process(name, options, checkout))
    return min(runs, key=lambda run: run.get("seconds", np.inf))


def speed(options: argparse.Namespace) -> None:
    print("| Problem | Time | Memory | Released | Speed-up | Length over released |")
    print("|---|---|---|---|---|---|")
    for name in options.rows or [*PROBLEMS, *[QUASAR] * bool(options.data)]:
        ours, beside = fastest(name, options, None), "none | |"
        compared = options.released and name != QUASAR
        if compared and (old := fastest(name, options, options.released)):
            ratio, gain = ours["length"] / old["length"], old["seconds"] / ours["seconds"]
            assert abs(ratio - 1) < 0.05, f"{name}: the lengths differ by a factor {ratio}"
            beside = f"{old['seconds']:.1f} s | {gain:.1f}x | {ratio:.3f}"
        print(
            f"| {name} | {ours['seconds']:.2f} s | {ours['megabytes']:.0f} MB | {beside} |",
            flush=True,
        )


def sparse_truths(model: Any, x: np.ndarray, h: np.ndarray) -> tuple[list[np.ndarray], float]:
    """Return a hard truth, and the same with bright spikes just inside and outside the window.

    The candidates are the fits at the ends of intervals, for bright to faint data, where few
    parameters are positive. The hard one is where OSB covers least; that coverage is returned too.
    """
    from optinfer.intervals.methods.reduction.choice import pooled_for
    from optinfer.models.base import structure_of
    from optinfer.models.fitting.solvers import solver_for

    pooled, spike = pooled_for(structure_of(model), h, 1), 100 * x.max()
    solver, quantity = solver_for(pooled.structure), pooled.structure.quantity(pooled.h)

    def observe(truth: np.ndarray, n: int) -> np.ndarray:
        return solver.prepare((pooled.weights @ model.simulate(truth, n, rng=0).T).T)

    def osb_coverage(truth: np.ndarray) -> float:
        llr = solver.profile(observe(truth, 500), quantity, h @ truth).llr
        return float(np.mean(llr <= scipy.special.chdtri(1, 0.32)))

    data = np.vstack([observe(scale * x, 1) for scale in (1, 0.1, 0.01)])
    ends = solver.extremes(data, quantity, 4.0, relative=True, points=True).x
    candidates = np.zeros((6, len(x)))
    candidates[:, pooled.columns] = np.minimum(ends.reshape(6, -1), spike)
    hard = min(candidates, key=osb_coverage)
    rows, ratio = pooled.weights.indices, model.n_parameters / model.n_data
    first, last = int(ratio * rows.min()), min(int(ratio * (rows.max() + 1)), len(x) - 4)
    places = [], [first + 1, last - 2], [first - 2, last + 1]
    return [hard + spike * np.isin(range(len(x)), at) for at in places], osb_coverage(hard)


def coverage(options: argparse.Namespace) -> None:
    """The default's test at the true value, at 68%."""
    n = options.replicates
    for name in options.rows or [name for name in PROBLEMS if "40x80" not in name]:
        model, x, h = PROBLEMS[name]()
        truths, osb = sparse_truths(model, x, h)
        assert osb < 0.68, f"{name}: the truth is not a hard one, as OSB covers {osb}"
        cells = [f"{osb:.3f}"]
        for truth in truths:
            study = intervals.coverage_study(
                model,
                truth,
                h,
                confidence_level=0.68,
                n_replicates=n,
                lengths=False,
                rng=0,
                workers=1,
            )
            share = float(np.min(study.coverage))
            assert share > 0.68 - 3 * np.sqrt(0.68 * 0.32 / n), f"{name} covers {share}"
            cells.append(f"{share:.3f}")
        print("|", name, "|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["speed", "coverage", "one"])
    parser.add_argument("--rows", nargs="*", choices=[*PROBLEMS, QUASAR])
    parser.add_argument("--released", type=Path)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--limit", type=int, default=300, help="CPU seconds for one interval")
    parser.add_argument("--replicates", type=int, default=400)
    arguments = parser.parse_args()
    if arguments.job == "one":
        print(json.dumps(measure(arguments.rows[0], arguments.data)))
    else:
        {"speed": speed, "coverage": coverage}[arguments.job](arguments)
