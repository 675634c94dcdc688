"""Questions about the likelihood ratio test behind the intervals."""

from optinfer.intervals.diagnostics.null import NullDistribution, null_distribution
from optinfer.intervals.diagnostics.significance import PValue, pvalue
from optinfer.intervals.diagnostics.worst import WorstCase, worst_case

__all__ = ["NullDistribution", "PValue", "WorstCase", "null_distribution", "pvalue", "worst_case"]
