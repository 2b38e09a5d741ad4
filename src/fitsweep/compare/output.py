"""Output of a comparison to the terminal, as Markdown and as JSON."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import is_dataclass
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from fitsweep.compare import messages, table_rows
from fitsweep.compare.records import CellScore, Comparison, StudyComparison
from fitsweep.storage.versioned import serialize_json

_COLOURS = {"worse": "red", "better": "green", "stale": "yellow", "not comparable": "yellow"}
_INDENT, _MIN_MODEL_WIDTH = 2, 10
# An underscore within a word is not emphasis.
_MARKUP = re.compile(r"[\\`*\[\]<>|&$~#@!]|(?<![^\W_])_|_(?![^\W_])")


def print_comparison(comparison: Comparison) -> None:
    """Print the summary, and a table for each changed study.

    Parameters
    ----------
    comparison
        From `compare_revisions`.
    """
    console = Console(markup=False, emoji=False, highlight=False)
    for sentence in messages.format_summary(comparison):
        # In a log file, each sentence stays on one line.
        console.print(sentence, style="bold", soft_wrap=not console.is_terminal)
    for study in comparison.changed_studies:
        verdict = study.verdict, _COLOURS.get(study.verdict, "")
        console.print(Text.assemble(f"\n{study.name}: ", verdict, style="bold"))
        for table in table_rows.build_verdict_tables(study):
            _print_verdict_table(console, table)
        if (details := _build_details_table(study)).rows:
            console.print(Padding.indent(details, _INDENT))
    console.print()
    if footnote := table_rows.format_footnote(comparison.changed_studies):
        console.print(footnote, style="dim")
    console.print(f"Compared {messages.format_title(comparison)}.", style="dim")


def _build_details_table(study: StudyComparison) -> Table:
    table = Table.grid(Column(style="dim", min_width=7), Column(overflow="fold"), padding=(0, 1))
    for label, text in messages.format_details(study):
        table.add_row(label, Text(text))
    return table


def _build_verdict_table(content: table_rows.VerdictTable) -> Table:
    names, rows = content.columns, content.rows
    indices = [index for index in range(len(names)) if any(row[index] for row in rows)]
    *keys, model = (names[index] for index in indices)
    table = Table(
        *(Column(name, justify="right", no_wrap=True) for name in keys),
        Column(model, overflow="fold"),
        box=None,
        pad_edge=False,
        header_style="underline",
    )
    for row, verdict in zip(rows, content.verdicts, strict=True):
        table.add_row(*(row[index] for index in indices), style=_COLOURS.get(verdict))
    return table


def _print_verdict_table(console: Console, content: table_rows.VerdictTable) -> None:
    if content.title:
        console.print(Padding.indent(f"{content.title}:", _INDENT))
    # Many factors make the table wider than the console, where rich would truncate its numbers.
    *key_widths, model_width = (
        max(map(cell_len, column)) for column in zip(content.columns, *content.rows, strict=True)
    )
    table = _build_verdict_table(content)
    min_width = sum(width + 2 for width in key_widths) + min(model_width, _MIN_MODEL_WIDTH)
    console_width = console.width
    console.width = max(console_width, _INDENT + min_width)
    console.print(Padding.indent(table, _INDENT))
    console.width = console_width


def format_markdown(comparison: Comparison) -> str:
    """Format the summary and the tables as Markdown.

    Parameters
    ----------
    comparison
        From `compare_revisions`.
    """
    blocks = [_escape_markdown(sentence) for sentence in messages.format_summary(comparison)]
    for study in comparison.changed_studies:
        blocks += _format_markdown_blocks(study)
    blocks.append(_escape_markdown(table_rows.format_footnote(comparison.changed_studies) or ""))
    blocks.append(f"fitsweep compared {_escape_markdown(messages.format_title(comparison))}.")
    return "\n\n".join(filter(None, blocks)) + "\n"


def _format_markdown_blocks(study: StudyComparison) -> Iterator[str]:
    yield f"### {_escape_markdown(study.name)}: {study.verdict}"
    for table in table_rows.build_verdict_tables(study):
        if table.title:
            yield f"#### {table.title}"
        rule = [*["--:"] * (len(table.columns) - 1), ":--"]
        yield "\n".join(map(_format_markdown_row, [table.columns, rule, *table.rows]))
    yield "\n".join(
        f"- **{label}:** {_escape_markdown(text)}" for label, text in messages.format_details(study)
    )


def _format_markdown_row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(_escape_markdown, cells))} |"


def _escape_markdown(text: str) -> str:
    return _MARKUP.sub(lambda match: f"\\{match[0]}", " ".join(text.split()))


def format_json(comparison: Comparison) -> str:
    """Format the whole comparison as JSON.

    Parameters
    ----------
    comparison
        From `compare_revisions`.
    """
    content = {"summary": messages.format_summary(comparison), **_to_json_value(comparison)}
    content["regression"] = any(study.regressions for study in comparison.studies)
    content["studies"] = {study.pop("name"): study for study in content.pop("studies")}
    return serialize_json(content)


def _to_json_value(value: Any) -> Any:
    """Convert dataclasses to dicts, and infinity and NaN, which JSON lacks, to null."""
    if is_dataclass(value):
        fields = dict(vars(value))
        if isinstance(value, CellScore):
            cell, scenario = fields.pop("cell"), fields.pop("scenario")
            keys = {**scenario, "n_train": cell.n_train, "model": cell.method, **cell.values}
            fields = keys | fields
        return {name: _to_json_value(item) for name, item in fields.items()}
    if isinstance(value, list):
        return [_to_json_value(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
