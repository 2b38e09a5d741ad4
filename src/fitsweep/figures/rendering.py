"""Rendering of charts to files and to images for a page. Repeated runs give identical bytes."""

import io
import multiprocessing
import signal
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.transforms import Bbox
from PIL import Image

from fitsweep.figures.chart import Chart
from fitsweep.figures.layout import FigureLayout, layout_chart
from fitsweep.figures.options import Style
from fitsweep.figures.style import use_style
from fitsweep.storage.atomic import replace_atomically

_METADATA_WITHOUT_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_worker_jobs: dict[str, Callable[[], "RenderedChart"]] = {}  # filled only in a worker process


@dataclass(frozen=True)
class RenderedChart:
    """A chart as separate images, for a page.

    Parameters
    ----------
    title, caption
        As in `Chart`.
    panels, panel_size
        The PNG data of each panel, and their common width and height in pixels.
    legend
        The PNG data of each legend handle, by its label.
    """

    title: str
    caption: str
    panels: list[bytes]
    panel_size: tuple[int, int]
    legend: dict[str, bytes]


def render_charts(
    charts: Mapping[str, Chart], style: Style, directory: Path | None = None, worker_count: int = 1
) -> dict[str, RenderedChart]:
    """Render charts for a page, and optionally write them as files.

    Parameters
    ----------
    charts
        The charts, by the stems of their file names.
    style
        Their appearance, and the formats to write besides PNG.
    directory
        Where to write the files. With None, no file is written.
    worker_count
        The maximum number of processes.
    """
    jobs = {name: partial(_render_chart, charts[name], style, directory, name) for name in charts}
    worker_count = min(worker_count, len(jobs))
    # A spawned process would spend longer on imports than on drawing, and only Linux forks safely.
    if worker_count < 2 or sys.platform != "linux":
        return {name: job() for name, job in jobs.items()}
    largest_first = sorted(charts, key=lambda name: -len(charts[name].panels))
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(worker_count, context, _initialize_worker, (jobs,)) as pool:
        rendered = dict(zip(largest_first, pool.map(_run_job, largest_first), strict=True))
    return {name: rendered[name] for name in charts}


def _initialize_worker(jobs: Mapping[str, Callable[[], RenderedChart]]) -> None:
    """Store `jobs`, which a fork inherits unpickled, and leave SIGINT to the parent process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _worker_jobs.update(jobs)


def _run_job(name: str) -> RenderedChart:
    return _worker_jobs[name]()


def _render_chart(chart: Chart, style: Style, directory: Path | None, name: str) -> RenderedChart:
    is_full_width = directory is not None and len(chart.panels) == 1
    with use_style(style):
        layout = layout_chart(chart, style, column_count=1 if is_full_width else 2)
        image = _quantize_canvas(layout)
        legend = {label: _crop_to_png(image, box) for label, box in layout.handle_boxes.items()}
        if directory is not None:
            with replace_atomically(directory / f"{name}.png") as path:
                image.save(path, "png", dpi=(style.dpi, style.dpi))
            for suffix in _METADATA_WITHOUT_DATE.keys() & style.formats:
                metadata = _METADATA_WITHOUT_DATE[suffix]
                with replace_atomically(directory / f"{name}.{suffix}") as path:
                    layout.figure.savefig(path, format=suffix, metadata=metadata)
        if is_full_width:  # a full-width panel is illegible on a phone
            layout = layout_chart(chart, style, column_count=2, panels_only=True)
            image = _quantize_canvas(layout)
    panels = [_crop_to_png(image, box) for box in layout.panel_boxes]
    width, height = map(round, layout.panel_boxes[0].size)
    return RenderedChart(chart.title, chart.caption, panels, (width, height), legend)


def _quantize_canvas(layout: FigureLayout) -> Image.Image:
    """Convert the canvas to a palette image, whose PNG is a third of the size."""
    pixels = np.asarray(layout.canvas.buffer_rgba())
    sample = pixels[::3, ::3, :3].copy()  # a ninth of the pixels determines the palette
    # Pillow matches a palette to six bits, so a near-white entry would tint the background.
    sample[(sample >= 248).all(axis=2)] = 255
    palette = Image.fromarray(sample).quantize(method=Image.Quantize.MAXCOVERAGE)
    image = Image.fromarray(pixels).convert("RGB")
    return image.quantize(palette=palette, dither=Image.Dither.NONE)


def _crop_to_png(image: Image.Image, box: Bbox) -> bytes:
    buffer = io.BytesIO()
    image.crop((box.x0, image.height - box.y1, box.x1, image.height - box.y0)).save(buffer, "png")
    return buffer.getvalue()
