"""The routes for many columns, which form no matrix of columns by columns.

`by_passes` iterates over the matrix, with `linear` (on `lsmr`), `working_set` and `shrinking`.
`by_rows` turns a few rows of very many columns into a problem that moments can solve.
"""
