# ruff: noqa: F811
"""The report in Chromium and Firefox, at desktop and phone sizes."""

import io
import re
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from browser import (  # noqa: F401
    chromium,
    evaluate_each,
    firefox,
    has_horizontal_overflow,
    is_in_viewport,
    open_in_browser,
    open_page,
    wait_until,
)
from studies import compute_polynomial_findings

import fitsweep as fs
from fitsweep.figures.options import Style
from fitsweep.regression.output.messages import format_cv_error
from fitsweep.report.index import render_report
from fitsweep.report.multirun import CompletedRun, write_multirun_report
from fitsweep.report.page import Section, render_page

HOSTILE_NAME = "</script><img src=x onerror=alert(1)>${a}温度"
pytestmark = pytest.mark.browser
# Whether the text of the cell `e` is partly outside its table's container, and not faded.
IS_SILENTLY_CLIPPED = """e.checkVisibility() && !e.matches(".clipped") && ((cell, box) =>
    [box.left, box.right].some((edge) => cell.left + 14 < edge && edge < cell.right - 14)
)(e.getBoundingClientRect(), e.closest(".scroll").getBoundingClientRect())"""
# Whether the element `e` is the topmost one at its own centre.
IS_UNCOVERED = """(r => e.contains(document.elementFromPoint(r.x + r.width / 2, r.y + r.height / 2))
)(e.getBoundingClientRect())"""


@pytest.fixture(scope="module")
def sine_section(sine, build_section):
    return build_section(sine, "sine", "Overfitting a sine")


@pytest.fixture(scope="module")
def methods_section(methods, build_section):
    return build_section(methods, "methods", "Three methods on the same samples")


def test_table_result_is_on_first_screen(drag, drag_section, write_report, open_in_browser):
    page, model = open_in_browser(write_report(drag_section)), drag.model_inspection.description
    assert is_in_viewport(page, ".summary :is(.result > p, .result > pre, img)")
    (text,) = evaluate_each(page, ".summary .result")
    assert model.equation in text
    assert format_cv_error(model) in text
    assert drag.model_inspection.assessment.more_data in text
    (page_text,) = evaluate_each(page, "main", "e.textContent")
    assert drag.model_inspection.residuals in page_text
    assert "recommended" not in page_text


def test_overview_has_a_row_for_each_study(
    sine_section, drag_section, methods_section, write_report, open_in_browser
):
    summaries = [replace(item, html="") for item in (sine_section, drag_section, methods_section)]
    sections = [replace(summaries[index % 3], id=f"study{index}") for index in range(7)]
    page = open_in_browser(write_report(*sections))
    assert is_in_viewport(page, ".overview tbody tr")
    assert evaluate_each(page, ".overview td.text") == [
        section.overview_row[0] for section in sections
    ]
    assert is_in_viewport(page, "header p")
    terms = evaluate_each(page, "dfn")
    assert len(set(terms)) == len(terms)
    assert {"MSE", "alpha", "A seed", "The recommended model"} <= set(terms)

    page.evaluate("scrollTo(0, 1e6)")
    if not is_in_viewport(page, "body > nav a"):
        assert is_in_viewport(page, "button.contents")
        page.click("button.contents")
    page.click("body > nav a[href='#study1']")
    wait_until(page, "!document.querySelector(':popover-open')")
    assert is_in_viewport(page, "#study1 h2")


def test_figures_are_legible_and_titled(
    sine_section, methods_section, write_report, open_in_browser
):
    page, style = open_in_browser(write_report(sine_section, methods_section)), Style()
    widths = np.array(evaluate_each(page, "img", "e.getBoundingClientRect().width"))
    font_pixels = style.font_size / 72 * widths / (style.width / 2)
    assert font_pixels.min() >= (12 if page.evaluate("innerWidth") < 400 else 11)
    assert min(evaluate_each(page, "svg text", "parseFloat(getComputedStyle(e).fontSize)")) >= 12
    pairs = evaluate_each(
        page, "img", "[e.alt, e.closest('figure').querySelector('strong').textContent]"
    )
    assert all(alt.endswith(title) and re.search(r"\d|exceeds", title) for alt, title in pairs)
    assert not has_horizontal_overflow(page)


