"""Fitting: validation on held-out interactions, the fit itself, refits, and the stored form of a model."""
