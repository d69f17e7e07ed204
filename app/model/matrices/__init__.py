"""Sparse tables, their products, and their singular value decomposition."""
