"""The cells that mean missing: built-in tokens, and the sentinels that the user declares."""

import re
from collections.abc import Iterable
from string import ascii_lowercase

from fitsweep.core.errors import InputError, suggest_names
from fitsweep.tables.options import ReadOptions
from fitsweep.tables.parsing.numbers import format_exact, normalize_number
from fitsweep.tables.raw_table import RawTable, normalize_name
from fitsweep.tables.string_arrays import factorize_cells, trim_cells

# Case-sensitive, because "Na", "Nan" and "None" are valid categories.
MISSING_TOKENS = frozenset(
    {"", "?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "-nan", "NaT"}
    | {"NULL", "null", ".", "..", "._", *(f".{letter}" for letter in ascii_lowercase)}
    | {"#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#SPILL!", "#CALC!"}
)
# Missing in a numeric column, but a rating in a text column.
ASTERISKS = frozenset("*" * count for count in range(1, 25))
NUMERIC_MISSING_TOKENS = MISSING_TOKENS | ASTERISKS


def get_declared_values(
    declarations: Iterable[str | float], column_name: str
) -> tuple[set[str], list[float]]:
    """Return the declared values for a column, as text and as numbers so that -200 matches -200,0.

    Parameters
    ----------
    declarations : iterable of str or float
        `ReadOptions.missing` or `ReadOptions.real`.
    column_name : str
        The column that a `COLUMN=VALUE` declaration must name.
    """
    texts = set()
    for declaration in declarations:
        text = declaration if isinstance(declaration, str) else format_exact(declaration)
        scoped_value = _get_scoped_value(text, column_name)
        texts.add((text if scoped_value is None else scoped_value).strip())
    literals = (normalize_number(text, ".") or normalize_number(text, ",") for text in texts)
    return texts, [float(literal) for literal in literals if literal]


def check_declared_columns(table: RawTable, options: ReadOptions) -> None:
    """Reject a `COLUMN=VALUE` with an unknown column, which would leave a sentinel in the data.

    Parameters
    ----------
    table : RawTable
        The table. A declaration that equals one of its cells is a value that contains "=".
    options : ReadOptions
        The options whose `missing` and `real` are checked.
    """
    names = [column.name for column in table.columns]
    for flag, declarations in (("missing", options.missing), ("real", options.real)):
        for text in map(str, declarations):
            scope, equals, _ = text.partition("=")
            is_scoped = equals and re.search(r"\w", scope)
            if not is_scoped or any(_get_scoped_value(text, name) is not None for name in names):
                continue
            if not any(text in factorize_cells(trim_cells(c.cells))[0] for c in table.columns):
                raise InputError(
                    f"--{flag} has {text!r}, but {table.source} has no column {scope!r}. "
                    f"{suggest_names(scope, names)}"
                )


def _get_scoped_value(declaration: str, column_name: str) -> str | None:
    """Return the VALUE of COLUMN=VALUE if COLUMN is `column_name`. Either part may contain "="."""
    for equals in re.finditer("=", declaration):
        if normalize_name(declaration[: equals.start()]) == normalize_name(column_name):
            return declaration[equals.end() :]
    return None
