import numpy as np
import pytest
from numpy.testing import assert_allclose

from optinfer import examples
from optinfer.plotting.pde import plot_convergence, plot_iterations

PROBLEM = examples.ball_pde(2)


@pytest.fixture(scope="module")
def solution():
    return PROBLEM.solve(n_interior=100, kernel=None, rng=0)


@pytest.mark.parametrize("show", ["value", "std", "residual", "error"])
def test_a_map_covers_the_disc_alone(solution, show):
    drawn = solution.plot(show=show, truth=PROBLEM.truth).collections[0].get_array()
    assert_allclose(drawn.count() / drawn.size, np.pi / 4, rtol=0.03)


def test_a_slice_lies_on_the_truth(solution):
    ours, truth = solution.plot(axes=[1], through=[0.5, 0], truth=PROBLEM.truth).lines
    assert_allclose(ours.get_ydata(), truth.get_ydata(), atol=0.02)
    with pytest.raises(ValueError, match="misses the domain"):
        solution.plot(axes=[1], through=[5, 0])


def test_convergence_plots(solution):
    assert len(plot_iterations(solution).lines[0].get_xdata()) == solution.iterations
    ax = plot_convergence([10, 100], {"a": [1, 0.01]})
    assert ax.get_legend().texts[0].get_text() == "a, slope -2.00"
