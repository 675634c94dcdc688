"""Confidence intervals under constraints, by inverting the likelihood ratio test."""

from optinfer.intervals.calibrated import Calibrated
from optinfer.intervals.fixed import OSB, SSB
from optinfer.intervals.goodness import GoodnessOfFit, MisfitWarning
from optinfer.intervals.interval import confidence_interval
from optinfer.intervals.method import Method
from optinfer.intervals.prior import PriorOptimized
from optinfer.intervals.ratio import llr
from optinfer.intervals.result import ConfidenceInterval

__all__ = [
    "OSB",
    "SSB",
    "Calibrated",
    "ConfidenceInterval",
    "GoodnessOfFit",
    "Method",
    "MisfitWarning",
    "PriorOptimized",
    "confidence_interval",
    "llr",
]
