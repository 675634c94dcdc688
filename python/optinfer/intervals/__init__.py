"""Confidence intervals, tests and limits that stay valid when the parameters are constrained.

Start with `confidence_interval`. For a search, `pvalue` gives the significance and `upper_limit`
the CLs limit. `coverage_study` checks any interval method by simulation.

These terms are used throughout:

- A *functional* ``h`` is the quantity of interest: one parameter, a weighted sum ``h @ x``, or any
  function of the parameters.
- The *LLR* is the profile log-likelihood ratio statistic, -2 log λ; see `llr`. An interval holds
  the values whose LLR is below a *threshold*.
- An interval *covers* if it holds the true value at least as often as its confidence level says.
- A *slice* is the set of allowed parameters at which the functional has one given value.
- The *Berger-Boos set*, or *plausible set*, holds the parameters that are compatible with the data.
  It misses the true ones with a small probability ``eta``.
"""

from typing import TYPE_CHECKING

from optinfer._lazy import on_first_use
from optinfer.intervals.interval import confidence_interval
from optinfer.intervals.method import Method
from optinfer.intervals.methods.calibrated import Calibrated
from optinfer.intervals.methods.conditional import Conditional
from optinfer.intervals.methods.fixed import OSB, SSB
from optinfer.intervals.methods.max_quantile import MQ, MQMu
from optinfer.intervals.methods.prior import PriorOptimized
from optinfer.intervals.methods.sampled import (
    BergerBoosRegion,
    BoundarySampler,
    DirectQuantiles,
    GlobalInverted,
    GlobalOptimized,
    HitAndRunSampler,
    PolytopeSampler,
    QuantileRegression,
    QuantileSurvey,
    Sampler,
    SlicedInverted,
    SlicedOptimized,
    VGSSampler,
    berger_boos_region,
)
from optinfer.intervals.misfit import MisfitWarning
from optinfer.intervals.ratio import llr
from optinfer.intervals.result import ConfidenceInterval
from optinfer.models import GoodnessOfFit

if TYPE_CHECKING:
    from optinfer.intervals.coverage import CoverageStudy, coverage_study, load_coverage_study
    from optinfer.intervals.diagnostics import (
        NullDistribution,
        PValue,
        WorstCase,
        null_distribution,
        pvalue,
        worst_case,
    )
    from optinfer.intervals.limits import (
        CLs,
        UpperLimit,
        asimov_data,
        cls,
        expected_interval,
        expected_significance,
        upper_limit,
    )
    from optinfer.intervals.regions import ConfidenceRegion, JointRegion, confidence_region
else:
    # A plain interval needs none of these.
    __getattr__, __dir__ = on_first_use(__name__, "coverage", "diagnostics", "limits", "regions")

__all__ = [
    "MQ",
    "OSB",
    "SSB",
    "BergerBoosRegion",
    "BoundarySampler",
    "CLs",
    "Calibrated",
    "Conditional",
    "ConfidenceInterval",
    "ConfidenceRegion",
    "CoverageStudy",
    "DirectQuantiles",
    "GlobalInverted",
    "GlobalOptimized",
    "GoodnessOfFit",
    "HitAndRunSampler",
    "JointRegion",
    "MQMu",
    "Method",
    "MisfitWarning",
    "NullDistribution",
    "PValue",
    "PolytopeSampler",
    "PriorOptimized",
    "QuantileRegression",
    "QuantileSurvey",
    "Sampler",
    "SlicedInverted",
    "SlicedOptimized",
    "UpperLimit",
    "VGSSampler",
    "WorstCase",
    "asimov_data",
    "berger_boos_region",
    "cls",
    "confidence_interval",
    "confidence_region",
    "coverage_study",
    "expected_interval",
    "expected_significance",
    "llr",
    "load_coverage_study",
    "null_distribution",
    "pvalue",
    "upper_limit",
    "worst_case",
]
