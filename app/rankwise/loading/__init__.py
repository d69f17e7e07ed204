"""Brings what is in SQL into memory for `serving`: models, catalogues and the users of a request."""
