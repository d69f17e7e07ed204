"""HTTP: the FastAPI application, its routes, and the admission of their callers."""
