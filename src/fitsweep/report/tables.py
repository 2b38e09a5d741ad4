"""The tables of a study's section. Columns keep the names that they have in Python."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
from pandas import DataFrame

from fitsweep.core.cells import Grid
from fitsweep.figures.grid_slices import MODEL, N_TRAIN
from fitsweep.figures.titles import format_oracle_note
from fitsweep.regression.output.curve_messages import format_parameter_table
from fitsweep.regression.output.messages import format_standard_error_notes
from fitsweep.report.messages import get_interval_columns
from fitsweep.report.page_table import PageTable
from fitsweep.storage import layout
from fitsweep.study.columns import EXCESS_MSE, NOISE_VARIANCE
from fitsweep.study.findings import Findings
from fitsweep.study.scenarios import build_method_table, concatenate_scenarios

MAX_LISTED_CELLS = 1200
_MEAN_MSE = "test_mse_mean"
_SUMMARY_COLUMNS = [
    *("test_mse_se", "test_mse_corrected_se", "test_mse_median", "test_mse_q05", "test_mse_q95"),
    *("train_mse_mean", "heavy_tail", "underdetermined", "failed"),
]


def build_model_tables(findings: Findings, study_name: str) -> dict[str, PageTable]:
    """Build the tables of the selected model in `findings`, whose files start with `study_name`."""
    if (inspection := findings.model_inspection) is None:
        return {}
    model, tables = inspection.description, {}

    def add_table(
        name: str, caption: str, rows: DataFrame, result: str, key: str, bold_row: int | None = None
    ) -> None:
        rows = _move_first(rows, result)
        tables[name] = PageTable(f"{study_name}_{name}", caption, rows, [key], 4, bold_row)

    rows = inspection.influential
    caption = "The rows with the largest influence on the fit. Check them for data errors."
    if "x" in rows:
        caption += f" x is {findings.metadata.feature_names[0]}."
        if findings.metadata.date_features:
            timestamps = np.round(rows["x"].to_numpy() * 86_400).astype("datetime64[s]")
            rows = rows.assign(x=np.datetime_as_string(timestamps, unit="auto"))
    add_table("influential_rows", caption, rows, "cooks_distance", "row")
    if model.table:
        rows = DataFrame(map(asdict, model.table)).dropna(axis="columns", how="all")
        notes = format_standard_error_notes(model)
        if "lower" in rows:
            notes.insert(0, "lower and upper are the 95% confidence interval.")
        if "standard_error" not in rows:
            notes = ["Standard errors are not available for this fit."]
        caption = " ".join(["The terms of the equation, at its precision.", *notes])
        rows = rows.rename(columns={"name": "term"})
        add_table("coefficients", caption, rows, "coefficient", "term")
    if model.parameters:
        header, *cells = format_parameter_table(model)
        caption = "The parameters, with profile-likelihood confidence intervals."
        rows, keys = DataFrame(cells, columns=header), header[: header.index("estimate", 1)]
        tables["parameters"] = PageTable(f"{study_name}_parameters", caption, rows, keys)
    if len(model.cv_results) > 1:
        caption = (
            "cv_mse is each candidate's cross-validated MSE, on the same folds. The selection adds "
            "a penalty for complexity. weight is the candidate's share of the final predictions."
        )
        rows = DataFrame(map(asdict, model.cv_results)).sort_values("cv_mse", kind="stable")
        bold_row = int(rows["weight"].argmax()) if rows["weight"].max() == 1 else None
        add_table("cv_results", caption, rows, "cv_mse", "candidate", bold_row)
    if inspection.assessment is not None:
        caption = "ratio is to the test MSE in bold; low and high are its 95% confidence interval."
        add_table(
            "families", caption, inspection.assessment.families, "test_mse", MODEL, bold_row=0
        )
    return tables


def build_grid_tables(scenarios: Sequence[Findings], study_name: str) -> dict[str, PageTable]:
    """Build the tables of the grid over all `scenarios`, whose files start with `study_name`."""
    findings, tables = scenarios[-1], {}
    metadata, grid = findings.metadata, findings.metadata.grid
    factors = list(metadata.scenario)

    def concatenate_tables(attribute: str) -> DataFrame:
        parts = (getattr(scenario, attribute) for scenario in scenarios)
        return concatenate_scenarios((scenario.metadata for scenario in scenarios), parts)

    def add_table(
        name: str, caption: str, rows: DataFrame, results: list[str], details: list[str]
    ) -> None:
        """Order the columns as `results`, the keys, and those of `details` that `rows` has."""
        rows, keys = _add_key_columns(grid, rows)
        if "settings" in keys and name in ("ranking", "metrics"):  # the method identifies a row
            keys, details = keys[:-1], [*details, "settings"]
        rows = rows.filter([*results, *factors, *keys, *details])
        tables[name] = PageTable(f"{study_name}_{name}", caption.strip(), rows, factors + keys)

    caption = (
        "The recommended model at each training size, with the 95% confidence interval of its "
        "mean. doubling_gain is the fraction of that error which doubling N should remove."
    )
    rows, bounds = concatenate_tables("recommendations"), get_interval_columns(findings)
    details = [*bounds, "test_mse_median", "doubling_gain"]
    if findings.model_inspection is not None:
        subject = "oracle-tuned" if grid.shape[1] > 1 else "only"
        caption = (
            f"The grid's {subject} cell at each size, with the 95% confidence interval of its mean."
        )
        # A table's gain from more data is estimated for its own model, by nested cross-validation.
        details.remove("doubling_gain")
    if rows["heavy_tail"].any():
        caption += " A mean that a few seeds dominate has no interval."
    rows[bounds] = rows[bounds].clip(lower=0).mask(rows["heavy_tail"], axis="index")
    add_table("recommendations", caption, rows, [_MEAN_MSE], details)
    if findings.ranking is not None:
        caption = (
            "difference is the mean test MSE minus the best method's, paired by seed; low and high "
            "are its 95% confidence interval. share_lower is the fraction of seeds on which the "
            f"method had the lower error of the two. {format_oracle_note(grid)}"
        )
        rows = concatenate_tables("ranking").assign(versus_best=_describe_significance)
        details = ["versus_best", "difference", "low", "high", "share_lower"]
        add_table("ranking", caption, rows, [_MEAN_MSE], details)
    if factors or set(metadata.metric_names) - {EXCESS_MSE}:
        caption = "The mean of each metric, with its Monte Carlo standard error (se)."
        details = [f"{name}_{kind}" for name in metadata.metric_names for kind in ("mean", "se")]
        details = ["test_mse_se", *details, "oracle_tuned"]
        add_table("metrics", caption, build_method_table(scenarios), [_MEAN_MSE], details)
    if findings.selections is not None:
        caption = "share is the fraction of seeds on which cross-validation selected these values."
        rows, keys = (
            _move_first(concatenate_tables("selections"), "share"),
            [*factors, N_TRAIN, MODEL],
        )
        tables["selections"] = PageTable(f"{study_name}_selections", caption, rows, keys)
    if findings.audit is not None:
        caption = (
            "What each rule selects from the training rows alone, and its test MSE as a multiple "
            "of the oracle-tuned cell's. Not available if a rule fails on any seed."
        )
        rows, keys = concatenate_tables("audit"), [*factors, N_TRAIN, MODEL, "rule"]
        rows = _move_first(rows, "mean_vs_best")
        tables["audit"] = PageTable(f"{study_name}_audit", caption, rows, keys)

    summary, decomposition, scope = (
        concatenate_tables("summary"),
        concatenate_tables("bias_variance"),
        "",
    )
    by_context = summary.groupby(np.arange(len(summary)) // grid.shape[1])[_MEAN_MSE]
    ranks = by_context.rank(method="first", na_option="bottom")
    listed = summary.loc[ranks.nsmallest(MAX_LISTED_CELLS).index.sort_values()]
    if len(listed) < len(summary):
        scope = f" Listed: {len(listed):,} of {len(summary):,} cells, the lowest at each size."
    caption = f"Errors over the seeds.{scope} {layout.SUMMARY} has every cell and more columns."
    add_table("summary", caption, listed, [_MEAN_MSE], _SUMMARY_COLUMNS)
    components = ["variance", "bias2_plus_noise"]
    caption = "Without a fixed true function, only the sum of squared bias and noise is known."
    if decomposition["bias2"].notna().any():
        components = ["bias2", "variance", NOISE_VARIANCE if "noise" in factors else "noise"]
        caption = (
            "The three components estimate the expected test MSE, as test_mse_mean does. Where "
            "heavy_tail is yes, a few seeds dominate both estimates and they can differ widely."
        )
    if decomposition[components].notna().any(axis=None):
        rows = listed.join(decomposition[components])
        add_table("bias_variance", caption + scope, rows, components, [_MEAN_MSE, "heavy_tail"])
    return tables


def _move_first(rows: DataFrame, column: str) -> DataFrame:
    return rows[[column, *rows.columns.drop(column)]]


def _describe_significance(ranking: DataFrame) -> list[str]:
    conditions = {
        "best": ranking["rank"] == 1,
        "not tested": ranking["low"].isna(),
        "not significant": ranking["tied"],
    }
    labels = np.select(list(conditions.values()), list(conditions), "significantly worse")
    return list(map(str, labels))


def _add_key_columns(grid: Grid, rows: DataFrame) -> tuple[DataFrame, list[str]]:
    """Return `rows` and the names of the columns that identify a cell."""
    if len(grid.methods) == 1:
        return rows, grid.columns
    # Several methods share one `settings` column, since their own axes would be mostly empty.
    cells = (grid.locate_cell(row) for row in rows[grid.columns].to_dict("records"))
    labels = [grid.get_cell(*cell).label for cell in cells]
    return rows.assign(settings=labels), [N_TRAIN, MODEL, "settings"]
