"""Frames whose rows are on a cluster. Work is sent to the rows, and only summaries come back."""
