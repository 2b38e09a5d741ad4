"""A table on a page: rounded cells for display, and exact values for download."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any
from urllib.parse import quote

from markupsafe import Markup, escape
from pandas import DataFrame

from fitsweep.core.formatting import format_number
from fitsweep.storage.csv_escaping import escape_formula

_MAX_UNWRAPPED = 28  # characters in a cell


@dataclass(frozen=True)
class Link:
    """A cell that shows `text` and links to `url`. The download has only the text."""

    text: str
    url: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class PageTable:
    """The input of the `render_table` macro.

    Parameters
    ----------
    name
        The stem of the download's file name.
    caption
        Plain text, shown above the table.
    frame
        Text, links, numbers or booleans. None and NaN are shown as "not available". A phone shows
        only the first few columns, so the main result belongs in the first.
    key_columns
        The columns that identify a row. They stay visible while the table scrolls horizontally.
    digits
        The number of significant digits to display.
    highlighted_row
        The index of a row to show in bold.
    """

    name: str
    caption: str
    frame: DataFrame
    key_columns: Collection[str] = ()
    digits: int = 4
    highlighted_row: int | None = None

    @cached_property
    def numeric_mask(self) -> list[bool]:
        """Whether each column holds only numbers, which may already be formatted as text."""
        return [all(map(_is_numeric_cell, column)) for _, column in self.frame.items()]

    def render_body(self) -> Markup:
        """Render the rows without optional end tags, which would add 50% to their size."""
        tags = [
            "<td>" if is_numeric else f"<td class={_get_text_classes(column)}>"
            for is_numeric, (_, column) in zip(self.numeric_mask, self.frame.items(), strict=True)
        ]
        rows = (
            ("<tr class=highlighted>" if index == self.highlighted_row else "<tr>")
            + "".join(tag + self._format_cell(cell) for tag, cell in zip(tags, row, strict=True))
            for index, row in enumerate(self.frame.itertuples(index=False, name=None))
        )
        return Markup("\n".join(rows))

    def encode_csv_url(self) -> str:
        """Encode the CSV file as a data URL, which downloads without a script or a server."""
        rows = [list(map(_escape_csv_cell, row)) for row in self.frame.to_numpy(object)]
        escaped = DataFrame(rows, columns=map(_escape_csv_cell, self.frame.columns), dtype=object)
        text = escaped.to_csv(index=False, lineterminator="\r\n")
        # Excel decodes a file as UTF-8 only if it starts with a byte order mark.
        byte_order_mark = "" if text.isascii() else "\ufeff"
        return f"data:text/csv;charset=utf-8,{quote(byte_order_mark + text, safe=',+')}"

    def _format_cell(self, cell: Any) -> str:
        if isinstance(cell, Link):
            return str(Markup('<a href="{}">{}</a>').format(cell.url, cell.text))
        if isinstance(cell, str):
            return str(escape(cell))
        if cell is None or _is_number(cell):
            return format_number(cell, self.digits)
        return "yes" if cell else "no"


def _get_text_classes(cells: Collection[Any]) -> str:
    return '"text wrap"' if max(len(str(cell)) for cell in cells) > _MAX_UNWRAPPED else "text"


def _is_number(cell: Any) -> bool:
    return isinstance(cell, Real) and not isinstance(cell, bool)


def _is_numeric_cell(cell: Any) -> bool:
    if isinstance(cell, str):
        return bool(re.fullmatch(r"(-?[\d.]+(e[+-]?\d+)?)?", cell))
    return cell is None or _is_number(cell)


def _escape_csv_cell(cell: Any) -> Any:
    return escape_formula(str(cell)) if isinstance(cell, str | Link) else cell
