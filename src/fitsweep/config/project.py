"""Resolution of a project's studies, from its files and overrides to settings and a plan."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from fitsweep.config.composition import GROUPS, ComposedConfig, ConfigDirectory, read_yaml
from fitsweep.config.interpolation import (
    Interpolations,
    replay_interpolations,
    resolve_interpolations,
)
from fitsweep.config.models import POLYNOMIAL_AXES, POLYNOMIAL_FAMILIES
from fitsweep.config.normalization import normalize_model
from fitsweep.config.overrides import OverrideLayer, flatten_keys
from fitsweep.config.schema import (
    MISSING_VALUE_MESSAGE,
    StrictSettings,
    make_dataclass_validator,
    parse_settings,
)
from fitsweep.config.study import StudySettings
from fitsweep.core.dependencies import Settings
from fitsweep.core.errors import InputError
from fitsweep.figures.options import Style
from fitsweep.storage import layout
from fitsweep.study.audit import describe_missing_rules, has_selection_rules
from fitsweep.study.plan import Plan

_DERIVED_KEYS = {"name", "source.flexible", "source.curve_columns"}


class ProjectParams(StrictSettings):
    """The schema of params.yaml."""

    seeds: Any = 1000
    studies: dict[str, dict[str, Any] | None]
    workers: Any = "auto"
    scheduler: str | None = None
    readme_figures: tuple[str, ...] = ()


class ReportSettings(StrictSettings):
    """The keys that change the report but no result."""

    title: str | None = None
    style: Annotated[Style, make_dataclass_validator(Style)]


@dataclass(frozen=True)
class ResolvedStudy:
    """A study that is ready to run.

    Parameters
    ----------
    stated
        The settings as the files and overrides give them.
    study
        The same, with a table's defaults filled in.
    report
        The title and style.
    plans
        The source, families, sizes and seeds of each scenario.
    notes
        Messages about settings that other settings override.
    interpolations
        The values that were substituted for ${...}.
    """

    stated: StudySettings
    study: StudySettings
    report: ReportSettings
    plans: list[Plan]
    notes: list[str]
    interpolations: Interpolations

    def to_record(self) -> Settings:
        """Return the content of data/config/NAME.json."""
        name, style = self.study.name, self.report.model_dump(mode="json")["style"]
        title = self.report.title or name
        return {"name": name, "title": title, **self.study.to_record(), "style": style}


class Project:
    """The conf/ and params.yaml in the directory `root`."""

    def __init__(self, root: Path) -> None:
        self.conf = ConfigDirectory(root)

    @cached_property
    def params(self) -> ProjectParams:
        values = read_yaml(self.conf.root, layout.PARAMS)
        try:
            return parse_settings(ProjectParams, values)
        except InputError as error:
            raise InputError(f"{layout.PARAMS}: {error}") from error

    @property
    def study_files(self) -> list[str]:
        """The names of the files in the project's own conf/study/."""
        return sorted(file.stem for file in (self.conf.root / layout.CONF).glob("study/*.yaml"))

    def load_stated_settings(self, study: str, interpolations: Interpolations) -> StudySettings:
        """Compose `study` with recorded `interpolations`, reading no data and running no code."""
        if study not in self.study_files:
            raise InputError(f"conf/study/{study}.yaml does not exist.")
        with self._compose_layers(study, []) as (values, layers):
            return _parse_study(replay_interpolations(values, interpolations), layers, study)[0]

    def resolve_study(
        self, study: str | None, overrides: Sequence[OverrideLayer] = (), name: str = ""
    ) -> ResolvedStudy:
        """Compose, validate and build a study.

        Parameters
        ----------
        study
            A file of conf/study/, or None if `overrides` define the source.
        overrides
            Applied after the study's entry in params.yaml.
        name
            The name of the study if `study` is None.
        """
        with self._compose_layers(study, overrides) as (unresolved, layers):
            values, interpolations = resolve_interpolations(unresolved)
            stated, notes = _parse_study(values, layers, study or name)
            report = _parse_report_settings(values)
            source = stated.build_source()
            settings = stated.fill_table_defaults(source)
            plans = settings.build_plans(source)
        if stated.audit and not has_selection_rules(plans[0]):
            notes.append(f"The audit is skipped: {describe_missing_rules(plans[0])}.")
        for layer in layers:
            notes += [
                f"factors.{factor} overrides {key} of {layer.origin}."
                for key in layer.values
                if key.startswith("source.") and (factor := key.split(".")[-1]) in stated.factors
            ]
        if study:
            file, entry = layers[:2]
            overridden = [key for key in entry.values if key in file.values.keys() - GROUPS]
            notes += [f"{entry.origin} overrides {key} of {file.origin}." for key in overridden]
        return ResolvedStudy(stated, settings, report, plans, notes, interpolations)

    def load_default_report_settings(self) -> ReportSettings:
        """Return the settings of the report's sections that belong to no study."""
        with self._compose_layers(None, []) as (values, _):
            return _parse_report_settings(resolve_interpolations({"style": values["style"]})[0])

    @contextmanager
    def _compose_layers(
        self, study: str | None, overrides: Sequence[OverrideLayer]
    ) -> Iterator[tuple[dict[str, Any], list[OverrideLayer]]]:
        """Yield the unresolved values and their layers. Errors gain the origin of their key."""
        file_layers = [self.conf.read_layer(f"study/{study}")] if study else []
        if study:
            origin, entry = f"{layout.PARAMS}, studies.{study}", self.params.studies.get(study)
            overrides = [OverrideLayer.from_mappings(origin, entry or {}), *overrides]
        composed, layers = self.conf.compose_study(study, overrides), [*file_layers, *overrides]
        if study and composed.values.get("seeds") is None:
            composed.values["seeds"] = self.params.seeds
        try:
            yield composed.values, layers
        except InputError as error:
            raise self._add_origin(error, composed, layers) from error

    def _add_origin(
        self, error: InputError, composed: ComposedConfig, layers: list[OverrideLayer]
    ) -> InputError:
        default_layers = [
            self.conf.read_layer("config"),
            *(self.conf.read_layer(name, key) for key, name in composed.group_files.items()),
            OverrideLayer.from_mappings(str(layout.PARAMS), {"seeds": None}),
        ]
        key = error.key and _get_yaml_key(error.key, composed.values, layers)
        candidates = [*default_layers * (error.problem != MISSING_VALUE_MESSAGE), *layers]
        matches = [layer for layer in candidates if key and layer.has_key(key)]
        if key and key.startswith("methods."):
            matches = matches or [x for x in layers if x.has_key(key.rpartition(".")[0])]
        # A missing key, or an error in a table, is attributed to the study's file.
        matches = matches or [layer for layer in layers if layer.origin.endswith(".yaml")]
        message = str(InputError(error.problem, key))
        return InputError(f"{matches[-1].origin}: {message}" if matches else message)


