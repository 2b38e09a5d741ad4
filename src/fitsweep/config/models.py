"""The settings schemas of the model families, and of a study with several methods."""

import re
from dataclasses import fields, replace
from functools import partial
from typing import Annotated, Any, Literal, Self, get_type_hints

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    SerializeAsAny,
    StrictInt,
    create_model,
    field_validator,
    model_validator,
)

from fitsweep.config.schema import (
    MISSING_VALUE_MESSAGE,
    StrictSettings,
    make_validator,
    parse_tagged_union,
)
from fitsweep.config.targets import check_target, instantiate_target
from fitsweep.core.checks import check_alphas, check_degrees
from fitsweep.core.errors import InputError
from fitsweep.families.polynomial.family import Polynomial
from fitsweep.families.polynomial.form import Basis, Intercept, PolynomialForm, Scale
from fitsweep.families.protocol import Family
from fitsweep.families.tuned import Tuned
from fitsweep.regression.config import ModelConfig
from fitsweep.sources.source import Source
from fitsweep.sources.table import Table
from fitsweep.study.defaults import build_default_polynomial

Alphas = Annotated[tuple[float, ...], make_validator(check_alphas)]
POLYNOMIAL_FAMILIES = ("polynomial", "auto")
# A single polynomial has these under `grid`, in YAML and in stored settings.
POLYNOMIAL_AXES = ("degrees", "alphas")
# Every other field of ModelConfig is a key under `model`, with the same name and type.
TABLE_MODEL_KEYS = tuple(
    field.name
    for field in fields(ModelConfig)
    if field.name not in ("family", "degrees", "alphas", "form")
)
ENSURE_LIST = BeforeValidator(lambda value: value if isinstance(value, list | None) else [value])


class TuningSettings(StrictSettings):
    """`cv` is the number of folds that select the method's cell in each trial."""

    cv: StrictInt = 5


class MethodSettings(StrictSettings):
    """A family with its grid. `build_family` imports the slow ones lazily."""

    family: str
    tune: TuningSettings | None = None

    def build_family(self, source: Source) -> Family:
        raise NotImplementedError

    def build_tuned_family(self, source: Source) -> Family:
        """Build the family, wrapped in cross-validated tuning if `tune` is set."""
        family = self.build_family(source)
        return Tuned(family, self.tune.cv) if self.tune else family

    def build_model_config(self) -> ModelConfig | None:
        """Return the settings of the table's model, if `fitsweep fit` has this family."""
        return None

    def get_key_suffix(self, argument: str) -> str:
        """Return the key that sets the family's `argument`, relative to the method's key."""
        return "" if argument == "grid" else f".{argument}"


class _BuiltinSettings(MethodSettings):
    def build_model_config(self) -> ModelConfig:
        options = {key: value for key, value in self if key in ("family", *TABLE_MODEL_KEYS)}
        return ModelConfig(**{key: value for key, value in options.items() if value is not None})


_TABLE_MODEL_FIELDS: dict[str, Any] = {
    key: (get_type_hints(ModelConfig)[key] | None, None) for key in TABLE_MODEL_KEYS
}
BuiltinSettings: Any = create_model(
    "BuiltinSettings", __base__=_BuiltinSettings, **_TABLE_MODEL_FIELDS
)


class PolynomialSettings(BuiltinSettings):  # type: ignore[misc]
    """A polynomial grid. For a table, degrees and alphas of None are chosen from the data.

    With the family auto, the table's model is selected among all families, and the grid is only
    reported beside it.
    """

    family: Literal["polynomial", "auto"]
    scale: Scale | None = None
    intercept: Intercept = "free"
    basis: Basis = "monomial"
    degrees: Annotated[tuple[int, ...] | None, make_validator(check_degrees)] = None
    alphas: Annotated[tuple[float, ...] | None, make_validator(check_alphas)] = None

    @model_validator(mode="before")
    @classmethod
    def _check_form(cls, values: Any) -> Any:
        """Unlike pydantic's errors, those of PolynomialForm suggest the closest valid value."""
        if isinstance(values, dict):
            form = {key: values[key] for key in vars(PolynomialForm()) if values.get(key)}
            PolynomialForm(**form)
        return values

    def build_family(self, source: Source) -> Family:
        form = self.scale, self.intercept, self.basis
        if isinstance(source, Table):
            return build_default_polynomial(source, self.degrees, self.alphas, *form)
        if self.degrees is None or self.alphas is None:
            raise InputError(MISSING_VALUE_MESSAGE, "degrees" if self.degrees is None else "alphas")
        return Polynomial(self.degrees, self.alphas, *form)

    def build_model_config(self) -> ModelConfig:
        config = super().build_model_config()
        if self.family == "auto":
            return config
        form = PolynomialForm(self.scale or "minmax", self.intercept, self.basis)
        return replace(config, degrees=self.degrees, alphas=self.alphas, form=form)


class SplineSettings(BuiltinSettings):  # type: ignore[misc]
    knots: Annotated[tuple[int, ...], ENSURE_LIST]
    alphas: Alphas

    def build_family(self, source: Source) -> Family:
        from fitsweep.families.spline.family import Spline

        return Spline(self.knots, self.alphas)


