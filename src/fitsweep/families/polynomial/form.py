"""The options of a polynomial model other than its degree and alpha."""

from dataclasses import dataclass
from typing import Literal, get_args

from fitsweep.core.errors import InputError, suggest_names

Scale = Literal["minmax", "symmetric", "standard", "none"]
Intercept = Literal["free", "penalised", "none"]
Basis = Literal["monomial", "legendre"]


@dataclass(frozen=True)
class PolynomialForm:
    """The options that all models of a polynomial grid share.

    Parameters
    ----------
    scale
        How each feature is scaled before it is expanded.
    intercept
        Whether the constant term is unpenalised, penalised or absent.
    basis
        The basis whose coefficients are penalised.
    """

    scale: Scale = "minmax"
    intercept: Intercept = "free"
    basis: Basis = "monomial"

    def __post_init__(self) -> None:
        for key, choices in (("scale", Scale), ("intercept", Intercept), ("basis", Basis)):
            if (value := getattr(self, key)) not in get_args(choices):
                raise InputError(
                    f"is {value!r}. {suggest_names(str(value), get_args(choices))}", key
                )
        if self.basis == "legendre" and self.intercept == "none":
            raise InputError(
                "is 'none', but Legendre polynomials do not pass through the origin. "
                "Use intercept 'free' or 'penalised', or basis 'monomial'.",
                "intercept",
            )
