"""Answers, from the loaded model, a user's newest ratings and the catalogue."""
