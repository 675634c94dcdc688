import numpy as np
import pytest

from optinfer import examples


@pytest.mark.parametrize("problem", [examples.counterexample(), examples.bounded_mean(0)])
def test_a_truth_with_empty_bins_is_its_own_twin_under_direct_measurement(problem):
    np.testing.assert_allclose(problem.twins(), [problem.x_true] * 2, atol=1e-12)


def test_predator_prey_names_a_bad_argument():
    parameters = [1, 0.1, 1, 0.05, 20, 10]
    with pytest.raises(ValueError, match=r"parameters must have shape \(n, 6\)"):
        examples.predator_prey(parameters, [0, 1])
    with pytest.raises(ValueError, match="steps must be at least 1"):
        examples.predator_prey([parameters], [0, 1], steps=0)
