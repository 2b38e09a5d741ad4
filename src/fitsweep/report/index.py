"""The report: the studies' sections joined into one page, and their file format."""

from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from fitsweep.report.page import Section, render_page, render_template
from fitsweep.storage import layout
from fitsweep.storage.versioned import FileFormat

SECTION_FORMAT = FileFormat("section")
_TITLE = "How complex a model can the data support?"
_SUBTITLE = (
    "This fitsweep report scores models on data they were not fitted to, and gives each study's "
    "best model, its error and the gain from more data."
)
_RUN_SUBTITLE = Markup('The run with <strong>{}</strong>. <a href="../{}">Back to the sweep</a>')
_ASSETS = ("report/report.css", "report/explorer.js")


@dataclass(frozen=True)
class StudySection(Section):
    """A study's section of the report.

    Parameters
    ----------
    id, title, html, headings
        As in `Section`.
    summary_html
        Trusted markup that precedes `html`: the result and the main figure.
    overview_row
        The model, its error and the gain from doubling N, for the overview table.
    glossary
        The definitions of the terms that the section uses. A page shows each once.
    """

    summary_html: str
    overview_row: list[str]
    glossary: dict[str, str]


def render_report(
    studies: Sequence[StudySection], appendices: Sequence[Section] = (), run: str = ""
) -> str:
    """Render the report. With several studies, it opens with an overview table.

    Parameters
    ----------
    studies, appendices
        The sections, in this order.
    run
        The overrides of this run, if its parent directory has the page of a multirun.
    """
    terms = {term: meaning for study in studies for term, meaning in study.glossary.items()}
    glossary = render_template("report/glossary.html", glossary=terms)
    if len(studies) == 1:
        subtitle = _RUN_SUBTITLE.format(run, layout.PAGE) if run else ""
        sections = [_join_section(studies[0], glossary), *appendices]
        return render_page(studies[0].title, sections, subtitle, _ASSETS)
    html = render_template("report/overview.html", studies=studies) + glossary
    # A study's name cannot contain a colon, so this anchor is unique.
    sections = [Section("page:overview", "Overview", html), *map(_join_section, studies)]
    return render_page(_TITLE, [*sections, *appendices], _SUBTITLE, _ASSETS)


def _join_section(study: StudySection, glossary: str = "") -> Section:
    html = Markup(study.summary_html) + glossary + Markup(study.html)
    return Section(study.id, study.title, html, headings=study.headings)
