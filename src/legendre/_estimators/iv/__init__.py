"""Instrumental variables: two-stage least squares, its first stages and its tests."""
