"""One scenario behind a `Result`: either just run, or loaded from files."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from fitsweep.core.errors import InputError
from fitsweep.core.parallel import Workers
from fitsweep.core.progress import report_progress
from fitsweep.regression.assessment.records import ModelInspection
from fitsweep.storage import layout
from fitsweep.study.audit import describe_missing_rules, has_selection_rules, run_audit
from fitsweep.study.blocks import ProgressCallback
from fitsweep.study.diagnostics import count_diagnostic_seeds
from fitsweep.study.evaluation import build_metadata
from fitsweep.study.findings import Findings, StudyMetadata, load_findings
from fitsweep.study.fitting import FitResults, fit_study, score_scenario
from fitsweep.study.plan import Plan
from fitsweep.study.recommendation import DEFAULT_TOLERANCE, rank_methods, recommend_cells
from fitsweep.study.record import STUDY_FORMAT, parse_scenarios
from fitsweep.study.scores import Scores, load_scores
from fitsweep.study.summary import summarize_scores


class ScenarioResult(ABC):
    """The results of one scenario.

    Attributes
    ----------
    metadata, scores
        Its description and its per-trial results.
    tolerance
        The default tolerance of its recommendations.
    """

    metadata: StudyMetadata
    scores: Scores
    tolerance = DEFAULT_TOLERANCE

    @property
    @abstractmethod
    def summary(self) -> pd.DataFrame: ...

    @property
    @abstractmethod
    def bias_variance(self) -> pd.DataFrame: ...

    @property
    @abstractmethod
    def audit_tables(self) -> tuple[pd.DataFrame, pd.DataFrame]: ...

    @property
    @abstractmethod
    def diagnostics(self) -> FitResults | Findings:
        """An object with the scenario's `curves` and `coefficients`."""

    @property
    def model_inspection(self) -> ModelInspection | None:
        """That of a table's selected model. Only a stored study has one."""
        return None

    def recommend_cells(self, tolerance: float | None = None) -> pd.DataFrame:
        """Build the table of recommended cells.

        Parameters
        ----------
        tolerance
            By default, the scenario's.
        """
        tolerance = self.tolerance if tolerance is None else tolerance
        return recommend_cells(self.metadata, self.scores, self.summary, tolerance)

    def rank_methods(self, tolerance: float | None = None) -> pd.DataFrame:
        """Build the table of ranked methods.

        Parameters
        ----------
        tolerance
            By default, the scenario's.
        """
        tolerance = self.tolerance if tolerance is None else tolerance
        return rank_methods(self.metadata, self.scores, self.summary, tolerance)


class ComputedScenario(ScenarioResult):
    """Runs a scenario and keeps its scores. Anything that needs the models refits them on demand.

    Parameters
    ----------
    plan
        The scenario.
    workers
        Where the blocks run.
    advance
        Called after each block.
    """

    def __init__(self, plan: Plan, workers: Workers, advance: ProgressCallback) -> None:
        self.plan, self.workers = plan, workers
        self._first_draw = plan.source.draw(plan.seeds[:1], plan.n_train)
        self.scores = score_scenario(plan, workers, advance)
        self.metadata = build_metadata(plan, self.scores)

    @cached_property
    def summary(self) -> pd.DataFrame:
        return summarize_scores(self.metadata, self.scores, self.workers.local_count)

    @cached_property
    def bias_variance(self) -> pd.DataFrame:
        return self._refit_seeds(len(self.plan.seeds)).bias_variance

    @cached_property
    def audit_tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        if not has_selection_rules(self.plan):
            raise InputError(f"is not available: {describe_missing_rules(self.plan)}.", "audit")
        self._check_source_unchanged()
        with report_progress("Seeds", len(self.plan.seeds)) as advance:
            return run_audit(self.plan, self.scores, self.workers, advance=advance)

    @cached_property
    def diagnostics(self) -> FitResults:
        return self._refit_seeds(count_diagnostic_seeds(self.plan))

    def _refit_seeds(self, seed_count: int) -> FitResults:
        self._check_source_unchanged()
        plan = replace(self.plan, seeds=self.plan.seeds[:seed_count], metrics={})
        with report_progress("Seeds", seed_count) as advance:
            return fit_study([plan], self.workers, advance=advance)[0]

    def _check_source_unchanged(self) -> None:
        draw = self.plan.source.draw(self.plan.seeds[:1], self.plan.n_train)
        if not all(np.array_equal(draw[name], values) for name, values in self._first_draw.items()):
            raise InputError(
                "gives other samples than it did in the sweep, so its models cannot be refitted. "
                "Its function is random, or reads a variable that has changed, such as a loop "
                "variable: make that a factor, or bind it with functools.partial.",
                "source",
            )


