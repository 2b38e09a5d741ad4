"""`fitsweep init`, and commands that import fitsweep from an unpacked wheel."""

import compileall
import re
import sys
import zipfile
from contextlib import chdir
from importlib.metadata import Distribution, packages_distributions
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import get_cli_error, run_cli
from import_graph import list_direct_imports
from projects import ROOT, replace_in_file, run_preloaded, run_shell

import fitsweep as fs
from fitsweep.config.study import load_study

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site_packages(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    run_shell(f"python -m hatchling build --target wheel --directory '{directory}'", ROOT)
    zipfile.ZipFile(next(directory.glob("*.whl"))).extractall(directory / "site")
    compileall.compile_dir(directory / "site/fitsweep", quiet=1)  # as an installer does
    location = run_shell(
        "python -c 'import fitsweep; print(fitsweep.__file__)'", directory, PYTHONPATH="site"
    )
    assert str(directory) in location
    return directory / "site"


def test_shipped_study_runs_from_the_wheel(site_packages, tmp_path):
    run_shell("fitsweep run glucose seeds=20 style.dpi=50", tmp_path, PYTHONPATH=str(site_packages))
    assert len(pd.read_csv(tmp_path / "glucose-report/summary.csv")) == 480


def test_curve_is_fitted_and_predicted_from_the_wheel(site_packages, tmp_path):
    dose = np.geomspace(0.01, 100, 17)
    viability = 1 / (1 + dose) + np.random.default_rng(0).normal(0, 0.005, len(dose))
    pd.DataFrame({"dose": dose, "viability": viability}).to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "new.csv").write_text("dose\n1\n3\n")
    run_shell(
        "fitsweep fit t.csv --target viability --curve logistic4 --out model.json\n"
        "fitsweep predict model.json new.csv > predictions.csv",
        tmp_path,
        PYTHONPATH=str(site_packages),
    )
    predictions = pd.read_csv(tmp_path / "predictions.csv")["prediction"]
    assert predictions.tolist() == pytest.approx([0.5, 0.25], abs=0.01)


def test_wheel_requires_every_imported_package(site_packages):
    """The other tests cannot detect an omission, since they also have the development packages."""

    def normalize_name(requirement):
        return re.sub(r"[_.]", "-", re.match(r"[\w.-]+", requirement)[0].lower())

    wheel = Distribution.at(next(site_packages.glob("*.dist-info")))
    # Hydra pins its own version of OmegaConf.
    required = {*map(normalize_name, wheel.requires), "omegaconf"}
    files = (site_packages / "fitsweep").rglob("*.py")
    modules = {name.partition(".")[0] for file in files for name in list_direct_imports(file)}
    distributions = packages_distributions()
    assert not {
        module
        for module in modules - sys.stdlib_module_names - {"fitsweep"}
        if required.isdisjoint(map(normalize_name, distributions.get(module, [module])))
    }


def test_new_project_reproduces_and_detects_an_upgrade(site_packages, tmp_path):
    x = np.linspace(0, 1, 30)
    name = "${cost in $} 円"
    pd.DataFrame({"1e5": x, name: x + np.sin(50 * x) / 9}).to_csv(
        tmp_path / "my data.csv", index=False
    )

    def run_installed(command, directory=tmp_path / "new"):
        return run_preloaded(command, directory, PYTHONPATH=str(site_packages))

    run_installed(
        f"fitsweep init new --data 'my data.csv' --target '{name}' --features 1e5", tmp_path
    )
    assert run_installed("git status --short") == ""
    replace_in_file(tmp_path / "new/params.yaml", "my_data: {}", "my_data: {seeds: 20}")
    run_installed("dvc repro")
    assert name in (tmp_path / "new/reports/index.html").read_text(encoding="utf-8")
    assert run_installed("dvc repro").count("Running stage") == 1
    run_installed("git add -A; git commit -qm Results; fitsweep compare HEAD --fail-on-regression")
    replace_in_file(site_packages / "fitsweep/__init__.py", '__version__ = "', '__version__ = "9')
    assert "Running stage 'fit@my_data'" in run_installed("dvc repro fit")


