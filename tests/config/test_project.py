import json
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from projects import ROOT, replace_in_file

from fitsweep.config.project import Project
from fitsweep.config.study import load_study
from fitsweep.core.errors import InputError
from fitsweep.pipeline.stages import configure

pytestmark = pytest.mark.slow  # each composition by Hydra takes 0.2 s

RIDGE, GLUCOSE = "conf/study/sine_ridge.yaml", "conf/study/glucose.yaml"


def test_shipped_studies_have_their_grids():
    project = Project(ROOT)
    grids = {name: project.resolve_study(name).plans[0].grid for name in project.study_files}
    assert grids["sine_grid"].shape == (6, 16 * 11)
    assert grids["double_descent"].shape == (1, 25)
    assert list(grids["methods"].method_slices) == [
        "polynomial",
        "spline",
        "kernel",
        "neighbours",
        "tree",
    ]
    assert set(project.params.studies) <= set(grids)


def test_later_layers_take_precedence_with_a_note(resolve_overrides):
    replace_in_file(
        Path("params.yaml"), "sine_ridge: {}", "sine_ridge: {grid: {alphas: [1e-5]}, source: runge}"
    )
    resolved = resolve_overrides()
    assert (resolved.study.model.alphas, resolved.plans[0].source.domain) == ((1e-5,), (-1, 1))
    assert resolved.notes == [f"params.yaml, studies.sine_ridge overrides grid.alphas of {RIDGE}."]
    resolved = resolve_overrides(
        "grid.alphas=[2,1,2]", "seeds=[4,9]", "model=legendre", "style=slides"
    )
    assert (resolved.study.model.alphas, resolved.plans[0].seeds) == ((1, 2), (4, 9))
    assert resolved.plans[0].grid.get_method().form["basis"] == "legendre"


@pytest.mark.parametrize(
    "line",
    [
        "{}",
        "{model: tree, model.tune.cv: 3}",
        "{model: kernel, source: friedman, factors.noise: [1, 2]}",
        "{metrics.mae._target_: sklearn.metrics.mean_absolute_error}",
    ],
)
def test_stages_load_the_resolved_study(resolve_overrides, line):
    replace_in_file(Path("params.yaml"), "sine_ridge: {}", f"sine_ridge: {line}")
    configure.run_stage()
    assert load_study("sine_ridge") == resolve_overrides().study
    assert load_study("glucose") == resolve_overrides(study="glucose").study


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (RIDGE, "grid:", "gird:", f"{RIDGE}: gird is not a known key. Did you mean 'grid'"),
        (RIDGE, "alphas:", "alpha:", f"{RIDGE}: grid.alpha is not a known key"),
        (RIDGE, "[0,", "[.nan,", f"{RIDGE}: grid.alphas has nan"),
        (RIDGE, "[9]", "[2.5]", f"{RIDGE}: grid.degrees has 2.5. Use an integer"),
        (RIDGE, "[25]", "[]", f"{RIDGE}: grid.n_train is an empty list"),
        (RIDGE, "  n_train: [25]", "", f"{RIDGE}: grid.n_train is not set"),
        (RIDGE, "[9]", "[9", f"{RIDGE} is not valid YAML"),
        (RIDGE, "source: sine", "source: sin", f"{RIDGE}: .*source/sin"),
        (RIDGE, "grid:", "model: {scale: unit}\ngrid:", f"{RIDGE}: model.scale is 'unit'"),
        (RIDGE, "grid:", "source: runge\ngrid:", f"{RIDGE}: "),
        (GLUCOSE, "332", "400", f"{GLUCOSE}: grid.n_train has 400, but only 332 of 442"),
        ("conf/source/sine.yaml", "0.1", "-1", "conf/source/sine.yaml: source.noise has -1"),
        (
            "conf/style/screen.yaml",
            "width: 8",
            "width: high",
            "conf/style/screen.yaml: style.width has 'high'",
        ),
        (
            "conf/style/screen.yaml",
            "width: 8",
            "width: 1",
            "conf/style/screen.yaml: style.width is 1",
        ),
        ("conf/config.yaml", "0.01", "-1", "conf/config.yaml: tolerance has -1"),
        ("params.yaml", "seeds: 10", "seeds: 0", "params.yaml: seeds has 0"),
        ("params.yaml", "seeds: 10", "seed: 10", "params.yaml: seed is not a known key"),
        ("params.yaml", "seeds: 10", "seeds: 1000000", "seeds would store .* GB|fits. The limit"),
        ("params.yaml", "glucose: {}", "glucose: {noise: 1}", "studies.glucose: noise is not"),
        (RIDGE, "[25]", "['${size}']", rf"{RIDGE}: grid.n_train has an interpolation.*write \\\$"),
        ("params.yaml", "glucose: {}", "glucose: {}\n  new: {}", "conf/study/new.yaml does not"),
        ("params.yaml", "glucose: {}", "glucose: {}\n  a;b: {}", "A study is named 'a;b'"),
    ],
)
def test_invalid_input_names_its_origin_and_writes_nothing(file, old, new, message):
    replace_in_file(Path(file), old, new)
    with pytest.raises(InputError, match=message):
        configure.run_stage()
    assert not Path("data/config").exists()


