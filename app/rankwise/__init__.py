"""Rankwise: ratings in; imputed ratings, neighbours and the cost of each rank out."""

__version__ = "0.3.0"
