"""Join the sections into the report, and copy the figures that the README shows."""

import shutil
from collections.abc import Sequence
from typing import Any

from yaml import safe_load

from fitsweep.report.index import SECTION_FORMAT, StudySection, render_report
from fitsweep.report.page import Section
from fitsweep.storage import layout
from fitsweep.storage.atomic import replace_atomically, write_text


def run_stage() -> None:
    params = safe_load(layout.PARAMS.read_bytes())
    studies = [str(study) for study in params["studies"]]
    sections = [StudySection(**_load_section(study)) for study in studies]
    # A project that was made for a user's table has no lesson.
    has_lesson = layout.get_study_files(layout.LESSON).section.is_file()
    lessons = [Section(**_load_section(layout.LESSON))] if has_lesson else []
    write_text(layout.REPORTS / layout.PAGE, render_report(sections, lessons))
    if "readme_figures" in params:
        _copy_figures(params["readme_figures"] or [], [*studies, layout.LESSON])


def _load_section(name: str) -> dict[str, Any]:
    return SECTION_FORMAT.read(layout.get_study_files(name).section)


def _copy_figures(figure_names: Sequence[str], studies: Sequence[str]) -> None:
    """A figure that no longer exists is skipped, so that it does not stop the pipeline."""
    with replace_atomically(layout.README_FIGURES) as directory:
        directory.mkdir()
        for study in studies:
            for figure in (layout.get_study_files(study).reports / layout.FIGURES).glob("*.png"):
                if f"{study}/{figure.stem}" in figure_names:
                    shutil.copyfile(figure, directory / f"{study}_{figure.name}")
