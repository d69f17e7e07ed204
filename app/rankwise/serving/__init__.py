"""Answers, computed in memory from a request's context. Nothing here does I/O."""
