"""The rcParams and the color palette that all figures share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.rcsetup import cycler
from yaml import safe_load

from fitsweep.core.errors import InputError, suggest_names
from fitsweep.figures.labels import add_fallback_fonts
from fitsweep.figures.options import Style
from fitsweep.storage.layout import get_template_directory

# The Okabe-Ito palette, which is distinguishable under the common kinds of color blindness.
TRAIN_COLOR = "#0072b2"
TEST_COLOR = "#d55e00"
FIT_COLOR = "#009e73"
HIGHLIGHT_COLOR = "#cc79a7"
BIAS_COLOR = "#56b4e9"
VARIANCE_COLOR = "#e69f00"
TRUTH_COLOR = "#1c2430"
DATA_COLOR = "#5b6675"
MUTED_COLOR = "#a9b1bc"
GRID_COLOR = "#e8ebef"
TEXT_COLOR = "#1c2430"
# Paul Tol's muted palette, for unordered series: the colors above have fixed meanings.
SERIES_COLORS = ("#332288", "#cc6677", "#44aa99", "#999933", "#882255", "#117733", "#ddcc77")
SERIES_MARKERS = "osD^vP"
SEQUENTIAL_COLORMAP = "viridis"
DIVERGING_COLORMAP = "RdBu_r"


def get_sequential_colors(count: int) -> list[str]:
    """Return `count` colors from dark to light, without the lightest yellows."""
    return list(map(to_hex, mpl.colormaps[SEQUENTIAL_COLORMAP](np.linspace(0.05, 0.85, count))))


def load_style(name: str) -> Style:
    """Load the style `name` from the conf/style directory that fitsweep ships."""
    paths = {path.stem: path for path in get_template_directory().glob("conf/style/*.yaml")}
    if not isinstance(name, str) or name not in paths:
        raise InputError(f"is {name!r}. {suggest_names(str(name), sorted(paths))}", "style")
    return Style(**safe_load(paths[name].read_bytes()))


def restyle_axes(ax: Axes, style: Style) -> None:
    """Apply the fonts and the grid of `style` to an existing `ax`. Call it inside `use_style`."""
    for text in (ax.title, ax.xaxis.label, ax.yaxis.label):
        text.set(family=mpl.rcParams["font.family"], size=style.font_size)
    ax.tick_params(labelsize=style.font_size)
    ax.grid(style.grid)
    ax.spines[["top", "right"]].set_visible(False)


@contextmanager
def use_style(style: Style) -> Iterator[None]:
    """Replace all rcParams, including the user's matplotlibrc, with those of `style`."""
    font = "DejaVu Serif" if style.font == "serif" else "DejaVu Sans"
    settings: dict[Any, Any] = {
        "font.family": add_fallback_fonts([font]),
        "font.size": style.font_size,
        "text.hinting": "no_hinting",  # hinting is slow, and pages rescale the image
        "text.color": TEXT_COLOR,
        "figure.dpi": style.dpi,
        "figure.titlesize": "large",
        "axes.prop_cycle": cycler(color=SERIES_COLORS),
        "axes.titlesize": "medium",
        "axes.titley": 1.0,  # automatic placement measures the axes on every draw
        "axes.labelcolor": TEXT_COLOR,
        "axes.edgecolor": MUTED_COLOR,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "axes.grid": style.grid,
        "grid.color": GRID_COLOR,
        "lines.linewidth": style.line_width,
        "lines.markersize": style.font_size / 2,
        "svg.hashsalt": "fitsweep",  # element ids are random without it
        "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    }
    for axis in ("xtick", "ytick"):
        settings |= {f"{axis}.color": MUTED_COLOR, f"{axis}.labelcolor": DATA_COLOR}
    with mpl.rc_context():
        mpl.rcdefaults()
        mpl.rcParams.update(settings)
        yield
