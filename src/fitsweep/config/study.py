"""A study's validated settings, which determine its results, and the plan built from them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    SerializeAsAny,
    StrictBool,
    field_validator,
    model_validator,
)

from fitsweep.config.models import (
    ENSURE_LIST,
    MODEL_SCHEMAS,
    POLYNOMIAL_AXES,
    POLYNOMIAL_FAMILIES,
    TABLE_MODEL_KEYS,
    CurveSettings,
    MethodSettings,
    MultiMethodSettings,
    PolynomialSettings,
    TargetSettings,
)
from fitsweep.config.schema import (
    MISSING_VALUE_MESSAGE,
    StrictSettings,
    make_validator,
    parse_settings,
    parse_tagged_union,
)
from fitsweep.config.settings_file import LITERAL_DIGEST_KEY, SETTINGS_FORMAT, add_literal_digest
from fitsweep.config.sources import SOURCE_SCHEMAS, SourceSettings, TableFileSettings, TableSettings
from fitsweep.config.targets import (
    Target,
    encode_arguments,
    instantiate_function,
    instantiate_target,
)
from fitsweep.core.checks import check_n_train, check_number, check_seeds
from fitsweep.core.dependencies import FILES_KEY, Settings
from fitsweep.core.errors import InputError
from fitsweep.families.protocol import Family
from fitsweep.regression.config import ModelConfig
from fitsweep.sources.source import Source
from fitsweep.sources.table import Table
from fitsweep.storage import layout
from fitsweep.study.defaults import select_seed_count, select_train_sizes
from fitsweep.study.plan import Plan, make_plans
from fitsweep.tables.dataset import Dataset

# These keys are stored inside a section that the dvc.yaml of every version tracks.
_TRACKING_SECTIONS = {"factors": "source", "metrics": "model"}


def _normalize_seeds(seeds: Any) -> int | tuple[int, ...]:
    numbers = check_seeds(seeds)
    return numbers if isinstance(seeds, list) else len(numbers)


class GridSettings(StrictSettings):
    """For a table, an `n_train` of None is chosen from the data."""

    n_train: Annotated[tuple[int, ...] | None, make_validator(check_n_train)] = None

    # `normalize_model` has moved these to the model. They are declared for the suggestions.
    degrees: None = None
    alphas: None = None


class StudySettings(StrictSettings):
    """The normalized keys of a study. docs/configuration.md describes each."""

    name: str
    source: Annotated[
        SerializeAsAny[SourceSettings],
        BeforeValidator(partial(parse_tagged_union, SOURCE_SCHEMAS, "kind")),
    ]
    seeds: Annotated[int | tuple[int, ...] | None, make_validator(_normalize_seeds)] = None
    grid: GridSettings
    model: Annotated[
        SerializeAsAny[StrictSettings],
        BeforeValidator(partial(parse_tagged_union, MODEL_SCHEMAS, "family")),
    ]
    tolerance: Annotated[
        float, make_validator(lambda value: check_number(value, "tolerance", 0, 100))
    ]
    audit: StrictBool
    factors: dict[str, Annotated[list[Any], ENSURE_LIST]] = Field(default_factory=dict)
    metrics: dict[str, Target] = Field(default_factory=dict)

    @field_validator("factors", "metrics", mode="before")
    @classmethod
    def _drop_null_entries(cls, section: Any) -> Any:
        if not isinstance(section, dict):
            return {} if section is None else section
        return encode_arguments({key: value for key, value in section.items() if value is not None})

    @model_validator(mode="after")
    def _check_table_model_keys(self) -> Self:
        if getattr(self.model, "family", None) == "auto" and not self.source.is_table:
            raise InputError(
                f"is auto, which selects the model of a table, but the source is {self.source.kind}"
                ". Name a family, or compare several under methods.",
                "model",
            )
        with self._translate_error_keys():
            has_table_model = self.build_model_config() is not None
        for name, method in self.methods.items():
            keys = [key for key, value in method if key in TABLE_MODEL_KEYS and value is not None]
            if isinstance(method, CurveSettings):  # the family uses the others itself
                keys = [key for key in keys if key == "outliers"]
            if keys and not has_table_model and not isinstance(method, TargetSettings):
                raise InputError(
                    "applies to the model of a table, which needs a table as the source and a "
                    "single model. Remove it.",
                    f"{'model' if method is self.model else f'methods.{name}'}.{keys[0]}",
                )
        return self

    @property
    def methods(self) -> dict[str, MethodSettings]:
        if isinstance(model := self.model, MultiMethodSettings):
            return model.methods
        assert isinstance(model, MethodSettings)
        return {"polynomial" if model.family == "auto" else model.family: model}

    def fill_derived_keys(self) -> "StudySettings":
        """Fill how a table is read from the model, and the default model.scale from the source."""
        source, model = self.source, self.model
        if isinstance(source, TableFileSettings):
            flexible = any(method.family != "polynomial" for method in self.methods.values())
            source = source.model_copy(update={"flexible": flexible})
            if isinstance(model, CurveSettings):
                with self._translate_error_keys():
                    update = {"curve_columns": (model.texts[0], model.by)}
                source = source.model_copy(update=update)
        if isinstance(model, PolynomialSettings) and model.scale is None:
            model = model.model_copy(update={"scale": "minmax" if source.is_table else "none"})
        return self.model_copy(update={"source": source, "model": model})

    def fill_table_defaults(self, source: Source) -> "StudySettings":
        """Choose `seeds` and `grid.n_train` from the data, if they are None and it is a table."""
        seeds, sizes = self.seeds, self.grid.n_train
        if isinstance(source, Table) and (seeds is None or sizes is None):
            with self._translate_error_keys():
                families = self._build_families(source)
                seeds = seeds or select_seed_count(source, families)
                sizes = sizes or tuple(select_train_sizes(source, families, check_seeds(seeds)))
        grid = self.grid.model_copy(update={"n_train": sizes})
        return self.model_copy(update={"seeds": seeds, "grid": grid})

    def to_record(self) -> Settings:
        """Return the stored form, whose `source`, `grid` and `model` the stages track."""
        record = self.model_dump(mode="json")
        model = record["model"]
        if not record["source"].get("curve_columns"):
            record["source"].pop("curve_columns", None)
        for method in model["methods"].values() if "methods" in model else [model]:
            for key in ("tune", *(() if "_target_" in method else TABLE_MODEL_KEYS)):
                if method[key] is None:
                    del method[key]
        is_polynomial = model["family"] in POLYNOMIAL_FAMILIES
        axes = {key: model.pop(key) if is_polynomial else None for key in POLYNOMIAL_AXES}
        record["grid"] = axes | {"n_train": record["grid"]["n_train"]}
        for key, section in _TRACKING_SECTIONS.items():
            if values := record.pop(key):
                record[section][key] = values
        return record | {key: add_literal_digest(record[key]) for key in ("source", "model")}

    def build_model_config(self) -> ModelConfig | None:
        """Return the settings of the model that is fitted to all of a table's rows, if any."""
        if self.source.is_table and isinstance(self.model, MethodSettings):
            return self.model.build_model_config()
        return None

    def build_source(self, stored_table: Dataset | None = None) -> Source:
        """Build the source. A table's file is read only if `stored_table` is None."""
        if isinstance(self.source, TableSettings) and stored_table is not None:
            return Table.from_dataset(stored_table, self.source.test_fraction)
        try:
            return self.source.build_source()
        except InputError as error:
            raise error.prefix_key("model" if error.key == "curve" else "source") from error

    def build_plans(self, source: Source) -> list[Plan]:
        """Build the plan of each scenario."""
        factors = instantiate_target(self.factors, "factors") if self.factors else None
        metrics = {k: instantiate_function(v, f"metrics.{k}") for k, v in self.metrics.items()}
        with self._translate_error_keys():
            families = self._build_families(source)
            if self.grid.n_train is None:
                raise InputError(MISSING_VALUE_MESSAGE, "n_train")
            return make_plans(source, families, self.grid.n_train, self.seeds, factors, metrics)

    def _build_families(self, source: Source) -> dict[str, Family]:
        families = {}
        for name, method in self.methods.items():
            try:
                families[name] = method.build_tuned_family(source)
            except InputError as error:
                raise (error.prefix_key(name) if len(self.methods) > 1 else error) from None
        return families

    @contextmanager
    def _translate_error_keys(self) -> Iterator[None]:
        """Replace the Python argument that an error names by the key that sets it."""
        try:
            yield
        except InputError as error:
            raise InputError(error.problem, error.key and self._get_key(error.key)) from error

    def _get_key(self, argument: str) -> str:
        if argument.partition(".")[0] in ("seeds", "source", "factors", "metrics"):
            return argument
        if argument in ("draw", "truth", "setup", "function"):
            return f"source.{argument}"
        if argument == "n_train":
            return "grid.n_train"
        if isinstance(self.model, PolynomialSettings) and argument == "grid":
            return argument
        if isinstance(self.model, MethodSettings):
            return f"model{_get_key_suffix(self.model, argument)}"
        # Errors have the method's name as a prefix only if there are several.
        prefix = "" if len(self.methods) > 1 else f"{next(iter(self.methods))}."
        name, _, argument = (prefix + argument).partition(".")
        if name not in self.methods:
            return "methods"
        return f"methods.{name}{_get_key_suffix(self.methods[name], argument)}"


def _get_key_suffix(method: MethodSettings, argument: str) -> str:
    return ".tune.cv" if method.tune and argument == "cv" else method.get_key_suffix(argument)


def load_study(name: str) -> StudySettings:
    """Load the settings that the configure stage wrote. This inverts `to_record`.

    Parameters
    ----------
    name
        The name of the study.
    """
    record = SETTINGS_FORMAT.read(layout.get_study_files(name).settings)
    source, grid, model = record["source"], record["grid"], record["model"]
    source.pop(FILES_KEY, None)
    for section in (source, model):
        section.pop(LITERAL_DIGEST_KEY, None)
    record |= {key: record[section].pop(key, None) for key, section in _TRACKING_SECTIONS.items()}
    if model["family"] in POLYNOMIAL_FAMILIES:
        model |= {key: grid.pop(key) for key in POLYNOMIAL_AXES}
    return parse_settings(
        StudySettings, {key: record.get(key) for key in StudySettings.model_fields}
    )
