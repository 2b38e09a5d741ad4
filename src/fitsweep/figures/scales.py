"""Axis limits and ticks: linear, logarithmic, categorical and date axes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import (
    FixedFormatter,
    FixedLocator,
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    NullLocator,
)
from numpy.typing import ArrayLike

from fitsweep.core.arrays import Array
from fitsweep.core.formatting import format_number
from fitsweep.figures.labels import escape_label, estimate_text_width, truncate_label
from fitsweep.figures.style import GRID_COLOR

AxisName = Literal["x", "y"]
_MAX_EXPONENT = 250  # larger limits overflow in matplotlib's transforms
_MARGIN = 0.05
_ROTATED_LABEL_SPACING = 1.7  # em
_ZERO_DOSE_GAP = 0.12  # as a fraction of the positive doses' axis
_SECONDS_PER_DAY = 86_400


@dataclass(frozen=True)
class AxisRange:
    """The limits and the scale of an axis.

    Parameters
    ----------
    low, high
        The limits.
    is_log
        Whether the scale is logarithmic.
    is_integer
        Whether ticks are restricted to integers.
    """

    low: float
    high: float
    is_log: bool = False
    is_integer: bool = False

    @classmethod
    def fit_linear(cls, *values: ArrayLike, margin: float = _MARGIN) -> "AxisRange":
        """Span the finite `values`, with `margin` times their range added on each side."""
        finite = _get_finite(values)
        low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
        magnitude = max(-low, high)
        # Values that differ only by rounding error are treated as constant.
        is_constant = high - low <= 1e-12 * magnitude
        padding = 0.5 * (magnitude or 1) if is_constant else margin * (high - low)
        return cls(low - padding, high + padding)

    @classmethod
    def fit_log(
        cls, required: Sequence[ArrayLike], optional: Sequence[ArrayLike] = ()
    ) -> "AxisRange":
        """Span the positive `required` values, and `optional` ones within 60% of their range."""
        inner, outer = _compute_exponents(required), _compute_exponents([*required, *optional])
        if not len(inner):
            inner = outer = outer if len(outer) else np.zeros(1)
        max_extension = max(0.6 * float(np.ptp(inner)), 0.1)
        low = max(float(outer.min()), float(inner.min()) - max_extension)
        high = min(float(outer.max()), float(inner.max()) + max_extension)
        padding = _MARGIN * (high - low) if high - low > 1e-4 else 0.1
        return cls(10 ** (low - padding), 10 ** (high + padding), is_log=True)

    @property
    def significant_digits(self) -> int:
        """The number of digits that distinguishes values in this range."""
        return 2 + max(0, round(self._offset_decades))

    def configure_axis(self, ax: Axes, axis_name: AxisName = "y") -> None:
        """Set the limits, the scale and the ticks of the axis `axis_name` of `ax`."""
        (ax.set_xlim if axis_name == "x" else ax.set_ylim)(self.low, self.high)
        if self.is_log:
            set_log_scale(ax, axis_name)
            return
        label_size = 0.6 * (self._offset_decades + 4) + 1.5 if axis_name == "x" else 3
        ticks = self.compute_ticks(int(np.clip(get_axis_length(ax, axis_name) / label_size, 2, 6)))
        set_ticks(ax, axis_name, list(ticks), list(ticks.values()))

    def compute_ticks(self, max_count: int) -> dict[float, str]:
        """Compute about `max_count` round values of a linear axis, with their labels."""
        locator = MaxNLocator(
            max_count,
            steps=[1, 2, 2.5, 5, 10],
            integer=self.is_integer,
            min_n_ticks=min(max_count, 2 if self.is_integer else 3),
        )
        return {
            float(value): format_number(float(value), self.significant_digits + 3)
            for value in locator.tick_values(self.low, self.high)
            if self.low <= value <= self.high
        }

    def format_clipping_note(self, *values: ArrayLike, arrows: str = "▲▼") -> str:
        """State the extreme `values` beyond each limit. The result is empty if there are none."""
        flat = np.concatenate([np.ravel(part) for part in values])
        above, below = flat[flat > self.high], flat[flat < self.low]
        extremes = [(arrows[0], above.max())] if len(above) else []
        extremes += [(arrows[1], below.min())] if len(below) else []
        digits = self.significant_digits
        parts = [f"{arrow}\xa0to {format_number(value, digits)}" for arrow, value in extremes]
        return f"clipped: {', '.join(parts)}" if parts else ""

    @property
    def _offset_decades(self) -> float:
        return math.log10(max(-self.low, self.high) / (self.high - self.low))


def set_log_scale(ax: Axes, axis_name: AxisName = "y") -> None:
    """Make an axis of `ax` logarithmic, without minor ticks and mathtext, which draw slowly."""
    (ax.set_xscale if axis_name == "x" else ax.set_yscale)("log")
    axis = ax.xaxis if axis_name == "x" else ax.yaxis
    axis.set_major_locator(BoundedLogLocator(5 if axis_name == "x" else 7))
    axis.set_major_formatter(FuncFormatter(lambda value, _: format_number(value, 6)))
    axis.set_minor_locator(NullLocator())


class BoundedLogLocator(LogLocator):
    """About `max_count` round ticks, whether an axis spans 100 decades or a fraction of one."""

    def __init__(self, max_count: int) -> None:
        super().__init__()
        self.max_count = max_count

    def tick_values(self, vmin: float, vmax: float) -> Any:
        low, high = sorted((vmin, vmax))
        if low <= 0:  # the axis has no data yet
            return []
        first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
        stride = max(1, math.ceil((math.log10(high) - math.log10(low)) / self.max_count))
        exponents = [exponent for exponent in range(first, last + 1) if exponent % stride == 0]
        for mantissas in ((1,), (1, 3), (1, 2, 5)):
            ticks = [float(f"{m}e{exponent}") for exponent in exponents for m in mantissas]
            ticks = [tick for tick in ticks if low <= tick <= high]
            if len(ticks) >= 3:
                return ticks
        linear = MaxNLocator(self.max_count, steps=[1, 2, 5, 10])
        return [tick for tick in linear.tick_values(low, high) if low <= tick <= high]


def set_categorical_axis(
    ax: Axes, labels: Sequence[str], axis_name: AxisName = "x", required_index: int = 0
) -> Array:
    """Put categories at 0, 1, 2, ... and return those positions.

    Parameters
    ----------
    ax, axis_name
        The panel and its axis.
    labels
        Labels that would overlap are rotated if they are words or if all then fit. Otherwise
        only every k-th is shown.
    required_index
        The index of a label that is always shown.
    """
    labels = [truncate_label(label, 16) for label in labels]
    label_size = max(map(estimate_text_width, labels)) + 0.8 if axis_name == "x" else 1.25
    spacing = get_axis_length(ax, axis_name) / len(labels)
    has_words = any(label[:1].isalpha() for label in labels)
    fits_rotated = min(spacing, label_size / 2) >= _ROTATED_LABEL_SPACING
    if axis_name == "x" and label_size > spacing and (has_words or fits_rotated):
        ax.tick_params("x", labelrotation=40, labelrotation_mode="xtick")
        label_size = _ROTATED_LABEL_SPACING
    stride = math.ceil(label_size / spacing)
    indices = range(required_index % stride, len(labels), stride)
    set_ticks(ax, axis_name, indices, [labels[index] for index in indices])
    (ax.xaxis if axis_name == "x" else ax.yaxis).grid(False)
    (ax.set_xlim if axis_name == "x" else ax.set_ylim)(-0.5, len(labels) - 0.5)
    return np.arange(len(labels), dtype=float)


def set_row_axis(ax: Axes, labels: Sequence[str]) -> Array:
    """Lay out a row for each of `labels`, top down, and return their y positions.

    A label is drawn above its row, since a phone is too narrow to show it alongside.
    """
    ax.set(yticks=[], ylim=(len(labels) - 0.65, -0.65))
    ax.spines["left"].set_visible(False)
    positions = np.arange(len(labels), dtype=float)
    ax.grid(False)
    ax.hlines(positions, 0, 1, GRID_COLOR, lw=1, transform=ax.get_yaxis_transform(), zorder=0)
    for index, label in enumerate(labels):
        text = ax.text(0, index - 0.38, escape_label(label), transform=ax.get_yaxis_transform())
        text.set(va="center", bbox={"fc": "white", "lw": 0, "pad": 0}, in_layout=False)
    return positions


def set_numeric_axis(ax: Axes, values: Sequence[float], is_log: bool = True) -> Array:
    """Fit the x axis to the ascending `values`, with a tick at each if their labels fit."""
    (AxisRange.fit_log([values]) if is_log else AxisRange.fit_linear(values)).configure_axis(
        ax, "x"
    )
    positions = np.log(values) if is_log else np.array(values, float)
    if len(values) <= 7 and np.diff(positions).min(initial=np.inf) > 0.12 * np.ptp(positions):
        set_ticks(ax, "x", values, [format_number(value, 6) for value in values])
    return np.array(values)


def set_feature_axis(ax: Axes, values: ArrayLike, is_date: bool, margin: float = _MARGIN) -> None:
    """Fit the x axis to a feature's `values`, which are days since 1970 if `is_date`."""
    is_integer = not np.any(_get_finite([values]) % 1)
    x_range = replace(AxisRange.fit_linear(values, margin=margin), is_integer=is_integer)
    x_range.configure_axis(ax, "x")
    if is_date:
        ticks = compute_date_ticks(x_range, get_axis_length(ax, "x"))
        set_ticks(ax, "x", list(ticks), list(ticks.values()))


