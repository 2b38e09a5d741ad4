# ruff: noqa: F811
import html
import re

import pytest
from browser import DESKTOP, PHONE, chromium, has_horizontal_overflow, open_page  # noqa: F401

from fitsweep.figures.options import Style
from fitsweep.report.lesson.page import build_lesson
from fitsweep.report.page import render_page

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def lesson(tmp_path_factory):
    return build_lesson(Style(), tmp_path_factory.mktemp("figures"))


def test_lesson_is_deterministic(lesson, tmp_path):
    assert build_lesson(Style(), tmp_path, worker_count=2) == lesson


def test_code_blocks_reproduce_stated_results(lesson):
    *methods, mistake = map(
        html.unescape, re.findall(r"<pre><code>(.*?)</code>", lesson.html, re.S)
    )
    assert len(methods) == 4
    namespace = {}
    for code in methods:
        exec(code, namespace)
        assert (namespace.pop("k"), namespace.pop("b")) == pytest.approx((23 / 14, 1 / 2))
    exec(mistake, namespace)
    assert (namespace["k"].item(), namespace["b"].item()) == pytest.approx((38 / 21, 5 / 21))


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE])
@pytest.mark.browser
def test_lesson_renders_in_browser(lesson, open_page, tmp_path, viewport):
    path = tmp_path / "index.html"
    path.write_text(render_page("Lesson", [lesson]), encoding="utf-8")
    page = open_page(path, viewport)
    text = page.inner_text("main")
    for phrase in ("42k + 14b = 76", "14k + 6b = 26", "23/14", "1/14", "16.93", "38/21", "5/21"):
        assert phrase in text
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 12
    assert not has_horizontal_overflow(page)
