"""Errors that every package raises, beside ValueError, TypeError and MemoryError."""


class ConvergenceError(RuntimeError):
    """A solver stopped without an answer that can be trusted."""
