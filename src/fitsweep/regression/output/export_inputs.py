"""Conversions of a table's cells to a model's numeric columns, in Python and in a spreadsheet.

They reproduce the table reader for the notation of the training table, without importing fitsweep.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from fitsweep.tables.dataset import Feature
from fitsweep.tables.options import DateOrder

_SPREADSHEET_TRANSFORMS = {"log": "LN", "log10": "LOG10", "sqrt": "SQRT"}
_ISO_NOTATION = r"(0000-00(-00([T ]00:00(:00(\.0+)?)?)?)?)?"

# A regular expression and its replacement.
Substitution = tuple[str, str]


@dataclass(frozen=True)
class _DateNotation:
    """A notation for dates that pandas or a spreadsheet does not recognize.

    Parameters
    ----------
    pattern : matches a `Feature.notation`, in upper case.
    formula : converts the cell {0} to a spreadsheet's date.
    substitutions, date_format : after the former, `pandas.to_datetime` reads it with the latter.
    """

    pattern: str
    formula: str
    substitutions: Sequence[Substitution] = ()
    date_format: str = "mixed"


_YEAR_FIRST, _YEAR_LAST, _SHORT_YEAR = (
    "LEFT({0},4)",
    "RIGHT({0},4)",
    "1969+MOD(RIGHT({0},2)-69,100)",
)
_NAMED_MONTH = '(SEARCH(LEFT({0},3),"janfebmaraprmayjunjulaugsepoctnovdec")+2)/3'
_COMPACT_DATE = "DATE(LEFT({0},4),MID({0},5,2),MID({0},7,2))"
_COMPACT_TIME = 'TIME(MID({0},9,2),MID({0}&"00",11,2),MID({0}&"0000",13,2))'
# ISO week 1 is the week of January 4.
_WEEK_START = "DATE(LEFT({0},4),1,4)-WEEKDAY(DATE(LEFT({0},4),1,4),3)+7*RIGHT({0},2)-7"
_QUARTER_LAST = [(rf"\W?[Qq]{quarter}$", f"-{3 * quarter - 2}") for quarter in range(1, 5)]
_QUARTER_FIRST = [
    (r"^[Qq]?(\d)[Qq]?\W?(\d+)$", r"\2Q\1"),
    (r"^(69|[7-9]\d)Q", r"19\1Q"),
    (r"^(\d\d)Q", r"20\1Q"),
    *_QUARTER_LAST,
]
# Each is (pattern, year formula, month formula, and optionally the arguments for pandas).
_MONTH_NOTATIONS: list[tuple[Any, ...]] = [
    (r"0{6}(\.0+)?", _YEAR_FIRST, "MID({0},5,2)", [(r"^(\d{4})(\d\d)(\.0+)?$", r"\1-\2")]),
    (r"0000\W?Q0", _YEAR_FIRST, "3*RIGHT({0},1)-2", _QUARTER_LAST),
    (r"0Q\W?0000", _YEAR_LAST, "3*LEFT({0},1)-2", _QUARTER_FIRST),
    (r"0Q\W?00", _SHORT_YEAR, "3*LEFT({0},1)-2", _QUARTER_FIRST),
    (r"Q0\W?0000", _YEAR_LAST, "3*MID({0},2,1)-2", _QUARTER_FIRST),
    (r"Q0\W?00", _SHORT_YEAR, "3*MID({0},2,1)-2", _QUARTER_FIRST),
    (r"0000\W?M00?", _YEAR_FIRST, 'MID({0},SEARCH("M",{0})+1,2)', [(r"\W?[Mm]", "-")]),
    (r"0000[-/]00?", _YEAR_FIRST, "MID({0},6,2)"),
    (r"00?[-/]0000", _YEAR_LAST, "LEFT({0},LEN({0})-5)"),
    (r"[A-Z]{3,9}\W+0000", _YEAR_LAST, _NAMED_MONTH),
    (r"[A-Z]{3}-00", _SHORT_YEAR, _NAMED_MONTH, [], "%b-%y"),
]
_DATE_NOTATIONS = (
    *(
        _DateNotation(pattern, f"DATE({year},{month},1)", *options)
        for pattern, year, month, *options in _MONTH_NOTATIONS
    ),
    _DateNotation(r"0{8}(\.0+)?", _COMPACT_DATE, [(r"\.0+$", "")]),
    _DateNotation(
        r"0{10,14}(\.0+)?",
        f"{_COMPACT_DATE}+{_COMPACT_TIME}",
        [(r"^(\d{8})(\d+)(\.0+)?$", r"\1T\2")],
    ),
    _DateNotation(r"0000\W?W00", _WEEK_START, [(r"\W?[Ww](\d\d)", r"-W\1-1")], "%G-W%V-%u"),
    _DateNotation(r"0000年.*", "{0}", [(r"年(\d+)月(\d*)日?", r" \1 \2")]),
)


def format_python_conversion(
    feature: Feature, name: str, date_order: DateOrder | None
) -> tuple[list[str], list[str]]:
    """Return the statements that convert the argument `name`, and an expression for each column."""
    if feature.kind == "text":
        ignores_case, keys = _list_level_keys(feature, _list_python_spellings)
        text = f"np.char.strip(np.asarray({name}, str))"
        return [f"{name} = np.char.lower({text})" if ignores_case else f"{name} = {text}"], [
            f"({name} == {own[0]!r})" if len(own) == 1 else f"np.isin({name}, {own!r})"
            for own in keys
        ]
    if feature.kind == "date":
        steps = _format_date_parsing(feature, name, date_order)
    elif feature.kind == "duration":
        steps = _format_duration_parsing(feature, name)
    else:
        steps = _format_number_parsing(feature, name)
    variable = f"np.{feature.transform}({name})" if feature.transform else name
    return [f"{name} = {step}" for step in steps], [variable]


def format_spreadsheet_conversion(feature: Feature, cell: str) -> list[str]:
    """Return a formula of `cell` for each of the feature's numeric columns."""
    if feature.kind == "text":
        ignores_case, keys = _list_level_keys(feature, _list_spreadsheet_spellings)
        text = f"LOWER(TRIM({cell}))" if ignores_case else f"TRIM({cell})"
        tests = [[f"EXACT({text},{_quote_text(key)})" for key in own] for own in keys]
        return [own[0] if len(own) == 1 else f"OR({','.join(own)})" for own in tests]
    value, (factor, _) = cell, feature.spreadsheet_conversion
    if feature.kind == "date":
        value = _find_date_notation(feature).formula.format(cell)
        if value != cell:
            # A spreadsheet may have converted the text on import. Its dates are under 190001.
            value = f"IF(AND(ISNUMBER({cell}),N({cell})<190001),{cell},{value})"
        # DATE follows the workbook's epoch, which is 1900 or 1904.
        value = f"({value}-DATE(1970,1,1))"
    elif factor != 1:
        value = f"({factor:g}*{cell})"
    return [
        f"{_SPREADSHEET_TRANSFORMS[feature.transform]}({value})" if feature.transform else value
    ]


