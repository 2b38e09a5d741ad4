# ruff: noqa: F811
import csv
import io
import json
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from browser import PHONE, chromium, has_horizontal_overflow, open_page, wait_until  # noqa: F401
from PIL import Image

from fitsweep.figures.rendering import RenderedChart
from fitsweep.report.page import Section, _get_environment, render_page
from fitsweep.report.page_table import PageTable

HOSTILE_TEXT = '<b>"気温", ${x} {{ y }}</b>'
ROWS = [
    ["=1+1", 0.1234567891, True],
    [HOSTILE_TEXT, None, False],
    ["two\r\nlines", 0.1234567812, np.True_],
    ["d", float("inf"), False],
    ["e", np.float64(-2e-9), False],
]
TEMPLATE = """{% from "report/macros.html" import render_figure, render_statistics, render_table %}
{{ render_statistics([(text, text)]) }}{{ render_figure(figure) }}
{{ render_table(small) }}{{ render_table(large) }}"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    directory = tmp_path_factory.mktemp("page")
    png = io.BytesIO()
    Image.new("RGB", (640, 480), "teal").save(png, "png")
    large = np.random.default_rng(0).lognormal(size=(1200, 16)).tolist()
    html = (_get_environment().from_string(TEMPLATE)).render(
        text=HOSTILE_TEXT,
        figure=RenderedChart(
            HOSTILE_TEXT, HOSTILE_TEXT, [png.getvalue()], (640, 480), {HOSTILE_TEXT: png.getvalue()}
        ),
        small=PageTable(
            "small", HOSTILE_TEXT, pd.DataFrame(ROWS, columns=["=name", HOSTILE_TEXT, "flag"])
        ),
        large=PageTable("large", "Large", pd.DataFrame(large).add_prefix("test_mse_")),
    )
    sections = [Section("first", HOSTILE_TEXT, html), Section("二 番", "Last", "<p>The end")]
    path = directory / "index.html"
    path.write_text(render_page(HOSTILE_TEXT, sections, HOSTILE_TEXT), encoding="utf-8")
    return path


@pytest.mark.browser
def test_user_text_is_escaped(open_page, report):
    page = open_page(report)
    assert (
        page.title() == page.inner_text("h1") == page.inner_text(".figure-legend") == HOSTILE_TEXT
    )
    assert page.get_attribute("img", "alt") == f"{HOSTILE_TEXT}."
    assert page.locator("b").count() == 0
    assert page.evaluate("document.images[0].naturalWidth") == 640


@pytest.mark.browser
def test_table_sorts_by_exact_values_with_missing_last(open_page, report):
    table = open_page(report).locator("table").first
    names = table.locator("td:first-child")
    table.locator("th button").nth(1).click()
    assert [name[0] for name in names.all_inner_texts()] == list("et=d<")
    table.locator("th button").nth(1).press("Enter")
    assert [name[0] for name in names.all_inner_texts()] == list("d=te<")
    table.locator("th button").nth(2).press("Space")
    assert table.locator("td:last-child").all_inner_texts() == ["no"] * 3 + ["yes"] * 2
    assert table.locator("[aria-sort=ascending]").all_inner_texts() == ["flag"]


@pytest.mark.browser
def test_download_is_exact_sorted_and_formula_escaped(open_page, report):
    page = open_page(report)
    page.locator("th button").nth(1).click()
    with page.expect_download() as download:
        page.locator("a[download]").first.click()
    assert download.value.suggested_filename == "small.csv"
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        names, values, _ = zip(*csv.reader(file), strict=True)
    assert names == ("'=name", "e", "two\r\nlines", "'=1+1", "d", HOSTILE_TEXT)
    assert values[1:] == ("-2e-09", "0.1234567812", "0.1234567891", "inf", "")


@pytest.mark.browser
def test_keyboard_can_skip_or_follow_navigation(open_page, report):
    page = open_page(report)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.tagName") == "MAIN"
    page.locator("nav a").last.press("Enter")
    assert page.inner_text(":target h2") == "Last"


@pytest.mark.browser
def test_phone_reports_hidden_column_count(open_page, report):
    page = open_page(report, PHONE)
    wait_until(page)
    shown = page.locator("table").last.locator("tbody tr:first-child td:not(.clipped)").count()
    assert 2 < shown < 16
    assert f"for {16 - shown} more columns" in page.locator(".scroll-hint").last.inner_text()
    assert not has_horizontal_overflow(page)


@pytest.mark.browser
def test_print_layout_fits_and_reports_omitted_rows(open_page, report):
    page = open_page(report, {"width": 680, "height": 1000})
    page.emulate_media(media="print")
    assert page.locator("table").last.locator("tbody tr:visible").count() == 40
    assert "40 of 1,200" in page.locator(".print-only:visible").inner_text()
    assert not has_horizontal_overflow(page)


@pytest.mark.slow
def test_stored_sections_render_identically_without_heavy_imports():
    section = Section("a", "A", "<p>text</p>")
    script = (
        "import json, sys; from fitsweep.report.page import Section, render_page;"
        "page = render_page('T', [Section(**json.loads(sys.argv[1]))]);"
        "assert not {'numpy', 'pandas', 'matplotlib'} & sys.modules.keys();"
        "sys.stdout.buffer.write(page.encode())"
    )
    page = subprocess.check_output([sys.executable, "-c", script, json.dumps(asdict(section))])
    assert page.decode() == render_page("T", [section])
