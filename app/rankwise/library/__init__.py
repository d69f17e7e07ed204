"""The Python library: the service's models and answers, from a frame and with no database."""

from rankwise.library.evaluation import evaluate
from rankwise.library.model import Model, fit

__all__ = ["Model", "evaluate", "fit"]
