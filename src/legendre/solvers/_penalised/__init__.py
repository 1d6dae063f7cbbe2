"""Penalised and non-negative least squares, and the choice of alpha.

`route` says what any way of solving them must offer, and chooses alpha with it. `by_moments` is the
way for a modest number of columns; the other modules are its parts.
"""
