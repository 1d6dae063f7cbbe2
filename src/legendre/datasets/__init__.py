"""Small real tables to try things on."""

from legendre.datasets._olympics import olympic_100m, olympic_marathon

__all__ = ["olympic_100m", "olympic_marathon"]
