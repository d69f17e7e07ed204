"""The background process: lease, load, fit, check, publish."""
