"""Deduplication of the reader's notes, which a wide table repeats for every column."""

import re
from collections import defaultdict
from collections.abc import Iterable

_QUOTED = r"""(?<!\w)(?:'[^']*'|"[^"]*")"""
_MAX_REPEATS = 2
_MAX_LISTED_NAMES = 5


def summarize_notes(notes: Iterable[str]) -> tuple[str, ...]:
    """Remove duplicates, and merge notes that differ only in their column and values.

    Parameters
    ----------
    notes : iterable of str
        Messages, in which the first quoted string is a column's name.
    """
    notes_by_template = defaultdict(list)
    for note in dict.fromkeys(notes):
        words = re.findall(r"[a-z]+", re.sub(rf"{_QUOTED}|\S*\d\S*", "", note))
        notes_by_template[frozenset(words) - {"and", "more"}].append(note)
    summaries = []
    for first, *others in notes_by_template.values():
        names = [match[0] for note in others if (match := re.search(_QUOTED, note))]
        if len(names) < _MAX_REPEATS:
            summaries += [first, *others]
            continue
        listed = ", ".join(names[:_MAX_LISTED_NAMES] + ["..."] * (len(names) > _MAX_LISTED_NAMES))
        summaries.append(f"{first} (Likewise in {len(names):,} more columns: {listed})")
    return tuple(summaries)
