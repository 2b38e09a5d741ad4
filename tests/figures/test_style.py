import io
import warnings
from dataclasses import asdict
from pathlib import Path

import matplotlib as mpl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from omegaconf import OmegaConf

from fitsweep.core.errors import InputError
from fitsweep.figures.chart import Chart
from fitsweep.figures.labels import apply_fallback_fonts, escape_label, label_axes
from fitsweep.figures.layout import layout_chart
from fitsweep.figures.options import Style
from fitsweep.figures.scales import set_log_scale
from fitsweep.figures.style import use_style

STYLE_DIRECTORY = Path(__file__).parents[2] / "conf" / "style"


def read_style(name):
    values = OmegaConf.to_container(OmegaConf.load(STYLE_DIRECTORY / f"{name}.yaml"))
    assert values.keys() == asdict(Style()).keys()
    return Style(**values | {"formats": tuple(values["formats"])})


def test_default_style_equals_screen_style():
    assert read_style("screen") == Style()


@pytest.mark.parametrize(
    "values",
    [
        {"font_size": 0},
        {"width": float("nan")},
        {"dpi": 5000},
        {"dpi": 600, "width": 24, "height": 24},
        {"formats": ("jpg",)},
    ],
)
def test_invalid_style_error_names_the_key(values):
    with pytest.raises(InputError, match=f"^{next(iter(values))} "):
        Style(**values)


def test_use_style_isolates_rcparams():
    with mpl.rc_context({"axes.facecolor": "red", "font.size": 31}):
        with use_style(Style()):
            assert mpl.rcParams["axes.facecolor"] == "white"
        assert mpl.rcParams["font.size"] == 31
        assert mpl.rcParams["font.family"] == ["sans-serif"]


@pytest.mark.parametrize("name", ["$a$ to $b", "${x} ${y}", r"\$1 $\bad$", "_id", "a<b", "気温"])
def test_user_text_is_drawn_literally(name):
    figure = Figure()
    ax = figure.subplots()
    ax.plot([1, 2], label=escape_label(name))
    ax.set_xticks([0], [escape_label(name)])
    ax.legend()
    label_axes(ax, title=name, x=name, y=name)
    apply_fallback_fonts(ax)
    svg = io.StringIO()
    with warnings.catch_warnings(action="error"):  # a missing glyph warns
        FigureCanvasAgg(figure).draw()
        with mpl.rc_context({"svg.fonttype": "none"}):
            figure.savefig(svg, format="svg")
    assert svg.getvalue().count(f"{name.replace('<', '&lt;')}</text>") == 5


@pytest.mark.slow
@pytest.mark.parametrize("style", ["screen", "paper", "slides"])
@pytest.mark.parametrize("title", ["More data lowers the error " * 6, "気温" * 40, "MEAN_X" * 20])
def test_long_labels_stay_inside_their_panel(style, title):
    def draw_panel(ax):
        ax.plot([1e9, 2e9], label="a line")
        label_axes(ax, title=title, x=title[:40], y=title[:40], note="clipped")

    with use_style(style := read_style(style)):
        layout = layout_chart(Chart(title, "", [draw_panel] * 3), style, 2)
        for ax, panel_box in zip(layout.figure.axes, layout.panel_boxes, strict=True):
            extent = ax.get_tightbbox()
            assert (panel_box.p0 <= extent.p0).all() and (extent.p1 <= panel_box.p1).all()
        title_box = layout.figure.texts[0].get_window_extent()
    assert 0 <= title_box.x0 <= title_box.x1 <= layout.figure.bbox.x1
    assert bool(layout.figure.get_suptitle()) == style.titles


def test_only_paper_style_omits_titles():
    assert [read_style(name).titles for name in ("screen", "slides", "paper")] == [
        True,
        True,
        False,
    ]


@given(st.floats(-150, 150), st.floats(0.001, 150) | st.floats(0.001, 3))
def test_log_axis_has_few_distinct_labels(start, decades):
    ax = Figure().subplots()
    set_log_scale(ax)
    ax.set_ylim(10**start, 10 ** (start + decades))
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert 2 <= len(set(labels)) == len(labels) <= 8
