"""The failure rate of the gate on a table that grew: python benchmarks/gate.py [TABLES] [FAMILY]

New rows from the same distribution should pass. Shifted targets, or a linear model, should fail.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import fitsweep as fs
from fitsweep.compare.results import RESULT_FILES, ScenarioResults, parse_results
from fitsweep.compare.studies import compare_studies
from fitsweep.core.arrays import Array
from fitsweep.core.dependencies import compute_content_digest
from fitsweep.core.parallel import Workers
from fitsweep.regression.assessment.model_inspection import inspect_model
from fitsweep.regression.config import ModelConfig
from fitsweep.regression.output.summary import fit_model
from fitsweep.study.defaults import select_train_sizes
from fitsweep.study.evaluation import evaluate_study
from fitsweep.study.export import write_results
from fitsweep.study.fitting import fit_study
from fitsweep.study.plan import make_plans
from fitsweep.study.scores import save_scores

SEED_COUNT = 200
NOISE_SAMPLERS = {
    "gaussian": lambda rng, n: rng.normal(size=n),
    "heavy": lambda rng, n: rng.standard_t(3, n) / np.sqrt(3),
}
ROW_COUNTS = ((400, 440), (100, 200), (40, 50), (100, 1000))


def run_scenarios_in_memory(
    source: Any,
    source_settings: dict[str, Any],
    model: Any,
    n_train: Any,
    seeds: Any,
    family: str = "polynomial",
) -> list[ScenarioResults]:
    """Run a study, and parse its results from the files that a revision would hold."""
    plans = make_plans(source, model, n_train, seeds, source_settings.get("factors"))
    workers, config = Workers(), ModelConfig(family)
    has_procedure = family != "polynomial"
    inspection = (
        inspect_model(fit_model(source.data, config), source, config, workers)
        if has_procedure
        else None
    )
    fit_results = fit_study(plans, workers, inspection)
    findings = evaluate_study(plans, fit_results, workers, 0.01, audit=False)
    settings = {"source": source_settings, "seeds": seeds, "model": {"family": family}}
    with TemporaryDirectory() as name:
        directory, scores = Path(name), Path(name, "scores.npz")
        write_results(directory, findings, settings)
        save_scores([result.scores for result in fit_results], plans[0].n_train, scores)
        contents = [(directory / file).read_bytes() for file in RESULT_FILES]
        score_bytes = scores.read_bytes()
    return parse_results(contents, "memory", lambda: score_bytes)


def run_table_study(
    x: Array, y: Array, degrees: Sequence[int] = range(9), family: str = "polynomial"
) -> ScenarioResults:
    table, model = fs.Table(x, y), fs.models.Polynomial(degrees, [0, 1e-4, 0.1])
    source_settings = {"kind": "table", "path": "t.csv"}
    sizes = select_train_sizes(table, model, range(SEED_COUNT))
    (results,) = run_scenarios_in_memory(table, source_settings, model, sizes, SEED_COUNT, family)
    return replace(results, files={"t.csv": compute_content_digest(y.tobytes())})


def generate_rows(seed: int, count: int, noise: str = "gaussian") -> tuple[Array, Array]:
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 6, count)
    return x, np.sin(x) + 0.2 * NOISE_SAMPLERS[noise](rng, count)


def has_regression(before: ScenarioResults, after: ScenarioResults) -> bool:
    return bool(compare_studies({"table": ([before], [after])}, 0.01)[0].regressions)


def evaluate_gate(
    seed: int, row_counts: tuple[int, int], noise: str, family: str = "polynomial"
) -> Iterator[bool]:
    """Yield whether the gate fails on valid new rows, on shifted ones, and on a linear model."""
    (old, new), (x, y) = row_counts, generate_rows(seed, row_counts[1], noise)
    before = run_table_study(x[:old], y[:old], family=family)
    yield has_regression(before, run_table_study(x, y, family=family))
    yield has_regression(
        before, run_table_study(x, y + 1.5 * (np.arange(new) >= old), family=family)
    )
    yield has_regression(before, run_table_study(x, y, degrees=[0, 1]))


if __name__ == "__main__":
    count, family = int((sys.argv[1:] or [100])[0]), (sys.argv[2:] or ["polynomial"])[0]
    print("rows         noise     good rows  shifted  a line")
    for noise in NOISE_SAMPLERS:
        for row_counts in ROW_COUNTS:
            failure_rates = np.mean(
                [list(evaluate_gate(s, row_counts, noise, family)) for s in range(count)], 0
            )
            columns = "".join(f"{share:9.0%}" for share in failure_rates)
            print(f"{row_counts[0]:4} to {row_counts[1]:<4} {noise:9} {columns}", flush=True)
