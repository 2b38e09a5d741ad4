# ruff: noqa: F811
"""The explorer in Chromium and Firefox."""

import re
from dataclasses import replace

import numpy as np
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

from fitsweep.report.explorer import render_explorer
from fitsweep.report.index import StudySection

pytestmark = pytest.mark.browser


@pytest.fixture
def write_explorer(write_report):
    """A function that writes a long page whose only content is the explorer of `scenarios`."""

    def write_page(scenarios):
        spacer = '<div style="height: 2000px"></div>'
        html = f"{spacer}{render_explorer(scenarios)!s}{spacer}"
        return write_report(StudySection("study", "A study", html, "", [], {}))

    return write_page


def get_slider_labels(page):
    return dict(evaluate_each(page, ".sliders input", "[e.name, e.getAttribute('aria-valuetext')]"))


def set_control(page, name, value):
    event = "new Event('input', {bubbles: true})"
    evaluate_each(
        page, f".explorer [name='{name}']", f"(e.value = {value}, e.dispatchEvent({event}))"
    )


def get_displayed_mse(page):
    return float(evaluate_each(page, ".readout .test b")[0])


def get_path_points(page, selector):
    """Return the points of the SVG path `selector`, in pixels."""
    (path,) = evaluate_each(page, selector, "e.getAttribute('d')")
    return np.array(re.findall(r"[ML](\S+) (-?[\d.]+)", path), dtype=float)


def test_explorer_readout_matches_its_chart(sine, write_explorer, open_in_browser):
    page = open_in_browser(write_explorer([sine]))
    recommended = sine.recommendations.iloc[-1]
    assert list(map(float, get_slider_labels(page).values())) == [
        recommended["degree"],
        recommended["alpha"],
        100,
    ]
    set_control(page, "N", 1)
    set_control(page, "alpha", 0)
    cells = sine.summary.query("n_train == 25 and alpha == 0")
    assert cells["heavy_tail"].any() and not cells["heavy_tail"].all()
    errors, heights = [], []
    for degree in range(9):
        set_control(page, "degree", degree)
        errors.append(get_displayed_mse(page))
        heights.append(get_path_points(page, "path.test.current")[0, 1])
    assert errors == pytest.approx(cells["test_mse_mean"][:9].tolist(), rel=1e-3)
    assert np.corrcoef(np.log(errors), heights)[0, 1] == pytest.approx(-1, abs=1e-4)


def test_arrow_keys_work_in_full_screen(sine, write_explorer, open_in_browser):
    page = open_in_browser(write_explorer([sine]))
    button = "document.querySelector('[name=fullscreen]')"
    degree = int(get_slider_labels(page)["degree"])
    page.click("[name=fullscreen]")
    wait_until(page, f"{button}.textContent === 'Leave full screen'")
    page.keyboard.press("ArrowRight")
    assert int(get_slider_labels(page)["degree"]) == degree + 1
    page.click("[name=reset]")
    page.keyboard.press("ArrowLeft")
    assert int(get_slider_labels(page)["degree"]) == degree - 1
    page.click("[name=fullscreen]")
    wait_until(page, f"{button}.textContent === 'Full screen'")


def test_explorer_curve_is_least_squares_fit_of_its_points(sine, write_explorer, open_page):
    page = open_page(write_explorer([sine]))
    for name, position in (("N", 1), ("degree", 3), ("alpha", 0)):
        set_control(page, name, position)
    points, curve = get_path_points(page, "path.points"), get_path_points(page, "path.first-fit")
    assert len(points) == 25
    inside = curve[(curve[:, 0] > points[:, 0].min()) & (curve[:, 0] < points[:, 0].max())]
    fit = np.polynomial.Polynomial.fit(*points.T, 3)
    np.testing.assert_allclose(inside[:, 1], fit(inside[:, 0]), atol=1)


