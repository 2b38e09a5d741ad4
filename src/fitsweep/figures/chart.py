"""A chart: a title, a caption and the functions that draw its panels."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes

from fitsweep.core.errors import InputError
from fitsweep.figures.labels import add_fallback_fonts, apply_fallback_fonts, label_axes, wrap_text
from fitsweep.figures.options import Style
from fitsweep.figures.style import load_style, restyle_axes, use_style

MAX_PANELS = 6
_MAX_COLUMNS = 3
Panel = Callable[[Axes], None]


@dataclass(frozen=True)
class Chart:
    """A figure that has not been drawn yet, for a report or for a user's Axes.

    Parameters
    ----------
    title
        The conclusion, as a sentence without its full stop.
    caption
        How to read the panels.
    panels
        Each draws on one Axes, labels both axes, and labels the artists for the legend.
    height_ratio
        The height of a panel, relative to the default.
    """

    title: str
    caption: str
    panels: Sequence[Panel]
    height_ratio: float = 1.0

    def draw(self, ax: Axes | None, style: str | None = None) -> Axes:
        """Draw a chart of one panel as `draw_panels` does, and return its Axes."""
        (drawn,) = self.draw_panels(ax, style)
        return drawn

    def draw_panels(self, ax: Any, style: str | None = None) -> list[Axes]:
        """Draw the panels for a user, and return their Axes.

        Parameters
        ----------
        ax
            An Axes for each panel, or None for a new pyplot figure.
        style
            "screen", "paper" or "slides". With None, the user's rcParams apply.
        """
        preset = None if style is None else load_style(style)
        with use_style(preset) if preset else nullcontext():
            axes = self._create_axes(preset) if ax is None else self._check_axes(ax)
            for target, draw_panel in zip(axes, self.panels, strict=True):
                if preset:
                    restyle_axes(target, preset)
                draw_panel(target)
            if entries := get_legend_entries(axes):
                # A heat map has no spines, and no empty corner for the legend.
                outside: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
                location = {} if axes[0].spines["bottom"].get_visible() else outside
                axes[0].legend(list(entries.values()), list(entries), fontsize="small", **location)
            if preset is None or preset.titles:
                self._add_title(axes, owns_figure=ax is None)
            for target in axes:
                apply_fallback_fonts(target)
        return axes

    def _add_title(self, axes: list[Axes], owns_figure: bool) -> None:
        """Title a single panel, or else the figure, unless that is the user's."""
        if len(axes) == 1:
            label_axes(axes[0], title=self.title)
        elif owns_figure:
            figure = axes[0].figure
            title = figure.suptitle(self.title, family=add_fallback_fonts(rcParams["font.family"]))
            wrap_text(title, 0.96 * 72 * figure.bbox.width / figure.dpi)

    def _create_axes(self, style: Style | None) -> list[Axes]:
        from matplotlib import pyplot

        width, height = (style.width, style.height) if style else (8, 4.8)
        column_count = min(len(self.panels), _MAX_COLUMNS)
        row_count = math.ceil(len(self.panels) / column_count)
        size = width, height if column_count == 1 else 0.7 * height * row_count
        figure = pyplot.figure(figsize=size, layout="constrained")
        return [figure.add_subplot(row_count, column_count, i + 1) for i in range(len(self.panels))]

    def _check_axes(self, ax: Any) -> list[Axes]:
        axes, count = np.ravel(np.array(ax, dtype=object)).tolist(), len(self.panels)
        if len(axes) != count or not all(isinstance(item, Axes) for item in axes):
            expected = "one matplotlib Axes" if count == 1 else f"{count} Axes, one for each panel"
            raise InputError(
                f"is {ax!r}. Give {expected}, and settings by name, as in n_train=25.", "ax"
            )
        return list(axes)


def create_panels(draw: Callable[..., None], *iterables: Iterable[Any]) -> list[Panel]:
    """Create a panel that calls `draw(ax, *arguments)` for each tuple of `zip(*iterables)`."""

    def create_panel(*arguments: Any) -> Panel:
        return lambda ax: draw(ax, *arguments)

    return list(map(create_panel, *iterables))


def get_legend_entries(axes: Sequence[Axes]) -> dict[str, Any]:
    """Return the labelled artists of all `axes`, one for each label."""
    pairs = (zip(*ax.get_legend_handles_labels(), strict=True) for ax in axes)
    return {label: handle for pair in pairs for handle, label in pair}


def compute_height_ratio(row_count: int) -> float:
    """Compute `Chart.height_ratio` for a panel whose row axis has `row_count` rows."""
    return 0.26 + 0.125 * row_count
