"""Predicted ratings, with intervals. The notation is that of docs/ratings.md."""