def test_clipped_cells_are_faded_and_results_come_first(
    sine_section, write_report, open_in_browser
):
    page = open_in_browser(write_report(sine_section))
    evaluate_each(page, "details", "e.open = true")
    for offset in (0, 37, 1000):
        evaluate_each(page, ".scroll", f"e.scrollLeft = {offset}")
        wait_until(page)
        assert not any(evaluate_each(page, ".scroll td", IS_SILENTLY_CLIPPED))
    assert evaluate_each(page, ".table th:first-child", "e.textContent") == [
        *("test_mse_mean", "mean_vs_best", "test_mse_mean", "bias2")
    ]
    assert not has_horizontal_overflow(page)


def test_numbers_are_not_broken_across_lines(open_in_browser, tmp_path):
    lines = [f"<p>{'i' * count} {'long terms ' * 3}2.87e-5</p>" for count in range(150)]
    formula = "=" + "+".join(f"{index}.2345678e-06*A2" for index in range(1, 60))
    html = f"{''.join(lines)}<pre>{formula}</pre>"
    (path := tmp_path / "index.html").write_text(render_page("A", [Section("a", "A", html)]))
    page = open_in_browser(path)
    assert evaluate_each(page, "main .nowrap", "e.getClientRects().length") == [1] * (150 + 59)
    assert evaluate_each(page, "pre", "e.textContent") == [formula]
    assert not has_horizontal_overflow(page)


def test_sorting_resets_scroll_and_reorders_download(
    sine, sine_section, write_report, open_in_browser
):
    page = open_in_browser(write_report(sine_section))
    table = ".table:has([download='sine_summary.csv'])"
    evaluate_each(page, "details", "e.open = true")
    evaluate_each(page, f"{table} .scroll", "(e.scrollIntoView(), e.scrollTop = 900)")
    page.click(f"{table} th button")
    assert evaluate_each(page, f"{table} .scroll", "e.scrollTop") == [0]
    (url,) = evaluate_each(page, f"{table} a[download]", "e.href")
    downloaded = pd.read_csv(io.StringIO(unquote(url.partition(",")[2])))
    expected = sine.summary.sort_values("test_mse_mean", kind="stable", ignore_index=True)
    pd.testing.assert_frame_equal(downloaded, expected[list(downloaded)])
    displayed = list(map(float, evaluate_each(page, f"{table} td:first-child", "e.textContent")))
    assert displayed == pytest.approx(expected["test_mse_mean"].tolist(), rel=1e-3)


def test_multirun_highlights_best_run_and_links_both_ways(sine_section, open_in_browser, tmp_path):
    degrees = (1, 3, 2)
    overrides = [{"grid.degree": degree, "title": "<i>"} for degree in degrees]
    findings = [
        compute_polynomial_findings(fs.Sine(n_test=50), [d], [0], [20, 40], 9) for d in degrees
    ]
    labels = [f"grid.degree={degree} title=<i>" for degree in degrees]
    directories, sources = ["run-1", "run #2", "run-3"], [{"kind": "sine"}] * 3
    runs = list(map(CompletedRun, directories, labels, overrides, sources, zip(findings)))
    printed = write_multirun_report({"title": "Degree", "style": {"dpi": 50}}, runs, tmp_path)
    assert "the best run is grid.degree=3 title=<i>" in printed
    (tmp_path / "run #2").mkdir()
    run_page = render_report([replace(sine_section, html="", headings={})], run=labels[1])
    (tmp_path / "run #2/index.html").write_text(run_page, encoding="utf-8")

    page = open_in_browser(tmp_path / "index.html")
    table = ".table:has([download='runs.csv'])"
    means = [item.recommendations["test_mse_mean"].iloc[-1] for item in findings]
    assert list(map(float, evaluate_each(page, f"{table} td:first-child"))) == pytest.approx(
        means, rel=1e-3
    )
    assert "mean test MSE" in evaluate_each(page, "img", "e.alt")[0]
    assert is_in_viewport(page, ".highlighted a")
    assert all(evaluate_each(page, "tbody tr", "Boolean(e.querySelector('a'))"))
    assert evaluate_each(page, ".highlighted a", "e.href") == [
        (tmp_path / "run #2/index.html").as_uri()
    ]
    page = open_in_browser(tmp_path / "run #2/index.html")
    assert evaluate_each(page, "header strong") == [labels[1]]
    assert evaluate_each(page, "header a", "e.href") == [(tmp_path / "index.html").as_uri()]


