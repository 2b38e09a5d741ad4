"""fitsweep compare on a real history of commits and experiments."""

import re
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from commands import get_cli_error, run_cli
from compare.revisions import GATE, commit_all, compare_json, get_stale_reasons, replace_bytes
from projects import ROOT, run_preloaded, run_shell

pytestmark = pytest.mark.slow

OVERFIT = "$(git for-each-ref --format='%(objectname)' 'refs/exps/*/*/overfit')"
ALL_STUDIES = {"sine", "own", "table", "estimator"}


def test_every_kind_of_revision_name_resolves(project, monkeypatch):
    monkeypatch.chdir("conf/study")
    for name in ("HEAD", "main", "base", run_shell("git rev-parse HEAD", ".")[:8]):
        assert {study["verdict"] for study in compare_json(name).values()} == {
            "no detectable change"
        }
    assert compare_json("workspace", "overfit")["sine"]["verdict"] == "worse"


def test_experiment_is_paired_through_the_configured_cache(project):
    studies = compare_json("base", "overfit")
    sine = studies["sine"]
    assert (sine["verdict"], sine["paired"], sine["regressions"]) == ("worse", True, [25, 50])
    assert sine["changes"] == [
        {"kind": "settings", "key": "grid.degrees", "before": [1, 3], "after": [10]}
    ]
    assert [sine["recommended"][0][revision]["degree"] for revision in ("before", "after")] == [
        3,
        10,
    ]
    assert (len(sine["cells_added"]), len(sine["cells_removed"])) == (2, 4)
    assert studies["table"]["verdict"] == studies["own"]["verdict"] == "no detectable change"


def test_clone_without_cache_gets_the_same_verdict(project, tmp_path, monkeypatch):
    run_shell(f"git branch worse {OVERFIT}; git clone .. {tmp_path}/clone", ".")
    monkeypatch.chdir(tmp_path / "clone/project")
    sine = compare_json("workspace", "origin/worse")["sine"]
    assert (sine["verdict"], sine["paired"]) == ("worse", False)
    assert not get_stale_reasons("HEAD")


def test_cache_directory_follows_system_config(project, tmp_path, monkeypatch):
    Path(".dvc/config.local").unlink()
    (tmp_path / "config").write_text(f"[cache]\n    dir = {project.parents[1] / 'cache'}\n")
    assert not compare_json("base", "overfit")["sine"]["paired"]
    monkeypatch.setenv("DVC_SYSTEM_CONFIG_DIR", str(tmp_path))
    assert compare_json("base", "overfit")["sine"]["paired"]


@pytest.mark.parametrize(("branch", "status"), [("harmless", 0), ("worse", 1)])
def test_documented_ci_commands_run_in_a_shallow_clone(project, tmp_path, branch, status):
    run_shell(f"git branch worse {OVERFIT}; git switch -c harmless; echo hello > README.md", ".")
    commit_all()
    run_shell(f"git clone --depth=1 --branch {branch} {project.parent.as_uri()} ci", tmp_path)
    clone, summary = tmp_path / "ci/project", tmp_path / "summary.md"
    for name in ("origin/main", "main"):
        error = run_preloaded(f"fitsweep compare {name}", clone, status=2)
        assert "git fetch --depth=1 origin main" in error and branch not in error

    page = (ROOT / "docs/gate-a-pull-request.md").read_text(encoding="utf-8")
    commands = "\n".join(re.findall(r"(?m)^\$ (.*)", page))
    run_preloaded(commands, clone, status, GITHUB_STEP_SUMMARY=str(summary))
    assert summary.read_text("utf-8").startswith("sine is " if status else "The same results")


