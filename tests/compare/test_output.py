"""The terminal table, Markdown and the page."""

import json
from dataclasses import replace

import pytest
from browser import PHONE, chromium, has_horizontal_overflow, open_page  # noqa: F401
from compare.runs import SINE, run_polynomial
from markdown_it import MarkdownIt

import fitsweep as fs
from fitsweep.compare.html_report import write_comparison_page
from fitsweep.compare.output import format_json, format_markdown, print_comparison
from fitsweep.compare.records import Comparison, RevisionInfo, StaleReason, StudyComparison
from fitsweep.compare.studies import compare_studies
from fitsweep.core.errors import InputError

MARKUP_TEXT = "[red]<b>|_価格_*$x$:smile:"


def compare_runs(runs):
    scenarios = {name: [[each] if each else [] for each in pair] for name, pair in runs.items()}
    return compare_studies(scenarios, 0.01)


@pytest.fixture(scope="module")
def comparison():
    grid = [0, 1e-5], [10, 25], 100
    noisy = fs.Sine(noise=0.2), SINE | {"noise": 0.2, "path": MARKUP_TEXT}
    single = run_polynomial([3], [0], [25], 100)
    runs = {
        "noisy_grid": (run_polynomial([1, 3, 5], *grid), run_polynomial([3, 5, 9], *grid, *noisy)),
        "overfit": (single, replace(run_polynomial([14], [0], [25], 100), code={"src/a.py": "1"})),
        "new": (None, single),
    }
    stale_study = StudyComparison(
        "late", "stale", stale=[StaleReason("workspace", "its data changed")]
    )
    revisions = RevisionInfo("main", "0123456789"), RevisionInfo("workspace", None)
    return Comparison(*revisions, 0.01, [*compare_runs(runs), stale_study])


@pytest.mark.slow
def test_every_format_starts_with_the_summary(capsys, tmp_path):
    grid = [9], [0, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1], [25], 1000
    quiet, noisy = (
        run_polynomial(*grid),
        run_polynomial(*grid, fs.Sine(noise=0.2), SINE | {"noise": 0.2}),
    )
    studies = compare_runs({"ridge": (quiet, noisy), "a": (quiet,) * 2, "b": (quiet,) * 2})
    comparison = Comparison(
        RevisionInfo("main", None), RevisionInfo("workspace", None), 0.01, studies
    )
    old, new = (
        fs.sweep(fs.Sine(noise=noise), *grid).recommend()["test_mse_mean"][0]
        for noise in (0.1, 0.2)
    )
    headline = (
        f"ridge is ×{new / old:.2g} worse ({old:.3g} → {new:.3g}), after source.noise 0.1 → 0.2."
    )

    print_comparison(comparison)
    write_comparison_page(comparison, tmp_path / "page.html")
    for text in (
        capsys.readouterr().out,
        format_markdown(comparison),
        "\n".join(json.loads(format_json(comparison))["summary"]),
        (tmp_path / "page.html")
        .read_text("utf-8")
        .partition('class="warning">')[2]
        .split("<p>", 1)[1],
    ):
        assert text.startswith(headline)
        assert "The same results: a and b." in text and "a: no detectable" not in text


def test_terminal_tables_fit_80_columns_without_markup(comparison, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    print_comparison(comparison)
    headline, details = capsys.readouterr().out.split("\n\n", 1)
    assert (
        "It now recommends degree 14 with alpha 0, in place of degree 3 with alpha 0." in headline
    )
    assert max(map(len, details.splitlines())) <= 80 and "…" not in details
    for part in (MARKUP_TEXT, "overfit: worse", "3 → 14", "src/a.py", "new: added", "late: stale"):
        assert part in details


def test_markdown_has_tables_and_escapes_text(comparison):
    html = MarkdownIt("commonmark").enable("table").render(format_markdown(comparison))
    assert html.count("<table>") == 3 and "<h3>noisy_grid: worse</h3>" in html
    assert MARKUP_TEXT.replace("<", "&lt;").replace(">", "&gt;") in html


@pytest.mark.browser
def test_page_shows_curves_and_differences(comparison, tmp_path, open_page):  # noqa: F811
    write_comparison_page(comparison, tmp_path / "page.html")
    page = open_page(tmp_path / "page.html", PHONE)
    assert MARKUP_TEXT in page.inner_text("#noisy_grid") and not has_horizontal_overflow(page)
    captions = " ".join(page.locator("#noisy_grid figcaption").all_inner_texts())
    assert "The lowest mean" in captions and "Of 8 common cells of polynomial" in captions
    change = page.locator("#overfit td", has_text="×").first.bounding_box()
    assert change["x"] + change["width"] <= page.viewport_size["width"]


def test_page_overwrites_only_a_comparison_page(comparison, tmp_path):
    short_comparison, path = (
        replace(comparison, studies=comparison.studies[2:]),
        tmp_path / "page.html",
    )
    write_comparison_page(short_comparison, path)
    write_comparison_page(replace(short_comparison, before=RevisionInfo("other", None)), path)
    assert "other" in path.read_text(encoding="utf-8")
    path.write_text("<!doctype html>mine")
    for existing_path in (path, tmp_path):
        with pytest.raises(InputError, match="Name another file"):
            write_comparison_page(short_comparison, existing_path)
    assert path.read_text() == "<!doctype html>mine"
