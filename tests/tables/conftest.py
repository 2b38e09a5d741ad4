from dataclasses import fields

import openpyxl
import pytest

from fitsweep.tables.loading import load_dataset
from fitsweep.tables.options import Columns, ReadOptions


def build_formatted_cell(sheet, value, number_format):
    cell = openpyxl.cell.WriteOnlyCell(sheet, value)
    cell.number_format = number_format
    return cell


@pytest.fixture
def save_table(tmp_path):
    """Save text or bytes as a file, or {sheet: rows} as a workbook.

    A cell may be (value, format), and a sheet whose name starts with _ is hidden.
    """

    def write_table(content):
        path = tmp_path / "table"
        if isinstance(content, dict):
            book = openpyxl.Workbook(write_only=True)
            for name, rows in content.items():
                sheet = book.create_sheet(name)
                sheet.sheet_state = "hidden" if name.startswith("_") else "visible"
                for row in rows:
                    sheet.append(
                        [build_formatted_cell(sheet, *c) if type(c) is tuple else c for c in row]
                    )
            book.save(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_table


@pytest.fixture
def load_table(save_table):
    def load_content(content, target="y", features=None, flexible=False, by=None, **settings):
        roles = {f.name: settings.pop(f.name) for f in fields(Columns) if f.name in settings}
        columns = Columns(target, features, **roles)
        return load_dataset(save_table(content), columns, ReadOptions(**settings), flexible, by)

    return load_content
