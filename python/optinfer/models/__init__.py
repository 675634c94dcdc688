"""What the data are: a likelihood, a simulator and a parameter space."""

from optinfer.models.base import Model
from optinfer.models.space import ParameterSpace

__all__ = [
    "Model",
    "ParameterSpace",
]
