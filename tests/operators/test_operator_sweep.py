"""Every array argument of `operators`, in every form and with every fault."""

import numpy as np
import pytest

from optinfer import examples, kernels
from optinfer.operators import Functionals, Grid, KernelOperator, Points, Recovery, relative_errors

RNG = np.random.default_rng(0)
U, V = RNG.integers(-9, 9, (12, 6)), RNG.integers(1, 9, (12, 5))
NODES, LINE = np.arange(6)[:, None], Grid(6, bounds=(0, 5))
GIVEN = {"preconditioner": "none", "nugget": 1e-6, "input_mesh": LINE}
FITTED = KernelOperator(kernels.Gaussian(), **GIVEN).fit(U, V)


def case(call, arrays, accepts=None, **options):
    return call, arrays, {"accepts": accepts, **options}


def fit(**options):
    return case(
        lambda U, V: KernelOperator(**options).fit(U, V), {"U": U, "V": V},
        {"U": "wider", "V": "wider"}, read=lambda operator: operator.predict(U, return_std=True),
    )  # fmt: skip


CASES = {
    "tuned fit": fit(kernel="gaussian"),
    "linear fit": fit(kernel="linear", **GIVEN),
    "inducing fit": fit(kernel=kernels.Gaussian(), n_inducing=5, **GIVEN),
    "symmetric fit": fit(kernel=kernels.Gaussian(), symmetries="reflections", **GIVEN),
    "training mesh": case(
        lambda input_mesh: KernelOperator("linear", input_mesh=input_mesh).fit(U, V),
        {"input_mesh": NODES}, {"input_mesh": "wider"}, names={"input_mesh": "input_mesh|mesh"},
        read=lambda operator: operator.predict(U, input_mesh=NODES + 0.5),
    ),
    "predict": case(lambda U: FITTED.predict(U, return_std=True), {"U": U + 1}, {"U": "longer"}),
    "new meshes": case(
        FITTED.predict, {"U": U, "input_mesh": NODES, "output_mesh": NODES / 8},
        {"U": "longer", "output_mesh": "longer"},
    ),
    "error_bound": case(lambda U: FITTED.error_bound(U, norm=1e9), {"U": U + 1}, {"U": "longer"}),
    "score": case(FITTED.score, {"U": U + 1, "V": V}),
    "relative_errors": case(relative_errors, {"prediction": V + 1, "truth": V}),
    "Grid": case(lambda bounds: Grid((3, 4), bounds=bounds).points, {"bounds": [[0, 1], [2, 3]]}),
    "Points": case(Points, {"points": NODES}, {"points": "longer wider"}),
    "Functionals": case(
        Functionals, {"weights": U, "mesh": NODES}, {"weights": "longer", "mesh": "wider"}
    ),
    "Recovery": case(
        Recovery, {"source": NODES, "target": NODES[1:] - 0.5},
        {"source": "longer", "target": "longer"}, read=lambda recovery: recovery(U),
    ),
    "recovered values": case(Recovery(LINE, NODES / 2), {"values": U}, {"values": "longer"}),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_arrays(sweep, name):
    call, arrays, options = CASES[name]
    sweep(call, arrays, **options)


HUGE = Grid((10**6, 10**6))
TOO_LARGE = {
    "points": lambda: HUGE.points,
    "recovery onto a grid": lambda: Recovery(Grid((3, 3)), HUGE)(np.ones((1, 3, 3))),
    "recovery from points": lambda: Recovery(np.arange(2e6), LINE),
    "predict": lambda: FITTED.predict(np.ones((10**6, 6)), output_mesh=Grid(10**6)),
    "many pairs": lambda: examples.burgers_pairs(10**12),
    **{
        name: lambda name=name: getattr(examples, f"{name}_pairs")(1, resolution=10**12)
        for name in ("burgers", "darcy", "advection1", "advection2", "helmholtz", "navier_stokes")
    },
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_jobs_too_large_are_refused(name):
    with pytest.raises(MemoryError, match="needs about"):
        TOO_LARGE[name]()
