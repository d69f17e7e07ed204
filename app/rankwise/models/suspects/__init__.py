"""Finds users whose ratings look scripted, and the items that they push or sink together."""
