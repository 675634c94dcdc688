from optinfer.numerics.disintegration import *
from optinfer.numerics.priors import *
