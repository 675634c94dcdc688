"""How many collocation points to use, and where."""

import math

import numpy as np

from optinfer import _core
from optinfer._checks import as_count
from optinfer.kernels.arrays import label_repeats
from optinfer.pde.domains import Domain, PointCloud, Sample, take


def point_counts(domain: Domain, asked: dict[str, int | None]) -> dict[str, int]:
    given = {part: as_count(f"n_{part}", n) for part, n in asked.items() if n is not None}
    if isinstance(domain, PointCloud):
        counts = {part: len(sample.points) for part, sample in domain.parts.items()}
        if any(counts.get(part) != n for part, n in given.items()):
            raise ValueError(f"a PointCloud fixes the numbers of points, {counts}; got {given}")
        return counts
    d = domain.dimension
    inside = given.get("interior", 200 if d == 1 else 1000)
    face = math.ceil(1.5 * inside ** (1 - 1 / d))
    counts = {"interior": inside, "boundary": min(2 * domain.n_space * face, max(inside, 20))}
    return counts | ({"initial": 2 * face} if domain.has_time else {}) | given


def place(domain: Domain, part: str, n: int, spread: bool, rng: np.random.Generator) -> Sample:
    if isinstance(domain, PointCloud):
        return domain.parts[part]
    thin = spread and domain.dimension <= 3
    sample = domain.sample(4 * n if thin else n, part, rng=rng)
    # The boundary of an interval has only two points.
    sample = take(sample, label_repeats(sample.points)[0])
    if not thin:
        return sample
    order = _core.kernels.maximin_order(sample.points / domain.extents, 0, n)
    return take(sample, np.array(order))
