import pytest

from fitsweep.core.cells import Axis, Cell, Grid, Method
from fitsweep.core.errors import InputError

GRID = Grid(
    (10, 20),
    (
        Method("ridge", "polynomial", (Axis("degree", (1, 2)), Axis("alpha", (0.0, 0.1 * 3)))),
        Method("tree", "sklearn", (Axis("max_depth", (3, "None")),)),
        Method("linear", "sklearn", ()),
    ),
)


def test_table_rows_locate_their_cells_even_as_text():
    for table in (GRID.build_table(), GRID.build_table().astype(str)):
        assert [GRID.get_cell(*GRID.locate_cell(row)) for _, row in table.iterrows()] == GRID.cells
    assert len(set(GRID.cells)) == len(GRID) == 14


def test_cell_equality_ignores_only_rounding():
    assert Cell(10, "ridge", {"alpha": 0.3, "degree": 2.0}) in GRID.cells
    assert Cell(10, "ridge", {"alpha": 0.3000001, "degree": 2}) not in GRID.cells
    with pytest.raises(
        InputError, match=r"alpha is 1e-300, which was not swept. Choose from 0, 0.3"
    ):
        GRID.locate_cell({"n_train": 10, "model": "ridge", "degree": 1, "alpha": 1e-300})


def test_cell_labels():
    labels = [cell.label for cell in GRID.cells[3:7]]
    assert labels == ["degree 2 with alpha 0.3", "max_depth 3", "max_depth None", ""]
