"""Small real tables to try things on."""

from legendre.datasets._films import movie_body_count
from legendre.datasets._olympics import olympic_100m, olympic_marathon

__all__ = ["movie_body_count", "olympic_100m", "olympic_marathon"]
