"""Fit every cell to the stored samples and, for a table, one model to all its rows."""

from fitsweep.config.settings_file import SETTINGS_FORMAT
from fitsweep.config.study import load_study
from fitsweep.core.dependencies import FILES_KEY, compute_code_digest
from fitsweep.core.parallel import load_workers
from fitsweep.core.progress import report_progress
from fitsweep.pipeline.fit_cache import open_fit_cache
from fitsweep.pipeline.table_model import fit_table_model
from fitsweep.storage import layout
from fitsweep.storage.atomic import replace_atomically
from fitsweep.study.fitting import fit_study, save_fit_results
from fitsweep.study.samples import load_draws, load_table

_TRACKED_KEYS = ("source", "seeds", "grid", "model")


def run_stage(name: str) -> None:
    study, files, workers = load_study(name), layout.get_study_files(name), load_workers()
    plans = study.build_plans(study.build_source(load_table(files.samples)))
    cache = open_fit_cache(SETTINGS_FORMAT.read(files.settings)["source"].get(FILES_KEY, {}))
    with replace_atomically(files.models) as directory:
        inspection = fit_table_model(
            plans[0].source, study.build_model_config(), directory, workers
        )
        with report_progress("Seeds", len(plans) * len(plans[0].seeds)) as advance:
            fit_results = fit_study(
                plans, workers, inspection, load_draws(plans, files.samples), advance, cache
            )
        # evaluate tracks only this output, so it must change with the settings and the code.
        record = study.to_record()
        provenance = {key: record[key] for key in _TRACKED_KEYS} | {"code": compute_code_digest()}
        save_fit_results(fit_results, provenance, directory / files.fits.name)
    if reuse := cache.describe_reuse():
        print(reuse)
