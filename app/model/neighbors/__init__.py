"""The reduced space, searches in it, and what each of its ranks costs."""
