"""Fitting: validation on held-out interactions, the fit itself, and the stored form of a model."""
