"""Parsing of localized numbers. Every result is rounded exactly as `float` rounds it."""

import math
import re
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitsweep.core.arrays import Array
from fitsweep.tables.options import DecimalSeparator
from fitsweep.tables.string_arrays import Cells, filter_cells, map_unique, match_pattern

DECIMAL_SEPARATORS: tuple[DecimalSeparator, ...] = get_args(DecimalSeparator)
UNIT_SYMBOL = "[%$€£¥₹]"
# A number without thousands separators or unit symbols.
FLOAT_LITERAL = r"[+-]?(?:[0-9]+(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"
_CENSORED_VALUE = r"(?i)[<>≤≥＜＞]=? ?([-+.,\d].*|[a-z]{2,4})|n\.?d\.?|bdl|bl[oq]q?|lo[dq]"
# Full-width forms, dashes and spaces. NFKC normalization would also turn 10² into 102.
_TO_ASCII = {code + 0xFEE0: code for code in range(ord("!"), ord("~"))} | str.maketrans(
    "−–’\u00a0\u202f\u2009￥", "--'   ¥"
)


def normalize_number(cell: str, decimal: str) -> str | None:
    """Rewrite a number as a Python float literal, or return None if the cell is not a number.

    Parameters
    ----------
    cell : str
        Trimmed text.
    decimal : {".", ","}
        The decimal separator.
    """
    match = _compile_pattern(decimal).fullmatch(
        cell if cell.isascii() else cell.translate(_TO_ASCII)
    )
    if not match or not (match["integer"] or match["fraction"]):
        return None
    signs = [sign for sign in match.group("parenthesis", "sign", "inner", "trailing") if sign]
    if len(signs) > 1:
        return None
    return (
        ("-" if signs and signs != ["+"] else "")
        + (re.sub(r"\D", "", match["integer"] or "") or "0")
        + (f".{match['fraction']}" if match["fraction"] else "")
        + (f"e{match['exponent'][1:]}" if match["exponent"] else "")
    )


def is_number(cell: str) -> bool:
    """Return whether a cell is a number with either decimal separator.

    Parameters
    ----------
    cell : str
        Trimmed text.
    """
    return any(normalize_number(cell, decimal) for decimal in DECIMAL_SEPARATORS)


def is_censored(cell: str) -> bool:
    """Return whether a cell reports a value beyond a detection limit, such as <0.05 or ND.

    Parameters
    ----------
    cell : str
        Trimmed text.
    """
    return bool(re.fullmatch(_CENSORED_VALUE, cell))


def find_literal_separator(cells: Collection[str]) -> DecimalSeparator | None:
    """Return the first decimal separator with which every cell matches `FLOAT_LITERAL`, if any.

    Parameters
    ----------
    cells : collection of str
        Trimmed text.
    """
    lines = "\n".join([*cells, ""])
    if lines.count("\n") != len(cells):
        return None
    for decimal in DECIMAL_SEPARATORS:
        if re.fullmatch(f"(?:{FLOAT_LITERAL.format(decimal=decimal)}\n)++", lines):
            return decimal
    return None


def detect_decimal_separator(cells: Collection[str]) -> DecimalSeparator | None:
    """Return the separator that most cells require: 1,5 requires a comma, and 1,234 neither.

    Parameters
    ----------
    cells : collection of str
        Trimmed text.
    """
    candidates = {cell for cell in cells if "." in cell or "," in cell or not cell.isascii()}
    votes = (bool(normalize_number(c, ".")) - bool(normalize_number(c, ",")) for c in candidates)
    # No cell can then require the other separator, so the first vote decides.
    if decimal := find_literal_separator(candidates):
        return decimal if any(votes) else None
    margin = sum(votes)
    return None if margin == 0 else "." if margin > 0 else ","


def parse_numbers(cells: Cells, decimal: str) -> tuple[Array, bool]:
    """Return each cell's value or NaN, and whether any cell is not a `FLOAT_LITERAL`.

    Parameters
    ----------
    cells : Cells
        Trimmed strings.
    decimal : {".", ","}
        The decimal separator.
    """
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            return np.asarray(cells.cast(pa.float64())), False
    is_literal = match_pattern(cells, f"^{FLOAT_LITERAL.format(decimal=decimal)}$")
    values = np.empty(len(cells))
    literals = pc.replace_substring(filter_cells(cells, is_literal), ",", ".")
    values[is_literal] = np.asarray(literals.cast(pa.float64()))
    values[~is_literal] = map_unique(
        filter_cells(cells, ~is_literal),
        lambda cell: float(normalize_number(cell, decimal) or math.nan),
    )
    return values, not is_literal.all()


def format_exact(value: float) -> str:
    """Format a number with the shortest digits that round-trip, and without a final ".0".

    Parameters
    ----------
    value : float
        The number.
    """
    return repr(float(value)).removesuffix(".0")


@cache
def _compile_pattern(decimal: str) -> re.Pattern[str]:
    thousands = "," if decimal == "." else "."
    return re.compile(
        rf"""(?P<parenthesis>\()? (?P<sign>[+-])? (?:{UNIT_SYMBOL}\ ?(?P<inner>-)?)?
        (?P<integer> [0-9]+
            | [1-9][0-9]{{0,2}} (?P<group>[{thousands}\ ']) (?:[0-9]{{3}}(?P=group))* [0-9]{{3}}
            | [1-9][0-9]? (?:,[0-9]{{2}})+ ,[0-9]{{3}} (?![,0-9])  # lakhs and crores
        )?
        (?:[{decimal}](?P<fraction>[0-9]*))?
        (?P<exponent>[eE][+-]?[0-9]+ | [dD][+-][0-9]+)?
        (?:\ ?{UNIT_SYMBOL})? (?P<trailing>-)? (?(parenthesis)\))""",
        re.VERBOSE,
    )
