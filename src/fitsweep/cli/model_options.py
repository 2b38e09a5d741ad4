"""The flags that specify a table's model."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, get_args

import click

from fitsweep.cli.curve_options import CURVE_FLAGS, CURVE_OPTIONS
from fitsweep.core.errors import InputError
from fitsweep.families.polynomial.form import Basis, Intercept, PolynomialForm, Scale
from fitsweep.regression.config import FamilyName, ModelConfig, OutlierPolicy

_FORM_FLAGS = ("scale", "intercept", "basis")
_POLYNOMIAL_FLAGS = ("degree", "alpha", *_FORM_FLAGS)
_OPTIONS = (
    click.option(
        "--family",
        type=click.Choice(get_args(FamilyName)),
        help="auto compares all families, and selects an equation unless a stacked ensemble "
        "predicts clearly better. --degree, --alpha, --scale, --intercept and --basis imply "
        "polynomial.  [default: auto]",
    ),
    click.option("--degree", type=int, help="Total degree.  [default: selected]"),
    click.option(
        "--alpha", type=float, help="Ridge penalty; 0 is least squares.  [default: selected]"
    ),
    click.option(
        "--scale",
        type=click.Choice(get_args(Scale)),
        help="Scale each feature to [0, 1], to [-1, 1], to mean 0 and SD 1, or not at all.  "
        "[default: minmax]",
    ),
    click.option(
        "--intercept",
        type=click.Choice(get_args(Intercept)),
        help="The constant term: outside the penalty, inside it, or absent.  [default: free]",
    ),
    click.option(
        "--basis",
        type=click.Choice(get_args(Basis)),
        help="The polynomial basis whose coefficients alpha penalises.  [default: monomial]",
    ),
    *CURVE_OPTIONS,
    click.option(
        "--outliers",
        type=click.Choice(get_args(OutlierPolicy)),
        help="Whether gross outliers are fitted. Either way they are reported.  [default: exclude, "
        "or include if you specify the model, as with --degree or --curve]",
    ),
)


def add_model_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags, and pass those given as `model_flags`, with the family that they imply."""

    @wraps(command)
    def collect_model_flags(**flags: Any) -> Any:
        names = "family", *_POLYNOMIAL_FLAGS, *CURVE_FLAGS, "outliers"
        given = {name: value for name in names if (value := flags.pop(name)) is not None}
        for family, family_flags in (("curve", CURVE_FLAGS), ("polynomial", _POLYNOMIAL_FLAGS)):
            used = [name for name in family_flags if name in given]
            if used and given.setdefault("family", family) != family:
                conflict = f"--family is {given['family']}"
                if given["family"] == "curve":
                    conflict = "the model is a curve"
                raise InputError(
                    f"--{used[0]} is for {family}s, but {conflict}. Remove one of them."
                )
        return command(**flags, model_flags=given)

    for option in reversed(_OPTIONS):
        collect_model_flags = option(collect_model_flags)
    return collect_model_flags


def build_model_config(flags: Mapping[str, Any]) -> ModelConfig:
    """Build the ModelConfig for the `model_flags` of a command."""
    from fitsweep.core.checks import check_alphas, check_degrees  # late, as --help needs no numpy

    if flags.get("family") == "curve" and "curve" not in flags:
        given = next((f"--{name}" for name in CURVE_FLAGS if name in flags), "--family curve")
        raise InputError(f"{given} needs a curve. Add --curve, such as --curve logistic4.")
    return ModelConfig(
        flags.get("family", "auto"),
        check_degrees(flags["degree"], "--degree") if "degree" in flags else None,
        check_alphas(flags["alpha"], "--alpha") if "alpha" in flags else None,
        PolynomialForm(**{name: flags[name] for name in _FORM_FLAGS if name in flags}),
        flags.get("outliers"),
        **{name: flags[name] for name in CURVE_FLAGS if name in flags},
    )
