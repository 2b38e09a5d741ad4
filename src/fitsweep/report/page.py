"""A self-contained HTML page, rendered from Jinja templates with autoescaping."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from fitsweep.core.formatting import format_number


@dataclass(frozen=True)
class Section:
    """A top-level section of a page. `dataclasses.asdict` makes it JSON-serializable.

    Parameters
    ----------
    id
        The anchor, unique on the page.
    title
        Plain text, for the heading and the table of contents.
    html
        Trusted markup from `render_template`. Its headings start at <h3>.
    headings
        The titles of those headings by anchor: the table of contents of a one-section page.
    """

    id: str
    title: str
    html: str
    headings: dict[str, str] = field(default_factory=dict, kw_only=True)


def render_page(
    title: str, sections: Sequence[Section], subtitle: str = "", assets: Sequence[str] = ()
) -> str:
    """Render a complete HTML document.

    Parameters
    ----------
    title, subtitle
        Plain text, or `Markup`.
    sections
        The content.
    assets
        Further style sheets and scripts to inline, named as for `read_asset`.
    """
    contents = {s.id: s.title for s in sections} if len(sections) > 1 else sections[0].headings
    page = render_template(
        "report/page.html",
        title=title,
        subtitle=subtitle,
        sections=sections,
        contents=contents,
        assets=["report/page.css", "report/page.js", *assets],
    )
    return f"{page}\n"


def render_template(name: str, /, **context: Any) -> Markup:
    """Render a template, which can use "report/macros.html", `format_number` and `read_asset`.

    Parameters
    ----------
    name
        "report/lesson/lesson.html" names fitsweep/report/lesson/templates/lesson.html.
    **context
        The template's variables.
    """
    return Markup(_get_environment().get_template(name).render(context))


def read_asset(name: str) -> Markup:
    """Read a style sheet or script. The `name` "report/page.js" is report/assets/page.js."""
    return Markup(_read_package_file(name, "assets"))


def _encode_png_url(data: bytes) -> str:
    return f"data:image/png;base64,{b64encode(data).decode()}"


def _read_package_file(name: str, directory: str) -> str:
    package, file_name = name.rsplit("/", 1)
    return (files("fitsweep") / package / directory / file_name).read_text(encoding="utf-8")


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=FunctionLoader(lambda name: _read_package_file(name, "templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(format_number=format_number, encode_png_url=_encode_png_url)
    environment.globals.update(read_asset=read_asset)
    return environment
