"""`compare` and `dvc repro` detect the same edits, for each kind of input and of tracking."""

import json
import shutil
from pathlib import Path

import pytest
from compare.revisions import commit_all, compare_json, get_stale_reasons, replace_bytes
from projects import run_preloaded, run_shell

from fitsweep.core.dependencies import compute_content_digest, find_required_files

pytestmark = pytest.mark.slow

TABLE = "data/tables/raw/t.csv"
# An edit of each input, and the studies that it affects. User code may read any sibling file.
INPUTS = {
    TABLE: ("x,y\r\n", "x,y\r\n1,2\r\n", {"table"}),
    "conf/own_curve.py": ("* x", "+ x", {"own", "estimator"}),
    "conf/curve.yaml": ("1", "3", {"own", "estimator"}),
    "conf/source/power.yaml": ("2", "3", {"own", "estimator"}),
    "conf/own_model.py": ("DecisionTree", "ExtraTree", {"own", "estimator"}),
}
ALL_PATHS = " ".join(INPUTS)
# The command that starts tracking the inputs, and the one that records an edit.
TRACKING_COMMANDS = {
    "git": ("true", "true"),
    "LFS": (
        f"git lfs install --local; git lfs track {ALL_PATHS} 'reports/**'; git add --renormalize .",
        "true",
    ),
    "dvc files": (f"git rm --cached {ALL_PATHS}; dvc add {ALL_PATHS}", f"dvc add {ALL_PATHS}"),
    "dvc directory": ("git rm -r --cached data/tables; dvc add data/tables", "dvc add data/tables"),
    "dvc subdirectory": (
        "git rm -r --cached data/tables/raw; dvc add data/tables/raw",
        "dvc add data/tables/raw",
    ),
}


def group_studies_by_input(studies):
    """Return, for each input, the studies whose stale reasons name it."""
    return {path: {name for name in studies if path in str(studies[name])} for path in INPUTS}


def run_configure():
    """Run the configure stage, and return the `source` section of each study."""
    run_preloaded("python src/stage.py configure", ".")
    studies = {
        name: Path(f"data/config/{name}.json") for name in ("sine", "own", "table", "estimator")
    }
    return {name: json.loads(path.read_bytes())["source"] for name, path in studies.items()}


def get_stale_reasons_in_clone(tmp_path, monkeypatch):
    """Compare as CI does, without DVC's cache or any git-ignored file."""
    shutil.rmtree(tmp_path / "clone", ignore_errors=True)
    run_shell(f"git clone .. {tmp_path}/clone", ".")
    run_shell(
        "! grep -q lfs .gitattributes || git lfs pull -I project/reports",
        tmp_path / "clone/project",
    )
    with monkeypatch.context() as patch:
        patch.chdir(tmp_path / "clone/project")
        return get_stale_reasons("HEAD", "HEAD")


@pytest.mark.parametrize("tracking", TRACKING_COMMANDS)
def test_input_is_stale_if_and_only_if_edited(tracking, project, tmp_path, monkeypatch):
    if tracking == "LFS" and not shutil.which("git-lfs"):
        pytest.skip("git-lfs is not installed")
    setup_command, update_command = TRACKING_COMMANDS[tracking]
    run_preloaded(setup_command, ".")
    commit_all()
    assert get_stale_reasons("HEAD") == get_stale_reasons_in_clone(tmp_path, monkeypatch) == {}

    for path, (old, new, _) in INPUTS.items():
        replace_bytes(path, old, new)
    run_preloaded(update_command, ".")
    commit_all()
    expected = {path: affected for path, (*_, affected) in INPUTS.items()}
    for studies in (
        get_stale_reasons("workspace"),
        get_stale_reasons("HEAD", "HEAD"),
        get_stale_reasons_in_clone(tmp_path, monkeypatch),
    ):
        assert group_studies_by_input(studies) == expected and "sine" not in studies


def test_configure_detects_the_same_edits(project):
    recorded = run_configure()
    for path, (old, new, _) in INPUTS.items():
        replace_bytes(path, old, new)
    edited = run_configure()
    for path, (*_, affected) in INPUTS.items():
        digests = {n: [s[n].get("files", {}).get(path) for s in (recorded, edited)] for n in edited}
        assert {name for name, (old, new) in digests.items() if old != new} == affected


def test_line_endings_and_unrelated_files_are_ignored(project):
    recorded = run_configure()
    for path in map(Path, INPUTS):
        text = path.read_bytes()
        path.write_bytes(
            text.replace(b"\r", b"") if b"\r" in text else text.replace(b"\n", b"\r\n")
        )
    for path in ("conf/.DS_Store", "conf/notes.log", "src/fitsweep/.DS_Store", "data/tables/b.csv"):
        Path(path).write_text("more")
    assert get_stale_reasons("base") == {}
    assert run_configure() == recorded


