from collections.abc import Callable

from optinfer._core.lsq import Polyhedron
from optinfer._typing import Array

def widest_spread(lower: Array, upper: Array, x: Array, /) -> Array: ...
def distinct_rows(x: Array, /) -> tuple[Array, Array]: ...
def solve_quadratics(
    space: Polyhedron, x: Array, gradient: Array, curvature: Array, /
) -> Array: ...

class Slice:
    def __init__(
        self, value: Callable[[Array], Array], normal: Callable[[Array, Array], Array], /
    ) -> None: ...
    @staticmethod
    def linear(h: Array, /) -> Slice: ...

class Descent:
    def __init__(
        self,
        space: Polyhedron,
        value: Callable[[Array, Array], Array],
        derivatives: Callable[[Array, Array, Array], tuple[Array, Array]],
        slice: Slice | None,
        start: Array,
        spread: Array,
        mu: Array,
        /,
    ) -> None: ...
    def enter(self, rows: list[int], points: Array, region: Polyhedron, /) -> Array: ...
    def run(self, tolerance: float, max_iterations: int, margin: float, /) -> None: ...
    def results(self) -> tuple[Array, Array, Array, Array, Array]: ...
