"""Uncertainty quantification of the 4th kind: minimax estimates and enclosing balls."""

from optinfer.minimax.ball import Ball, miniball

__all__ = ["Ball", "miniball"]
