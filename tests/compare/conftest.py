"""One history, made by the real pipeline, that the end-to-end tests share."""

import shutil

import numpy as np
import pytest
from projects import ROOT, create_shared_directory, run_preloaded

HEADER = "# @package _global_\ndefaults:\n  - override /source: {}\n"
STUDIES = "".join(f"  {name}: {{}}\n" for name in ("sine", "own", "table", "estimator"))
FILES = {
    "params.yaml": f"seeds: 300\nstudies:\n{STUDIES}workers: 1\n",
    "conf/study/sine.yaml": HEADER.format("sine")
    + "grid: {degrees: [1, 3], alphas: [0], n_train: [25, 50]}\n",
    "conf/study/own.yaml": HEADER.format("function")
    + "source: {function: {_target_: own_curve.f}}\n"
    + "grid: {degrees: 2, alphas: 1e-5, n_train: 20}\n",
    "conf/study/table.yaml": HEADER.format("table")
    + "source: {path: data/tables/raw/t.csv, target: y}\nseeds: 50\ngrid: {degrees: [0, 1]}\n",
    "conf/study/estimator.yaml": HEADER.format("sine")
    + "  - override /model: tree\nmodel: {_target_: own_model.Tree}\n"
    + "seeds: 4\ngrid: {n_train: 20}\n",
    # Saved as on Windows, though git stores it with LF.
    "conf/own_curve.py": "import pathlib\r\n\r\nimport yaml\r\n\r\n"
    + "HERE = pathlib.Path(__file__).parent\r\n"
    + "POWER = yaml.safe_load((HERE / 'source/power.yaml').read_text())['power']\r\n\r\n"
    + "def f(x):\r\n"
    + "    return yaml.safe_load((HERE / 'curve.yaml').read_text())['scale'] * x**POWER\r\n",
    "conf/curve.yaml": "scale: 1\n",
    "conf/source/power.yaml": "power: 2\n",
    "conf/own_model.py": "from sklearn.tree import DecisionTreeRegressor as Tree\n",
    # Git ignores both, and DVC sees the second.
    "conf/.DS_Store": "\0",
    "conf/notes.log": "To do\n",
    ".dvc/config.local": "[cache]\n    dir = ../../../cache\n",
}


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    """A project in a subdirectory of its repository, with a cache beside it.

    The tag `base` is the workspace. Experiments: `overfit`, which ran; `broken`, which failed; and
    `waiting`, which is queued.
    """
    directory = create_shared_directory(tmp_path_factory, "history", create_history)
    return directory / "repository/project"


def create_history(parent_directory):
    project = parent_directory / "original/repository/project"
    for directory in ("src", "conf"):
        shutil.copytree(ROOT / directory, project / directory)
    shutil.rmtree(project / "conf/study")
    copied = "dvc.yaml .dvcignore .gitignore .gitattributes .dvc/config .dvc/.gitignore"
    rng = np.random.default_rng(0)
    rows = [f"{x:.3f},{2 * x + rng.normal():.3f}" for x in rng.uniform(0, 5, 40)]
    files = {name: (ROOT / name).read_text() for name in copied.split()} | FILES
    files[".gitignore"] += "*.log\n"
    files["data/tables/raw/t.csv"] = "\r\n".join(["x,y", *rows, ""])
    files["data/tables/raw/unused.csv"] = "a\n1\n"
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text, newline="")

    experiment = "dvc exp run evaluate@sine -n {} -S '++studies.sine.grid.{}'"
    steps = [
        "git init -qb main ..; git commit --allow-empty -m Start",
        "dvc repro evaluate; git add .; git commit -m Run; git tag -a base -m Base",
        experiment.format("overfit", "degrees=[10]")
        + "; git restore .; dvc checkout evaluate@sine",
        experiment.format("broken", "alphas=[-1]") + " --queue; dvc exp run --run-all || true",
    ]
    run_preloaded("\n".join(steps), project)
    # The queue's worker outlives the command, and would run an experiment queued in its project.
    project = copy_history(project, parent_directory)
    run_preloaded(experiment.format("waiting", "alphas=[1]") + " --queue", project)
    return project.parents[1]


@pytest.fixture
def project(history, tmp_path, monkeypatch):
    """A copy of the history to edit, as the working directory."""
    monkeypatch.chdir(directory := copy_history(history, tmp_path))
    return directory


def copy_history(project, directory):
    ignored = shutil.ignore_patterns("tmp")
    return (
        shutil.copytree(project.parents[1], directory / "copy", ignore=ignored)
        / "repository/project"
    )
