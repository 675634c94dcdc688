from collections.abc import Callable
from typing import type_check_only

from optinfer._typing import Array

@type_check_only
class Walk:
    def run(
        self,
        starts: Array,
        n_kept: int,
        thin: int,
        burn_in: int,
        seed: int,
        workers: int,
        progress: Callable[[int], object],
        /,
    ) -> tuple[Array, list[int], list[int]]: ...

class VaidyaWalk(Walk):
    def __init__(
        self, A: Array, b: Array, center: Array, axes: Array, radius: float, lazy: bool, /
    ) -> None: ...

class HitAndRun(Walk):
    def __init__(
        self,
        A: Array,
        b: Array,
        center: Array,
        axes: Array,
        K: Array,
        y: Array,
        radius: float,
        rate: float,
        order: float,
        lower: Array,
        upper: Array,
        /,
    ) -> None: ...
