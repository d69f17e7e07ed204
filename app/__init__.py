"""Rankwise: ratings in; imputed ratings, neighbours and the cost of each rank out."""
