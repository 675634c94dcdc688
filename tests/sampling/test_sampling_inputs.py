"""Every array argument of the samplers, in every form and with every fault."""

from functools import partial

import pytest

from optinfer import sampling

BOX = {"A": [[1, 0], [0, 1], [-1, 0], [0, -1], [1, 1]], "b": [3, 3, 0, 0, 5]}
DISC = sampling.Ellipsoid([[1, 0], [1, 2]], [1, 3], 2)
FACES = {"accepts": {"b": "inf", "x0": "longer"}, "names": {"A": "A|x0"}}
STARTS = {"x0": [[1, 1], [2, 1]]}

CASES = {
    "vaidya_walk": (partial(sampling.vaidya_walk, n_steps=9, rng=0), BOX | STARTS, FACES),
    "hit_and_run": (partial(sampling.hit_and_run, n_steps=9, rng=0), BOX | STARTS, FACES),
    "vgs_sample": (partial(sampling.vgs_sample, DISC, 9, rng=0), BOX, FACES),
    "bounding_polytope": (partial(sampling.bounding_polytope, DISC, n_random=2, rng=0), BOX, FACES),
    "chebyshev_center": (sampling.chebyshev_center, BOX, {"accepts": {"b": "inf", "A": "wider"}}),
    "chain_starts": (
        sampling.chain_starts,
        {"center": [1, 1], "ends": [[0, 0], [3, 2]]},
        {"names": {"center": "center|ends"}},
    ),
    "Ellipsoid": (
        partial(sampling.Ellipsoid, radius=2),
        {"K": DISC.K, "y": DISC.y},
        {"accepts": {"K": "wider"}},
    ),
    "contains": (
        DISC.contains,
        {"points": [[1, 1], [9, 9]]},
        {"accepts": {"points": "axes longer"}},
    ),
    "effective_sample_size": (
        sampling.effective_sample_size,
        {"draws": [[i % 7, i // 3] for i in range(30)]},
        {"accepts": {"draws": "longer wider"}},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_arrays(sweep, name):
    call, arrays, options = CASES[name]
    sweep(call, arrays, **options)
