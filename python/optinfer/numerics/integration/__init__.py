"""The parts of `bayesian_quadrature`: domains, integrals of kernels, rules, fitting and nodes."""
