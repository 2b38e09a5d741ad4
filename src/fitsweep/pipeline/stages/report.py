"""Draw a study's figures, and store its section of the report."""

from dataclasses import asdict

from fitsweep.config.settings_file import SETTINGS_FORMAT
from fitsweep.core.parallel import load_workers
from fitsweep.report.index import SECTION_FORMAT
from fitsweep.report.study_section import build_study_section
from fitsweep.storage import layout
from fitsweep.study.findings import load_findings


def run_stage(study: str) -> None:
    files = layout.get_study_files(study)
    section = build_study_section(
        load_findings(files.findings),
        SETTINGS_FORMAT.read(files.settings),
        files.reports / layout.FIGURES,
        load_workers().local_count,
    )
    SECTION_FORMAT.write(files.section, asdict(section))
