"""Every sh and python block of the manual runs, page by page, in a small copy of the checkout."""

import re
import shutil
from functools import partial

import matplotlib.pyplot as plt
import pytest
from projects import ROOT, create_reproduced_checkout, create_shared_directory, run_preloaded

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_code_blocks(page):
    return re.findall(r"(?ms)^```(sh|python)\n(.*?)^```$", page.read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    studies = ["sine_degree", "sine_ridge"]
    create_checkout = partial(create_reproduced_checkout, studies=studies, seeds=1000)
    return create_shared_directory(tmp_path_factory, "docs", create_checkout)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_code_blocks(page)], ids=lambda p: p.name
)
@pytest.mark.slow
def test_examples_run(page, checkout, tmp_path, monkeypatch, request):
    monkeypatch.chdir(shutil.copytree(checkout, tmp_path / "fitsweep"))
    plt.switch_backend("agg")
    request.addfinalizer(partial(plt.close, "all"))
    namespace = {"__name__": "__main__"}  # a later block may use the names of an earlier one
    for language, code in extract_code_blocks(page):
        if language == "sh":
            run_preloaded(code, ".")
        else:
            exec(code, namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
