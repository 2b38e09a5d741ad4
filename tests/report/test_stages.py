import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest
from studies import compute_polynomial_findings

from fitsweep.config.settings_file import SETTINGS_FORMAT
from fitsweep.pipeline.stages import index, report
from fitsweep.report.index import SECTION_FORMAT, StudySection, render_report
from fitsweep.report.page import Section
from fitsweep.sources.synthetic import Sine
from fitsweep.storage import layout
from fitsweep.storage.atomic import write_text
from fitsweep.study.findings import save_findings


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def sections():
    for name in ("a", "b"):
        section = StudySection(name, name, f"<p>text of {name}</p>", "", ["a line", "1", "2%"], {})
        SECTION_FORMAT.write(layout.get_study_files(name).section, asdict(section))
        write_text(layout.REPORTS / name / "figures/errors.png", name)
    lesson = Section(layout.LESSON, "Lesson", "<p>text of the lesson</p>")
    SECTION_FORMAT.write(layout.get_study_files(layout.LESSON).section, asdict(lesson))
    write_text(layout.README_FIGURES / "old.png", "old")


@pytest.mark.slow
def test_report_stage_writes_section_and_replaces_figures():
    files = layout.get_study_files("one")
    layout.PARAMS.write_text("workers: 1")
    settings = {"name": "one", "title": "One", "source": {"kind": "sine"}, "style": {"dpi": 50}}
    SETTINGS_FORMAT.write(files.settings, settings)
    save_findings([compute_polynomial_findings(Sine(), [3], [0], [20], 5)], files.findings)
    write_text(files.reports / "figures/stale.png", "")
    report.run_stage("one")
    section = StudySection(**SECTION_FORMAT.read(files.section))
    figures = [path.name for path in (files.reports / "figures").iterdir()]
    assert "stale.png" not in figures
    assert render_report([section]).count('<figure class="chart') == len(figures) > 0


def test_index_stage_follows_params_order(sections):
    layout.PARAMS.write_text("studies: {b: {}, a: {}}")
    index.run_stage()
    page = Path("reports/index.html").read_text(encoding="utf-8")
    assert page.index("text of b") < page.index("text of a") < page.index("text of the lesson")
    assert (layout.README_FIGURES / "old.png").exists()


def test_index_stage_copies_existing_readme_figures(sections):
    layout.PARAMS.write_text("studies: {a: {}}\nreadme_figures: [a/errors, a/gone, b/errors]")
    index.run_stage()
    copies = {path.name: path.read_text() for path in layout.README_FIGURES.iterdir()}
    assert copies == {"a_errors.png": "a"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("modules", "forbidden"),
    [
        (["pipeline.stages.index"], {"numpy", "pandas", "matplotlib"}),
        (
            ["pipeline.stages.report", "figures.result_plots"],
            {"numba", "sklearn", "sympy", "fitsweep.families", "matplotlib.pyplot"},
        ),
    ],
)
def test_presentation_code_avoids_heavy_imports(modules, forbidden):
    script = f"import sys, fitsweep.{', fitsweep.'.join(modules)}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not forbidden & set(imported)
