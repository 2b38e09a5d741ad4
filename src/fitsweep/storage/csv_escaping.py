"""Protection against formula injection in CSV files that spreadsheets open."""

import re

# Both patterns are also valid in Arrow, which applies them to whole columns.
FORMULA_START = r"^\s*[=+@-]"
SIGNED_NUMBER = r"^\s*[+-][$€£¥]?[.,]?[0-9][0-9., ]*([eE][+-]?[0-9]+)?[%€]?\s*$"


def escape_formula(cell: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate.

    Parameters
    ----------
    cell : str
        The cell's text. A signed number is unchanged.
    """
    is_formula = re.match(FORMULA_START, cell) and not re.match(SIGNED_NUMBER, cell)
    return f"'{cell}" if is_formula else cell
