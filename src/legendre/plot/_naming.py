"""Names written beside points, where they hide the least."""

from collections.abc import Iterable
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from legendre._kernels.double_double import Floats
from legendre.plot._canvas import PLAIN, inches, shortened

# All lengths are in points.
_LETTER = 5.5, 10.0
_SHIFTS = 0, 9, -9, 18, -18, 27, -27, 36, -36


def name_points(ax: Axes, named: Iterable[tuple[str, float, float]], others: Floats) -> None:
    """Ring and name some points, once the view is fixed. `others` has a row for each axis."""
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    size = 72 * inches(ax)
    dots = (others.T - low) / (high - low) * size
    taken: list[Bbox] = []

    def cost(box: Bbox) -> int:
        outside = Bbox.from_bounds(0, 0, *size).padded(2).count_contains(box.corners()) < 4
        return 100 * (outside + box.count_overlaps(taken)) + min(
            box.padded(2).count_contains(dots), 9
        )

    for name, x, y in named:
        if not np.isfinite([x, y]).all():
            continue
        text = shortened(name.removeprefix("the row at "), 22)
        across, up = ((x, y) - low) / (high - low) * size
        width, height = _LETTER[0] * len(text), _LETTER[1]
        boxes = {}
        for shift, side in product(_SHIFTS, (1, -1) if across < size[0] / 2 else (-1, 1)):
            gap = side * (10 if shift else 6)
            left = across + gap - width * (side < 0)
            boxes[gap, shift] = Bbox.from_bounds(left, up + shift - height / 2, width, height)
        (gap, shift), box = min(boxes.items(), key=lambda item: cost(item[1]))
        taken.append(box)

        ax.plot(x, y, "o", color="black", markerfacecolor="none", markersize=6, mew=0.7, zorder=4)
        leader = {
            "arrowstyle": "-",
            "lw": 0.5,
            "shrinkA": 0,
            "shrinkB": 3,
            "relpos": (gap < 0, 0.5),
        }
        words = ax.annotate(
            text,
            (x, y),
            (gap, shift),
            textcoords="offset points",
            arrowprops=leader if shift else None,
            ha="left" if gap > 0 else "right",
            va="center",
            **PLAIN,
        )
        words.set(fontsize="small", bbox={"fc": "white", "alpha": 0.6, "lw": 0, "pad": 0.5})
        words.set_in_layout(False)
