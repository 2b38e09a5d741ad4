"""Selection of a study's model. No setting is ignored silently."""

from pathlib import Path

import pytest
from projects import replace_in_file

from fitsweep.core.errors import InputError
from fitsweep.regression.config import ModelConfig

pytestmark = pytest.mark.slow  # each composition by Hydra takes 0.2 s

RIDGE = Path("conf/study/sine_ridge.yaml")
METHODS = """methods:
  polynomial: {scale: symmetric}
  wide: {lengths: 3, alphas: [0.1, 1]}
  tree: {_target_: sklearn.tree.DecisionTreeRegressor, grid: {max_depth: [2, 4]}}
"""


def get_axes(resolved, name=None):
    return {axis.name: axis.values for axis in resolved.plans[0].grid.get_method(name).axes}


@pytest.mark.parametrize("model", ["spline", "kernel", "lasso", "neighbours", "tree", "boosting"])
def test_shipped_model_replaces_the_polynomial_with_a_note(resolve_overrides, model):
    resolved = resolve_overrides(f"model={model}")
    assert resolved.plans[0].grid.get_method().family == (
        model if model in "spline kernel" else "sklearn"
    )
    (note,) = resolved.notes
    assert f"grid.degrees and grid.alphas of {RIDGE.as_posix()} will not be used" in note


def test_grid_axes_can_be_overridden_added_and_removed(resolve_overrides):
    assert get_axes(resolve_overrides("model=spline", "model.knots=5"))["knots"] == (5,)
    resolved = resolve_overrides(
        "model=tree", "model.grid={max_depth: null, ccp_alpha: [0.1, 0.01]}"
    )
    assert get_axes(resolved) == {"ccp_alpha": (0.01, 0.1)}


def test_inline_pipeline_is_instantiated(resolve_overrides):
    model = """model:
  _target_: sklearn.pipeline.make_pipeline
  _args_:
    - _target_: sklearn.preprocessing.StandardScaler
    - _target_: sklearn.svm.SVR
  grid: {svr__C: [1, 10]}
"""
    RIDGE.write_text(f"{model}grid: {{n_train: 25}}\n")
    assert get_axes(resolve_overrides()) == {"svr__C": (1, 10)}
    with pytest.raises(InputError, match=r"command line: model is 'tree', but .* names a model"):
        resolve_overrides("model=tree")


def test_estimator_keeps_an_argument_named_scale(resolve_overrides):
    pls = "{_target_: sklearn.cross_decomposition.PLSRegression, scale: false}"
    Path("conf/model/pls.yaml").write_text(pls)
    for override in ("model=pls", f"model={pls}"):
        assert set(resolve_overrides(override).study.model.estimator) == {"_target_", "scale"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("max_features: 1,", "max_features: 1.0,"),
        ("max_depth: 2, ccp_alpha: 0", "ccp_alpha: 0, max_depth: 2"),
        (
            "max_features: 1, min_impurity_decrease: 1.0,",
            "max_features: 1.0, min_impurity_decrease: 1,",
        ),
        ("a: {}, b: {}", "b: {}, a: {}"),
    ],
)
def test_edit_between_equal_values_changes_the_record(resolve_overrides, old, new):
    tree = "_target_: sklearn.tree.DecisionTreeRegressor, max_features: 1,"
    tree += " min_impurity_decrease: 1.0,"
    methods = f"t: {{{tree} grid: {{max_depth: 2, ccp_alpha: 0}}}}, a: {{}}, b: {{}}"
    records = []
    for text in (methods, methods.replace(old, new)):
        text = text.replace("{}", "{degrees: 1, alphas: 0}")
        RIDGE.write_text(f"grid: {{n_train: 9}}\nmethods: {{{text}}}\n")
        records.append(resolve_overrides().to_record()["model"])
    assert records[0] != records[1]


def test_polynomial_method_inherits_the_study_grid(resolve_overrides):
    replace_in_file(RIDGE, "grid:", f"{METHODS}grid:")
    resolved = resolve_overrides(
        "methods.wide.lengths=[1,2]", "methods.tree=null", "+model@methods.s=legendre"
    )
    assert set(resolved.plans[0].grid.method_slices) == {"polynomial", "wide", "s"}
    assert (get_axes(resolved, "polynomial")["degree"], get_axes(resolved, "wide")["length"]) == (
        (9,),
        (1, 2),
    )
    assert resolved.notes == []
    assert "methods" in resolve_overrides("model=spline").notes[0]
    with pytest.raises(InputError, match=r"command line: methods\.wide\.lengths has -1"):
        resolve_overrides("methods.wide.lengths=-1")
    with pytest.raises(InputError, match=r"command line: model\.scale is not used"):
        resolve_overrides("model.scale=none")


