"""One study's section of the report: its result, figures, tables and provenance."""

import json
import platform
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path, PurePath
from typing import Any

import fitsweep
from fitsweep.core.cells import format_scenario
from fitsweep.core.dependencies import FILES_KEY, HASHES_KEY, STATED_KEY
from fitsweep.figures.catalog import create_grid_charts, create_metric_charts, create_model_charts
from fitsweep.figures.factors import ScenarioGrid
from fitsweep.figures.options import Style
from fitsweep.figures.rendering import render_charts
from fitsweep.report.explorer import render_explorer
from fitsweep.report.glossary import build_glossary
from fitsweep.report.index import StudySection
from fitsweep.report.messages import is_short_equation, summarize_study
from fitsweep.report.page import render_template
from fitsweep.report.tables import build_grid_tables, build_model_tables
from fitsweep.storage.atomic import replace_atomically
from fitsweep.study.findings import Findings

# The first of these that a study has is shown beside its summary.
_MAIN_FIGURES = (
    "model",
    "predicted",
    "factors",
    "methods",
    "double_descent",
    "learning_curve",
    "errors",
)
_LIBRARIES = ("numpy", "scipy", "numba", "pandas", "scikit-learn", "matplotlib")
_MAX_LISTED_VALUES = 250


def build_study_section(
    scenarios: Sequence[Findings],
    settings: Mapping[str, Any],
    figure_directory: Path,
    worker_count: int = 1,
) -> StudySection:
    """Write a study's figures, and render its section.

    Parameters
    ----------
    scenarios
        The findings of each scenario. The figures of a single scenario show the last.
    settings
        The study's resolved settings.
    figure_directory
        It is replaced as a whole, so that no figure of an earlier run remains.
    worker_count
        The maximum number of processes that draw figures.
    """
    findings, study = scenarios[-1], ScenarioGrid.from_findings(scenarios)
    name, inspection = settings["name"], findings.model_inspection
    metric_charts = dict(create_metric_charts(study))
    grid_charts = dict(create_grid_charts(findings, settings["source"]["kind"]))
    with replace_atomically(figure_directory) as directory:
        directory.mkdir()
        charts = dict(create_model_charts(findings)) | metric_charts | grid_charts
        figures = render_charts(charts, Style(**settings["style"]), directory, worker_count)
    summary, model_tables = summarize_study(scenarios), build_model_tables(findings, name)
    summary_html = render_template(
        "report/summary.html",
        model=inspection and inspection.description,
        summary=summary,
        figure=next((figures.pop(stem) for stem in _MAIN_FIGURES if stem in figures), None),
        parameter_table=model_tables.get("parameters"),
        is_short_equation=is_short_equation,
    )
    _, setting_index = study.default.grid.locate_cell(findings.recommendations.iloc[-1])
    headings = {name: "Result"}  # the template adds each heading that it renders
    html = render_template(
        "report/study.html",
        model=inspection and inspection.description,
        summary=summary,
        name=name,
        headings=headings,
        findings=findings,
        figures=figures,
        scenario=format_scenario(findings.metadata.scenario),
        grid_recommendation=study.default.format_setting(setting_index),
        metric_figure_names=list(metric_charts),
        grid_figure_names=list(grid_charts),
        is_model_on_grid=study.default.get_chosen_setting(0) is not None,
        explorer=render_explorer(scenarios),
        model_tables=model_tables,
        grid_tables=build_grid_tables(scenarios, name),
        provenance=format_provenance(settings),
    )
    return StudySection(
        id=name,
        title=settings["title"],
        html=str(html),
        headings=headings,
        summary_html=str(summary_html),
        overview_row=summary.overview_row,
        glossary=build_glossary(findings),
    )


def format_provenance(settings: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Format `settings` and library versions as (label, text), without dates or directories."""
    source = dict(settings["source"])
    digests = {PurePath(path).name: digest for path, digest in source.pop(FILES_KEY, {}).items()}
    if "path" in source:
        source["path"] = PurePath(source["path"]).name
    versions = {"fitsweep": fitsweep.__version__, "Python": platform.python_version()}
    versions |= {name: version(name) for name in _LIBRARIES}
    entries = {
        **settings,
        "source": source,
        "file hashes": digests,
        "versions": ", ".join(f"{name} {number}" for name, number in versions.items()),
    }
    keys = [key for key in entries if key not in ("title", STATED_KEY, HASHES_KEY)]
    return [(key, text) for key in keys if (text := _format_setting(entries[key]))]


def _format_setting(value: Any) -> str:
    if isinstance(value, Mapping):
        return "\n".join(_flatten_settings(value))
    if isinstance(value, list) and len(value) > _MAX_LISTED_VALUES:
        return f"{len(value):,} values, from {value[0]} to {value[-1]}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _flatten_settings(settings: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flatten_settings(value, f"{prefix}{key}.")
        elif value is not None:
            yield f"{prefix}{key}: {_format_setting(value)}"
