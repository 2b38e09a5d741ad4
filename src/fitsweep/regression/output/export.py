"""A model's expression as a standalone Python function and as a spreadsheet formula.

Both take the columns as the user's table has them, and return the target in its own units. The
caller supplies the expression in the numeric columns.
"""

import keyword
import re
import unicodedata
from collections.abc import Callable, Sequence

from fitsweep.core.formatting import format_list
from fitsweep.regression.output.export_inputs import (
    format_python_conversion,
    format_spreadsheet_conversion,
)
from fitsweep.tables.dataset import Feature
from fitsweep.tables.options import DateOrder

# Maps one variable for each numeric column to the right-hand side, in the same language.
ExpressionFormatter = Callable[[list[str]], str]
# The bounds to which predictions are clipped, before the target's inverse transform.
TargetRange = tuple[float | None, float | None]

_MAX_FORMULA_LENGTH = 8192
_PYTHON_INVERSES = {"log": "np.exp({})", "log10": "10**({})", "sqrt": "np.maximum({}, 0)**2"}
_SPREADSHEET_INVERSES = {"log": "EXP({})", "log10": "10^({})", "sqrt": "MAX({},0)^2"}
_RESERVED_NAMES = ("np", "pd", "str", "float")


def format_python_function(
    features: Sequence[Feature],
    outcome: Feature,
    format_expression: ExpressionFormatter,
    target_range: TargetRange = (None, None),
    date_order: DateOrder | None = None,
) -> str:
    """Format the source code of a function `predict`, with one argument for each input column.

    Parameters
    ----------
    features, outcome : the input columns and the target column.
    format_expression : formats the model in Python, where `np` is numpy.
    date_order : that of the training table, for dates such as 01/02/2024.
    """
    identifiers = _assign_identifiers([feature.name for feature in features])
    statements, variables = [], []
    for feature in features:
        conversions, columns = format_python_conversion(
            feature, identifiers[feature.name], date_order
        )
        statements += conversions
        variables += columns
    result = _format_clipped(format_expression(variables), target_range, "np.maximum", "np.minimum")
    result = _PYTHON_INVERSES.get(outcome.transform or "", "{}").format(result)
    uses_pandas = any("pd." in statement for statement in statements)
    imports = "import numpy as np\n" + "import pandas as pd\n" * uses_pandas
    header = f"{imports}\ndef predict({', '.join(identifiers.values())}):"
    return "\n    ".join([header, *dict.fromkeys(statements), f"return {result}"]) + "\n"


def format_spreadsheet_formula(
    features: Sequence[Feature],
    outcome: Feature,
    format_expression: ExpressionFormatter,
    target_range: TargetRange = (None, None),
) -> str | None:
    """Format a formula of the cells A2, B2 and so on. None if it exceeds Excel's length limit."""
    cells = _assign_cells(features)
    variables = [text for f in features for text in format_spreadsheet_conversion(f, cells[f.name])]
    result = _format_clipped(format_expression(variables), target_range, "MAX", "MIN")
    formula = "=" + _SPREADSHEET_INVERSES.get(outcome.transform or "", "{}").format(result)
    return formula if len(formula) <= _MAX_FORMULA_LENGTH else None


def describe_spreadsheet_cells(features: Sequence[Feature]) -> str:
    """List the cell of each input column, such as "dose in A2 and shop in B2"."""
    return format_list([f"{name} in {cell}" for name, cell in _assign_cells(features).items()])


def _format_clipped(expression: str, target_range: TargetRange, maximum: str, minimum: str) -> str:
    for function, bound in zip((maximum, minimum), target_range, strict=True):
        if bound is not None:
            expression = f"{function}({expression},{bound:.17g})"
    return expression


def _assign_identifiers(names: list[str]) -> dict[str, str]:
    """Map each column name to a distinct Python identifier."""
    identifiers: dict[str, str] = {}
    for name in dict.fromkeys(names):
        stem = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", name)).strip("_")
        identifier = next(option for option in (stem, f"x_{stem}", "x") if option.isidentifier())
        used = (*_RESERVED_NAMES, *identifiers.values())
        while keyword.iskeyword(identifier) or identifier in used:
            identifier += "_"
        identifiers[name] = identifier
    return identifiers


def _assign_cells(features: Sequence[Feature]) -> dict[str, str]:
    names = dict.fromkeys(feature.name for feature in features)
    return {name: f"{_format_column_letters(index)}2" for index, name in enumerate(names)}


def _format_column_letters(index: int) -> str:
    quotient, remainder = divmod(index, 26)
    return (_format_column_letters(quotient - 1) if quotient else "") + chr(ord("A") + remainder)
