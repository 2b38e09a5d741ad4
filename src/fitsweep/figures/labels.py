"""Text in figures: escaping of users' names, font fallback and line wrapping."""

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from unicodedata import east_asian_width

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.text import Text


def truncate_label(label: str, max_length: int = 40) -> str:
    """Replace the middle of `label` with an ellipsis if it is longer than `max_length`."""
    label = " ".join(label.split())
    if len(label) <= max_length:
        return label
    return f"{label[: max_length // 2]}…{label[1 - max_length // 2 :]}"


def escape_label(text: str) -> str:
    """Escape a user's `text` for a legend entry, a tick label or an annotation."""
    escaped = _replace_missing_glyphs(re.sub(r"\s+", " ", text).strip()).replace("$", r"\$")
    # A legend skips labels that start with an underscore, unless a zero-width space precedes it.
    return f"\u200b{escaped}" if escaped.startswith("_") else escaped


def unescape_label(label: str) -> str:
    """Invert `escape_label`, so that a page can show `label`."""
    return label.replace(r"\$", "$").removeprefix("\u200b")


def label_axes(ax: Axes, *, title: str = "", x: str = "", y: str = "", note: str = "") -> None:
    """Label a panel with unescaped text, wrapped to its size.

    Parameters
    ----------
    ax
        The panel.
    title, x, y
        The title and the axis labels. An empty one is left unchanged.
    note
        A line below the x label.
    """
    width, height = (72 * pixels / ax.figure.dpi for pixels in ax.bbox.size)
    if title:
        wrap_text(ax.set_title(title), width)
    if x:
        wrap_text(ax.set_xlabel(x), width)
    if y:
        wrap_text(ax.set_ylabel(y), height)
    if note:
        coordinates = ("axes fraction", ax.xaxis.label)
        annotation = ax.annotate(note, (0.5, 0), (0, -0.3), coordinates, "offset fontsize")
        annotation.set(ha="center", va="top", alpha=0.75)
        wrap_text(annotation, width)


def wrap_text(label: Text, width: float) -> None:
    """Escape `label` and break it into lines of at most `width` points.

    Matplotlib's own wrapping runs to the edge of the figure, across neighbouring panels, and
    cannot break Japanese, which has no spaces.
    """
    max_width = width / label.get_fontproperties().get_size_in_points()
    lines: list[str] = []
    for paragraph in label.get_text().splitlines():
        # A non-breaking space keeps a number with the word before it.
        text = re.sub(r" (?=[=\d])", "\xa0", _replace_missing_glyphs(paragraph))
        tokens = [
            token
            for word in re.findall(r"[\S\xa0]+\s*", text)
            for token in ([word] if estimate_text_width(word) <= max_width else word)
        ]
        # The narrowest width that needs no extra line gives the most evenly filled lines.
        candidates = [_break_lines(tokens, max_width * p / 100) for p in range(50, 101, 5)]
        balanced = min(candidates, key=len)
        lines += balanced
    label.set_text("\n".join(escape_label(line.replace("\xa0", " ")) for line in lines))


def estimate_text_width(text: str) -> float:
    """Slightly overestimate the width of `text`, in em."""
    return sum(
        1.0 if east_asian_width(character) in "WF" else 0.8 if character.isupper() else 0.55
        for character in text
    )


def add_fallback_fonts(families: list[str]) -> list[str]:
    """Append to `families` the fonts that have superscripts, triangles and Japanese."""
    return list(dict.fromkeys([*families, "DejaVu Sans", _register_japanese_font()]))


def apply_fallback_fonts(ax: Axes) -> None:
    """Add the fallback fonts to all text on `ax`, which was created outside `use_style`."""
    ax.tick_params(labelfontfamily=add_fallback_fonts(mpl.rcParams["font.family"]))
    for text in ax.findobj(Text):
        if not text.get_text().isascii():
            text.set_fontfamily(add_fallback_fonts(text.get_fontfamily()))


def _break_lines(tokens: list[str], max_width: float) -> list[str]:
    lines, line_width = [""], 0.0
    for token in tokens:
        if line_width and line_width + estimate_text_width(token.rstrip()) > max_width:
            lines.append("")
            line_width = 0.0
        lines[-1] += token
        line_width += estimate_text_width(token)
    return lines


def _replace_missing_glyphs(text: str) -> str:
    """Write each character of `text` that no font has as its code point."""
    if text.isascii() and text.isprintable():
        return text
    families = add_fallback_fonts(mpl.rcParams["font.family"])
    fonts = [get_font(findfont(FontProperties(family=[family]))) for family in families]
    return "".join(
        character
        if character.isspace() or any(font.get_char_index(ord(character)) for font in fonts)
        else f"‹{ord(character):X}›"
        for character in text
    )


@cache
def _register_japanese_font() -> str:
    """Register the font of matplotlib-fontja, whose import would change the global default."""
    package = find_spec("matplotlib_fontja")
    assert package and package.origin
    fontManager.addfont(Path(package.origin).parent / "fonts" / "ipaexg.ttf")
    return "IPAexGothic"
