"""Computational graph completion: the unknown functions and missing entries of a known graph."""

from optinfer.graphs.completion.api import Completion, complete
from optinfer.graphs.completion.edges import Known, Unknown

__all__ = ["Completion", "Known", "Unknown", "complete"]
