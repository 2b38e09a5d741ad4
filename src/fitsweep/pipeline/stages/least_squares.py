"""Compute the lesson on least squares, and store its section of the report."""

from dataclasses import asdict

from fitsweep.config.settings_file import SETTINGS_FORMAT
from fitsweep.core.parallel import load_workers
from fitsweep.figures.options import Style
from fitsweep.report.index import SECTION_FORMAT
from fitsweep.report.lesson.page import build_lesson
from fitsweep.storage import layout
from fitsweep.storage.atomic import replace_atomically


def run_stage() -> None:
    files = layout.get_study_files(layout.LESSON)
    style = Style(**SETTINGS_FORMAT.read(files.settings)["style"])
    with replace_atomically(files.reports / layout.FIGURES) as directory:
        section = build_lesson(style, directory, load_workers().local_count)
    SECTION_FORMAT.write(files.section, asdict(section))
