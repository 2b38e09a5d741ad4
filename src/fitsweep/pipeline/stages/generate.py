"""Store each seed's samples, or a table's rows and each seed's split of them."""

from fitsweep.config.study import load_study
from fitsweep.storage import layout
from fitsweep.study.samples import save_samples


def run_stage(name: str) -> None:
    study = load_study(name)
    save_samples(study.build_plans(study.build_source()), layout.get_study_files(name).samples)
