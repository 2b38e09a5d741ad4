"""The flags that specify a nonlinear curve."""

from pathlib import Path
from typing import Any

import click

from fitsweep.core.errors import InputError
from fitsweep.regression.config import ModelConfig

CURVE_FLAGS = ("curve", "start", "fix", "bounds", "by", "shared")


def check_parameters_path(path: Path, config: ModelConfig) -> None:
    """Raise InputError unless `config` is a curve, and `path` is new or a parameter table."""
    if config.curve is None:
        raise InputError("--parameters saves the parameters of a curve. Add --curve.")
    if path.exists():
        with path.open("rb") as file:
            header = file.read(100).removeprefix(b"group,")
        if header and not header.startswith(b"parameter,estimate,standard_error,"):
            raise InputError(
                f"{path} exists and is not a parameter table, so it is not overwritten. Name "
                "another file with --parameters."
            )


def _split_items(texts: tuple[str, ...]) -> list[str]:
    return [item.strip() for text in texts for item in text.split(",")]


def _parse_names(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[str] | None:
    return _split_items(texts) or None


def _parse_assignments(
    _: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, Any] | None:
    values: dict[str, Any] = {}
    for item in _split_items(texts):
        try:
            name, text = map(str.strip, item.split("="))
            if name in values:
                raise click.BadParameter(f"{name!r} is given twice. Keep one.")
            if option.name == "bounds":
                lower, upper = (float(end) if end.strip() else None for end in text.split(":"))
                values[name] = [lower, upper]
            else:
                values[name] = float(text)
        except ValueError:
            raise click.BadParameter(f"{item!r} is not of the form {option.metavar}.") from None
    return values or None


CURVE_OPTIONS = (
    click.option(
        "--curve",
        metavar="NAME|EXPRESSION",
        help="Fit a nonlinear curve: michaelis_menten, logistic4, logistic5, exponential, "
        "biexponential, logistic, gompertz, power, gaussian, sinusoid, or an expression of the "
        "columns, such as 'a*exp(-k*t) + c'.",
    ),
    click.option(
        "--start",
        multiple=True,
        metavar="NAME=NUMBER",
        callback=_parse_assignments,
        help="A parameter's starting value. None is needed. Repeatable.",
    ),
    click.option(
        "--fix",
        multiple=True,
        metavar="NAME=NUMBER",
        callback=_parse_assignments,
        help="Hold a parameter at a value. Repeatable.",
    ),
    click.option(
        "--bounds",
        multiple=True,
        metavar="NAME=LOW:HIGH",
        callback=_parse_assignments,
        help="Bound a parameter. Either end may be empty, as in k=0:. Repeatable.",
    ),
    click.option("--by", metavar="COLUMN", help="Fit the curve to each label of this column."),
    click.option(
        "--shared",
        multiple=True,
        metavar="NAME,NAME",
        callback=_parse_names,
        help="With --by, the parameters that have one value for all groups.",
    ),
)
