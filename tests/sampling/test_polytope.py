import numpy as np
import pytest

from optinfer import sampling


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_chebyshev_centre_of_the_3_4_5_triangle(unit):
    ball = sampling.chebyshev_center([[-1, 0], [0, -7], [3, 4]], [0, 0, 12 * unit])
    np.testing.assert_allclose([*ball.center, ball.radius], unit, rtol=1e-8)


def test_chain_starts_alternate_between_the_ends():
    starts = sampling.chain_starts([0, 0], [[-3, 0], [3, 6]], 4)
    np.testing.assert_allclose(starts, [[-1, 0], [1, 2], [-2, 0], [2, 4]])
    with pytest.raises(ValueError, match="n_chains must be even"):
        sampling.chain_starts([0, 0], [[-3, 0], [3, 6]], 3)
