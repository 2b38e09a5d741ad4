import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import get_cli_error, run_cli, run_fit_json
from projects import run_preloaded, run_shell

import fitsweep as fs

pytestmark = pytest.mark.slow

FAST_OVERRIDES = ("seeds=20", "style.dpi=50", "workers=1")


@pytest.fixture(autouse=True)
def _change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_study_runs_with_overrides():
    output = run_cli("run", "sine_ridge", "grid.alphas=[0,1e-3]", *FAST_OVERRIDES).stdout
    assert "degree 9" in output
    assert output.endswith(f"Report: {Path('sine_ridge-report/index.html')}\n")
    expected = fs.sweep(fs.Sine(), 9, [0, 1e-3], 25, 20).summary()
    actual = pd.read_csv("sine_ridge-report/summary.csv")
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-7, check_dtype=False)
    assert json.loads(Path("sine_ridge-report/metrics.json").read_text())["alpha"] == 1e-3


@pytest.mark.usefixtures("_skip_study_figures")
def test_sine_noise_recommends_a_lower_degree_for_more_noise():
    output = " ".join(run_cli("run", "sine_noise", "workers=1", "--out", "out").stdout.split())
    assert "degree 5 with alpha 0 at noise=0.03, and degree 3 with alpha 0 at noise=0.3" in output
    assert not fs.load_result("out").recommend()["on_edge"].any()


