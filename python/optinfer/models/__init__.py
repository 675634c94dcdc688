"""What the data are: a likelihood, a simulator and a parameter space."""

from optinfer.models.base import Model
from optinfer.models.binomial import Binomial
from optinfer.models.custom import Likelihood
from optinfer.models.functional import Functional
from optinfer.models.gaussian import LinearGaussian
from optinfer.models.nonlinear import NonlinearGaussian
from optinfer.models.poisson import LinearPoisson
from optinfer.models.shapes import convex, monotone
from optinfer.models.space import ParameterSpace

#: For `isinstance`: the models that have Gaussian `noise`.
GaussianModel = LinearGaussian | NonlinearGaussian

__all__ = [
    "Binomial",
    "Functional",
    "Likelihood",
    "LinearGaussian",
    "LinearPoisson",
    "Model",
    "NonlinearGaussian",
    "ParameterSpace",
    "convex",
    "monotone",
]
