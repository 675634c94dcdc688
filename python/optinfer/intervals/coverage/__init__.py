"""Coverage studies: how often intervals hold the truth, and how long they are.

`study` checks the arguments and drives the rest. `experiment` computes replicates, `schedule` hands
them out, `records` holds their outcomes, `checkpoint` stores them and `result` summarises them.
"""

from optinfer.intervals.coverage.result import CoverageStudy
from optinfer.intervals.coverage.study import coverage_study, load_coverage_study

__all__ = ["CoverageStudy", "coverage_study", "load_coverage_study"]