class KernelSettings(BuiltinSettings):  # type: ignore[misc]
    lengths: Annotated[tuple[float, ...], ENSURE_LIST]
    alphas: Alphas
    kernel: Literal["matern", "gaussian"] = "matern"

    def build_family(self, source: Source) -> Family:
        from fitsweep.families.kernel import Kernel

        return Kernel(self.lengths, self.alphas, self.kernel)


class CurveSettings(BuiltinSettings):  # type: ignore[misc]
    """Nonlinear curves: `curves`, or else the single `curve`, which is also a table's model."""

    curves: Annotated[tuple[str, ...] | None, ENSURE_LIST] = None

    @property
    def texts(self) -> tuple[str, ...]:
        if not self.curves and self.curve is None:
            raise InputError(MISSING_VALUE_MESSAGE, "curves")
        return self.curves or (self.curve,)

    def build_family(self, source: Source) -> Family:
        from fitsweep.families.curve import Curve

        return Curve(self.texts, self.start, self.fix, self.bounds, self.by, self.shared)

    def build_model_config(self) -> ModelConfig | None:
        if len(self.texts) > 1:
            return None
        return BuiltinSettings.build_model_config(self.model_copy(update={"curve": self.texts[0]}))

    def get_key_suffix(self, argument: str) -> str:
        keys = {"fixed": "fix", "curve": "curves" if self.curves else "curve"}
        return super().get_key_suffix(keys.get(argument, argument))


class TargetSettings(MethodSettings):
    """A scikit-learn estimator or a `Family`: the extra keys are `_target_` and its arguments."""

    model_config = ConfigDict(extra="allow")
    grid: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _check_target(cls, values: Any) -> Any:
        return check_target(values) if isinstance(values, dict) else values

    @field_validator("grid")
    @classmethod
    def _drop_null_axes(cls, grid: dict[str, Any]) -> dict[str, Any]:
        return {name: values for name, values in grid.items() if values is not None}

    @model_validator(mode="after")
    def _check_duplicate_parameters(self) -> Self:
        for name in self.grid:
            if self.estimator.get(name) is not None:
                raise InputError(
                    f"has a value, which the grid's would override. Set grid.{name} beside it "
                    "instead, or set that to null.",
                    name,
                )
        return self

    @property
    def estimator(self) -> dict[str, Any]:
        return self.model_extra or {}

    def build_family(self, source: Source) -> Family:
        instance = instantiate_target(self.estimator, "estimator")
        if isinstance(instance, Family):
            if self.grid:
                raise InputError(
                    "has a grid, but its _target_ is a family, which has its own axes. Pass "
                    "their values as keys beside _target_.",
                    "grid",
                )
            return instance
        from fitsweep.families.sklearn import Sklearn

        return Sklearn(instance, **instantiate_target(self.grid, "grid"))

    def get_key_suffix(self, argument: str) -> str:
        return {"estimator": "._target_", "grid": ""}.get(argument, f".grid.{argument}")


METHOD_SCHEMAS: dict[str, type[MethodSettings]] = {
    "polynomial": PolynomialSettings,
    "spline": SplineSettings,
    "kernel": KernelSettings,
    "curve": CurveSettings,
    "sklearn": TargetSettings,
}
_FAMILY_BY_KEY = {
    "_target_": "sklearn",
    "knots": "spline",
    "lengths": "kernel",
    "curves": "curve",
    "curve": "curve",
    "degrees": "polynomial",
    "basis": "polynomial",
}


def infer_family(method: dict[str, Any], name: str) -> Any:
    """Return the `family` of `method`; else the one that its keys imply; else its `name`.

    Parameters
    ----------
    method
        An entry of `methods`.
    name
        The key of that entry.
    """
    implied = (family for key, family in _FAMILY_BY_KEY.items() if key in method)
    return method.get("family") or next(implied, name)


class MultiMethodSettings(StrictSettings):
    family: Literal["several"]
    methods: dict[
        str,
        Annotated[
            SerializeAsAny[MethodSettings],
            BeforeValidator(partial(parse_tagged_union, METHOD_SCHEMAS, "family")),
        ],
    ]

    @field_validator("methods", mode="before")
    @classmethod
    def _infer_families(cls, methods: Any) -> Any:
        if not isinstance(methods, dict):
            return methods
        sections = {}
        for name, section in methods.items():
            if not re.fullmatch(r"[^\W\d][\w -]*", str(name)):
                raise InputError(f"has {name!r}. Start a name with a letter, and use no symbols.")
            if isinstance(section, dict):
                section = section | {"family": infer_family(section, name)}
            if section is not None:
                sections[name] = section
        if not sections:
            raise InputError("is empty. Keep at least one method.")
        return sections


MODEL_SCHEMAS: dict[str, type[StrictSettings]] = {
    "auto": PolynomialSettings,
    **METHOD_SCHEMAS,
    "several": MultiMethodSettings,
}
