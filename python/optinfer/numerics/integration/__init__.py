"""Bayesian quadrature: `domains`, `integrals` of kernels, `rules`, `fitting` and `nodes`."""
