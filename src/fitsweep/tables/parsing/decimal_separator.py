"""Inference of the decimal separator for a column whose own cells do not determine it."""

from collections.abc import Sequence
from typing import NamedTuple

from fitsweep.tables.options import DecimalSeparator
from fitsweep.tables.parsing.columns import TextCells
from fitsweep.tables.parsing.numbers import detect_decimal_separator
from fitsweep.tables.string_arrays import filter_cells, match_pattern

# Locales with a decimal comma delimit by semicolons, and those with a point by commas.
_SEPARATOR_BY_DELIMITER: dict[str | None, str] = {",": ".", ";": ","}
# Such as 1,234 or 1.234, where the separator may be decimal or thousands.
_AMBIGUOUS_NUMBER = r"^[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9.,eE]*$"


class TableSeparator(NamedTuple):
    """The decimal separator of a table's numeric columns.

    Parameters
    ----------
    decimal : {".", ","} or None
        None if no column requires one, or if the columns disagree.
    is_conclusive : bool
        Whether the delimiter implies it or, if that implies neither, half of a column contains it.
    """

    decimal: DecimalSeparator | None
    is_conclusive: bool


def detect_table_separator(samples: Sequence[list[str]], delimiter: str | None) -> TableSeparator:
    """Detect the decimal separator that a table's numeric columns share.

    Parameters
    ----------
    samples : sequence of list of str
        The `text_sample` of each numeric column.
    delimiter : str or None
        The file's delimiter.
    """
    separators = set(filter(None, map(detect_decimal_separator, samples)))
    if len(separators) != 1:
        return TableSeparator(None, False)
    (decimal,) = separators
    if conventional := _SEPARATOR_BY_DELIMITER.get(delimiter):
        return TableSeparator(decimal, decimal == conventional)
    is_frequent = any(
        2 * sum(decimal in cell for cell in sample) >= len(sample)
        for sample in samples
        if detect_decimal_separator(sample)
    )
    return TableSeparator(decimal, is_frequent)


def resolve_ambiguous_separator(
    text: TextCells,
    table_decimal: DecimalSeparator | None,
    training_decimal: DecimalSeparator | None,
) -> tuple[DecimalSeparator, list[str]]:
    """Return a column's decimal separator and notes on it, or raise `InputError` if it is unknown.

    Parameters
    ----------
    text : TextCells
        All cells of a column whose sample does not determine the separator.
    table_decimal : {".", ","} or None
        The separator of the other columns, even if it is not conclusive.
    training_decimal : {".", ","} or None
        When predicting, the separator of the model's training table.
    """
    has_separator = match_pattern(text.cells, "[.,]")
    if not has_separator.any():
        return ".", []
    is_ambiguous = match_pattern(text.cells, _AMBIGUOUS_NUMBER)
    unambiguous_cells = filter_cells(text.cells, has_separator & ~is_ambiguous)
    if decimal := detect_decimal_separator(unambiguous_cells[:100].to_pylist()):
        return decimal, []
    if not is_ambiguous.any():
        return ".", []
    cell, delimiter = text[index := int(is_ambiguous.argmax())], text.table.delimiter
    if training_decimal and (
        training_decimal in cell
        or _SEPARATOR_BY_DELIMITER.get(delimiter) == training_decimal
        or len(text.table.columns) == 1
    ):
        decimal = training_decimal
    elif table_decimal != "," and (delimiter == "," or ("." in cell and delimiter != ";")):
        decimal = "."
    else:
        remedy = text.table.select_hint(
            "Name the decimal separator with --decimal=. or --decimal=,", "Convert it to numbers."
        )
        raise text.build_error(
            index, f"{cell!r} could have a decimal or a thousands separator. {remedy}"
        )
    if decimal in cell:
        return decimal, []
    thousands = "," if decimal == "." else "."
    hint = text.table.select_hint(f" If it is the decimal separator, pass --decimal={thousands}")
    return decimal, [f"In {text.name!r}, {cell} is read as having a thousands separator.{hint}"]
