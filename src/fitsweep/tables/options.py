"""The user's settings for reading a table and for selecting its columns and rows."""

from dataclasses import dataclass
from typing import Literal

from fitsweep.core.errors import InputError

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalSeparator = Literal[".", ","]
DurationFormat = Literal["hh:mm", "mm:ss"]
DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class ReadOptions:
    """How to parse a table. An option that is None is inferred from the file.

    Each field is a command-line flag, and a key under `source.read` in a study.

    Parameters
    ----------
    sheet : str or int, optional
        A workbook sheet's name, or its 1-based number among the visible sheets.
    encoding : str, optional
        The text encoding.
    delimiter : str, optional
        One character, or a key of `DELIMITER_NAMES`.
    header : int, optional
        The header's 1-based line number, or 0 for no header.
    footer : int, optional
        The number of trailing rows to skip.
    decimal : {".", ","}, optional
        The decimal separator.
    date_order : {"dmy", "mdy", "ymd"}, optional
        The order of the fields in a date such as 01/02/03.
    missing : tuple of str or float
        Missing-value sentinels, each `VALUE` for all columns or `COLUMN=VALUE` for one.
    real : tuple of str or float
        Values, in the same syntax, that are neither sentinels nor dates.
    text : tuple of str
        Columns to read as categorical, with their levels exactly as written.
    duration_format : {"hh:mm", "mm:ss"}, optional
        The meaning of a duration with two fields, such as 0:30.
    """

    sheet: str | int | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header: int | None = None
    footer: int | None = None
    decimal: DecimalSeparator | None = None
    date_order: DateOrder | None = None
    missing: tuple[str | float, ...] = ()
    real: tuple[str | float, ...] = ()
    text: tuple[str, ...] = ()
    duration_format: DurationFormat | None = None

    def __post_init__(self) -> None:
        for name in ("missing", "real", "text"):  # JSON and YAML give lists
            object.__setattr__(self, name, tuple(getattr(self, name)))
        for name in ("header", "footer"):
            if (getattr(self, name) or 0) < 0:
                raise InputError(f"is {getattr(self, name)}, but must be 0 or more.", name)
        if (character := self.delimiter_character) is not None and (
            len(character) != 1 or not character.isascii() or character in '"\r\n\0'
        ):
            raise InputError(
                f"is {self.delimiter!r}. Give one character such as ';', tab or space.", "delimiter"
            )

    @property
    def delimiter_character(self) -> str | None:
        """`delimiter`, with a name such as "tab" resolved to its character."""
        return self.delimiter and DELIMITER_NAMES.get(self.delimiter, self.delimiter)


@dataclass(frozen=True)
class Columns:
    """The roles of a file's columns, and the rows to use.

    Each field is a command-line flag, and a key under `source` in a study.

    Parameters
    ----------
    target : str
        The column to predict, or its transform: log(y), log10(y) or sqrt(y).
    features : tuple of str, optional
        Columns or their transforms. By default, every eligible column.
    exclude : tuple of str
        Columns that are not features.
    group : str, optional
        The column of group labels for cross-validation.
    time : str, optional
        The column that orders the rows in time.
    sd : str, optional
        The column of the target's standard deviations.
    weights : str, optional
        A column of weights, or the formula 1/x or 1/x^2.
    drop_rows : tuple of int
        Rows to exclude, by their line or sheet row numbers.
    where : tuple of str
        Conditions such as Task=STANDARD or dose>0, all of which a row must meet.
    stack : tuple of str
        Columns, or ranges FIRST:LAST, to melt into the columns `series` and `value`.
    """

    target: str
    features: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    group: str | None = None
    time: str | None = None
    sd: str | None = None
    weights: str | None = None
    drop_rows: tuple[int, ...] = ()
    where: tuple[str, ...] = ()
    stack: tuple[str, ...] = ()
