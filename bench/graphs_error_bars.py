"""How often an entry that `graphs.complete` fills in lies within two `std` of the truth.

python bench/graphs_error_bars.py [SEEDS]
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from optinfer import graphs
from optinfer.graphs import Known, Unknown


def problems(rng: np.random.Generator) -> Iterator[tuple[str, Any, Any, Any]]:
    """Yield a name, the measurements, the edges and the truth."""
    n = 80

    def gaps(column: Any, share: float) -> Any:
        return np.where(rng.random(n) < share, np.nan, column)

    x, w = rng.uniform(-2, 2, (2, n))
    for name, y in {
        "peak, noisy": 1 / (1 + 9 * x**2) + rng.normal(0, 0.05, n),
        "kink, exact": np.abs(x - 0.3),
    }.items():
        yield name, {"x": x, "y": gaps(y, 0.4)}, [Unknown("y", "x")], {"y": y}
    y = np.sin(x) * np.exp(w / 2) + rng.normal(0, 0.03, n)
    yield "surface", {"x": x, "w": w, "y": gaps(y, 0.3)}, [Unknown("y", ["x", "w"])], {"y": y}

    y = np.sinh(x) + rng.normal(0, 0.05, n)
    truth = {"x": x, "w": w, "y": y, "z": y * np.exp(w / 2) + rng.normal(0, 0.05, n)}
    edges = [Unknown("y", "x"), Known("z", ["y", "w"], lambda y, w: y * np.exp(w / 2))]
    yield "chain, gaps in inputs", {k: gaps(v, 0.15) for k, v in truth.items()}, edges, truth

    t = np.linspace(-4, 4, n)
    size = 1 / (1 + np.exp(-t))
    edges = [Unknown("size", "t", derivative="rate"), Unknown("rate", "size")]
    for noise in (0, 0.01):
        table = {"t": t, "size": gaps(size + rng.normal(0, noise, n), 0.6)}
        yield f"growth law, noise {noise}", table, edges, {"size": size, "rate": size * (1 - size)}


if __name__ == "__main__":
    scores: dict[str, list[float]] = {}
    for seed in range(int(sys.argv[1]) if sys.argv[1:] else 4):
        for name, table, edges, truth in problems(np.random.default_rng(seed)):
            result = graphs.complete(table, edges)
            for k, true in truth.items():
                filled = result.missing[k]
                errors = np.abs(result.table[k] - true)[filled]
                scores.setdefault(name, []).extend(errors / result.std[k][filled])
    print("| Problem | Entries | Within two `std` | Median error / `std` |\n|---|---|---|---|")
    for name, z in scores.items():
        print(f"| {name} | {len(z)} | {np.mean(np.less(z, 2)):.0%} | {np.median(z):.2f} |")
