"""Winning times of two men's Olympic races, from the public results."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

# fmt: off
_MARATHON_TIMES = {
    1896: "2:58:50", 1900: "2:59:45", 1904: "3:28:53", 1908: "2:55:18.4", 1912: "2:36:54.8",
    1920: "2:32:35.8", 1924: "2:41:22.6", 1928: "2:32:57", 1932: "2:31:36", 1936: "2:29:19.2",
    1948: "2:34:51.6", 1952: "2:23:03.2", 1956: "2:25:00", 1960: "2:15:16.2", 1964: "2:12:11.2",
    1968: "2:20:26", 1972: "2:12:19", 1976: "2:09:55", 1980: "2:11:03", 1984: "2:09:21",
    1988: "2:10:32", 1992: "2:13:23", 1996: "2:12:36", 2000: "2:10:11", 2004: "2:10:55",
    2008: "2:06:32", 2012: "2:08:01", 2016: "2:08:44", 2020: "2:08:38", 2024: "2:06:26",
}
_SPRINT_SECONDS = {
    1896: 12.0, 1900: 11.0, 1904: 11.0, 1906: 11.2, 1908: 10.8, 1912: 10.8, 1920: 10.8,
    1924: 10.6, 1928: 10.8, 1932: 10.3, 1936: 10.3, 1948: 10.3, 1952: 10.4, 1956: 10.5,
    1960: 10.2, 1964: 10.0, 1968: 9.95, 1972: 10.14, 1976: 10.06, 1980: 10.25, 1984: 9.99,
    1988: 9.92, 1992: 9.96, 1996: 9.84, 2000: 9.87, 2004: 9.85, 2008: 9.69, 2012: 9.63,
    2016: 9.81, 2020: 9.80, 2024: 9.79,
}
# fmt: on
_STANDARD_KM = "42.195"
_OTHER_KM = {1896: "40", 1900: "40.26", 1904: "40", 1912: "40.2", 1920: "42.75"}


def olympic_marathon() -> dict[str, NDArray[Any]]:
    """The men's marathon, 1896 to 2024: `year`, and the winner's `pace` in minutes per km.

    Each pace is over that race's own distance, which varied until 1924.
    """
    return {
        "year": np.array(list(_MARATHON_TIMES)),
        "pace": np.array([_pace(year, time) for year, time in _MARATHON_TIMES.items()]),
    }


def olympic_100m() -> dict[str, NDArray[Any]]:
    """The men's 100 m, 1896 to 2024 with the Games of 1906: `year`, and the winner's `seconds`."""
    return {
        "year": np.array(list(_SPRINT_SECONDS)),
        "seconds": np.array(list(_SPRINT_SECONDS.values())),
    }


def _pace(year: int, time: str) -> float:
    hours, minutes, seconds = map(Fraction, time.split(":"))
    kilometres = Fraction(_OTHER_KM.get(year, _STANDARD_KM))
    return float((60 * hours + minutes + seconds / 60) / kilometres)
