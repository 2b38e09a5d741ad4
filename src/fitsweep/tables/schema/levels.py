"""The levels of a categorical column: spelling variants, and pooling of rare levels."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from fitsweep.core.formatting import format_list

# Up to this many levels, none is pooled and every model family accepts the column.
MAX_UNPOOLED_LEVELS = 20
POOLED_LEVEL = "(other)"


def match_levels(known_levels: Sequence[str], levels: Sequence[str]) -> list[int]:
    """Return each level's index in `known_levels`, or -1.

    An exact match has priority, then a unique match after normalization, then one in any case.

    Parameters
    ----------
    known_levels : sequence of str
        The levels to match against.
    levels : sequence of str
        The levels to look up.
    """
    indices = [-1] * len(levels)
    for normalize in (str, _normalize_level, _casefold_level):
        if -1 not in indices:
            break
        keys = list(map(normalize, known_levels))
        key_counts = Counter(keys)
        index_by_key = {key: index for index, key in enumerate(keys) if key_counts[key] == 1}
        indices = [
            index_by_key.get(normalize(level), -1) if index < 0 else index
            for level, index in zip(levels, indices, strict=True)
        ]
    return indices


def find_rare_spellings(name: str, counts: Mapping[str, int]) -> tuple[dict[str, str], list[str]]:
    """Map each rare spelling to the frequent one, and return that mapping and notes on it.

    Frequent spellings stay separate, because AA and Aa may be different categories.

    Parameters
    ----------
    name : str
        The column's name in the notes.
    counts : mapping of str to int
        The row count of each spelling.
    """
    spellings_by_key = defaultdict(list)
    for level in counts:
        spellings_by_key[_casefold_level(level)].append(level)
    replacements, separate_groups = {}, []
    for spellings in (group for group in spellings_by_key.values() if len(group) > 1):
        max_count = max(counts[level] for level in spellings)
        rare = [s for s in spellings if counts[s] <= min(max_count / 3, max(2, max_count / 20))]
        frequent = [level for level in spellings if level not in rare]
        for level, index in zip(rare, match_levels(frequent, rare), strict=True):
            if index >= 0:
                replacements[level] = frequent[index]
        if len(frequent) > 1:
            separate_groups.append(frequent)
    notes = []
    if merges := [f"{spelling!r} as {level!r}" for spelling, level in replacements.items()]:
        omitted = [f"{len(merges) - 3:,} more"] * (len(merges) > 3)
        notes.append(f"In {name!r}, read {format_list(merges[:3] + omitted)}.")
    if separate_groups:
        example = format_list(list(map(repr, separate_groups[0])))
        notes.append(f"In {name!r}, {example} count as separate levels.")
    return replacements, notes


def pool_rare_levels(counts: Mapping[str, int], max_levels: int) -> tuple[str, ...]:
    """Return the levels to encode. If any is pooled, `POOLED_LEVEL` is the reference level.

    Parameters
    ----------
    counts : mapping of str to int
        The row count of each level. Above `MAX_UNPOOLED_LEVELS`, singletons are pooled.
    max_levels : int
        The maximum length of the result.
    """
    repeated = [level for level, count in Counter(counts).most_common() if count > 1]
    if len(counts) <= MAX_UNPOOLED_LEVELS or len(repeated) == len(counts) <= max_levels:
        return tuple(counts)
    return (POOLED_LEVEL, *sorted(set(repeated[: max_levels - 1]) - {POOLED_LEVEL}))


def _normalize_level(level: str) -> str:
    """Normalize character width, word separators, final punctuation, and 2.0 or 02 to 2."""
    text = unicodedata.normalize("NFKC", level).rstrip(".,;:。 ") or level
    if integer := re.fullmatch(r"(-?)0*([0-9]+)(\.0+)?", text):
        return integer[1] + integer[2]
    return re.sub(r"(?<=[^\W\d])[-_\s]+(?=[^\W\d])", " ", text)


def _casefold_level(level: str) -> str:
    return _normalize_level(level).casefold()
