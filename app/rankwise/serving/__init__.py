"""Answers, computed from a request's context. Only the registry and the model cache do I/O."""
