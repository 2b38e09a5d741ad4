"""The percentage formats of a sheet's cells, which calamine does not expose."""

import io
import re
import struct
import zipfile
from collections.abc import Iterator
from itertools import product
from pathlib import PurePosixPath
from typing import IO, NamedTuple
from xml.etree import ElementTree

_BUILTIN_PERCENT_FORMATS = {9: "0%", 10: "0.00%"}
# Quoted, escaped, padding, fill and bracketed characters do not scale the value.
_FORMAT_LITERAL = r'".*?"|[\\_*].|\[.*?\]'
_XLSX_PERCENT_STYLE = rb'numFmtId="(9|10)"|formatCode="[^"]*%'
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
# Record types of the xlsb format. Types 2 to 11 are the non-empty cells.
_XLSB_ROW, _XLSB_FORMAT, _XLSB_STYLE, _XLSB_SHEET, _XLSB_CELL_STYLES = 0, 44, 47, 156, 617
_XLSB_CELLS = range(2, 12)


class CellFormat(NamedTuple):
    """A non-empty cell.

    Parameters
    ----------
    row, column : int
        Its 0-based position on the sheet.
    is_percent : bool
        Whether its number format multiplies by 100.
    """

    row: int
    column: int
    is_percent: bool


def has_percent_styles(stream: IO[bytes]) -> bool:
    """Return False for an xlsx workbook without a percentage style, whose scan can be skipped.

    Parameters
    ----------
    stream : binary file
        The seekable workbook.
    """
    if not zipfile.is_zipfile(stream):
        return True
    with zipfile.ZipFile(stream) as archive:
        if "xl/styles.xml" not in archive.namelist():
            return "xl/workbook.xml" not in archive.namelist()
        return bool(re.search(_XLSX_PERCENT_STYLE, archive.read("xl/styles.xml")))


def iter_cell_formats(stream: IO[bytes], sheet_name: str) -> Iterator[CellFormat]:
    """Yield the non-empty cells of a sheet, by row.

    Parameters
    ----------
    stream : binary file
        A seekable xlsx, xls, xlsb or ods workbook.
    sheet_name : str
        The sheet's exact name.
    """
    stream.seek(0)
    if stream.read(2) != b"PK":
        yield from _iter_xls_cells(stream, sheet_name)
        return
    with zipfile.ZipFile(stream) as archive:
        if "content.xml" in archive.namelist():
            yield from _iter_ods_cells(archive, sheet_name)
        elif "xl/workbook.bin" in archive.namelist():
            yield from _iter_xlsb_cells(archive, sheet_name)
        else:
            yield from _iter_xlsx_cells(stream, sheet_name)


def _is_percent_format(number_format: str) -> bool:
    return "%" in re.sub(_FORMAT_LITERAL, "", number_format)


def _iter_xlsx_cells(stream: IO[bytes], sheet_name: str) -> Iterator[CellFormat]:
    import openpyxl

    book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
    sheet = book[sheet_name]
    sheet.reset_dimensions()
    for row in sheet.iter_rows():
        for cell in row:
            if cell.value is not None:
                is_percent = _is_percent_format(cell.number_format)
                yield CellFormat(cell.row - 1, cell.column - 1, is_percent)


def _iter_xls_cells(stream: IO[bytes], sheet_name: str) -> Iterator[CellFormat]:
    import xlrd

    stream.seek(0)
    try:
        book = xlrd.open_workbook(
            file_contents=stream.read(), formatting_info=True, on_demand=True, logfile=io.StringIO()
        )
        sheet = book.sheet_by_name(sheet_name)
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError) as error:
        raise ValueError(error) from error
    for row, column in product(range(sheet.nrows), range(sheet.ncols)):
        if (cell := sheet.cell(row, column)).value != "":
            number_format = book.format_map[book.xf_list[cell.xf_index].format_key].format_str
            yield CellFormat(row, column, _is_percent_format(number_format or ""))


