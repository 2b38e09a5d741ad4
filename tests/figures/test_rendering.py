import io
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from fitsweep.core.errors import InputError
from fitsweep.figures.chart import Chart
from fitsweep.figures.labels import escape_label
from fitsweep.figures.options import Style
from fitsweep.figures.rendering import render_charts

SCRIPT = """
import sys
from pathlib import Path
from fitsweep.figures.chart import Chart
from fitsweep.figures.options import Style
from fitsweep.figures.rendering import render_charts
from fitsweep.figures.scales import set_log_scale

def draw_panel(ax):
    ax.plot([1, 1e3, 1e9], "o-")
    set_log_scale(ax)

charts = dict.fromkeys("ab", Chart("気温 in $", "", [draw_panel]))
render_charts(charts, Style(formats=("svg", "pdf")), Path(sys.argv[1]), int(sys.argv[2]))
assert "matplotlib.pyplot" not in sys.modules
"""


def draw_band(ax):
    ax.fill_between([0, 1], 0, 1, color="#f0f6f3", label=escape_label("_band in $"))
    ax.plot([0, 1], color="red", lw=4, label="line")


def raise_input_error(ax):
    raise InputError("no")


def decode_png(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), dtype=int)


@pytest.mark.slow
def test_files_are_identical_across_runs_and_worker_counts(tmp_path):
    runs = []
    for workers in "12":
        environment = os.environ | {"PYTHONHASHSEED": workers}
        command = [sys.executable, "-c", SCRIPT, tmp_path / workers, workers]
        process = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert (process.returncode, process.stderr) == (0, "")
        runs.append({path.name: path.read_bytes() for path in (tmp_path / workers).iterdir()})
    assert sorted(runs[0]) == ["a.pdf", "a.png", "a.svg", "b.pdf", "b.png", "b.svg"]
    assert runs[0] == runs[1]


def test_file_has_style_size_and_page_panel_has_half_width(tmp_path):
    chart, style = Chart("A point", "", [draw_band]), Style(width=8, height=5, dpi=50)
    rendered = render_charts({"one": chart}, style, tmp_path)["one"]
    assert Image.open(tmp_path / "one.png").size == (400, 250)
    assert decode_png(rendered.panels[0]).shape[1::-1] == rendered.panel_size == (200, 170)


def test_chart_is_cropped_into_panels_and_legend_handles():
    rendered = render_charts({"three": Chart("A point", "", [draw_band] * 3)}, Style())["three"]
    first, *others = map(decode_png, rendered.panels)
    assert all(np.abs(other - first).mean() < 0.5 for other in others)
    assert min(first[[0, -1]].min(), first[:, [0, -1]].min()) >= 250, "the border is blank"
    band, line = (decode_png(rendered.legend[label]) for label in ("_band in $", "line"))
    centre = len(band) // 2, band.shape[1] // 2
    assert band[centre] == pytest.approx([0xF0, 0xF6, 0xF3], abs=4), (
        "quantization keeps a light color"
    )
    assert line[centre] == pytest.approx([255, 0, 0], abs=4)


@pytest.mark.slow
def test_worker_error_propagates_without_stderr_output(tmp_path, capfd):
    charts = {"good": Chart("", "", [draw_band]), "bad": Chart("", "", [raise_input_error])}
    with pytest.raises(InputError, match="no"):
        render_charts(charts, Style(), tmp_path, worker_count=2)
    assert capfd.readouterr().err == ""
    assert [path.name for path in tmp_path.iterdir()] == ["good.png"]


def test_quantization_preserves_white_and_flat_colors():
    colors = np.random.default_rng(0).integers(0, 256, (40, 3))
    colors[:4] = [[253], [251], [249], [246]]

    def draw_panel(ax):
        ax.imshow(colors[None].astype(np.uint8), aspect="auto", interpolation="nearest")
        ax.set_axis_off()

    image = decode_png(render_charts({"a": Chart("", "", [draw_panel])}, Style())["a"].panels[0])
    assert image[0, 0].tolist() == [255, 255, 255]
    row = image[len(image) // 2]
    right = (row != 255).any(axis=1).nonzero()[0][-1] + 1
    edges = np.linspace(len(row) - right, right, len(colors) + 1)
    assert np.abs(row[(edges[1:] + edges[:-1]).astype(int) // 2] - colors).max() <= 6


def test_page_images_are_independent_of_file_output(tmp_path):
    charts = {"one": Chart("A point", "", [draw_band])}
    (without_file,), (with_file,) = (
        render_charts(charts, Style(), path).values() for path in (None, tmp_path)
    )
    assert list(with_file.legend) == list(without_file.legend) == ["_band in $", "line"]
    assert np.abs(decode_png(with_file.panels[0]) - decode_png(without_file.panels[0])).mean() < 0.5