def test_equation_is_copied_to_clipboard(drag, drag_section, write_report, open_page):
    page, model = open_page(write_report(drag_section)), drag.model_inspection.description
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_text("Copy the equation").click()
    for target, code in (("Python", model.python), ("a spreadsheet", model.spreadsheet)):
        page.get_by_role("button", name=f"Copy for {target}").click()
        page.get_by_role("button", name="Copied").wait_for()
        assert page.evaluate("navigator.clipboard.readText()") == code


def test_user_names_are_escaped(build_section, write_report, open_page):
    x = np.arange(24.0)
    table = fs.Table(pd.DataFrame({HOSTILE_NAME: x}), pd.Series(x + x * x % 11, name="=<b>y"))
    item = build_section(
        compute_polynomial_findings(table, [1], [0], [18], 1), HOSTILE_NAME, HOSTILE_NAME
    )
    page = open_page(write_report(item, replace(item, id="other")))
    assert page.locator("img[src=x], .result b").count() == 0
    assert HOSTILE_NAME in page.locator(".result pre").first.text_content()
    assert page.locator(".curves text.axis-label").all_text_contents()[:2] == [
        HOSTILE_NAME,
        "=<b>y",
    ]
    page.locator(".overview a").first.click()
    assert page.locator(":target h2").inner_text() == HOSTILE_NAME


def test_contents_highlight_current_section(open_page, tmp_path):
    heights = {"short": 60, "brief": 200, "long": 2000, "last": 100}
    sections = [Section(id, id, f'<div style="height:{h}px"></div>') for id, h in heights.items()]
    (path := tmp_path / "index.html").write_text(render_page("A page", sections), encoding="utf-8")
    page = open_page(path)
    assert evaluate_each(page, "nav [aria-current=true]") == ["short"]
    for name in reversed(heights):
        page.click(f"nav a[href='#{name}']")
        wait_until(page)
        assert evaluate_each(page, "nav [aria-current=true]") == [name]


def test_ranking_shows_all_rows_and_keeps_keys_visible(
    methods_section, write_report, open_in_browser
):
    page = open_in_browser(write_report(methods_section))
    table = ".table:has([download='methods_ranking.csv'])"
    evaluate_each(page, f"{table} .scroll", "(e.scrollIntoView(), e.scrollLeft = 1e4)")
    wait_until(page)
    assert evaluate_each(page, f"{table} .scroll", "e.scrollHeight - e.clientHeight") == [0]
    assert evaluate_each(page, f"{table} th[data-key]", IS_UNCOVERED) == [True, True]


def test_slightly_too_wide_table_is_shrunk_to_fit(sine_section, write_report, open_page):
    page = open_page(write_report(sine_section))
    container = ".table:has([download='sine_recommendations.csv']) .scroll"
    evaluate_each(page, container, "e.style.width = 'min-content'")
    evaluate_each(page, container, "e.style.width = `${e.offsetWidth - 8}px`")
    wait_until(page)
    assert evaluate_each(page, container, "e.scrollWidth - e.clientWidth") == [0]
    assert page.locator(f"{container} .clipped").count() == 0
