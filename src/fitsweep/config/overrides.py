"""Overrides: conversion from command-line flags, and from and to Hydra's syntax, with sweeps."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import islice, product
from math import prod
from typing import Any

from hydra.core.override_parser import types
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from fitsweep.config.interpolation import escape_interpolations
from fitsweep.core.errors import InputError
from fitsweep.tables.options import Columns, ReadOptions

COMMAND_LINE = "command line"
MAX_RUNS = 200
_GRID_KEY_BY_FLAG = {"degree": "degrees", "alpha": "alphas"}


@dataclass(frozen=True)
class Override:
    """One assignment of Hydra's override grammar.

    Parameters
    ----------
    key
        A dotted key, or the name of a config group, in which case `value` selects its file.
    value
        The parsed value, with interpolations unresolved.
    prefix
        Hydra's "+", "++" or "~", if any.
    """

    key: str
    value: Any
    prefix: str = ""

    def format_for_hydra(self, is_group: bool) -> str:
        if self.prefix == "~" and self.value is None:
            return f"~{self.key}"
        # A new key needs no "+" from the user: the schema rejects misspelled keys.
        prefix = self.prefix or ("" if is_group and not isinstance(self.value, dict) else "++")
        return f"{prefix}{self.key}={format_hydra_value(self.value)}"


@dataclass(frozen=True)
class OverrideLayer:
    """The overrides from one `origin`, which is a file or the command line."""

    origin: str
    overrides: tuple[Override, ...]

    @classmethod
    def from_mappings(cls, origin: str, *mappings: Mapping[str, Any]) -> "OverrideLayer":
        items = (item for mapping in mappings for item in flatten_keys(mapping))
        return cls(origin, tuple(Override(*item) for item in items))

    @property
    def values(self) -> dict[str, Any]:
        """The values by dotted key. `model@methods.tree` is listed as `methods.tree`."""
        return {
            key: value
            for override in self.overrides
            for key, value in flatten_keys({override.key.rpartition("@")[2]: override.value})
        }

    def has_key(self, key: str) -> bool:
        """Return whether the layer sets the dotted `key` or one of its descendants."""
        return any(name == key or name.startswith(f"{key}.") for name in self.values)

    def drop_keys(self, keys: Sequence[str]) -> "OverrideLayer":
        remaining = (override for override in self.overrides if override.key not in keys)
        return OverrideLayer(self.origin, tuple(remaining))


def flatten_keys(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the dotted key and value of each leaf. A mapping with non-string keys is a leaf.

    Parameters
    ----------
    values
        A nested mapping.
    prefix
        The dotted key of the parent, with its trailing dot.
    """
    for key, value in values.items():
        if isinstance(value, dict) and all(isinstance(name, str) for name in value):
            yield from flatten_keys(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def convert_flags_to_sections(
    columns: Columns | None, read_options: ReadOptions, model_flags: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    """Convert the given flags to a study's `source`, `grid` and `model` sections.

    --family is omitted, because it selects a file of conf/model/.

    Parameters
    ----------
    columns
        The flags that assign column roles, or None if there are none.
    read_options
        The flags that control parsing.
    model_flags
        The given model flags, by name.
    """
    source = _get_non_default_fields(columns) if columns else {}
    if read := _get_non_default_fields(read_options):
        source["read"] = read
    model = {flag: value for flag, value in model_flags.items() if flag != "family"}
    grid = {key: [model.pop(flag)] for flag, key in _GRID_KEY_BY_FLAG.items() if flag in model}
    return {"source": source, "grid": grid, "model": model}


def make_flag_layer(
    sections: Mapping[str, Any], family: str | None, table_path: str | None
) -> OverrideLayer:
    """Make the layer of the flags, whose strings are literal. A table's family defaults to auto.

    Parameters
    ----------
    sections
        From `convert_flags_to_sections`.
    family
        A file of conf/model/, or None.
    table_path
        The table to study, or None for a study of conf/study/.
    """
    selections: dict[str, Any] = {"model": family} if family else {}
    if table_path is not None:
        selections = {"source": "table", "source.path": table_path, "model": "auto"} | selections
    return OverrideLayer.from_mappings(COMMAND_LINE, *escape_interpolations([selections, sections]))


def _get_non_default_fields(options: Columns | ReadOptions) -> dict[str, Any]:
    values = ((field, getattr(options, field.name)) for field in fields(options))
    return {field.name: value for field, value in values if value not in (field.default, "")}


def expand_sweep(
    texts: Sequence[str], multirun: bool, list_options: Callable[[str], list[str]]
) -> list[tuple[OverrideLayer, dict[str, Any]]]:
    """Expand overrides into runs: for each, its layer and the values of the swept keys.

    Parameters
    ----------
    texts
        The overrides in Hydra's syntax.
    multirun
        Whether sweeps such as `key=a,b` are allowed.
    list_options
        Returns the file names of a config group, for `glob(...)`.
    """
    axes, swept_indices = [], {}
    for index, text in enumerate(texts):
        parsed = _parse_override(text)
        prefix = text.lstrip()[: text.lstrip().index(parsed.key_or_group)]
        key = parsed.get_key_element().removeprefix(prefix)
        if parsed.is_sweep_override() and not multirun:
            raise InputError(
                f"{text} gives several values. Add -m to run each, or write [a,b] for one list."
            )
        values = _get_sweep_values(parsed, list_options)
        axes.append([Override(key, value, prefix) for value in values])
        if parsed.is_sweep_override():
            swept_indices[key] = index
    if not 0 < prod(map(len, axes)) <= MAX_RUNS:
        raise InputError(
            f"A sweep has from 1 to {MAX_RUNS} runs. Change {' or '.join(swept_indices)}."
        )
    return [
        (OverrideLayer(COMMAND_LINE, run), {key: run[i].value for key, i in swept_indices.items()})
        for run in product(*axes)
    ]


def _get_sweep_values(
    parsed: types.Override, list_options: Callable[[str], list[str]]
) -> list[Any]:
    if not parsed.is_sweep_override():
        return [parsed.value()]
    if isinstance(pattern := parsed.value(), types.Glob):
        return pattern.filter(list_options(parsed.key_or_group))
    if not parsed.is_discrete_sweep():
        raise InputError(
            f"{parsed.input_line} is not a list of values. Write a,b,c or range(start,stop)."
        )
    texts = islice(parsed.sweep_string_iterator(), MAX_RUNS + 1)
    return [_parse_override(f"key={text}").value() for text in texts]


def _parse_override(text: str) -> types.Override:
    try:
        return OverridesParser.create().parse_override(text)
    except HydraException as error:
        raise InputError(
            f"{text!r} is not an override. Write KEY=VALUE, such as seeds=200 or "
            "'grid.alphas=[0,1e-3]', with quotes around a value that has spaces or symbols."
        ) from error


def format_hydra_value(value: Any) -> str:
    """Format `value` in Hydra's override grammar, with strings quoted so that they stay strings.

    Parameters
    ----------
    value
        A scalar, or nested dicts and lists.
    """
    if isinstance(value, str):
        return types.QuotedString(value, types.Quote.single).with_quotes()
    if isinstance(value, list | tuple):
        return f"[{','.join(map(format_hydra_value, value))}]"
    if isinstance(value, dict):
        keys = (re.sub(r"[\\()\[\]{}:=,\s]", r"\\\g<0>", str(key)) for key in value)
        items = map("{}:{}".format, keys, map(format_hydra_value, value.values()))
        return f"{{{','.join(items)}}}"
    return "null" if value is None else repr(value)
