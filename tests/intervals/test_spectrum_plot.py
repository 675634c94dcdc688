import numpy as np
import pytest
from matplotlib.figure import Figure

from optinfer import intervals, models


def test_the_truth_is_one_number_or_one_for_each_interval():
    model = models.LinearGaussian(np.eye(3), sigma=1)
    ci = intervals.confidence_interval(model, [1, 2, 3], np.eye(3), method="osb")
    for truth, drawn in ((2, [2, 2, 2]), ([[1, 0, 4]], [1, 0, 4])):
        assert list(ci.plot(Figure().subplots(), truth=truth).lines[-1].get_ydata()) == drawn
    with pytest.raises(ValueError, match=r"truth must have shape \(3,\); got \(2,\)"):
        ci.plot(truth=[1, 2])
