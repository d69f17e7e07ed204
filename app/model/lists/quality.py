"""Grades lists against held-out ratings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ListQuality:
    ndcg: float
    recall: float
    coverage: float
    users: int