@pytest.mark.parametrize("rows", [2, 8, 60])
@pytest.mark.usefixtures("_reduce_nested_splits")
def test_table_report_has_the_model_of_fit(rows):
    x = np.random.default_rng(0).uniform(size=rows)
    pd.DataFrame({"<b>${x}": x, "=温度": np.exp(3 * x) + 0.1 * np.sin(99 * x)}).to_csv(
        "t.csv", index=False
    )
    output = run_cli("run", "t.csv", "--target", "=温度", *FAST_OVERRIDES, "--out", "out").stdout
    assert len(output.split()) < 150
    model = fs.load_model("out/model.json").description
    assert model.coefficients == run_fit_json("t.csv", target="=温度")["coefficients"]
    page = Path("out/index.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;${x}" in page
    assert "<b>${x}" not in page
    assert pd.read_csv("out/summary.csv")["n_train"].max() == rows - max(rows // 4, 1)
    *model_lines, grid_line = fs.load_result("out").more_data().splitlines()
    assert grid_line.startswith("The polynomial grid, not the selected model: ")
    if rows == 60:
        (gain,) = re.findall(r"Doubling the rows .*?\.", " ".join(output.split()))
        assert model_lines == [f"The selected model: {gain}"]


@pytest.mark.parametrize("override", ["grid.degrees=[1]", "model.scale=none", "model=legendre"])
@pytest.mark.usefixtures("_reduce_nested_splits", "_skip_study_figures")
def test_polynomial_key_selects_the_polynomial_family(override):
    Path("t.csv").write_text("x,y\n" + "".join(f"{i / 7},{i % 5 + i}\n" for i in range(30)))
    run_cli("run", "t.csv", "--target", "y", override, *FAST_OVERRIDES)
    settings = json.loads(Path("t-report/study.json").read_text())["settings"]
    assert settings["model"]["family"] == "polynomial"


@pytest.mark.usefixtures("_skip_study_figures")
def test_multirun_pages_link_to_each_other():
    swept = "model=glob([tree,spline])"
    output = run_cli("run", "sine_ridge", "-m", swept, *FAST_OVERRIDES, "--out", "o")
    assert output.stderr.count("will not be used") == 2
    assert 'href="run-2/index.html"' in Path("o/index.html").read_text(encoding="utf-8")
    assert 'href="../index.html"' in Path("o/run-2/index.html").read_text(encoding="utf-8")
    assert "max_depth" in pd.read_csv("o/run-2/summary.csv")


@pytest.mark.usefixtures("_skip_study_figures")
def test_multirun_writes_one_table_and_one_figure():
    swept = "source.noise=0.05,0.3", "model.scale=none,symmetric"
    output = run_cli(
        "run", "sine_ridge", "-m", *swept, "grid.alphas=[0.001]", *FAST_OVERRIDES, "--out", "o"
    )
    table = pd.read_csv("o/sweep.csv")
    assert table["source.noise"].tolist() == [0.05, 0.05, 0.3, 0.3]
    direct = fs.sweep(fs.Sine(0.3), 9, 0.001, 25, 20, scale="symmetric").summary()
    assert table["test_mse_mean"][3] == pytest.approx(direct["test_mse_mean"][0])
    assert "source.noise=0.3 model.scale=symmetric" in output.stdout
    assert len(list(Path("o/figures").iterdir())) == 1
    assert all(Path("o", run, "index.html").is_file() for run in table["run"])


@pytest.mark.usefixtures("_reduce_nested_splits", "_skip_study_figures")
def test_no_best_run_among_different_targets():
    x = np.linspace(1, 2, 30)
    pd.DataFrame({"x": x, "y": x + np.sin(40 * x) / 9}).to_csv("t.csv", index=False)
    swept = "-m", "source.target=y,'log(y)'", "source.features=[x]", "seeds=5"
    output = run_cli("run", "t.csv", "--target", "y", "--out", "o", *swept)
    assert "No run is the best" in output.stdout
    assert "<tr class=highlighted>" not in Path("o/index.html").read_text(encoding="utf-8")


@pytest.mark.usefixtures("_reduce_nested_splits", "_skip_study_figures")
def test_table_outputs_name_the_same_model():
    x = np.linspace(0, 1, 60)
    y = np.sin(9 * x) + np.random.default_rng(0).normal(0, 0.05, 60)
    pd.DataFrame({"x": x, "y": y}).to_csv("t.csv", index=False)
    swept = "model=spline,polynomial"
    output = run_cli("run", "t.csv", "--target", "y", "-m", swept, *FAST_OVERRIDES, "--out", "o")
    table = pd.read_csv("o/sweep.csv")
    assert table["run"].tolist() == ["run-1", "run-2"]
    for row in table.astype(object).where(table.notna(), None).itertuples():
        directory = Path("o", row.run)
        model = fs.load_model(directory / "model.json").description
        assert (row.answer, row.n_train, row.degree) == (model.label, 60, model.degree)
        assert row.test_mse_mean == pytest.approx(model.loo_mse)
        assert row.answer in output.stdout
        recommendations = pd.read_csv(directory / "recommendations.csv")
        assert set(recommendations) <= set(table)
        assert all(
            f"The selected model is {model.label}." in note for note in recommendations["note"]
        )
        metrics = json.loads((directory / "metrics.json").read_bytes())
        assert metrics["answer"] == {"model": model.label, "test_mse": row.test_mse_mean}


def test_lasso_study_runs_outside_a_project_and_reuses_its_fits():
    overrides = "factors.snr=[0.25,6]", "factors.rho=0.7", "seeds=3", "style.dpi=50", "workers=1"
    run_cli("run", "lasso_ridge", *overrides, "methods.ridge=null", "--out", "o")
    first = fs.load_result("o").trials()
    output = run_cli("run", "lasso_ridge", *overrides, "--out", "o").stdout
    reused, total = map(int, re.search(r"Reused (\d+) of (\d+) fits", output).groups())
    assert 3 * reused == 2 * total
    trials = fs.load_result("o").trials()
    assert set(trials["snr"]) == {0.25, 6}
    # Least squares keeps all 20 features, 5 of them rightly.
    assert trials.query("model == 'ols'")["support_f1"].tolist() == pytest.approx([0.4] * 6)
    assert trials.query("model != 'ridge'")["mae"].tolist() == first["mae"].tolist()


def test_edit_of_user_code_invalidates_cached_fits():
    Path("my_model.py").write_text(
        "from sklearn.dummy import DummyRegressor\nfrom constants import LEVEL\n"
        "class Constant(DummyRegressor):\n"
        "    def predict(self, X): return LEVEL + 0 * X[:, 0]\n"
    )
    for level in (1, 101):
        Path("constants.py").write_text(f"LEVEL = {level}\n")
        run_preloaded(
            "fitsweep run sine_ridge model._target_=my_model.Constant seeds=3 --out o", "."
        )
        test_mse = json.loads(Path("o/metrics.json").read_bytes())["test_mse"]
        assert test_mse == pytest.approx(0.51 + (level - 1) ** 2, rel=0.1)


@pytest.mark.usefixtures("_skip_study_figures")
def test_swept_list_is_labelled_as_typed():
    output = run_cli(
        "run", "sine_ridge", "-m", "grid.alphas=[0.1,1],[2]", *FAST_OVERRIDES, "--out", "o"
    )
    assert "the best run is grid.alphas=[0.1,1]," in output.stdout


@pytest.mark.usefixtures("_skip_study_figures")
def test_swept_text_is_escaped_in_csv():
    run_cli(
        "run",
        "sine_ridge",
        "-m",
        "title='=1+1',plain",
        "grid.alphas=[1]",
        *FAST_OVERRIDES,
        "--out",
        "o",
    )
    assert pd.read_csv("o/sweep.csv")["title"].tolist() == ["'=1+1", "plain"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sine_rigde"], "Did you mean 'sine_ridge'"),
        (["absent.csv", "--target", "y"], "neither a file nor a study"),
        (["sine_ridge", "grid.alpha=[1]"], "command line: grid.alpha is not a known key"),
        (["sine_ridge", "seeds"], "not an override"),
        (["sine_ridge", "source.noise=1,2"], "Add -m"),
        (["sine_ridge", "-m", "source.noise=1,-2"], "source.noise has -2"),
        (["sine_ridge", "-m", "seeds=range(1,10000000000)"], "200 runs"),
        (["glucose", "-m", "source=glob(*)"], "In the run with source="),
        (["sine_ridge", "--features", "x"], "command line: source.features is not a known key"),
        (["sine_ridge", "source=cosine"], "source is 'cosine'"),
        (["sine_ridge", "scheduler=8786"], "scheduler has 8786"),
        (["sine_ridge", "workers=0"], "workers has 0"),
    ],
)
def test_invalid_input_is_rejected_before_any_work(arguments, message):
    assert message in get_cli_error("run", *arguments)
    assert list(Path().iterdir()) == []


def test_foreign_output_directory_is_not_overwritten():
    Path("mine").mkdir()
    Path("mine/index.html").write_text("theirs")
    assert "fitsweep did not make it" in get_cli_error("run", "sine_ridge", "--out", "mine")
    assert [path.read_text() for path in Path("mine").iterdir()] == ["theirs"]


def test_full_disk_preserves_the_previous_run():
    run_cli("run", "sine_ridge", *FAST_OVERRIDES, "--out", "o")
    before = {path: path.read_bytes() for path in Path("o").rglob("*") if path.is_file()}
    output = run_shell("ulimit -f 40; fitsweep run sine_ridge seeds=30 --out o", ".", status=2)
    assert "File too large" in output
    assert "Traceback" not in output
    assert {path: path.read_bytes() for path in Path("o").rglob("*") if path.is_file()} == before


@pytest.mark.parametrize(
    "override",
    ["seeds=1000000000", "seeds=900000", "grid.n_train=[1000000000]", "grid.degrees=[100000]"],
)
def test_huge_requests_are_rejected_under_a_memory_limit(override):
    command = f"ulimit -v 1500000; fitsweep run sine_grid '{override}'"
    output = run_shell(command, ".", status=2, OPENBLAS_NUM_THREADS="1")
    assert override.partition("=")[0] + " has" in output


def test_help_imports_no_heavy_library():
    output = run_shell("python -X importtime -m fitsweep --help", ".")
    assert "compare" in output
    assert not [
        name for name in ("numpy", "numba", "sklearn", "matplotlib", "hydra") if name in output
    ]


def test_windows_does_not_expand_overrides_as_paths():
    Path("title=file").touch()
    script = (
        "import os, sys, types, click.core; from fitsweep.cli.main import start;"
        "click.core.os = types.SimpleNamespace(**vars(os) | {'name': 'nt'});"
        "sys.argv = ['fitsweep', 'run', 'titl*']; start()"
    )
    assert "'titl*' is neither" in run_shell(f'python -c "{script}"', ".", status=2)
