"""The model that a study fits to all rows of a table, as `fitsweep fit` does."""

from pathlib import Path

from fitsweep.core.parallel import Workers
from fitsweep.core.progress import report_fraction_done
from fitsweep.regression.assessment.records import ModelInspection
from fitsweep.regression.config import ModelConfig
from fitsweep.sources.source import Source
from fitsweep.sources.table import Table
from fitsweep.storage import layout


def fit_table_model(
    source: Source, config: ModelConfig | None, directory: Path, workers: Workers
) -> ModelInspection | None:
    """Fit the model, save it in `directory` and inspect it. Without a `config`, do nothing.

    Parameters
    ----------
    source
        The study's source.
    config
        The settings of the model, or None.
    directory
        Receives model.json.
    workers
        Run the nested cross-validation.
    """
    if config is None or not isinstance(source, Table):
        return None
    # Imported late: a study of a function does not need these.
    from fitsweep.regression.assessment.model_inspection import inspect_model
    from fitsweep.regression.output.serialization import save_model
    from fitsweep.regression.output.summary import fit_model

    with report_fraction_done("Selecting the model") as report_progress:
        model = fit_model(source.data, config, report_progress)
    save_model(model, directory / layout.MODEL)
    with report_fraction_done("Nested cross-validation") as report_progress:
        return inspect_model(model, source, config, workers, report_progress)
