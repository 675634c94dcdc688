"""The conditional method's options, and its cases."""

from dataclasses import dataclass
from typing import ClassVar

from optinfer.intervals.method import Ends, Method, Request, tighter_band
from optinfer.intervals.methods.conditional.window import window_for
from optinfer.intervals.methods.proved import proved_ends
from optinfer.intervals.methods.reduction import joined_ends


@dataclass(frozen=True)
class Conditional(Method):
    """The conditional interval: its coverage is proved, and it needs no simulation.

    Choose it when you need a guarantee, or very many intervals. Its length lies between those of
    the default method and `SSB`. It needs a `optinfer.models.LinearGaussian` model and a linear
    `h`. Pass ``method="conditional"`` for the default options.

    A value is accepted if the chi-square of the best fit with that value is below a chi-square
    quantile. The degrees of freedom of the quantile count the independent constraints that are
    active in that fit. The result is the shortest interval that contains all accepted values and
    the `OSB` interval. When no constraint is near, it is the classical interval.

    With constraints, a one-sided limit is an end of the two-sided interval of the same level.

    Parameters
    ----------
    reduce : bool
        If the response is banded, whether to test each functional on only the window of bins near
        it. The window is chosen without looking at the data, so the proof still holds. It shortens
        the interval, and lets the method handle large sparse models. If a model is still too large,
        SSB is used instead, and the result says so.

    References
    ----------
    G. Cox and X. Shi, "Simple adaptive size-exact testing for full-vector and subvector inference
    in moment inequality models", arXiv:1907.06317.

    Examples
    --------
    >>> from optinfer import intervals, models
    >>> model = models.LinearGaussian([[1, 0], [0, 1]], sigma=1, bounds=(0, None))
    >>> low, high = intervals.confidence_interval(model, [5, -1], [1, 0], method="conditional")
    >>> round(low, 2), round(high, 2)
    (2.77, 7.23)
    """

    reduce: bool = True
    name: ClassVar[str] = "conditional"
    quick: ClassVar[bool] = True

    def ends(self, request: Request) -> Ends:
        request.require_linear_gaussian(self.name)
        if request.is_classical or not self.reduce:
            return proved_ends(request)
        parts = [window_for(request, j) for j in range(request.h.size)]
        if all(part.request is request for part in parts):
            return proved_ends(request)
        return joined_ends(request, parts, [proved_ends(part.alone) for part in parts], self.name)

    def band(self, request: Request) -> Ends:
        """Apply Bonferroni's correction, unless a confidence region for all of `x` is tighter."""
        request.require_linear_gaussian(self.name)
        return tighter_band(self, request)
