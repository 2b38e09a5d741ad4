"""Type inference for a table's columns, and dispatch to the parser of each kind."""

from collections import Counter
from collections.abc import Callable, Iterable, Set
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fitsweep.core.arrays import Mask
from fitsweep.core.errors import InputError
from fitsweep.tables.dataset import ColumnKind, Feature
from fitsweep.tables.options import DecimalSeparator, ReadOptions
from fitsweep.tables.parsing.columns import (
    ParsedColumn,
    TextCells,
    parse_date_cells,
    parse_duration_cells,
    parse_level_cells,
    parse_number_cells,
)
from fitsweep.tables.parsing.dates import convert_compact_dates, is_compact_date_column, is_date
from fitsweep.tables.parsing.decimal_separator import (
    TableSeparator,
    detect_table_separator,
    resolve_ambiguous_separator,
)
from fitsweep.tables.parsing.durations import is_duration
from fitsweep.tables.parsing.missing_values import (
    ASTERISKS,
    NUMERIC_MISSING_TOKENS,
    get_declared_values,
)
from fitsweep.tables.parsing.numbers import (
    detect_decimal_separator,
    find_literal_separator,
    format_exact,
    is_censored,
    is_number,
)
from fitsweep.tables.raw_table import RawColumn, RawTable, sample_evenly
from fitsweep.tables.string_arrays import filter_cells, match_pattern, trim_cells

_KIND_PREDICATES: dict[ColumnKind, Callable[[str], bool]] = {
    "number": is_number,
    "date": is_date,
    "duration": is_duration,
}


