"""The smallest ball around a finite set of points."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from optinfer._checks import as_array, as_choice
from optinfer._core import geometry
from optinfer._display import format_fields
from optinfer._resources import require_memory, resolve_workers
from optinfer._typing import Array

_METHODS = ("auto", "welzl", "active-set")
_WELZL_LIMIT = 16


@dataclass(frozen=True, eq=False, repr=False)
class Ball:
    """The smallest enclosing ball.

    Attributes
    ----------
    center : ndarray (d,)
    radius : float
    support : ndarray (k,) of int
        The rows of at most d + 1 points on the boundary that fix the ball.
    weights : ndarray (k,)
        Positive and summing to one, with ``weights @ points[support] == center``. No measure on
        the points has a larger variance than this one, whose variance is ``radius**2``.
    """

    center: Array
    radius: float
    support: Array
    weights: Array

    def __repr__(self) -> str:
        return format_fields("Smallest enclosing ball", vars(self))


def miniball(points: Any, *, method: str = "auto", workers: int | None = None) -> Ball:
    """Return the smallest ball that encloses the points.

    Parameters
    ----------
    points : array_like (n, d)
        One point in each row. Duplicates and degenerate positions are allowed.
    method : {"auto", "welzl", "active-set"}
        Welzl's algorithm with move-to-front and pivoting (d at most 16), or an active-set method
        on the dual problem, which stays fast in high dimension. "auto" chooses by dimension.
    workers : int, optional
        The number of threads; by default all cores. The result does not depend on it.
    """
    code = _METHODS.index(as_choice("method", method, _METHODS))
    # The core finds NaN on its one pass over the points; `as_array` would make two more.
    ready = type(points) is np.ndarray and points.dtype == float and points.ndim == 2
    array = points if ready and points.size else as_array("points", points, ndim=2)
    n, d = array.shape
    if method == "welzl" and d > _WELZL_LIMIT:
        raise ValueError(
            f"method 'welzl' takes time exponential in the dimension and allows {_WELZL_LIMIT}; "
            f"got {d}. Use 'auto'"
        )
    rank = min(n, d + 1)
    require_memory(
        8 * (n * d + rank * (2 * d + rank)),
        f"the ball of {n} points in {d} dimensions",
        "project them to fewer dimensions",
    )
    threads = 1 if workers is None and array.size < 10**5 else resolve_workers(workers)
    try:
        return Ball(*geometry.miniball(np.ascontiguousarray(array), code, threads))
    except ValueError:
        as_array("points", array)
        raise