def test_user_functions_receive_their_keys_and_sys_path_is_restored(resolve_overrides):
    Path("conf/own_curve.py").write_text(
        "def line(x, slope):\n    return slope * x\n"
        "def draw(rng, n, width):\n    X = rng.normal(size=(n, width))\n    return X, total(X)\n"
        "def total(X):\n    return X.sum(axis=1)\n"
    )
    path = sys.path.copy()
    line = resolve_overrides(
        "source=function", "source.function={_target_: own_curve.line, slope: 4}"
    )
    assert line.plans[0].source.y == pytest.approx(4 * line.plans[0].source.x[:, 0])
    keys = "source={draw: {_target_: own_curve.draw, width: 3}, truth: {_target_: own_curve.total}}"
    assert (
        resolve_overrides("source=simulation", keys, "grid.degrees=1").plans[0].source.x.shape[1]
        == 3
    )
    with pytest.raises(InputError, match=r"source\.function\._target_ is 'own_curve\.absent'"):
        resolve_overrides("source=function", "source.function._target_=own_curve.absent")
    with pytest.raises(InputError, match=r"source\.draw\._target_ is not set"):
        resolve_overrides("source=simulation")
    assert sys.path == path


def set_study_entry(entry):
    replace_in_file(Path("params.yaml"), "sine_ridge: {}", f"sine_ridge: {entry}")


def is_configure_always_changed():
    return "always_changed" in yaml.safe_load(Path("dvc.yaml").read_bytes())["stages"]["configure"]


def test_table_outside_data_tables_is_rejected():
    Path("loose.csv").write_text("x,y\n" + "".join(f"{i / 2},{i * i}\n" for i in range(40)))
    set_study_entry("{source: table, source.path: loose.csv, source.target: y}")
    with pytest.raises(InputError, match="Move the file into data/tables/"):
        configure.run_stage()


@pytest.mark.parametrize(
    ("module", "path"),
    [
        ("loose", "loose.py"),
        ("importer", "helper.py"),
        ("reader", "loose.csv"),
        ("loose", "conf/ignored.txt"),
    ],
)
def test_unwatched_file_is_tracked_and_makes_configure_always_run(module, path, monkeypatch):
    monkeypatch.delitem(sys.modules, "loose", raising=False)
    Path(".dvcignore").write_text("ignored.txt\n")
    for name in ("loose.csv", "conf/ignored.txt"):
        Path(name).write_text("2")
    Path("loose.py").write_text("f = lambda x: len(open('conf/ignored.txt').read()) * x\n")
    Path("helper.py").write_text("GAIN = 2\n")
    Path("conf/importer.py").write_text("from helper import GAIN\nf = lambda x: GAIN * x\n")
    Path("conf/reader.py").write_text("f = lambda x: len(open('loose.csv').read()) * x\n")
    set_study_entry(f"{{source: function, source.function._target_: {module}.f}}")
    configure.run_stage()
    assert path in json.loads(Path("data/config/sine_ridge.json").read_bytes())["source"]["files"]
    assert is_configure_always_changed()


def test_unlisted_study_file_is_not_run():
    replace_in_file(Path("params.yaml"), "  glucose: {}\n", "")
    configure.run_stage()
    assert not Path("data/config/glucose.json").exists()
    assert not is_configure_always_changed()


def test_interpolations_are_resolved_in_the_stored_settings(resolve_overrides, monkeypatch):
    monkeypatch.setenv("ALPHA", "0.5")
    set_study_entry("{grid.alphas: ['${oc.decode:${oc.env:ALPHA}}'], source.n_test: '${seeds}'}")
    configure.run_stage()
    study = load_study("sine_ridge")
    assert (study.model.alphas, study.source.n_test) == ((0.5,), 10)
    assert is_configure_always_changed()
    assert resolve_overrides("title=${source.kind}").report.title == "sine"


@pytest.mark.parametrize("origin", ["study file", "params.yaml"])
def test_target_arguments_reach_the_stages_unchanged(resolve_overrides, origin):
    Path("conf/typed_arguments.py").write_text(
        "def f(x, levels, name):\n    assert name == '${x}'\n    return x * levels[1] + levels[0]\n"
    )
    function = r"{_target_: typed_arguments.f, levels: {1: 50, 0: 7}, name: '\${x}'}"
    if origin == "params.yaml":
        set_study_entry(f"{{source: function, source.function: {function}}}")
    else:
        replace_in_file(Path(RIDGE), "source: sine", "source: function")
        replace_in_file(Path(RIDGE), "grid:", f"source: {{function: {function}}}\ngrid:")
    configure.run_stage()
    for source in (load_study("sine_ridge").build_source(), resolve_overrides().plans[0].source):
        np.testing.assert_allclose(source.y, 50 * source.x[:, 0] + 7)


def test_factor_overrides_a_source_key_with_a_note(resolve_overrides):
    resolved = resolve_overrides("factors.noise=[0.3,0.1]", "source.noise=1", "factors.n_test=null")
    assert [plan.scenario for plan in resolved.plans] == [{"noise": 0.1}, {"noise": 0.3}]
    assert resolved.notes == ["factors.noise overrides source.noise of command line."]
