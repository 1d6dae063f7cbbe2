"""Reading a figure back."""

import io
from xml.etree import ElementTree

import matplotlib
import numpy as np


def parts(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def part(ax, gid):
    (found,) = parts(ax, gid)
    return found


def points(ax):
    return np.vstack([dots.get_offsets().data for dots in parts(ax, "rows")])


def svg_texts(drawing):
    """Each piece of text. One that was set as mathematics comes in fragments, without its signs."""
    return {text.text for text in ElementTree.fromstring(drawing).iterfind(".//{*}text")}


def texts(figure):
    drawing = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(drawing, format="svg")
    return svg_texts(drawing.getvalue())


def is_whole(figure):
    """Whether all that is drawn lies within the figure."""
    figure.draw_without_rendering()
    return all(
        figure.bbox_inches.padded(0.01).contains(*c) for c in figure.get_tightbbox().corners()
    )
