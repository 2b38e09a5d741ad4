"""Aggregate the trials' errors, and store the summaries and recommendations."""

from fitsweep.config.study import load_study
from fitsweep.core.parallel import load_workers
from fitsweep.storage import layout
from fitsweep.study.evaluation import evaluate_study
from fitsweep.study.export import write_results
from fitsweep.study.findings import save_findings
from fitsweep.study.fitting import load_fit_results
from fitsweep.study.samples import load_draws, load_table
from fitsweep.study.scores import save_scores


def run_stage(name: str) -> None:
    study, files = load_study(name), layout.get_study_files(name)
    plans = study.build_plans(study.build_source(load_table(files.samples)))
    fit_results, draws = load_fit_results(files.fits), load_draws(plans, files.samples)
    findings = evaluate_study(
        plans, fit_results, load_workers(), study.tolerance, study.audit, draws
    )
    save_scores([result.scores for result in fit_results], plans[0].n_train, files.scores)
    save_findings(findings, files.findings)
    write_results(files.reports, findings, study.to_record())
