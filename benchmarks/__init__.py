"""Timings of Rankwise beside its peers."""