def test_auto_becomes_polynomial_only_if_the_grid_is_set_later(resolve_overrides):
    assert resolve_overrides(study="glucose").study.build_model_config().family == "polynomial"
    resolved = resolve_overrides("model=auto", study="glucose")
    assert (resolved.study.build_model_config(), len(get_axes(resolved)["degree"])) == (
        ModelConfig("auto"),
        10,
    )
    config = resolve_overrides(
        "model=auto", "grid.degrees=[1]", study="glucose"
    ).study.build_model_config()
    assert (config.family, config.degrees) == ("polynomial", (1,))
    assert resolve_overrides("model=tree", study="glucose").study.build_model_config() is None


def test_source_flexible_is_derived_from_the_model(resolve_overrides):
    Path("t.csv").write_text("x,y\n" + "".join(f"{i / 7},{i % 5 + i}\n" for i in range(60)))
    table = "source=table", "source.path=t.csv", "source.target=y"
    sources = [
        resolve_overrides(*table, *more).to_record()["source"] for more in ([], ["model=auto"])
    ]
    assert [source["flexible"] for source in sources] == [False, True]
    with pytest.raises(InputError, match=r"source\.flexible is not a known key"):
        resolve_overrides(*table, "source.flexible=true")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model=spline grid.alphas=[1]", "grid.alphas is not used, as the model is spline"),
        ("model=tree grid.max_depth=[1]", "Remove it, or set model.grid.max_depth"),
        ("model.degrees=[1]", "Remove it, or set grid.degrees"),
        ("methods={a:{alphas:3}}", "command line: methods.a.family is 'a'"),
        ("model=kernel model.basis=legendre", "model.basis is not used"),
        ("model=spline model.knot=4", "model.knot is not a known key. Did you mean 'knots'"),
        ("model=spline model.knots=1", "model.knots has 1"),
        ("model=kernel grid.n_train=90000", "grid.n_train has 90000, at which a kernel needs"),
        ("model=auto", "model is auto, which selects the model of a table"),
        ("model.outliers=include", "model.outliers applies to the model of a table"),
        ("model.outliers=keep", "model.outliers has 'keep'"),
        ("grid.degrees=[-1]", "command line: grid.degrees has -1"),
        ("model.tune.cv=1", "command line: model.tune.cv has 1"),
        ("model.tune.folds=3", "model.tune.folds is not a known key"),
        ("factors.nois=[1,2]", "command line: factors.nois .*Did you mean 'noise'"),
        ("factors.noise=[1,-2]", "command line: factors.noise has -2"),
        ("metrics.mae._target_=absent.f", "command line: metrics.mae._target_ is 'absent.f'"),
        ("model.family=forest", "model.family is 'forest'"),
        ("model=tree model.max_depth=3", "model.max_depth has a value, which the grid's would"),
        ("model=tree model.grid.depth=[3]", "model.grid.depth is not a parameter"),
        ("model=tree model.grid.max_depth=[-1]", "command line: model has a value that cannot be"),
        ("model=tree model.depth=3", "model._target_ .* unexpected keyword argument 'depth'"),
        ("model=tree model.ccp_alpha=inf", "model.ccp_alpha has inf"),
        ("model=tree model._target_=sklearn.tree.DecisionTreeClassifier", "not a regressor"),
        ("model=tree model._target_=sklearn.tree.Absent", "model._target_ .* could not be loaded"),
    ],
)
def test_invalid_or_unused_setting_is_rejected_by_key(resolve_overrides, overrides, message):
    with pytest.raises(InputError, match=message):
        resolve_overrides(*overrides.split())


@pytest.mark.parametrize("family", ["auto", "polynomial", "spline", "kernel"])
def test_model_config_fields_are_keys_of_the_model(resolve_overrides, family):
    study = resolve_overrides(f"model={family}", "model.outliers=include", study="glucose").study
    config = study.build_model_config()
    assert (config.family, config.outliers) == (family, "include")
    assert study.to_record()["model"]["outliers"] == "include"


def test_custom_family_is_named_by_target(resolve_overrides):
    family = "{_target_: fitsweep.families.kernel.Kernel, lengths: [1, 2], alphas: [0.1]}"
    assert get_axes(resolve_overrides(f"model={family}")) == {"length": (1, 2), "alpha": (0.1,)}
    with pytest.raises(InputError, match="its _target_ is a family"):
        resolve_overrides(f"model={family}", "model.grid.kernel=[gaussian]")