def test_scores_with_another_hash_are_not_used(project):
    # This leaves the experiment's scores in the workspace, at the path of the baseline's.
    restore_lock = f"git restore --source={OVERFIT} dvc.lock"
    run_preloaded(f"{restore_lock}; dvc checkout data/scores/sine.npz; git restore .", ".")
    shutil.rmtree(project.parents[1] / "cache")
    assert not compare_json("base", "overfit")["sine"]["paired"]
    assert compare_json("overfit", "overfit")["sine"]["paired"]


def test_gate_exit_status(project):
    assert "sine at N = 25, 50" in run_cli("compare", "base", "overfit", GATE, status=1).stderr
    assert "sine: worse" in run_cli("compare", "base", "overfit", GATE, "--tolerance", 100).stdout
    assert "sine: better" in run_cli("compare", "overfit", "base", GATE).stdout

    replace_bytes("conf/study/own.yaml", "degrees: 2", "degrees: 3")
    assert "Run dvc repro" in get_cli_error("compare", "base", GATE)
    assert "own" in get_cli_error("compare", "workspace", "base", GATE)
    assert "own: stale" in run_cli("compare", "workspace", "overfit", GATE, status=1).stdout


@pytest.mark.parametrize(("name", "status"), [("broken", "failed"), ("waiting", "queued")])
def test_unfinished_experiment_is_stale(project, name, status):
    for study in compare_json("base", name).values():
        assert study["verdict"] == "stale" and status in study["stale"][0]["reason"]
        assert not study["recommended"] and not study["cells"]
    assert name in get_cli_error("compare", "base", name, GATE)


@pytest.mark.parametrize(
    ("path", "old", "new", "affected"),
    [
        ("conf/study/sine.yaml", "[1, 3]", "[1, 4]", {"sine"}),
        ("conf/study/sine.yaml", "[1, 3]", "[3, 1.0]", set()),
        ("conf/study/sine.yaml", "grid:", "title: New\ngrid:", set()),
        ("conf/study/sine.yaml", "grid:", "gird:", {"sine"}),
        ("conf/study/table.yaml", "[0, 1]", "null", {"table"}),
        ("conf/source/sine.yaml", "noise: 0.1", "noise: 0.2", {"sine", "estimator"}),
        ("conf/style/screen.yaml", "dpi: ", "dpi: 1", set()),
        ("params.yaml", "own: {}", "own: {tolerance: 0.5}", {"own"}),
        ("params.yaml", "seeds: 300", "seeds: 301", {"sine", "own"}),
        ("params.yaml", "workers: 1", "workers: 2", set()),
        ("params.yaml", "  own:", "  new: {}\n  own:", {"new"}),
        ("src/fitsweep/families/polynomial/solver.py", "import", "import ", ALL_STUDIES),
        ("src/fitsweep/figures/style.py", "import", "import ", set()),
        ("src/fitsweep/figures/options.py", "import", "import ", set()),
        ("dvc.yaml", "stage.py fit ", "other.py fit ", ALL_STUDIES),
        ("reports/sine/summary.csv", "\n25,1,", "\n25,2,", {"sine"}),
        ("reports/sine/study.json", "{", "<<<<<<<", {"sine"}),
    ],
)
def test_edit_makes_only_affected_studies_stale(project, path, old, new, affected):
    replace_bytes(path, old, new)
    assert get_stale_reasons("base").keys() == affected
    commit_all()
    assert get_stale_reasons("HEAD", "HEAD").keys() == affected


def test_partially_run_pipeline_is_stale(project):
    replace_bytes("conf/study/sine.yaml", "[1, 3]", "[1, 4]")
    run_preloaded("dvc repro configure", ".")
    reason = compare_json("base")["sine"]["stale"][0]["reason"]
    assert reason == "grid.degrees is [1, 4], but the results are for [1, 3]"
    assert get_stale_reasons("base").keys() == {"sine"}


def test_edited_package_is_named_and_stale_until_refit(project):
    replace_bytes("src/fitsweep/families/kernel.py", "import", "import ")
    reason = compare_json("base")["sine"]["stale"][0]["reason"]
    assert reason == "src/fitsweep/families changed after the run"
    run_preloaded("dvc repro generate@sine", ".")
    assert get_stale_reasons("base").keys() == ALL_STUDIES