def _format_number_parsing(feature: Feature, name: str) -> list[str]:
    if not feature.notation:
        return [f"np.asarray({name}, float)"]
    thousands = "." if "," in feature.notation else ","
    rules = (rf"[%$€£¥₹\s'’{thousands})]", ""), ("[(−]", "-"), *[(",", ".")] * (thousands == ".")
    # Series.replace changes only the cells that are text.
    return [f"pd.Series(np.ravel({name})){_format_replacements(*rules)}.to_numpy(float)"]


def _format_date_parsing(feature: Feature, name: str, order: DateOrder | None) -> list[str]:
    if re.fullmatch(_ISO_NOTATION, feature.notation):
        elapsed = f"np.asarray({name}, 'datetime64[us]') - np.datetime64('1970-01-01')"
        return [f"({elapsed}) / np.timedelta64(1, 'D')"]
    notation = _find_date_notation(feature)
    options = f"format={notation.date_format!r}, utc=True"
    if re.match(r"00?\W00?\W", feature.notation) and order != "mdy":
        options += ", yearfirst=True" if order == "ymd" else ", dayfirst=True"
    replacements = _format_replacements(*notation.substitutions)
    return [
        f"pd.to_datetime(pd.Series(np.ravel({name})).astype(str){replacements}, {options})",
        f"(({name} - pd.Timestamp(0, tz='UTC')) / pd.Timedelta(days=1)).to_numpy()",
    ]


def _format_duration_parsing(feature: Feature, name: str) -> list[str]:
    text, unit = f"pd.Series(np.ravel({name})).astype(str)", f"pd.Timedelta({feature.unit}=1)"
    if re.search(r"[AP]\.?M", feature.notation.upper()):
        time_of_day = f"(({name} - {name}.dt.normalize()) / {unit}).to_numpy()"
        return [f"pd.to_datetime({text}, format='mixed')", time_of_day]
    replacements = _format_replacements(
        (r"^(\d+:\d\d\.\d+)$", r"0:\1"),
        (r"^(\d+:\d\d)$", r"0:\1" if feature.notation == "mm:ss" else r"\1:00"),
        (r"^(\d+)\.(\d\d)\.(\d\d)$", r"\1:\2:\3"),
        (r"^([\d.]+)$", rf"\1 {feature.unit}"),
    )
    return [f"(pd.to_timedelta({text}{replacements}) / {unit}).to_numpy()"]


def _format_replacements(*rules: Substitution) -> str:
    return "".join(f".replace({old!r}, {new!r}, regex=True)" for old, new in rules)


def _find_date_notation(feature: Feature) -> _DateNotation:
    matches = (n for n in _DATE_NOTATIONS if re.fullmatch(n.pattern, feature.notation.upper()))
    return next(matches, _DateNotation("", "{0}"))


def _list_level_keys(
    feature: Feature, list_spellings: Callable[[str], list[str]]
) -> tuple[bool, list[list[str]]]:
    """Return whether case is ignored, and the texts that select each level after the baseline.

    Case is ignored unless it distinguishes two levels. A text selects only one level: the one
    that it names, or else the first of which it is a spelling.
    """
    ignores_case = len({level.lower() for level in feature.levels}) == len(feature.levels)
    pairs = [*zip(feature.levels, feature.levels, strict=True), *feature.spellings]
    level_by_key: dict[str, str] = {}
    for list_keys in (lambda text: list_spellings(text)[:1], list_spellings):
        for text, level in pairs:
            for key in list_keys(text):
                level_by_key.setdefault(key.lower() if ignores_case else key, level)
    keys: dict[str, list[str]] = {level: [] for level in feature.levels}
    for key, level in level_by_key.items():
        keys.get(level, []).append(key)
    return ignores_case, [keys[level] or [level] for level in feature.levels[1:]]


def _list_python_spellings(text: str) -> list[str]:
    """pandas reads a column of numeric levels as integers or floats."""
    with suppress(ValueError):
        return [text, f"{float(text):.15g}", repr(float(text))]
    return [text]


def _list_spreadsheet_spellings(text: str) -> list[str]:
    """A spreadsheet stores a numeric level as a number, and LibreOffice a boolean as 1 or 0."""
    trimmed = re.sub(" +", " ", text)
    with suppress(ValueError):
        return [trimmed, f"{float(text):.15g}"]
    return [trimmed, *{"true": "1", "false": "0"}.get(text.lower(), "")]


def _quote_text(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
