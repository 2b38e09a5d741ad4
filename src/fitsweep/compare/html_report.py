"""A comparison as one HTML file."""

from dataclasses import replace
from pathlib import Path

from pandas import DataFrame

from fitsweep.compare import messages, table_rows
from fitsweep.compare.plots import create_comparison_charts
from fitsweep.compare.records import Comparison, StudyComparison
from fitsweep.compare.significance import CELL_CONFIDENCE_LEVEL
from fitsweep.core.cells import format_scenario
from fitsweep.core.errors import InputError
from fitsweep.figures.grid_slices import subsample_indices
from fitsweep.figures.options import Style
from fitsweep.figures.rendering import render_charts
from fitsweep.report.page import Section, render_page, render_template
from fitsweep.report.page_table import PageTable
from fitsweep.storage.atomic import write_text

# A study's name cannot contain a colon. This anchor also identifies a file as a comparison page.
_OVERVIEW_ID = "fitsweep:comparison"
_MAX_SCENARIOS = 6  # with figures
_CELL_CAPTION = (
    "The cells that changed. ratio is the test MSE after, divided by that before; low and high are "
    f"its {CELL_CONFIDENCE_LEVEL:.0%} confidence interval."
)


def write_comparison_page(comparison: Comparison, path: Path) -> None:
    """Write `comparison` to `path`, which must be new or hold an earlier comparison page."""
    if path.exists() and not _is_comparison_page(path):
        raise InputError(
            f"--html is {path}, which exists and is not a page that fitsweep compare wrote. Name "
            "another file."
        )
    overview = render_template(
        "compare/overview.html",
        sentences=messages.format_summary(comparison),
        is_passing=not (
            messages.format_regressions(comparison) or messages.format_stale_remedy(comparison)
        ),
    )
    sections = [
        Section(_OVERVIEW_ID, "Summary", overview),
        *map(_render_study_section, comparison.changed_studies),
    ]
    write_text(path, render_page("What changed", sections, messages.format_title(comparison)))


def _is_comparison_page(path: Path) -> bool:
    content = path.read_bytes() if path.is_file() else b""
    return content.startswith(b"<!doctype html>") and f'id="{_OVERVIEW_ID}"'.encode() in content


def _render_study_section(study: StudyComparison) -> Section:
    scenarios = study.split_by_scenario()
    shown = [scenarios[index] for index in subsample_indices(len(scenarios), _MAX_SCENARIOS)]
    charts = [
        replace(chart, title=f"At {format_scenario(scenario)}: {chart.title}")
        if scenario
        else chart
        for scenario, comparison in shown
        for chart in create_comparison_charts(comparison)
    ]
    changed_cells = _list_changed_cells(study)
    keys = changed_cells.loc[:, "verdict":"mean before"].columns[1:-1] if len(changed_cells) else []
    html = render_template(
        "compare/study.html",
        details=list(messages.format_details(study)),
        tables=table_rows.build_verdict_tables(study),
        footnote=table_rows.format_footnote([study]),
        figures=render_charts({str(i): chart for i, chart in enumerate(charts)}, Style()).values(),
        scenario_count=len(scenarios),
        shown_count=len(shown),
        cell_table=PageTable(f"{study.name}-cells", _CELL_CAPTION, changed_cells, keys),
    )
    return Section(study.name, f"{study.name}: {study.verdict}", html)


def _list_changed_cells(study: StudyComparison) -> DataFrame:
    has_multiple_methods = table_rows.has_multiple_methods(study)
    return DataFrame(
        {
            "ratio": change.ratio,
            "verdict": table_rows.format_outcome(pair),
            **pair.scenario,
            "N": pair.n_train,
            **({"model": pair.scores[1].cell.method} if has_multiple_methods else {}),
            **pair.scores[1].cell.values,
            "mean before": pair.scores[0].test_mse_mean,
            "mean after": pair.scores[1].test_mse_mean,
            "ratio low": change.low,
            "ratio high": change.high,
            "ratio of": change.measure,
        }
        for pair in study.cells
        if (change := pair.change) and not change.is_identical
    )
