"""The pipeline under real DVC. Each test starts from its own copy of one reproduced project."""

import json
import re
import shutil
from functools import partial

import numpy as np
import pandas as pd
import pytest
from projects import (
    create_reproduced_checkout,
    create_shared_directory,
    replace_in_file,
    run_preloaded,
    run_shell,
)

import fitsweep as fs

pytestmark = pytest.mark.slow

STUDY = "conf/study/sine_ridge.yaml"
STAGES_FROM_FIT = ["fit@sine_ridge", "evaluate@sine_ridge", "report@sine_ridge", "index"]


@pytest.fixture(scope="module")
def reproduced_project(tmp_path_factory):
    create_checkout = partial(create_reproduced_checkout, studies=["sine_ridge"], seeds=150)
    return create_shared_directory(tmp_path_factory, "pipeline", create_checkout)


@pytest.fixture
def project(reproduced_project, tmp_path):
    return shutil.copytree(reproduced_project, tmp_path / "project")


def run_repro(project):
    """Run `dvc repro`, and return the stages that ran."""
    return re.findall(r"Running stage '(.+?)'", run_preloaded("dvc repro", project))


def read_summary(project, study="sine_ridge"):
    return pd.read_csv(project / "reports" / study / "summary.csv")


def test_stages_match_sweep(reproduced_project):
    stored = read_summary(reproduced_project)
    direct = fs.sweep(fs.Sine(), 9, stored["alpha"], 25, 150).summary()
    pd.testing.assert_frame_equal(stored, direct, rtol=1e-7, check_dtype=False)
    samples = np.load(reproduced_project / "data/samples/sine_ridge.npz")
    test_x = np.concatenate([samples[name] for name in samples if "test_x" in name])
    assert test_x.shape == (150, 1000)
    assert np.load(reproduced_project / "data/scores/sine_ridge.npz")["test_mse"].shape == (
        1,
        7,
        150,
    )


def test_edits_rerun_only_affected_stages(project):
    assert run_repro(project) == []
    replace_in_file(project / "params.yaml", "workers: auto", "workers: 2")
    assert run_repro(project) == ["configure"]
    replace_in_file(project / STUDY, "1.0e-5, 1.0e-4", "3e-5")
    assert run_repro(project) == ["configure", *STAGES_FROM_FIT]
    assert 3e-5 in read_summary(project)["alpha"].tolist()
    replace_in_file(project / STUDY, "grid:", "style: {font_size: 12}\ngrid:")
    assert run_repro(project) == ["configure", "report@sine_ridge", "index"]

    run_preloaded("git commit -qam Edit; git clone -q . ../clone", project)
    clone = project.parent / "clone"
    assert "grid.alphas" in run_preloaded("dvc params diff HEAD~1", clone)
    assert "test_mse" in run_preloaded("dvc metrics diff HEAD~1", clone)
    run_preloaded("dvc plots diff HEAD~1", clone)
    assert "test_mse_mean" in (clone / "dvc_plots/index.html").read_text()


def test_user_table_is_added_edited_and_pruned(project):
    x = np.linspace(0, 9, 40)
    table = project / "data/tables/mine.csv"
    pd.DataFrame({"${x} 温度": x, "=y": x**2 + np.sin(40 * x)}).to_csv(table, index=False)
    (project / "conf/study/mine.yaml").write_text(
        "defaults:\n  - override /source: table\n"
        "source: {path: data/tables/mine.csv, target: =y, features: ['\\${x} 温度']}\n",
        encoding="utf-8",
    )
    replace_in_file(project / "params.yaml", "  sine_ridge: {}", "  sine_ridge: {}\n  mine: {}")
    stages = ["configure", "generate@mine", "fit@mine", "evaluate@mine", "report@mine", "index"]
    assert run_repro(project) == stages
    assert fs.load_model(project / "data/models/mine/model.json").description.degree == 2

    before = read_summary(project, "mine")
    replace_in_file(table, "0.0,0.0", "0.0,0.5")
    assert run_repro(project) == stages
    assert not read_summary(project, "mine").equals(before)

    (project / "reports/mine/notes.txt").write_text("keep")
    (project / "conf/study/mine.yaml").unlink()
    replace_in_file(project / "params.yaml", "\n  mine: {}", "")
    run_repro(project)
    assert "@mine" not in (project / "dvc.lock").read_text()
    assert [path.name for path in (project / "reports/mine").iterdir()] == ["notes.txt"]
    assert list(project.glob("data/*/mine*")) == [table]
    assert "温度" not in (project / "reports/index.html").read_text(encoding="utf-8")


