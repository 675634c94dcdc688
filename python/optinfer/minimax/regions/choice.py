"""Picks the kind of a problem's region."""

from optinfer.minimax.problem import Problem
from optinfer.minimax.regions.base import Region
from optinfer.minimax.regions.convex import ConvexRegion
from optinfer.minimax.regions.general import GeneralRegion


def region_for(problem: Problem, threshold: float) -> Region:
    convex = problem.convex and problem.quantity.matrix is not None
    return (ConvexRegion if convex else GeneralRegion)(problem, threshold)
