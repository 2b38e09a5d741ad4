"""The layout of a chart as one figure: a title, a grid of panels and a legend.

Each panel, with its labels, stays inside its own bounding box. One drawing therefore gives both
the figure's file and the cropped panels that a page arranges for the reader's screen.
"""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.transforms import Bbox

from fitsweep.core.arrays import Array
from fitsweep.figures.chart import Chart, get_legend_entries
from fitsweep.figures.labels import estimate_text_width, unescape_label, wrap_text
from fitsweep.figures.options import Style

_PANEL_HEIGHT_FRACTION = 0.68  # of `Style.height`
# Lengths in em. A panel is drawn with the default label margins, then resized to its actual ones.
_DEFAULT_LABEL_MARGINS = np.array([5.5, 5.0])
_PADDING = 0.5
_HANDLE_LENGTH, _HANDLE_PADDING, _COLUMN_SPACING = 1.6, 0.5, 1.2


@dataclass(frozen=True)
class FigureLayout:
    """A drawn chart. Bounding boxes are in pixels, from the lower left corner.

    Parameters
    ----------
    figure, canvas
        The figure and its rendered canvas.
    panel_boxes
        The bounding box of each panel.
    handle_boxes
        The bounding box of each legend handle, by its label.
    """

    figure: Figure
    canvas: FigureCanvasAgg
    panel_boxes: list[Bbox]
    handle_boxes: dict[str, Bbox]


def layout_chart(
    chart: Chart, style: Style, column_count: int, panels_only: bool = False
) -> FigureLayout:
    """Draw a chart on a new figure. Call it inside `use_style`.

    Parameters
    ----------
    chart, style
        The chart and its style.
    column_count
        The number of panels in a row. With 1, a single panel fills the size of `style`.
    panels_only
        Whether to omit the title and the legend.
    """
    em, panel_count = style.font_size * style.dpi / 72, len(chart.panels)
    full_size = np.array([style.width, style.height]) * style.dpi
    row_size = np.round(full_size * [1, _PANEL_HEIGHT_FRACTION * chart.height_ratio])
    panel_size = row_size // [column_count, 1]
    width = panel_size[0] * (panel_count if panels_only else column_count)
    figure = Figure(figsize=(width / style.dpi, panel_size[1] / style.dpi))
    canvas = FigureCanvasAgg(figure)

    def to_figure_coordinates(box: Bbox) -> Bbox:
        return box.transformed(figure.transFigure.inverted())

    initial_size = np.maximum(panel_size - _DEFAULT_LABEL_MARGINS * em, panel_size / 3)
    initial_box = Bbox([(0, 0), initial_size])
    axes = [figure.add_axes(to_figure_coordinates(initial_box).bounds) for _ in chart.panels]
    for ax, draw_panel in zip(axes, chart.panels, strict=True):
        draw_panel(ax)

    title = figure.suptitle(chart.title if style.titles and not panels_only else "")
    wrap_text(title, 0.96 * 72 * style.width)
    legend = None if panels_only else _add_legend(figure, axes, width / em)
    top = round(title.get_window_extent().height + 2 * _PADDING * em) if title.get_text() else 0
    bottom = round(legend.get_window_extent().height + _PADDING * em) if legend else 0
    if column_count == 1:
        available = round(full_size[1] * min(chart.height_ratio, 1)) - top - bottom
        panel_size[1] = max(available, panel_size[1])
    row_count = math.ceil(panel_count / column_count)
    height = top + row_count * panel_size[1] + bottom
    # Resizing invalidates matplotlib's text metrics, so labels are measured after it.
    figure.set_size_inches((width + 0.01) / style.dpi, (height + 0.01) / style.dpi)
    title.set_y(1 - _PADDING * em / height)
    for ax in axes:
        ax.set_position(to_figure_coordinates(initial_box))
    lower_margins, upper_margins = _measure_label_margins(axes) + _PADDING * em
    axes_size = np.maximum(panel_size - lower_margins - upper_margins, panel_size / 4)
    panel_boxes = []
    for index, ax in enumerate(axes):
        row, column = divmod(index, column_count)
        indent = (width - panel_size[0] * min(column_count, panel_count - row * column_count)) // 2
        corner = np.array([indent, bottom]) + panel_size * [column, row_count - 1 - row]
        panel_boxes.append(Bbox([corner, corner + panel_size]))
        origin = corner + lower_margins
        ax.set_position(to_figure_coordinates(Bbox([origin, origin + axes_size])))
    canvas.draw()
    return FigureLayout(figure, canvas, panel_boxes, _locate_handles(legend, em) if legend else {})


def _measure_label_margins(axes: list[Axes]) -> Array:
    """Return the largest margins that any of `axes` needs, as [[left, bottom], [right, top]]."""
    boxes = [(ax.get_tightbbox(for_layout_only=True) or ax.bbox, ax.bbox) for ax in axes]
    return np.max([[inner.p0 - outer.p0, outer.p1 - inner.p1] for outer, inner in boxes], axis=0)


def _add_legend(figure: Figure, axes: list[Axes], max_width: float) -> Legend | None:
    """Add one legend for all `axes`, in the fewest rows that fit into `max_width` em."""
    if not (entries := get_legend_entries(axes)):
        return None
    spacing = _HANDLE_LENGTH + _HANDLE_PADDING + _COLUMN_SPACING
    widths = sorted(estimate_text_width(label) + spacing for label in entries)
    max_columns = next((n for n in range(len(widths), 1, -1) if sum(widths[-n:]) <= max_width), 1)
    row_count = math.ceil(len(widths) / max_columns)
    return figure.legend(
        list(entries.values()),
        list(entries),
        loc="lower center",
        ncols=math.ceil(len(widths) / row_count),
        frameon=False,
        borderaxespad=0,
        handlelength=_HANDLE_LENGTH,
        handletextpad=_HANDLE_PADDING,
        columnspacing=_COLUMN_SPACING,
    )


def _locate_handles(legend: Legend, em: float) -> dict[str, Bbox]:
    boxes = {}
    for text in legend.get_texts():
        text_box = text.get_window_extent()
        left = text_box.x0 - (_HANDLE_LENGTH + _HANDLE_PADDING) * em
        box = Bbox.from_bounds(left, text_box.y1 - 1.05 * em, _HANDLE_LENGTH * em, 1.3 * em)
        boxes[unescape_label(text.get_text())] = box
    return boxes