def test_git_ignored_file_in_a_package_is_not_stale(project):
    Path("src/fitsweep/families/notes.log").write_text("mine")
    run_preloaded("dvc repro evaluate@sine", ".")
    commit_all()
    assert get_stale_reasons("base", "HEAD") == {}


def test_rounding_differences_are_no_change(project):
    path = "reports/sine/summary.csv"
    summary = pd.read_csv(path)
    summary.assign(test_mse_mean=summary["test_mse_mean"] * (1 + 3e-8)).to_csv(path, index=False)
    assert compare_json("base")["sine"]["verdict"] == "no detectable change"


def test_removed_study_is_listed(project):
    replace_bytes("params.yaml", "  own: {}\n", "")
    assert compare_json("base")["own"]["verdict"] == "removed"
    assert compare_json("workspace", "base")["own"]["verdict"] == "added"


def test_compare_writes_nothing_and_runs_no_user_code(project, tmp_path):
    marker_code = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    for path in (
        "conf/own_curve.py",
        "conf/own_model.py",
        "conf/study/__init__.py",
        "src/fitsweep/config/project.py",
    ):
        Path(path).write_text(marker_code)
    commit_all()

    def get_modification_times():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}

    before = get_modification_times()
    script = (
        "import sys; from fitsweep.cli.group import main;"
        "main(['compare', 'HEAD'], standalone_mode=False);"
        "assert not {'dvc', 'numba', 'matplotlib'} & set(sys.modules)"
    )
    assert "own: stale" in run_shell(f'python -c "{script}"', ".")
    assert get_modification_times() == before


def test_hydra_search_path_is_not_followed(project):
    replace_bytes("conf/config.yaml", "title:", "hydra: {searchpath: ['pkg://this']}\ntitle:")
    assert get_stale_reasons("base").keys() == ALL_STUDIES and "this" not in sys.modules


def test_invalid_requests_exit_2(project, tmp_path, monkeypatch):
    assert "Did you mean 'overfit'" in get_cli_error("compare", "overfitt")
    for name in ("--output=made", "base..HEAD", "", "a\nb", "HEAD:project", "base 5"):
        assert "is not a commit" in get_cli_error("compare", "--", name)
    assert "has no params.yaml" in get_cli_error("compare", "HEAD~")
    assert "--tolerance" in get_cli_error("compare", "HEAD", "--tolerance", "nan")
    assert "one of them" in get_cli_error("compare", "HEAD", "--json", "--markdown")
    replace_bytes("dvc.lock", "stages:", "stages:\n<<<<<<< HEAD")
    assert "merge conflict" in get_cli_error("compare", "HEAD")
    shutil.rmtree("../.git")
    assert "git clone" in get_cli_error("compare", "HEAD")
    monkeypatch.chdir(tmp_path)
    assert "not in a project" in get_cli_error("compare", "HEAD")


def test_no_remote_is_contacted(project, tmp_path):
    """The scores are only in a remote, a local directory, which compare must not read."""
    shutil.move(project.parents[1] / "cache", tmp_path / "remote")
    append = f"[core]\n    remote = store\n['remote \"store\"']\n    url = {tmp_path}/remote\n"
    Path(".dvc/config.local").write_text(append)
    assert not compare_json("base", "overfit")["sine"]["paired"]


def test_revision_cannot_read_the_environment(project, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    replace_bytes("conf/study/sine.yaml", "source: sine", "source: ${oc.env:SECRET}")
    replace_bytes("conf/study/own.yaml", "alphas: 1e-5", "alphas: '${oc.env:SECRET}'")
    reasons = get_stale_reasons("base")
    assert reasons.keys() == {"sine", "own"}
    assert "hunter2" not in str(reasons)