def test_project_without_data_gets_the_shipped_studies(tmp_path):
    run_cli("init", tmp_path)
    assert (tmp_path / "conf/study/glucose.yaml").read_bytes() == (
        ROOT / "conf/study/glucose.yaml"
    ).read_bytes()
    assert "evaluate@double_descent" in run_preloaded("dvc stage list --name-only", tmp_path)


def test_rejected_init_creates_nothing(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n1,2\n3,4\n")
    assert "not an empty directory" in get_cli_error("init", tmp_path)
    assert "both --data" in get_cli_error("init", tmp_path / "new", "--data", tmp_path / "t.csv")
    assert "'z'" in get_cli_error(
        "init", tmp_path / "new", "--data", tmp_path / "t.csv", "--target", "z"
    )
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


KILL_SCRIPT = """
import os, signal, sys
def kill(event, arguments):
    if event == "{event}" and "{text}" in str(arguments):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(kill)
from fitsweep.cli.main import start
start()
"""


@pytest.mark.parametrize(
    ("event", "text"), [("subprocess.Popen", "commit"), ("os.rename", "fitsweep-init/params.yaml")]
)
def test_killed_init_can_be_rerun(tmp_path, event, text):
    (tmp_path / "killed.py").write_text(KILL_SCRIPT.format(event=event, text=text))
    run_shell("python killed.py init new || exit 9", tmp_path, status=9)
    run_shell("fitsweep init new", tmp_path)
    assert run_shell("git status --short --ignored", tmp_path / "new") == ""
    assert (tmp_path / "new/params.yaml").is_file()


@pytest.mark.parametrize(
    "flags",
    [
        "--exclude z --drop-rows 7 --features log(x)",
        "--degree 2 --scale standard --weights z",
        "--family spline --sd z",
        "--outliers include --where x>2",
    ],
)
@pytest.mark.usefixtures("_reduce_nested_splits", "_skip_study_figures")
def test_fit_run_and_pipeline_give_the_same_model(tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    x, z, noise = np.random.default_rng(0).uniform(1, 9, (3, 40))
    pd.DataFrame({"x": x, "z": z, "y": np.log(x) + noise / 50}).to_csv("t.csv", index=False)
    flags = ["--target", "y", *flags.split()]
    run_cli("fit", "t.csv", *flags, "--out", "model.json")
    run_cli("run", "t.csv", *flags, "seeds=5", "style.dpi=50", "workers=1")
    run_cli("init", "new", "--data", "t.csv", *flags)
    monkeypatch.chdir("new")
    replace_in_file(Path("params.yaml"), "t: {}", "t: {seeds: 5}")
    for stage in ("configure", "generate t", "fit t"):
        run_cli("stage", *stage.split())
    models = "model.json", "t-report/model.json", "new/data/models/t/model.json"
    assert len({(tmp_path / model).read_text() for model in models}) == 1


def test_project_of_version_0_2_0_reproduces(tmp_path):
    """It has its own dvc.yaml and conf/, and results for a parabola of 40 noisy rows."""
    run_shell(f"git clone -q '{ROOT}/tests/data/stored/project-1.bundle' .", tmp_path)
    summary = tmp_path / "reports/curve/summary.csv"
    before = pd.read_csv(summary)
    with chdir(tmp_path):
        stored = load_study("curve")
    assert (stored.model.family, stored.source.exclude, stored.seeds) == ("polynomial", (), 30)

    run_preloaded("dvc repro; fitsweep compare HEAD --fail-on-regression", tmp_path)
    pd.testing.assert_frame_equal(pd.read_csv(summary)[before.columns], before, rtol=1e-6)
    assert fs.load_model(tmp_path / "data/models/curve/model.json").description.degree == 2
    # Its conf/ has no such file, and its dvc.yaml tracks no new key.
    replace_in_file(tmp_path / "params.yaml", "curve: {}", "curve: {model: spline}")
    run_preloaded("dvc repro", tmp_path)
    assert "knots" in pd.read_csv(summary)
