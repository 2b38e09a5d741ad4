"""The command-line flags for `Columns` and `ReadOptions`."""

import csv
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from fitsweep.core.errors import InputError
from fitsweep.tables.options import Columns, ReadOptions


def add_column_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add a flag for each field of `Columns`, and collect them into one argument.

    Parameters
    ----------
    command : callable
        Receives `columns`, which is None if no flag is given. Its target is "" if only other flags
        are given, as when they override a study.
    """

    @click.option(
        "--target",
        metavar="COLUMN",
        help="The column to predict, or its log(y), log10(y) or sqrt(y).",
    )
    @click.option(
        "--features",
        metavar="A,B",
        type=_parse_names,
        help="The columns to predict it from, or their log(x), log10(x) or sqrt(x). "
        "Quote a name that has a comma. [default: all eligible columns]",
    )
    @click.option(
        "--exclude", metavar="A,B", type=_parse_names, help="Columns that are not features."
    )
    @click.option(
        "--drop-rows",
        metavar="7,12",
        type=_parse_row_numbers,
        help="Rows to exclude, by line or sheet row number.",
    )
    @click.option(
        "--where",
        multiple=True,
        metavar="COLUMN=VALUE",
        callback=lambda context, parameter, conditions: conditions or None,
        help="Keep only the matching rows. Also !=, <, >, <= and >=, in quotes. Repeatable.",
    )
    @click.option(
        "--stack",
        metavar="A,B|FIRST:LAST",
        type=_parse_names,
        help="Melt these columns into two, named series and value.",
    )
    @click.option(
        "--group", metavar="COLUMN", help="Rows that share this value are held out together."
    )
    @click.option(
        "--time",
        metavar="COLUMN",
        help="Cross-validate by predicting later rows from earlier ones.",
    )
    @click.option("--sd", metavar="COLUMN", help="Each row's standard deviation, to weight it by.")
    @click.option(
        "--weights",
        metavar="COLUMN|1/x|1/x^2",
        help="Each row's weight, proportional to 1 / variance. x is the only numeric feature.",
    )
    @wraps(command)
    def invoke_with_columns(*args: Any, **flags: Any) -> Any:
        values = {field.name: flags.pop(field.name) for field in fields(Columns)}
        given = {name: value for name, value in values.items() if value is not None}
        return command(
            *args, columns=Columns(**{"target": "", **given}) if given else None, **flags
        )

    return invoke_with_columns


def add_read_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add a flag for each field of `ReadOptions`, and collect them into one argument.

    Parameters
    ----------
    command : callable
        Receives `read_options`.
    """

    @click.option("--sheet", metavar="NAME", help="Sheet of a workbook, by name or number.")
    @click.option("--encoding", metavar="NAME", help="Text encoding, such as cp1251.")
    @click.option("--delimiter", metavar="CHAR", help="Cell delimiter: a character, tab or space.")
    @click.option(
        "--header",
        type=_parse_line_number,
        metavar="LINE",
        help="Line of the column names, or none.",
    )
    @click.option("--footer", type=int, metavar="N", help="Rows at the end that are not data.")
    @click.option("--decimal", type=click.Choice([".", ","]), help="Decimal separator.")
    @click.option(
        "--date-order",
        type=click.Choice(["dmy", "mdy", "ymd"]),
        help="Order of day, month and year in dates such as 01/02/03.",
    )
    @click.option(
        "--duration-format",
        type=click.Choice(["hh:mm", "mm:ss"]),
        help="Meaning of durations such as 0:30.",
    )
    @click.option(
        "--missing",
        multiple=True,
        metavar="[COLUMN=]VALUE",
        help="A missing-value sentinel, such as --missing=-200. Repeatable.",
    )
    @click.option(
        "--real",
        multiple=True,
        metavar="[COLUMN=]VALUE",
        help="A value that is neither a missing-value sentinel nor a date. Repeatable.",
    )
    @click.option(
        "--text", multiple=True, metavar="COLUMN", help="Read a column as categorical. Repeatable."
    )
    @wraps(command)
    def invoke_with_read_options(*args: Any, **flags: Any) -> Any:
        given = {field.name: flags.pop(field.name) for field in fields(ReadOptions)}
        try:
            options = ReadOptions(**given)
        except InputError as error:
            raise InputError(error.problem, f"--{error.key}") from None
        return command(*args, read_options=options, **flags)

    return invoke_with_read_options


def _parse_line_number(flag: str) -> int:
    if flag.lower() == "none":
        return 0
    if not flag.isdecimal():
        raise ValueError(f"{flag!r} is neither a line number nor none.")
    return int(flag)


def _parse_names(flag: str) -> tuple[str, ...]:
    if not (names := tuple(filter(None, next(csv.reader([flag], skipinitialspace=True))))):
        raise ValueError("name at least one column.")
    return names


def _parse_row_numbers(flag: str) -> tuple[int, ...]:
    numbers = flag.replace(",", " ").split()
    if not numbers or not all(map(str.isdecimal, numbers)):
        raise ValueError(f"{flag!r} is not a list of row numbers, such as 7,12.")
    return tuple(map(int, numbers))
