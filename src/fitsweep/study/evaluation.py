"""Computing a study's findings from its fit results."""

from collections.abc import Iterable, Sequence

from fitsweep.core.parallel import Workers
from fitsweep.sources.source import Draw
from fitsweep.study.audit import has_selection_rules, run_audit
from fitsweep.study.bias_variance import compute_noise_sd
from fitsweep.study.findings import Findings, StudyMetadata
from fitsweep.study.fitting import FitResults
from fitsweep.study.plan import Plan
from fitsweep.study.recommendation import (
    DEFAULT_TOLERANCE,
    describe_doubling_gain,
    rank_methods,
    recommend_cells,
)
from fitsweep.study.scores import Scores
from fitsweep.study.summary import summarize_scores, summarize_selections


def evaluate_study(
    plans: Sequence[Plan],
    results: Sequence[FitResults],
    workers: Workers,
    tolerance: float = DEFAULT_TOLERANCE,
    audit: bool = False,
    draws: Sequence[Iterable[Draw]] | None = None,
) -> list[Findings]:
    """Compute the findings of each scenario.

    Parameters
    ----------
    plans, results
        Those of each scenario.
    workers
        Where the summary and the audit run.
    tolerance
        That of the recommendation.
    audit
        Whether to audit the selection rules of the families that have any.
    draws
        As in `fit_study`. Only the audit uses them.
    """
    scenarios = []
    for index, (plan, result) in enumerate(zip(plans, results, strict=True)):
        scores, audit_table, audit_picks = result.scores, None, None
        metadata = build_metadata(plan, scores)
        summary = summarize_scores(metadata, scores, workers.local_count)
        recommendations = recommend_cells(metadata, scores, summary, tolerance)
        if audit and has_selection_rules(plan):
            audit_table, audit_picks = run_audit(
                plan, scores, workers, draws[index] if draws else None
            )
        has_ranking = len(plan.families) > 1
        findings = Findings(
            metadata=metadata,
            tolerance=tolerance,
            summary=summary,
            recommendations=recommendations,
            ranking=rank_methods(metadata, scores, summary, tolerance) if has_ranking else None,
            failures=scores.describe_failures(plan.grid),
            more_data=describe_doubling_gain(recommendations),
            bias_variance=result.bias_variance,
            audit=audit_table,
            audit_picks=audit_picks,
            curves=result.curves,
            coefficients=result.coefficients,
            model_inspection=result.model_inspection,
            selections=summarize_selections(metadata, scores),
        )
        scenarios.append(findings)
    return scenarios


def build_metadata(plan: Plan, scores: Scores) -> StudyMetadata:
    """Describe a scenario in plain values.

    Parameters
    ----------
    plan, scores
        The scenario and its trials.
    """
    source, data = plan.source, plan.source.data
    features = data.features if data else ()
    return StudyMetadata(
        grid=plan.grid,
        n_seeds=len(plan.seeds),
        feature_names=list(source.feature_names),
        date_features=[feature.label for feature in features if feature.kind == "date"],
        target_name=source.target_name,
        n_test=source.n_test,
        noise=compute_noise_sd(source, scores),
        n_rows=len(data.y) if data else None,
        n_groups=len(set(data.groups.tolist())) if data and data.groups is not None else None,
        time=data.time if data else None,
        overlap=source.overlap,
        scenario=plan.scenario,
        metric_names=plan.metric_names,
        is_noise_estimated=source.is_noise_estimated,
    )
