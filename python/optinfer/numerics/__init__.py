"""Bayesian probabilistic numerics: numerical tasks as inference, answered by a distribution.

`BayesianMethod` is the general form and `bayesian_quadrature` its commonest case. `disintegrate`
conditions on nonlinear information, `information_loss` compares information, `Pipeline` composes
methods, and `InverseProblem` samples posteriors whose misfit is random.
"""

from optinfer.numerics.disintegration import disintegrate
from optinfer.numerics.disintegration_results import Disintegration, Estimate, Ladder
from optinfer.numerics.distributions import Empirical, Normal, hellinger_distance
from optinfer.numerics.finite import Discrete
from optinfer.numerics.integration.domains import GaussianMeasure
from optinfer.numerics.integration.nodes import optimal_nodes
from optinfer.numerics.inverse import InverseProblem, PosteriorSamples, SketchWarning
from optinfer.numerics.linear import Integral
from optinfer.numerics.losses import InformationLoss, information_loss
from optinfer.numerics.mcmc.mixing import MixingWarning
from optinfer.numerics.method import BayesianMethod
from optinfer.numerics.misfits import ProbabilisticSolver
from optinfer.numerics.pipeline import Coherence, Pipeline
from optinfer.numerics.priors import CauchyPrior, ChebyshevSeries, GaussianPrior, Prior
from optinfer.numerics.quadrature import Quadrature, bayesian_quadrature
from optinfer.numerics.sketches import GaussianSketch, SparseSketch

__all__ = [
    "BayesianMethod",
    "CauchyPrior",
    "ChebyshevSeries",
    "Coherence",
    "Discrete",
    "Disintegration",
    "Empirical",
    "Estimate",
    "GaussianMeasure",
    "GaussianPrior",
    "GaussianSketch",
    "InformationLoss",
    "Integral",
    "InverseProblem",
    "Ladder",
    "MixingWarning",
    "Normal",
    "Pipeline",
    "PosteriorSamples",
    "Prior",
    "ProbabilisticSolver",
    "Quadrature",
    "SketchWarning",
    "SparseSketch",
    "bayesian_quadrature",
    "disintegrate",
    "hellinger_distance",
    "information_loss",
    "optimal_nodes",
]
