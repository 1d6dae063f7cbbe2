"""Absorbed effects: factors that are projected out of a problem instead of given columns."""
