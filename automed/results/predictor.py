"""Where models of formats 1 and 2 tell ``pickle.load`` to find their entry point."""

from automed.model.predictor import restore

__all__ = ["restore"]
