"""The fold: summarise each partition of the rows, and merge the summaries in a fixed order."""
