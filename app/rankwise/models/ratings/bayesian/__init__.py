"""Bayesian matrix factorisation of ratings. The notation is that of docs/methods/ratings.md."""
