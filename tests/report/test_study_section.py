import json
import math
import re
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import compute_polynomial_findings

import fitsweep as fs
from fitsweep.figures.grid_slices import ScoredGrid
from fitsweep.figures.scales import AxisRange
from fitsweep.report import explorer
from fitsweep.report.index import StudySection, render_report
from fitsweep.report.study_section import format_provenance
from fitsweep.report.tables import MAX_LISTED_CELLS, build_grid_tables, build_model_tables
from fitsweep.study.export import write_results


@pytest.mark.slow
def test_section_is_deterministic_and_json_serializable(build_section):
    findings = compute_polynomial_findings(fs.Sine(), [3], [0], [20], 1)
    first, second = build_section(findings), build_section(findings)
    assert StudySection(**json.loads(json.dumps(asdict(first)))) == second


@pytest.mark.slow
def test_table_section_has_headings_in_order(build_section):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"dose": rng.normal(size=60), "site": ["North", "South", "West"] * 20})
    y = 3 * x["dose"] + (x["site"] == "West") + rng.normal(0, 0.1, 60)
    section = build_section(compute_polynomial_findings(fs.Table(x, y), [1], [0], [40], 5))
    assert list(section.headings.values()) == [
        *("Result", "Feature importance and effects", "Other models, and more data"),
        *("Residuals", "Repeated splits", "Tables"),
    ]
    assert all(f'id="{anchor}"' in render_report([section]) for anchor in section.headings)
    assert "North" in section.summary_html, "the baseline level"


def test_presentation_code_names_no_family():
    package = Path(fs.__file__).parent
    for directory in ("figures", "report", "report/templates", "report/assets"):
        for path in (package / directory).glob("*.*"):
            # Matplotlib's opacity keyword is also called alpha.
            text = re.sub(r'alpha=|"alpha":', "", path.read_text(encoding="utf-8"))
            assert not re.search(r"\b(degree\b|alpha\b|polynomial)", text), path


def test_provenance_has_hash_and_no_directory():
    path = "/home/me/cars.csv"
    source = {"kind": "table", "path": path, "files": {path: "ab12"}, "read": {"sheet": 2}}
    settings = {"source": source, "seeds": list(range(5000)), "hashes": {path: []}}
    shown = dict(format_provenance(settings))
    assert shown["source"] == "kind: table\npath: cars.csv\nread.sheet: 2"
    assert shown["file hashes"] == "cars.csv: ab12"
    assert shown["seeds"] == "5,000 values, from 0 to 4999"
    assert f"numpy {np.__version__}" in shown["versions"]
    assert "home" not in str(shown)


@pytest.mark.slow
def test_displayed_coefficients_reproduce_fit_to_years():
    year = np.arange(1990.0, 2021)
    y = 4 + ((year - 2005) / 10) ** 3 + np.random.default_rng(0).normal(0, 0.05, 31)
    findings = compute_polynomial_findings(
        fs.Table(pd.DataFrame({"year": year}), y), [3], [0], [20], 2
    )
    table = build_model_tables(findings, "s")["coefficients"]
    shown = re.findall(r"<tr><td>(.*?)<td class=text>(.*?)<td>", table.render_body())
    terms = [term.replace("^", "**") if "year" in term else "1" for _, term in shown]
    total = sum(float(c) * eval(t, {"year": year}) for (c, _), t in zip(shown, terms, strict=True))
    np.testing.assert_allclose(total, np.polynomial.Polynomial.fit(year, y, 3)(year), atol=1e-2)


@pytest.mark.slow
def test_dates_are_formatted_as_dates():
    days = np.datetime64("2020-01-01") + 60 * np.arange(30)
    table = fs.Table(pd.DataFrame({"day": days}), np.random.default_rng(0).normal(size=30))
    findings = compute_polynomial_findings(table, [1], [0], [15], 4)
    ticks = explorer.build_explorer_data([findings])["curves"][0]["x"]["ticks"]
    left, right = findings.curves.x[[0, -1]]
    assert len(ticks) > 1
    for fraction, year in ticks:
        day = np.datetime64(year, "D").astype(int)
        assert left + fraction * (right - left) == pytest.approx(day, abs=1)
    rows = build_model_tables(findings, "s")["influential_rows"].frame
    assert set(rows["x"]) <= set(map(str, days))


@pytest.mark.slow
def test_large_grid_gives_bounded_page_with_recommended_cell():
    alphas = np.geomspace(1e-8, 10, 100).tolist()
    findings = compute_polynomial_findings(fs.Sine(n_test=20), range(10), alphas, range(12, 32), 2)
    recommended, data = findings.recommendations.iloc[-1], explorer.build_explorer_data([findings])
    (method,), (size_axis,) = data["methods"], data["contextAxes"]
    pairs = zip(method["axes"], method["referenceCells"][-1], strict=True)
    labels = [size_axis["labels"][-1], *(axis["labels"][index] for axis, index in pairs)]
    cell = recommended[["n_train", "degree", "alpha"]].tolist()
    assert list(map(float, labels)) == pytest.approx(cell, rel=1e-5)
    html = explorer.render_explorer([findings])
    assert len(html) < 2_000_000
    assert "of the 20,000 cells" in html
    summary = build_grid_tables([findings], "s")["summary"]
    assert len(summary.frame) == MAX_LISTED_CELLS
    assert "of 20,000 cells" in summary.caption
    lowest = summary.frame.groupby("n_train")["test_mse_mean"].min()
    assert lowest.equals(findings.summary.groupby("n_train")["test_mse_mean"].min())


@given(st.floats())
def test_encoded_coordinate_is_within_half_a_step(fraction):
    high, low = map(
        explorer.ALPHABET.index, explorer.encode_coordinates([fraction], AxisRange(0, 1))
    )
    position = (64 * high + low) / explorer.CODES_PER_CHART - 1
    if math.isnan(fraction):
        assert position > 2
    else:
        assert position == pytest.approx(
            min(max(fraction, -1), 2), abs=0.501 / explorer.CODES_PER_CHART
        )


@pytest.mark.slow
def test_local_level_model_is_off_the_grid(drag, replace_description, build_section):
    assert ScoredGrid.from_findings(drag).get_chosen_setting(0) is not None
    html = build_section(replace_description(drag, carried_along="speed")).html
    assert "The selected model is not on this grid." in html
    assert "(selected model)" not in html


@pytest.mark.slow
def test_ranking_table_states_significance_and_oracle_tuning(methods):
    table = build_grid_tables([methods], "s")["ranking"]
    ranking, labels = methods.ranking, table.frame["versus_best"]
    assert (labels == "best").equals(ranking["rank"] == 1)
    assert (labels == "significantly worse").equals(ranking["low"] > 0)
    assert "spline and neighbours are oracle-tuned" in table.caption


@pytest.mark.slow
def test_table_page_names_the_cell_that_metrics_json_labels_as_the_grids(
    drag, drag_section, tmp_path
):
    write_results(tmp_path, [drag], {"model": {"family": "polynomial"}})
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert "grid's" in metrics["note"]
    assert (
        f"<strong>degree {metrics['degree']} with alpha {metrics['alpha']:g}<" in drag_section.html
    )
    assert f"{metrics['test_mse']:.4g}." in drag_section.html