def find_current_project() -> Project:
    """Return the project in the working directory, or else the one that fitsweep ships."""
    exists = layout.PARAMS.is_file() and (layout.CONF / "source/table.yaml").is_file()
    return Project(Path() if exists else layout.get_template_directory())


def _parse_study(
    values: dict[str, Any], layers: Sequence[OverrideLayer], name: str
) -> tuple[StudySettings, list[str]]:
    notes = normalize_model(values, layers)
    if derived := [key for key, _ in flatten_keys(values) if key in _DERIVED_KEYS]:
        raise InputError("is not a known key: it is derived from others. Remove it.", derived[0])
    keys = {key: value for key, value in values.items() if key not in ReportSettings.model_fields}
    return parse_settings(StudySettings, {"name": name, **keys}).fill_derived_keys(), notes


def _parse_report_settings(values: dict[str, Any]) -> ReportSettings:
    keys = {key: values.get(key) for key in ReportSettings.model_fields}
    return parse_settings(ReportSettings, keys)


def _get_yaml_key(key: str, values: dict[str, Any], layers: Sequence[OverrideLayer]) -> str:
    """Map a normalized key back to the key that the user wrote."""
    section, _, name = key.partition(".")
    if section == "model" and name in POLYNOMIAL_AXES:
        is_polynomial = values["model"].get("family", "polynomial") in POLYNOMIAL_FAMILIES
        if is_polynomial and not any(layer.has_key(key) for layer in layers):
            return f"grid.{name}"
    return key.replace("model.methods", "methods", 1)
