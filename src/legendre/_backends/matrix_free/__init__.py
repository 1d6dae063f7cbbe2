"""The backend for very many columns, which only multiplies by the matrix and its transpose."""