def test_factors_metrics_and_tuning_reach_the_outputs_and_fits_are_reused(project):
    tree = "{_target_: sklearn.tree.DecisionTreeRegressor, grid: {max_depth: [2]}}"
    (project / STUDY).write_text(
        "seeds: 5\ngrid: {n_train: 20}\nfactors: {noise: [0.1]}\n"
        "metrics: {mae: {_target_: sklearn.metrics.mean_absolute_error}}\n"
        f"methods:\n  tree: {tree}\n  ridge: {{degrees: [1, 3], alphas: 0, tune: {{cv: 4}}}}\n"
    )
    run_preloaded("dvc repro fit; git commit -qam Fit", project)
    replace_in_file(project / STUDY, "[0.1]", "[0.1, 0.3]")
    assert "Reused 5 of 10 fits" in run_preloaded("dvc repro", project)
    summary = read_summary(project)
    assert summary[["noise", "model"]].values.tolist() == [
        [noise, method] for noise in (0.1, 0.3) for method in ("tree", "ridge")
    ]
    assert summary["mae_mean"].notna().all()
    assert "scenarios.noise=0.3.methods.tree.mae" in run_preloaded("dvc metrics diff", project)
    run_preloaded("dvc plots show reports/sine_ridge/recommendations.csv -x noise", project)
    page = (project / "dvc_plots/index.html").read_text()
    assert '"field": "noise"' in page and '"noise": "0.3"' in page


def test_invalid_input_preserves_earlier_results(project):
    replace_in_file(project / STUDY, "alphas: [0,", "alphas: [-1,")
    assert f"{STUDY}: grid.alphas has -1" in run_preloaded("dvc repro", project, status=None)
    assert run_preloaded("git status --short", project).split() == ["M", STUDY]
    assert (project / "reports/index.html").is_file()
    run_preloaded("git checkout -q .; echo 'seed: 5' >> params.yaml", project)
    assert "params.yaml: seed is not a known key" in run_preloaded(
        "dvc repro", project, status=None
    )


def test_truncated_output_is_reported_and_restored(project):
    fits = project / "data/models/sine_ridge/fits.npz"
    content = fits.read_bytes()
    fits.write_bytes(content[:200])
    assert "truncated" in run_preloaded(
        "python src/stage.py evaluate sine_ridge", project, status=2
    )
    run_repro(project)
    assert fits.read_bytes() == content


def test_queued_experiment_runs_its_own_snapshot(project):
    sine = project / "src/fitsweep/sources/synthetic.py"
    replace_in_file(sine, "np.sin(2 * np.pi * x) + 1", "np.sin(2 * np.pi * x) * 0")
    replace_in_file(project / "params.yaml", "seeds: 150", "seeds: 20")
    run_preloaded(
        "dvc exp run evaluate --queue -n flat -S '++studies.sine_ridge.grid.alphas=[1e-7,1]'",
        project,
    )
    run_preloaded("git checkout -q .; dvc exp run --run-all; dvc exp apply flat", project)
    assert read_summary(project)["alpha"].tolist() == [1e-7, 1]
    assert read_summary(project)["test_mse_mean"][1] == pytest.approx(0.01, rel=0.2)
    assert json.loads((project / "data/config/sine_ridge.json").read_text())["seeds"] == 20


KILLED_WHILE_WRITING = """
import os, runpy, signal, sys
def fail(event, arguments):
    if event == "os.rename" and ".partial" in str(arguments):
        os.kill(os.getpid(), signal.{name})
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
sys.addaudithook(fail)
runpy.run_path("src/stage.py", run_name="__main__")
"""


@pytest.mark.parametrize("fault", ["SIGKILL", "SIGINT", "full disk"])
def test_fault_in_any_stage_corrupts_no_output(project, fault):
    def read_outputs():
        files = (
            p for top in ("data", "reports") for p in (project / top).rglob("*") if p.is_file()
        )
        return {path: path.read_bytes() for path in files if ".partial" not in str(path)}

    before = read_outputs()
    (project / "faulty.py").write_text(KILLED_WHILE_WRITING.format(name=fault))
    launcher = "ulimit -f 0; python src/stage.py" if fault == "full disk" else "python faulty.py"
    stages = [f"{stage} sine_ridge" for stage in ("generate", "fit", "evaluate", "report")]
    for stage in ["configure", *stages, "index"]:
        output = run_shell(f"({launcher} {stage}) || echo failed", project, PYTHONPATH="src")
        assert "failed" in output
        assert "Traceback" not in output
        assert read_outputs() == before


def test_rerun_after_kill_skips_finished_stages(project):
    replace_in_file(project / STUDY, "alphas: [0,", "alphas: [0, 3e-5,")
    # The first python on the PATH kills DVC and itself when asked to evaluate.
    wrapper = project.parent / "bin/python"
    wrapper.parent.mkdir()
    wrapper.write_text(
        '#!/bin/bash\n[ "$2" = evaluate ] && kill -9 0\nPATH=${PATH#*:} exec python "$@"\n'
    )
    wrapper.chmod(0o755)
    run_shell(f"set -m; PATH={wrapper.parent}:$PATH dvc repro & wait $!", project, status=137)
    assert run_repro(project) == STAGES_FROM_FIT[1:]
    assert 3e-5 in read_summary(project)["alpha"].tolist()


def test_figure_edit_refits_nothing_and_numerical_edit_does(project):
    def edit_and_list_stages(module):
        with (project / "src/fitsweep" / module).open("a") as file:
            file.write("# edited\n")
        output = run_preloaded("dvc repro report", project)
        return re.findall(r"Running stage '(\w+)", output)

    assert edit_and_list_stages("figures/style.py") == ["configure", "generate", "report"]
    assert {"fit", "evaluate"} <= set(edit_and_list_stages("study/summary.py"))
