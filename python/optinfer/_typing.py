"""Type aliases shared by every package."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# Arrays hold float64 unless a name says otherwise. NumPy's stubs lose the dtype in arithmetic.
Array: TypeAlias = NDArray[Any]
Seed: TypeAlias = "int | Sequence[int] | np.random.SeedSequence | np.random.Generator | None"
