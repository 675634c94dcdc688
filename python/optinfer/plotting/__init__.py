"""Plots of results, one module for each package. A result's ``.plot()`` calls them.

They need matplotlib, which the ``plot`` extra installs.
"""