def set_dose_axis(ax: Axes, doses: Array) -> float:
    """Put the non-negative `doses` on a logarithmic x axis, and return the position of zero.

    Zero lies left of a break in the axis. If no dose is zero, the position returned is 0.
    """
    positive = doses[doses > 0]
    dose_range = AxisRange.fit_log([positive])
    dose_range.configure_axis(ax, "x")
    if len(positive) == len(doses):
        return 0
    step = (dose_range.high / dose_range.low) ** _ZERO_DOSE_GAP
    zero_position = dose_range.low / step
    ticks = ax.xaxis.get_major_locator().tick_values(dose_range.low * step**0.25, dose_range.high)
    ax.set_xlim(left=zero_position / step**0.6)
    set_ticks(ax, "x", [zero_position, *ticks], ["0", *(format_number(t, 6) for t in ticks)])
    text = ax.text(dose_range.low / step**0.3, 0, "//", transform=ax.get_xaxis_transform())
    text.set(ha="center", va="center", bbox={"fc": "white", "lw": 0, "pad": 1}, in_layout=False)
    return zero_position


def compute_date_ticks(day_range: AxisRange, axis_length: float) -> dict[float, str]:
    """Compute round dates in `day_range` (days since 1970) for an axis of `axis_length` em.

    Matplotlib's date locators refuse a margin that extends past the year 9999; numpy does not.
    """
    low, high = day_range.low, day_range.high
    limits = (np.array([low, high]) * _SECONDS_PER_DAY).astype("i8").astype("M8[s]")
    units: list[tuple[Any, list[float]]] = [("Y", [1, 2, 5]), ("M", [1, 2, 3, 6])]
    units += [("D", [1, 2, 7]), ("m", [1, 3, 6]), ("s", [1, 3, 6])]
    unit, steps = next(
        (u for u in units if np.ptp(limits.astype(f"M8[{u[0]}]").view("i8")) >= 2), units[-1]
    )
    origin = 1970 if unit == "Y" else 0
    first, last = limits.astype(f"M8[{unit}]").astype("i8") + origin
    label_width = estimate_text_width(np.datetime_as_string(limits[0], unit)) + 1
    max_count = int(np.clip(axis_length // label_width, 1, 7))
    locator = MaxNLocator(max_count, steps=[*steps, 10], integer=True, min_n_ticks=2)
    ticks = np.unique(np.round(locator.tick_values(first + 1, last + 1))).astype("i8") - origin
    dates = ticks.astype(f"M8[{unit}]")
    days = dates.astype("M8[s]").astype("i8") / _SECONDS_PER_DAY
    labels = {day: str(date).replace("T", " ") for day, date in zip(days, dates, strict=True)}
    visible = days[(low <= days) & (days <= high)]
    stride = label_width / axis_length * (high - low) / np.diff(visible).min(initial=np.inf)
    return {day: labels[day] for day in visible[:: max(math.ceil(stride), 1)]}


def get_axis_length(ax: Axes, axis_name: AxisName) -> float:
    """Return the length of the axis `axis_name` of `ax`, in em."""
    pixels = ax.bbox.width if axis_name == "x" else ax.bbox.height
    return 72 * pixels / ax.figure.dpi / mpl.rcParams["font.size"]


def set_ticks(
    ax: Axes, axis_name: AxisName, positions: Sequence[float], labels: Sequence[str]
) -> None:
    """Put `labels` at `positions`. `Axes.set_xticks` would also widen the limits, and is slow."""
    axis = ax.xaxis if axis_name == "x" else ax.yaxis
    axis.set_major_locator(FixedLocator(positions))
    axis.set_major_formatter(FixedFormatter([escape_label(label) for label in labels]))


def _get_finite(values: Sequence[ArrayLike]) -> Array:
    flat = np.concatenate([np.ravel(part) for part in values]).astype(float)
    return flat[np.isfinite(flat)]


def _compute_exponents(values: Sequence[ArrayLike]) -> Array:
    finite = _get_finite(values)
    return np.clip(np.log10(finite[finite > 0]), -_MAX_EXPONENT, _MAX_EXPONENT)
