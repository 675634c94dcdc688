"""Builds a smaller model for one functional: a window of the data, with similar bins merged.

The rules look at the model and the functional, never at the data. So the smaller model is correct
whenever the full one is, and an interval that covers in the smaller model is valid.
"""

from optinfer.intervals.methods.reduction.choice import Part, is_simulable, part_for
from optinfer.intervals.methods.reduction.joining import joined_ends

__all__ = ["Part", "is_simulable", "joined_ends", "part_for"]
