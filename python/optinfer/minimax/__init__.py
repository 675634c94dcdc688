"""Uncertainty quantification of the 4th kind: minimax estimates and enclosing balls."""

from optinfer.minimax.ball import Ball, miniball
from optinfer.minimax.estimation import estimate, prediction_band, tradeoff
from optinfer.minimax.results import Estimate, Tradeoff

__all__ = ["Ball", "Estimate", "Tradeoff", "estimate", "miniball", "prediction_band", "tradeoff"]
