"""The parameter table and the group comparisons of a curve, as text."""

import csv
import io
import math
from dataclasses import fields

from fitsweep.core.formatting import format_number, format_p_value
from fitsweep.regression.output.curve_records import GroupContrast, ParameterEstimate
from fitsweep.regression.output.description import Description
from fitsweep.storage.csv_escaping import escape_formula

_MAX_TABLE_ROWS = 100
_DIGITS = 5
_MAX_DIGITS = 15  # further digits of a float64 are rounding error


def format_parameter_table(model: Description) -> list[list[str]]:
    """Format the header and the first rows of the parameter table. Empty unless it is a curve."""
    if not model.parameters:
        return []
    header = [model.by or "", "parameter", "estimate", "standard error", "95% confidence interval"]
    rows = [header, *map(_format_parameter, model.parameters[:_MAX_TABLE_ROWS])]
    if (unlisted_count := len(model.parameters) - _MAX_TABLE_ROWS) > 0:
        rows.append(["...", "", "", "", f"{unlisted_count:,} more rows, which --parameters saves"])
    return [row[model.by is None :] for row in rows]


def format_parameter_lines(model: Description) -> list[str]:
    """Align the columns of `format_parameter_table`."""
    rows = format_parameter_table(model)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def format_group_comparison(model: Description) -> list[str]:
    """State the F test and the contrasts. Empty unless the curve has groups."""
    lines = []
    if test := model.f_test:
        lines.append(
            f"F test of one curve for every {model.by} against these curves: "
            f"F({test.numerator_dof}, {test.denominator_dof}) = {format_number(test.statistic)}, "
            f"{format_p_value(test.p_value)}."
        )
    return [*lines, *map(_format_contrast, model.contrasts)]


def format_parameter_csv(model: Description) -> str:
    """Format every row of `model.parameters`, with an empty cell for None."""
    names = [field.name for field in fields(ParameterEstimate)][model.by is None :]
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(names)
    for row in model.parameters:
        cells = (getattr(row, name) for name in names)
        writer.writerow(escape_formula(cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue()


def _format_parameter(row: ParameterEstimate) -> list[str]:
    names = [row.group or "", row.parameter]
    if row.estimate is None:
        return [*names, "", "", "not fitted"]
    digits = _count_digits(row)
    estimate = format_number(row.estimate, digits)
    if row.fixed:
        return [*names, estimate, "0", "fixed"]
    remarks = ["not determined"] * (not row.determined) + ["not converged"] * (not row.converged)
    interval = _format_ends(row) if not row.determined or row.lower is not None else "n/a"
    interval += f" ({', '.join(remarks)})" if remarks else ""
    return [*names, estimate, format_number(row.standard_error, 3), interval]


def _format_contrast(contrast: GroupContrast) -> str:
    operator = "/" if contrast.kind == "ratio" else "-"
    return (
        f"{contrast.parameter}, {contrast.group} {operator} {contrast.reference}: "
        f"{format_number(contrast.estimate, _count_digits(contrast))} (95% confidence interval "
        f"{_format_ends(contrast)}), "
        f"{format_p_value(contrast.p_value)}."
    )


def _format_ends(row: ParameterEstimate | GroupContrast) -> str:
    digits = _count_digits(row)
    low = "-inf" if row.lower is None else format_number(row.lower, digits)
    return f"{low} to {'inf' if row.upper is None else format_number(row.upper, digits)}"


def _count_digits(row: ParameterEstimate | GroupContrast) -> int:
    """Use `_DIGITS` if they reach the standard error's first digit, or else reach its second."""
    if not (row.estimate and row.standard_error):
        return _DIGITS
    exponents = [math.floor(math.log10(abs(v))) for v in (row.estimate, row.standard_error)]
    digits = exponents[0] - exponents[1] + 1
    return _DIGITS if digits <= _DIGITS else min(digits + 1, _MAX_DIGITS)