def test_edit_of_a_data_file_refits_the_function(project):
    replace_bytes("conf/curve.yaml", "1", "3")
    run_preloaded("dvc repro evaluate@own", ".")
    own = compare_json("base")["own"]
    assert [change["key"] for change in own["changes"]] == ["conf/curve.yaml"]
    assert own["verdict"] == "not comparable"
    before, after = (own["recommended"][0][side]["test_mse_mean"] for side in ("before", "after"))
    assert before != after


def test_other_table_in_a_tracked_directory_is_no_edit(project):
    run_preloaded(TRACKING_COMMANDS["dvc directory"][0], ".")
    replace_bytes("data/tables/raw/unused.csv", "1", "2")
    run_preloaded(TRACKING_COMMANDS["dvc directory"][1], ".")
    commit_all()
    assert get_stale_reasons("HEAD", "HEAD") == {}


def test_git_ignored_table_is_checked_in_the_workspace(project):
    run_shell(f"git rm --cached {TABLE}; echo t.csv >> .gitignore", ".")
    commit_all()
    assert get_stale_reasons("HEAD") == {}
    replace_bytes(TABLE, *INPUTS[TABLE][:2])
    assert get_stale_reasons("HEAD") == {"table": [f"{TABLE} changed after the run"]}


def test_added_or_removed_file_is_an_edit(project):
    run_shell(f"git rm {TABLE}; echo 1 > conf/more.txt", ".")
    commit_all()
    studies = get_stale_reasons("HEAD", "HEAD")
    assert "is missing" in studies["table"][0]
    assert studies["own"] == ["conf/more.txt was added after the run"]


def test_prepared_table_follows_its_stage(project):
    prepare = f"dvc stage add -n prepare -d raw.csv -o {TABLE} cp raw.csv {TABLE}"
    run_preloaded(f"cp {TABLE} raw.csv; git rm --cached {TABLE}; {prepare}; dvc repro prepare", ".")
    run_shell("echo 'raw.csv -text' >> .gitattributes", ".")
    commit_all()
    assert get_stale_reasons("HEAD") == {}
    replace_bytes("raw.csv", *INPUTS[TABLE][:2])
    commit_all()
    assert get_stale_reasons("HEAD", "HEAD") == {"table": ["raw.csv changed after the run"]}
    run_shell("git checkout base -- dvc.yaml", ".")
    assert get_stale_reasons("workspace") == {}


def test_unwatched_inputs_are_refit_and_stale(project, tmp_path, monkeypatch):
    """A module in the project's root, an editable install and an environment variable."""
    package = tmp_path / "editable/outside"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("SHIFT = 0\n")
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    monkeypatch.setenv("LEVEL", "1")
    Path("root_model.py").write_text(
        "from outside import SHIFT\nfrom sklearn.dummy import DummyRegressor\n"
        "def make(level):\n"
        "    return DummyRegressor(strategy='constant', constant=float(level) + SHIFT + 0)\n"
    )
    Path("conf/study/estimator.yaml").write_text(
        "model: {_target_: root_model.make, level: '${oc.env:LEVEL}'}\n"
        "seeds: 4\ngrid: {n_train: 20}\n"
    )

    def reproduce_constant():
        run_preloaded("dvc repro evaluate@estimator", ".")
        test_mse = json.loads(Path("reports/estimator/metrics.json").read_bytes())["test_mse"]
        return round(1 + test_mse**0.5, -1)

    assert reproduce_constant() == 0
    commit_all()
    assert "estimator" not in get_stale_reasons("HEAD")
    replace_bytes("conf/study/estimator.yaml", "seeds: 4", "seeds: 4\ntitle: New")
    assert "estimator" not in get_stale_reasons("HEAD")

    replace_bytes("root_model.py", "+ 0", "+ 100")
    replace_bytes(package / "__init__.py", "0", "200")
    reasons = " ".join(get_stale_reasons("HEAD")["estimator"])
    assert "root_model.py changed" in reasons
    assert "outside/__init__.py changed" in reasons
    run_shell("git checkout conf", ".")
    monkeypatch.setenv("LEVEL", "400")
    assert reproduce_constant() == 700


def test_only_user_code_depends_on_sibling_files(tmp_path):
    conf_files = ["conf/mine.py", "conf/weights.npy.dvc", "conf/study/a.yaml", "conf/.hidden"]

    def find_files(target):
        return find_required_files(
            {"source": {}, "model": {"_target_": target}}, tmp_path, conf_files
        )

    assert find_files("sklearn.svm.SVR") == set()
    assert (
        find_files("mine.Model")
        == find_files("conf.mine.Model")
        == {"conf/mine.py", "conf/weights.npy"}
    )


def test_line_endings_matter_only_in_binary_files():
    assert (
        compute_content_digest(b"a\r\nb\n")
        == compute_content_digest(b"a\nb\n")
        != compute_content_digest(b"ab\n")
    )
    assert compute_content_digest(b"\0\r\n") != compute_content_digest(b"\0\n")
