"""What every solver is given: the moments of the data, and blocks of rows to read again."""
