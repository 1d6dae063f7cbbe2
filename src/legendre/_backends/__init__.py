"""The ways to solve a least-squares problem, each suited to a shape of matrix."""
