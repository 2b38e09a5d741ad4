from pathlib import Path

import hydra
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf
from projects import ROOT

from fitsweep.config.composition import ConfigDirectory
from fitsweep.config.interpolation import resolve_interpolations
from fitsweep.config.overrides import OverrideLayer, expand_sweep, make_flag_layer
from fitsweep.config.project import Project
from fitsweep.core.errors import InputError

pytestmark = pytest.mark.slow  # each composition by Hydra takes 0.2 s

CONF = ConfigDirectory(ROOT)
OVERRIDES = [
    *("source=runge", "source=step", "source={noise:0.3}", "source.noise=1e-2", "~source.n_test"),
    *("model=legendre", "model={scale:standard}", "style=paper", "style.formats=[svg,'pdf']"),
    *("grid={alphas:[1,2]}", "grid.alphas.0=7", "+source.extra={a:[1,null,true]}", "++seeds=5"),
    *("title='a, b'", r"title=a\ b", "title=007", "title='007'", "+model@methods.t=tree"),
]


def compose_study(*texts):
    ((layer, _),) = expand_sweep(texts, False, CONF.list_options)
    return CONF.compose_study("sine_ridge", [layer]).values


@settings(max_examples=25)
@given(st.lists(st.sampled_from(OVERRIDES), max_size=6, unique=True))
@example(["source=runge", "source={noise:0.3}"])
@example(["source={noise:0.3}", "source=runge"])
@example(OVERRIDES)
def test_overrides_match_hydra(texts):
    with hydra.initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
        expected = hydra.compose("config", ["study@_global_=sine_ridge", *texts])
    assert compose_study(*texts) == OmegaConf.to_container(expected)


@pytest.mark.parametrize(
    "text",
    [
        "${price}",
        "${cost in $} 円",
        'it\'s "so"',
        "a\\",
        "\\${a}",
        "1e5",
        "null",
        "[a]",
        "???",
        "a\nb",
    ],
)
def test_flag_strings_stay_literal(text):
    layer = make_flag_layer({"title": text, "source.features": [text]}, None, None)
    values, _ = resolve_interpolations(CONF.compose_study(None, [layer]).values)
    assert (values["title"], values["source"]["features"]) == (text, [text])


def test_sweep_is_the_cartesian_product():
    texts = ["a.b=1,'1'", "c=range(0,2)", "d=[1,2]", "style=glob(s*,exclude=slides)"]
    runs = expand_sweep(texts, True, CONF.list_options)
    swept = [{"a.b": b, "c": c, "style": "screen"} for b in (1, "1") for c in (0, 1)]
    assert [values for _, values in runs] == swept
    assert [layer.values for layer, _ in runs] == [values | {"d": [1, 2]} for values in swept]


@pytest.mark.parametrize("text", ["~absent", "+tolerance=1", "hydra.run.dir=x", "grid.alphas.9=1"])
def test_hydra_errors_name_their_origin(text):
    with pytest.raises(InputError, match=r"^command line: "):
        compose_study(text)


def test_missing_group_file_falls_back_to_the_shipped_one():
    Path("conf/model/tree.yaml").unlink()
    layers = [OverrideLayer.from_mappings("flags", {"model": "tree"})]
    actual, expected = (
        conf.compose_study("diabetes", layers) for conf in (ConfigDirectory(Path()), CONF)
    )
    assert (actual.values["model"], actual.group_files) == (
        expected.values["model"],
        expected.group_files,
    )


def test_search_path_is_not_followed():
    config = Path("conf/config.yaml")
    config.write_text(config.read_text() + "hydra: {searchpath: ['pkg://searched']}\n")
    Path("searched.py").write_text("open('ran', 'w')")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path.cwd())
        with pytest.raises(InputError, match="searchpath is never followed"):
            Project(Path()).load_stated_settings("sine_ridge", {})
    assert not Path("ran").exists()
