"""The rules by which rows are taken in: which are allowed, which repeat others, and what a change does.

They need no database, so the store and the Python library both follow them.
"""
