import pytest

from optinfer import examples
from optinfer.operators import Grid, KernelOperator


@pytest.fixture(scope="session")
def burgers():
    """300 training pairs, then 100 test pairs, on 64 periodic nodes."""
    U, V = examples.burgers_pairs(400, resolution=64, rng=0)
    U.flags.writeable = V.flags.writeable = False
    return U[:300], V[:300], U[300:], V[300:]


@pytest.fixture(scope="session")
def fitted(burgers):
    grid = Grid(64, periodic=True)
    return KernelOperator(input_mesh=grid, output_mesh=grid).fit(*burgers[:2])