class StoredScenario(ScenarioResult):
    """A scenario that was read from files.

    Parameters
    ----------
    findings, scores
        Its stored results.
    """

    def __init__(self, findings: Findings, scores: Scores) -> None:
        self.findings, self.scores = findings, scores
        self.metadata, self.tolerance = findings.metadata, findings.tolerance

    @property
    def summary(self) -> pd.DataFrame:
        return self.findings.summary

    @property
    def bias_variance(self) -> pd.DataFrame:
        return self.findings.bias_variance

    @property
    def audit_tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        if self.findings.audit is None or self.findings.audit_picks is None:
            raise InputError("was not stored. Run a polynomial study with audit: true.", "audit")
        return self.findings.audit, self.findings.audit_picks

    @property
    def diagnostics(self) -> Findings:
        return self.findings

    @property
    def model_inspection(self) -> ModelInspection | None:
        return self.findings.model_inspection


def load_scenarios(directory: Path) -> list[StoredScenario]:
    """Read the scenarios of a tracked study or of a run.

    Parameters
    ----------
    directory
        reports/NAME of a project, or the output directory of `fitsweep run`.
    """
    if not (directory / layout.RECORD).is_file():
        runs = sorted(path.parent for path in directory.glob(f"*/{layout.RECORD}"))
        advice = (
            f"one of its subdirectories, such as {runs[0]}"
            if runs
            else "reports/NAME, or the --out of fitsweep run"
        )
        raise InputError(f"{directory} has no {layout.RECORD}. Give {advice}.")
    record = STUDY_FORMAT.read(directory / layout.RECORD)
    paths = directory / layout.SCORES, directory / layout.FINDINGS
    remedy = "Run the study again with this version of fitsweep."
    if (
        not paths[0].exists()
        and (absolute := directory.resolve()).parent.name == layout.REPORTS.name
    ):
        root, files = absolute.parents[1], layout.get_study_files(absolute.name)
        paths = root / files.scores, root / files.findings
        remedy = "Run dvc checkout, dvc pull or dvc repro."
    if not all(path.exists() for path in paths) or not (scores := load_scores(paths[0])):
        raise InputError(f"The per-trial results of {directory} are not in {paths[0]}. {remedy}")
    findings = load_findings(paths[1])
    # git and DVC check out their files separately, so these may belong to different revisions.
    means = pd.read_csv(directory / layout.SUMMARY, usecols=["test_mse_mean"])["test_mse_mean"]
    stored_means = (
        np.concatenate([item.test_mse.mean(axis=2).ravel() for item in scores]),
        np.concatenate([item.summary["test_mse_mean"] for item in findings]),
    )
    is_consistent = [item.metadata for item in findings] == parse_scenarios(record) and all(
        len(values) == len(means) and np.allclose(values, means, 1e-6, 0, equal_nan=True)
        for values in stored_means
    )
    if not is_consistent:
        raise InputError(f"{paths[0]} does not hold the results in {directory}. {remedy}")
    return [StoredScenario(*pair) for pair in zip(findings, scores, strict=True)]
