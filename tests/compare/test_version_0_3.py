"""A project that `fitsweep init` of 0.3.1 made, with two runs: the tags `first` and `second`."""

import json
from pathlib import Path

import pandas as pd
import pytest
from commands import run_cli
from compare.revisions import GATE, compare_json, get_stale_reasons, replace_bytes
from projects import run_preloaded, run_shell

pytestmark = pytest.mark.slow

HISTORY = Path(__file__).parent / "history-0.3.1"
PROSE_KEYS = ("summary", "method")


@pytest.fixture(autouse=True)
def old_project(tmp_path, monkeypatch):
    run_shell(f"git clone {HISTORY / 'history.bundle'} old", tmp_path)
    monkeypatch.chdir(tmp_path / "old")


def assert_contains(actual, expected):
    """New keys are allowed, and sentences may change."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            if key in PROSE_KEYS:
                assert type(actual[key]) is type(value)
            else:
                assert_contains(actual[key], value)
    elif isinstance(expected, list):
        for items in zip(actual, expected, strict=True):
            assert_contains(*items)
    else:
        assert actual == (pytest.approx(expected) if isinstance(expected, float) else expected)


def test_json_has_the_keys_and_values_of_0_3_1():
    """comparison.json is the output of 0.3.1, with two of the added and removed cells."""
    actual = json.loads(run_cli("compare", "first", "second", "--json").stdout)
    expected = json.loads((HISTORY / "comparison.json").read_bytes())
    for study in actual["studies"].values():
        del study["cells_added"][2:], study["cells_removed"][2:]
    # Each method is now tested too, which widens the simultaneous intervals.
    for output in (actual, expected):
        for study in output["studies"].values():
            for pair in filter(None, [*study["recommended"], study["shipped"]]):
                if change := pair["change"]:
                    assert change.pop("low") <= change["ratio"] <= change.pop("high")
    assert_contains(actual, expected)


def test_edit_makes_only_the_affected_study_stale():
    replace_bytes("conf/study/methods.yaml", "max_features: 1.0", "max_features: 1")
    assert get_stale_reasons("HEAD") == {
        "methods": ["methods.tree.max_features is 1, but the results are for 1.0"]
    }


def test_project_reproduces_and_compares():
    expected = pd.read_csv("reports/methods/summary.csv")
    run_preloaded("dvc repro", ".")
    actual = pd.read_csv("reports/methods/summary.csv")
    pd.testing.assert_frame_equal(actual[expected.columns], expected, rtol=1e-6)
    assert "${price}" in Path("reports/index.html").read_text(encoding="utf-8")
    for study in compare_json("second").values():
        assert (study["stale"], study["regressions"]) == ([], [])
        assert [change["key"] for change in study["changes"]] == ["data/fitsweep.json"]
    run_cli("compare", "first", GATE, status=1)
