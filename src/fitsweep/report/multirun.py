"""The summary of `fitsweep run -m`: a CSV table, a page and the text for the terminal."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from fitsweep.core.cells import Grid, format_scenario
from fitsweep.core.formatting import format_count, format_number
from fitsweep.figures.comparison_plots import create_runs_chart, select_comparison_rows
from fitsweep.figures.grid_slices import MODEL, N_TRAIN, ScoredGrid, find_min_index
from fitsweep.figures.options import Style
from fitsweep.figures.rendering import render_charts
from fitsweep.report.glossary import build_glossary
from fitsweep.report.page import Section, render_page, render_template
from fitsweep.report.page_table import Link, PageTable
from fitsweep.storage import layout
from fitsweep.storage.atomic import write_text
from fitsweep.study.export import write_table
from fitsweep.study.findings import Findings

_MEAN_MSE = "test_mse_mean"


@dataclass(frozen=True)
class CompletedRun:
    """One run of a multirun.

    Parameters
    ----------
    directory
        The name of its output directory.
    label, overrides
        The overrides that distinguish it from the other runs, as text and as values.
    source
        Its resolved `source` settings, which define its data-generating process.
    scenarios
        The findings of each of its scenarios.
    """

    directory: str
    label: str
    overrides: Mapping[str, Any]
    source: Mapping[str, Any]
    scenarios: Sequence[Findings]


def write_multirun_report(
    settings: Mapping[str, Any], runs: Sequence[CompletedRun], output_directory: Path
) -> str:
    """Write `sweep.csv` and the page that compares the runs, and return the terminal's text.

    Parameters
    ----------
    settings
        The resolved settings of the first run, for the title and the style.
    runs
        The runs, in order.
    output_directory
        The parent of the runs' directories.
    """
    rows: list[dict[str, Any]] = []
    labels: list[str] = []
    for run in runs:
        for findings in run.scenarios:
            label = f"{run.label} {format_scenario(findings.metadata.scenario)}".strip()
            rows += _build_run_rows(run, findings)
            labels += [label] * (len(rows) - len(labels))
    table = pd.DataFrame(rows)
    metadata = [findings.metadata for run in runs for findings in run.scenarios]
    methods = tuple(method for entry in metadata for method in entry.grid.methods)
    write_table(output_directory / "sweep.csv", table, Grid((), methods))

    # Each scenario of a run is charted as a run of its own.
    table = table.assign(label=labels, directory=table["run"], run=table["run"] + labels)
    is_comparable = _has_single_process(runs)
    chart, compared = create_runs_chart(table, is_comparable), select_comparison_rows(table)
    best_index = find_min_index(compared[_MEAN_MSE].to_numpy()) if is_comparable else None
    style, all_rows = Style(**settings["style"]), _select_display_columns(table)
    figures = render_charts({"sweep": chart}, style, output_directory / layout.FIGURES)
    caption = "Each run's model, linked to its report."
    if is_comparable:
        caption += " The best is in bold."
    html = render_template(
        "report/multirun.html",
        figure=figures["sweep"],
        glossary=dict(entry for run in runs for entry in build_glossary(run.scenarios[-1]).items()),
        run_table=PageTable(
            "runs", caption, _select_display_columns(compared), ["run"], highlighted_row=best_index
        ),
        size_table=PageTable("sizes", "The model of each run at each size.", all_rows, ["run"]),
    )
    subtitle = f"A sweep of {format_count(len(runs), 'run')}"
    page = render_page(settings["title"], [Section("sweep", "The runs", html)], subtitle)
    write_text(output_directory / layout.PAGE, page)
    text = all_rows[["run", N_TRAIN, MODEL, _MEAN_MSE]].to_string(
        index=False, float_format=format_number, na_rep=format_number(None)
    )
    return f"{text}\n\n{chart.title}."


def _has_single_process(runs: Sequence[CompletedRun]) -> bool:
    """Return whether all `runs` and scenarios predict the same data, so that one is the best."""
    metadata = [findings.metadata for run in runs for findings in run.scenarios]
    if len({(m.target_name, m.n_rows, format_scenario(m.scenario)) for m in metadata}) > 1:
        return False
    # Runs on one table may differ in their features and splits.
    keys = ("path", "read", "where") if metadata[0].n_rows else runs[0].source.keys() - {"n_test"}
    return all(run.source.get(key) == runs[0].source.get(key) for run in runs for key in keys)


def _build_run_rows(run: CompletedRun, findings: Findings) -> list[dict[str, Any]]:
    overrides = {key: v if type(v) in (int, float) else str(v) for key, v in run.overrides.items()}
    # The override `model` names a config file, whereas the column `model` names a method.
    new_names = {key: f"recommended_{key}" for key in overrides}
    results = _build_result_table(findings).rename(columns=new_names)
    keys = {"run": run.directory, **overrides, **findings.metadata.scenario}
    return [keys | row for row in results.to_dict("records")]


def _build_result_table(findings: Findings) -> pd.DataFrame:
    """Return the recommendations, or the selected model in their columns. `answer` names each."""
    recommendations, inspection = findings.recommendations, findings.model_inspection
    if inspection is None:
        scored_grid = ScoredGrid.from_findings(findings)
        cells = scored_grid.slice_over_sizes().cells
        return recommendations.assign(answer=[scored_grid.format_setting(s) for _, s in cells])
    model, nested_cv = inspection.description, inspection.assessment
    errors: list[Any] = [model.loo_mse, model.baseline_mse]
    values = asdict(model) | {
        N_TRAIN: model.rows_used,
        _MEAN_MSE: model.loo_mse,
        "underdetermined": float(bool(model.underdetermined)),
        "beats_mean": None if None in errors else errors[0] < errors[1],
        "doubling_gain": nested_cv and nested_cv.gain,
        "note": " ".join(model.alarms + model.cautions),
    }
    row = {key: math.nan if values.get(key) is None else values[key] for key in recommendations}
    return pd.DataFrame([row | {"answer": model.label}])


def _select_display_columns(table: pd.DataFrame) -> pd.DataFrame:
    urls = (quote(f"{directory}/{layout.PAGE}") for directory in table["directory"])
    links = list(map(Link, table["label"], urls))
    return table.assign(run=links, model=table["answer"])[[_MEAN_MSE, "run", MODEL, N_TRAIN]]