def test_explorer_uses_each_methods_axes(methods, write_explorer, open_page):
    page = open_page(write_explorer([methods]))
    assert list(get_slider_labels(page)) == ["knots", "alpha", "N"]
    page.select_option("[name=method]", label="neighbours")
    assert list(get_slider_labels(page)) == ["n_neighbors", "weights", "p", "N"]
    for name, position in (("n_neighbors", 2), ("weights", 1), ("p", 0)):
        set_control(page, name, position)
    assert get_slider_labels(page)["weights"] == "distance"
    cells = methods.summary.query("n_neighbors == 12 and weights == 'distance' and p == 1")
    assert get_displayed_mse(page) == pytest.approx(cells["test_mse_mean"].iloc[-1], rel=1e-3)
    set_control(page, "N", 0)
    assert evaluate_each(page, ".readout .test b") == ["not available"]
    assert "failed on 20 seeds" in page.inner_text(".note")
    assert "NaN" not in page.inner_html(".charts")
    page.select_option("[name=method]", label="constant")
    assert get_slider_labels(page) == {"N": "10"}
    page.click("[name=reset]")
    assert get_displayed_mse(page) == pytest.approx(
        methods.recommendations["test_mse_mean"][0], rel=1e-3
    )


def test_explorer_opens_on_off_grid_model(stacked, write_explorer, open_page):
    page = open_page(write_explorer([stacked]))
    for _ in range(2):
        assert "This is the selected model, a stacked ensemble" in page.inner_text(".note")
        assert get_displayed_mse(page) == pytest.approx(
            stacked.model_inspection.description.loo_mse, rel=1e-3
        )
        assert evaluate_each(page, ".curves :is(.selected, .first-fit)", "e.classList[0]") == [
            "selected"
        ]
        page.get_by_role("slider", name="N", exact=True).press("End")
        set_control(page, "N", 1)
        assert page.inner_text(".note").startswith("This cell has the lowest mean test MSE")
        page.click("[name=reset]")


def test_reset_restores_initial_state_of_table_explorer(drag, write_explorer, open_page):
    page = open_page(write_explorer([drag]))
    model = drag.model_inspection.description
    assert get_slider_labels(page) == {"N": "120", "degree": "2", "alpha": f"{model.alpha:g}"}
    assert page.inner_text(".note").startswith("These are the selected model's settings")
    initial = get_slider_labels(page), page.inner_text(".readout")
    set_control(page, "N", 0)
    assert "refitted on splits of 30 rows" in page.inner_text(".note")
    page.click("[name=reset]")
    assert (get_slider_labels(page), page.inner_text(".readout")) == initial


def test_off_scale_cell_is_marked_with_its_value(sine, write_explorer, open_page):
    summary = sine.summary.copy()
    summary.loc[summary["degree"] == 10, "test_mse_mean"] = 5e14
    page = open_page(write_explorer([replace(sine, summary=summary)]))
    set_control(page, "degree", 10)
    assert evaluate_each(page, "text.test.off-scale", "e.textContent") == ["5e14"]
    assert page.locator("path.test.off-scale").count() == 1
    assert page.locator("path.test.current").count() == 0


def test_full_screen_shows_readout_and_exits_to_explorer(methods, write_explorer, open_in_browser):
    page = open_in_browser(write_explorer([methods]))
    set_control(page, "method", 1)
    page.click("[name=fullscreen]")
    wait_until(page, "document.fullscreenElement")
    assert is_in_viewport(page, ".explorer :is(.readout, .actions, .sliders, .errors)")
    page.click("[name=fullscreen]")
    wait_until(page, "!document.fullscreenElement")
    wait_until(page)
    assert is_in_viewport(page, ".sliders")


def test_explorer_has_a_slider_for_each_factor(scenarios, write_explorer, open_in_browser):
    page = open_in_browser(write_explorer(scenarios))
    assert not has_horizontal_overflow(page)
    assert get_slider_labels(page) == {"noise": "3", "noise_kind": "heavy", "N": "40"}
    for name, index in (("noise", 1), ("noise_kind", 0), ("N", 0)):
        set_control(page, name, index)
    page.click("[name=reset]")
    expected = scenarios[2].recommendations["test_mse_mean"][0]
    assert get_displayed_mse(page) == pytest.approx(expected, rel=1e-3)
    assert "noise" in evaluate_each(page, "[name=over] option", "e.textContent")
