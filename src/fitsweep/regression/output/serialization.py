"""model.json: the description, and then the parameters that predictions need."""

from dataclasses import asdict, fields, replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from fitsweep.regression import stacking  # noqa: F401 (defines a predictor class)
from fitsweep.regression.candidates import registry  # noqa: F401 (defines the others)
from fitsweep.regression.output.description import parse_description
from fitsweep.regression.output.migrations import MIGRATIONS
from fitsweep.regression.output.model import Model
from fitsweep.regression.schema import dump_record, parse_record
from fitsweep.regression.table_predictor import TablePredictor
from fitsweep.storage.versioned import FileFormat
from fitsweep.tables.dataset import Feature
from fitsweep.tables.options import ReadOptions

MODEL_FORMAT = FileFormat("model", *MIGRATIONS)


def save_model(model: Model, path: str | PathLike[str]) -> None:
    """Write `model` to `path`, without its training rows."""
    predictor = model.table_predictor
    stored = TablePredictor(**{f.name: getattr(predictor, f.name) for f in fields(TablePredictor)})
    content = {
        **asdict(model.description),
        "outcome": asdict(model.outcome),
        "inputs": [asdict(feature) for feature in model.features],
        "read_options": asdict(model.read_options),
        "imputes_missing": model.imputes_missing,
        "time": model.time,
        **dump_record(stored),
    }
    MODEL_FORMAT.write(Path(path), content)


def load_model(path: str | PathLike[str]) -> Model:
    """Open a model.json that `fitsweep fit`, `fitsweep run`, the pipeline or BestFit wrote.

    Parameters
    ----------
    path : the file, of this or any earlier format version.
    """
    content = MODEL_FORMAT.read(Path(path))
    try:
        description = parse_description(content)
        model = Model(
            parse_record(Feature, content["outcome"]),
            tuple(parse_record(Feature, feature) for feature in content["inputs"]),
            parse_record(ReadOptions, content["read_options"]),
            parse_record(bool, content["imputes_missing"]),
            parse_record(TablePredictor, content),
            partial(replace, description),
            time=None if content["time"] is None else parse_record(str, content["time"]),
        )
        _validate_shapes(model)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise MODEL_FORMAT.build_corruption_error(path) from error
    return model


def _validate_shapes(model: Model) -> None:
    """Predict a complete and an incomplete row, which raises if the arrays' shapes disagree."""
    predictor = model.table_predictor
    column_count = sum(len(feature.columns) for feature in model.features)
    x = np.tile(predictor.imputer.means.reshape(column_count), (2, 1))
    x[1, -1:] = np.nan
    predictor.training_range.reshape(2, column_count)
    if np.isnan(predictor.predict_with_bounds(x, kind="mean")[0]).any():
        raise ValueError("the model predicts NaN")