class TableParser:
    """Parses the columns of one table, which share options and a decimal separator.

    Parameters
    ----------
    table : RawTable
        The table.
    options : ReadOptions
        The options for this table.
    training_options : ReadOptions, optional
        When predicting, the options of the model's training table. Its sentinels and formats
        apply unless `options` overrides them.
    """

    def __init__(
        self, table: RawTable, options: ReadOptions, training_options: ReadOptions | None = None
    ) -> None:
        self.table, self.options = table, options
        self.text_columns = {table.get_column(name).name for name in options.text}
        self.training_options = training_options or ReadOptions()
        self._fixed_kind_columns: set[str] = set()  # their role, and not --text, sets their kind

    def parse_column(
        self, column: RawColumn, kind: ColumnKind | None = None, known_levels: Iterable[str] = ()
    ) -> ParsedColumn:
        """Parse a column.

        Parameters
        ----------
        column : RawColumn
            A column of `table`.
        kind : {"number", "date", "duration", "text"}, optional
            The required kind. By default it is inferred.
        known_levels : iterable of str
            Levels of a text column that are not missing, even if they equal a built-in token.
        """
        if kind:
            self._fixed_kind_columns.add(column.name)
        elif (kind := self.infer_kind(column)) == "number":
            return self._convert_compact_dates(self._parse_numbers(column))
        if kind == "text":
            return parse_level_cells(self._get_text(column, literals=ASTERISKS.union(known_levels)))
        if column.native_type in ("date", "duration"):
            if kind != column.native_type:
                raise InputError(
                    f"{self.table.source}: column {column.name!r} holds {column.native_type}s, "
                    f"but {kind}s are required. Convert it."
                )
            unit = "days" if kind == "duration" else ""
            return ParsedColumn(Feature(column.name, kind, unit=unit), column.native_values)
        if kind == "number":
            return self._parse_numbers(column)
        if kind == "duration":
            duration_format = self.options.duration_format or self.training_options.duration_format
            return parse_duration_cells(self._get_text(column), duration_format)
        date_order = self.options.date_order or self.training_options.date_order
        return parse_date_cells(self._get_text(column), date_order)

    def parse_quantity(self, column: RawColumn) -> ParsedColumn:
        """Parse a column that must support arithmetic: as durations, or else as numbers.

        Parameters
        ----------
        column : RawColumn
            A column of `table`.
        """
        is_duration_column = self.infer_kind(column) == "duration"
        return self.parse_column(column, "duration" if is_duration_column else "number")

    def parse_ordered(self, column: RawColumn) -> ParsedColumn:
        """Parse a column that must be sortable: as numbers or durations, or else as dates.

        Parameters
        ----------
        column : RawColumn
            A column of `table`.
        """
        self._fixed_kind_columns.add(column.name)
        return self.parse_column(column, "date" if self.infer_kind(column) == "text" else None)

    def infer_kind(self, column: RawColumn) -> ColumnKind:
        """Return the kind of at least half of the sampled cells, or of most unique ones.

        Parameters
        ----------
        column : RawColumn
            A column of `table`.
        """
        if column.name in self.text_columns:
            return "text"
        if column.native_type in ("date", "duration"):
            return column.native_type
        numbers = column.native_values[~np.isnan(column.native_values)]
        if 2 * len(numbers) >= len(self.table):
            return "number"
        if not len(numbers) and column.text_sample and ASTERISKS.issuperset(column.text_sample):
            return "text"
        missing_tokens = self._get_missing_values(column)[0]
        sample = [cell for cell in column.text_sample if cell not in missing_tokens]
        if not sample and not len(numbers):  # a sparse column: sample its non-missing cells
            cells = self._get_text(column).cells
            sample = cells.take(sample_evenly(np.arange(len(cells)))).to_pylist()
        if find_literal_separator(sample):
            return "number"
        counts = Counter([*sample, *map(repr, sample_evenly(numbers).tolist())])
        for kind, predicate in _KIND_PREDICATES.items():
            match_counts = [count for cell, count in counts.items() if predicate(cell)]
            # Counting unique values keeps a column of mostly "below limit" numeric.
            if 2 * sum(match_counts) >= counts.total() or 2 * len(match_counts) > len(counts):
                return kind
        return "text"

    def find_missing_cells(self, column: RawColumn) -> Mask:
        """Return whether each cell is empty or a missing-value token, without parsing the others.

        Parameters
        ----------
        column : RawColumn
            A column of `table`.
        """
        is_missing = np.isnan(column.native_values)
        is_missing[self._get_text(column, is_missing).row_indices] = False
        return is_missing

    def is_missing_token(self, column: RawColumn, text: str) -> bool:
        """Return whether a text means missing.

        Parameters
        ----------
        column : RawColumn
            The column whose declared values apply.
        text : str
            Trimmed text.
        """
        return text in self._get_missing_values(column, ASTERISKS)[0]

    def has_decimal_commas(self, column: RawColumn) -> bool:
        """Return whether a column holds numbers with decimal commas, and not lists such as 1,2.

        Parameters
        ----------
        column : RawColumn
            A column of `table`. The options, the whole table or a feature must confirm its commas.
        """
        if self.infer_kind(column) != "number" or self._infer_decimal(column) != ",":
            return False
        separators = (
            detect_decimal_separator(self.table.get_column(name).text_sample)
            for name in self._fixed_kind_columns
        )
        return self._table_separator == (",", True) or "," in (self.options.decimal, *separators)

    @cached_property
    def _table_separator(self) -> TableSeparator:
        samples = [c.text_sample for c in self.table.columns if self.infer_kind(c) == "number"]
        return detect_table_separator(samples, self.table.delimiter)

    def _infer_decimal(self, column: RawColumn) -> DecimalSeparator | None:
        """Take the decimal separator from the options, the column, or else the other columns."""
        if decimal := self.options.decimal or detect_decimal_separator(column.text_sample):
            return decimal
        decimal, is_conclusive = self._table_separator
        if decimal is None or is_conclusive:
            return decimal
        # A single "1,2" in another column must not turn 1.125 into 1125.
        cells = self._get_text(column, ~np.isfinite(column.native_values)).cells
        return None if match_pattern(cells, "[.]" if decimal == "," else ",").any() else decimal

    def _get_missing_values(
        self, column: RawColumn, literals: Iterable[str] = ()
    ) -> tuple[Set[str], list[float]]:
        """Return the tokens and numbers that mean missing. `literals` do so only if declared."""
        tokens, numbers = NUMERIC_MISSING_TOKENS.difference(literals), set[float]()
        for options in (self.training_options, self.options):
            if options.missing or options.real:
                missing_tokens, missing_numbers = get_declared_values(options.missing, column.name)
                real_tokens, real_numbers = get_declared_values(options.real, column.name)
                tokens = tokens.union(missing_tokens).difference(real_tokens)
                numbers = numbers.union(missing_numbers).difference(real_numbers)
        return tokens, list(numbers)

    def _get_text(
        self, column: RawColumn, row_mask: Mask | None = None, literals: Iterable[str] = ()
    ) -> TextCells:
        """Return the non-missing cells among `row_mask`, which defaults to all rows."""
        row_mask = np.ones(len(self.table), dtype=bool) if row_mask is None else row_mask
        cells = trim_cells(filter_cells(column.cells, row_mask))
        missing_tokens = pa.array(self._get_missing_values(column, literals)[0], pa.string())
        is_present = ~np.asarray(pc.is_in(cells, missing_tokens))
        return TextCells(
            self.table,
            column.name,
            filter_cells(cells, is_present),
            row_indices=np.flatnonzero(row_mask)[is_present],
            is_kind_inferred=column.name not in self._fixed_kind_columns,
        )

    def _parse_numbers(self, column: RawColumn) -> ParsedColumn:
        values, unit = column.native_values.copy(), ""
        is_native = np.isfinite(values)
        if column.native_type == "percent":
            # Round to a spreadsheet's 15 digits, because 100 * 0.07 is 7.000000000000001.
            values, unit = np.array([float(f"{100 * value:.15g}") for value in values]), "%"
        parsed = ParsedColumn(Feature(column.name, "number"), values)
        notes: list[str] = []
        if not is_native.all() and len((text := self._get_text(column, ~is_native)).cells):
            if not (decimal := self._infer_decimal(column)):
                decimal, notes = resolve_ambiguous_separator(
                    text, self._table_separator.decimal, self.training_options.decimal
                )
            has_unitless = bool(is_native.any()) and not unit
            parsed = parse_number_cells(text, decimal, has_unitless)
            values[text.row_indices] = parsed.values[text.row_indices]
        tokens, sentinels = self._get_missing_values(column)
        values[np.isin(values, sentinels)] = np.nan
        censored = list(filter(is_censored, tokens - NUMERIC_MISSING_TOKENS))
        if censored and pc.any(pc.is_in(trim_cells(column.cells), pa.array(censored))).as_py():
            notes.append(f"Treating censored values in {column.name!r} as missing biases the fit.")
        feature = replace(parsed.feature, unit=unit or parsed.feature.unit)
        return ParsedColumn(feature, values, notes, parsed.inferred_options)

    def _convert_compact_dates(self, column: ParsedColumn) -> ParsedColumn:
        """Read YYYYMMDD as dates: as numbers, 20151231 and 20160101 differ by 8,870."""
        name, numbers = column.name, column.values[~column.is_missing]
        real_numbers = get_declared_values(self.options.real, name)[1]
        if not is_compact_date_column(numbers) or np.isin(real_numbers, numbers).any():
            return column
        first = format_exact(numbers[0])
        if not self.table.is_file:  # a frame's dtype decides
            note = f"{name!r} is read as numbers. If {first} is a date, convert it to dates."
            return replace(column, notes=[*column.notes, note])
        note = (
            f"In {name!r}, {first} is read as a date. If it is a number, pass "
            f"--real={f'{name}={first}'!r}."
        )
        days = convert_compact_dates(column.values)
        return ParsedColumn(
            Feature(name, "date", notation="0" * len(first)), days, [*column.notes, note]
        )