def _iter_ods_cells(archive: zipfile.ZipFile, sheet_name: str) -> Iterator[CellFormat]:
    is_selected, row = False, 0
    for event, element in ElementTree.iterparse(archive.open("content.xml"), ("start", "end")):
        if event == "start" and element.tag == f"{_ODS_TABLE}table":
            is_selected, row = element.get(f"{_ODS_TABLE}name") == sheet_name, 0
        elif event == "end" and element.tag == f"{_ODS_TABLE}table-row":
            column, cells = 0, list[tuple[int, bool]]()
            for cell in element if is_selected else ():
                end = column + int(cell.get(f"{_ODS_TABLE}number-columns-repeated", 1))
                if value_type := cell.get(_ODS_VALUE_TYPE):
                    cells += [(index, value_type == "percentage") for index in range(column, end)]
                column = end
            row_count = int(element.get(f"{_ODS_TABLE}number-rows-repeated", 1))
            for index in range(row, row + row_count) if cells else ():
                yield from (CellFormat(index, *cell) for cell in cells)
            row += row_count
            element.clear()


def _iter_xlsb_cells(archive: zipfile.ZipFile, sheet_name: str) -> Iterator[CellFormat]:
    formats, format_ids = dict(_BUILTIN_PERCENT_FORMATS), list[int]()
    has_styles = "xl/styles.bin" in archive.namelist()
    for record_type, data in _iter_xlsb_records(archive, "xl/styles.bin") if has_styles else ():
        if record_type == _XLSB_FORMAT:
            formats[struct.unpack_from("<H", data)[0]] = _read_xlsb_string(data, 2)[0]
        elif record_type == _XLSB_CELL_STYLES:
            format_ids.clear()  # the earlier styles are named styles, which cells do not index
        elif record_type == _XLSB_STYLE:
            format_ids.append(struct.unpack_from("<H", data, 2)[0])
    percent_styles = {
        style for style, key in enumerate(format_ids) if _is_percent_format(formats.get(key, ""))
    }
    row = 0
    for record_type, data in _iter_xlsb_records(archive, _find_xlsb_sheet(archive, sheet_name)):
        if record_type == _XLSB_ROW:
            (row,) = struct.unpack_from("<I", data)
        elif record_type in _XLSB_CELLS:
            column, style_and_flags = struct.unpack_from("<II", data)
            yield CellFormat(row, column, style_and_flags & 0xFFFFFF in percent_styles)


def _find_xlsb_sheet(archive: zipfile.ZipFile, sheet_name: str) -> str:
    """Return the name of the archive member that holds a sheet."""
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.bin.rels"))
    targets = {element.attrib["Id"]: element.attrib["Target"] for element in relationships}
    for record_type, data in _iter_xlsb_records(archive, "xl/workbook.bin"):
        if record_type == _XLSB_SHEET:
            relationship_id, end = _read_xlsb_string(data, 8)
            if _read_xlsb_string(data, end)[0] == sheet_name:
                return str(PurePosixPath("xl", targets[relationship_id])).lstrip("/")
    raise KeyError(sheet_name)


def _iter_xlsb_records(archive: zipfile.ZipFile, member: str) -> Iterator[tuple[int, bytes]]:
    """Yield each record's type and data. The type and the size are base-128 varints."""
    file = io.BufferedReader(archive.open(member))  # type: ignore[type-var]

    def read_varint() -> int:
        (byte,) = file.read(1)
        return byte if byte < 0x80 else byte - 0x80 + (read_varint() << 7)

    while file.peek(1):
        record_type = read_varint()
        yield record_type, file.read(read_varint())


def _read_xlsb_string(data: bytes, offset: int) -> tuple[str, int]:
    """Return the length-prefixed UTF-16 string at `offset`, and the offset that follows it."""
    end = offset + 4 + 2 * struct.unpack_from("<I", data, offset)[0]
    return data[offset + 4 : end].decode("utf-16-le"), end
