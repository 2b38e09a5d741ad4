"""Figure options. They affect no computed result."""

from dataclasses import dataclass
from typing import Literal, get_args

from fitsweep.core.errors import InputError, suggest_names

ImageFormat = Literal["png", "svg", "pdf"]


_VALID_RANGES = {
    "font_size": (4, 40),
    "line_width": (0.1, 10),
    "width": (3, 24),
    "height": (2, 24),
    "dpi": (50, 600),
}
_MAX_PIXELS = 25_000_000


@dataclass(frozen=True)
class Style:
    """The appearance and the file formats of figures.

    Parameters
    ----------
    font, font_size, line_width
        The font family, and sizes in points.
    width, height
        The size of a one-panel figure, in inches. Pages scale half of `width` to a phone's width,
        so text stays legible while `width` is below about 0.85 times `font_size`.
    dpi
        The resolution of PNG files.
    grid
        Whether to draw grid lines.
    titles
        Whether files include the title. A page always shows it in the caption.
    formats
        The file formats. PNG is always written.
    """

    font: Literal["sans-serif", "serif"] = "sans-serif"
    font_size: float = 10.0
    line_width: float = 1.8
    width: float = 8.0
    height: float = 4.4
    dpi: int = 160
    grid: bool = True
    titles: bool = True
    formats: tuple[ImageFormat, ...] = ("png",)

    def __post_init__(self) -> None:
        for key, (low, high) in _VALID_RANGES.items():
            value = getattr(self, key)
            if not low <= value <= high:
                raise InputError(f"is {value}. Choose a value from {low} to {high}.", key)
        if self.width * self.height * self.dpi**2 > _MAX_PIXELS:
            raise InputError(
                f"is {self.dpi}, which gives a figure of {self.width:g} by {self.height:g} "
                f"inches over {_MAX_PIXELS:,} pixels. Lower it, or add svg or pdf to formats.",
                "dpi",
            )
        for name in self.formats:
            if name not in get_args(ImageFormat):
                raise InputError(
                    f"has {name!r}. {suggest_names(name, get_args(ImageFormat))}", "formats"
                )
