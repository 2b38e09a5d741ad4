"""Reading the columns of a file that a specified curve needs."""

from dataclasses import replace
from pathlib import Path

from fitsweep.core.errors import InputError
from fitsweep.curves.specification import CurveSpecification
from fitsweep.tables.dataset import Dataset
from fitsweep.tables.loading import load_dataset
from fitsweep.tables.options import Columns, ReadOptions


def load_curve_dataset(
    path: Path, columns: Columns, options: ReadOptions, curve: str, by: str | None
) -> Dataset:
    """Read the target, the curve's features, and then `by` as a column of group codes.

    Parameters
    ----------
    columns, options : as for `load_dataset`.
    curve : the name or the expression.
    """
    select_features = CurveSpecification(curve).select_features
    data = load_dataset(path, columns, options, False, by, select_features)
    is_text = [feature.kind == "text" and not feature.is_coded for feature in data.features]
    if not any(is_text):
        return data
    name = data.features[is_text.index(True)].name
    numeric = [f.name for f in data.features if f.kind != "text"]
    if columns.features or len(numeric) != 1:
        raise InputError(
            f"{path}: column {name!r} is text, but a curve's features are numbers. Name those "
            f"with --features, and pass --by {name} to fit a curve for each of its labels."
        )
    data = load_curve_dataset(path, replace(columns, features=(numeric[0],)), options, curve, by)
    note = f"{name!r} is not used. To fit a curve for each of its labels, pass --by {name}."
    return replace(data, notes=(*data.notes, note))
