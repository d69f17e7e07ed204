"""HTTP: the table of routes, and the one dispatcher that admits a request and calls its service."""
