"""A history that version 0.2.0 made: `init`, a run (tag `first`), and one with low degrees."""

import shutil
from pathlib import Path

import pytest
from commands import run_cli
from compare.revisions import GATE, commit_all, compare_json, get_stale_reasons, replace_bytes
from projects import ROOT, run_preloaded, run_shell

from fitsweep.compare.results import RESULT_FILES, parse_results

pytestmark = pytest.mark.slow

HISTORY = Path(__file__).parent / "history-0.2.0"


@pytest.fixture(autouse=True)
def old_project(tmp_path, monkeypatch):
    run_shell(f"git clone {HISTORY / 'history.bundle'} old", tmp_path)
    monkeypatch.chdir(tmp_path / "old")
    for scores in HISTORY.glob("*.npz"):
        cache_file = Path(".dvc/cache/files/md5", scores.stem[:2], scores.stem[2:])
        cache_file.parent.mkdir(parents=True)
        shutil.copy(scores, cache_file)


def test_commits_compare_as_in_0_2_0():
    studies = compare_json("first", "limited")
    table = studies["t"]
    assert (table["paired"], table["regressions"]) == (True, [10, 17, 30, 52, 90])
    last = table["recommended"][-1]
    assert (last["before"]["degree"], last["after"]["degree"], last["after"]["alpha"]) == (3, 1, 0)
    # As 0.2.0 printed them.
    assert [round(last["change"][key], 1) for key in ("ratio", "low", "high")] == [5.5, 3.7, 7.9]
    assert (studies["own"]["verdict"], studies["own"]["changes"]) == ("no detectable change", [])
    run_cli("compare", "first", "limited", GATE, status=1)
    run_cli("compare", "limited", "first", GATE)


def test_run_output_of_0_2_0_is_parsed():
    directory = ROOT / "tests/data/stored/study-1"
    contents = [(directory / name).read_bytes() for name in RESULT_FILES]
    (results,) = parse_results(contents, "study-1", (directory / "scores.npz").read_bytes)
    means = [errors.mean() for errors in results.grid_trials.load_trials().values()]
    assert [errors.mean for errors in results.grid_trials.errors.values()] == pytest.approx(means)


@pytest.mark.parametrize(
    ("path", "old", "new", "affected"),
    [
        ("conf/study/t.yaml", 'title: "t"', "title: New", set()),
        ("conf/study/t.yaml", "degrees: [0, 1]", "degrees: null", {"t"}),
        ("conf/study/t.yaml", "n_train: null", "n_train: [20]", {"t"}),
        ("conf/own_curve.py", "x * x", "x + x", {"own"}),
        ("data/tables/t.csv", "x,y\n", "x,y\n1,2\n", {"t"}),
    ],
)
def test_edit_makes_only_affected_studies_stale(path, old, new, affected):
    replace_bytes(path, old, new)
    commit_all()
    assert get_stale_reasons("HEAD").keys() == affected


def test_line_endings_and_ignored_files_are_not_stale():
    for path in (Path("conf/own_curve.py"), Path("data/tables/t.csv")):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    run_shell("echo .DS_Store >> .git/info/exclude; echo other > conf/.DS_Store", ".")
    assert get_stale_reasons("HEAD") == {}


def test_old_commits_compare_with_a_current_run():
    run_preloaded("dvc repro evaluate", ".")
    commit_all()
    for study in compare_json("limited", "HEAD").values():
        assert not study["stale"]
        assert [change["key"] for change in study["changes"]] == ["data/fitsweep.json"]
        assert study["paired"] and all(pair["change"]["ratio"] == 1 for pair in study["cells"])
    assert "The same results, though the code changed" in run_cli("compare", "limited").stdout
    run_cli("compare", "first", GATE, status=1)

    replace_bytes("data/fitsweep.json", '"version": "', '"version": "1')
    assert get_stale_reasons("HEAD")["t"] == ["data/fitsweep.json changed after the run"]
