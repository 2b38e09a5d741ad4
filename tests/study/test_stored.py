"""The files of a study: round trips, pinned keys, and earlier versions."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error

import fitsweep as fs
from fitsweep.core.parallel import Workers
from fitsweep.study.evaluation import evaluate_study
from fitsweep.study.export import write_results
from fitsweep.study.findings import load_findings, save_findings
from fitsweep.study.fitting import fit_study, load_fit_results, save_fit_results
from fitsweep.study.plan import make_plans
from fitsweep.study.record import STUDY_FORMAT, parse_scenarios
from fitsweep.study.samples import load_draws, load_table, save_samples
from fitsweep.study.scores import load_test_mse, save_scores

STORED = Path(__file__).parents[1] / "data/stored"
METHODS = {
    "line": fs.models.Polynomial(1),
    "a spline": fs.models.Spline([3, 5], 1),
    "tuned": fs.models.Tuned(fs.models.Polynomial([1, 3]), cv=3),
}
STUDY = {
    "source": fs.Sine(n_test=50),
    "model": METHODS,
    "n_train": [9, 20],
    "seeds": 8,
    "factors": {"noise": [0.1, 0.5]},
    "metrics": {"mae": mean_absolute_error},
}


def write_study(directory, **arguments):
    """Write the files of `fitsweep run`, by way of the fit stage's file. Return the findings."""
    plans = make_plans(**arguments)
    save_fit_results(fit_study(plans, Workers()), {}, directory / "fits.npz")
    results = load_fit_results(directory / "fits.npz")
    findings = evaluate_study(plans, results, Workers(), audit=True)
    save_scores([result.scores for result in results], plans[0].n_train, directory / "scores.npz")
    save_findings(findings, directory / "findings.npz")
    write_results(directory, findings, {})
    return findings


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    return directory, write_study(directory, **STUDY)


def test_stored_samples_are_independent_of_the_family(tmp_path):
    frame = pd.DataFrame({"a": np.arange(30.0), "shop": list("nsw") * 10})
    table = fs.Table(frame, np.sin(frame["a"]), groups=np.arange(30) // 2)
    saved, plans = (
        make_plans(table, family, [5, 9], 300, {"test_fraction": [0.2, 0.4]})
        for family in (fs.models.Polynomial(1), fs.models.Kernel(1, 1))
    )
    save_samples(saved, tmp_path / "s.npz")
    for plan, draws in zip(plans, load_draws(plans, tmp_path / "s.npz"), strict=True):
        for block, draw in zip(plan.blocks, draws, strict=True):
            np.testing.assert_equal(draw, plan.source.draw(plan.get_seeds(block), plan.n_train))
    np.testing.assert_equal(vars(load_table(tmp_path / "s.npz")), vars(table.data))


@pytest.mark.slow
def test_findings_round_trip(stored):
    directory, scenarios = stored
    tables = (
        "summary",
        "recommendations",
        "ranking",
        "bias_variance",
        "audit",
        "audit_picks",
        "selections",
    )
    for actual, expected in zip(load_findings(directory / "findings.npz"), scenarios, strict=True):
        assert actual.metadata == expected.metadata
        for table in tables:
            pd.testing.assert_frame_equal(getattr(actual, table), getattr(expected, table))
        np.testing.assert_equal(vars(actual.curves), vars(expected.curves))


@pytest.mark.slow
def test_loaded_result_equals_a_sweep(stored):
    loaded, expected = fs.load_result(stored[0]), fs.sweep(**STUDY)
    for table in (
        "trials",
        "summary",
        "recommend",
        "ranking",
        "selections",
        "bias_variance",
        "audit",
    ):
        pd.testing.assert_frame_equal(
            getattr(loaded, table)(), getattr(expected, table)(), rtol=1e-9
        )
    assert repr(loaded) == repr(expected)


@pytest.mark.slow
def test_tracked_study_is_loaded_only_if_its_files_agree(stored, tmp_path):
    reports = shutil.copytree(stored[0], tmp_path / "reports/noise")
    for name in ("scores", "findings"):
        (tmp_path / "data" / name).mkdir(parents=True)
        (reports / f"{name}.npz").rename(tmp_path / "data" / name / "noise.npz")
    assert fs.load_result(reports).trials().equals(fs.load_result(stored[0]).trials())

    write_study(tmp_path / "other", **STUDY | {"seeds": range(1, 9)})
    (tmp_path / "other/scores.npz").replace(tmp_path / "data/scores/noise.npz")
    with pytest.raises(fs.InputError, match=r"does not hold the results.*dvc checkout"):
        fs.load_result(reports)
    (tmp_path / "data/scores/noise.npz").unlink()
    with pytest.raises(fs.InputError, match=r"are not in .*noise\.npz.*dvc pull"):
        fs.load_result(reports)
    with pytest.raises(fs.InputError, match=r"has no study\.json.*such as .*noise"):
        fs.load_result(tmp_path / "reports")


@pytest.mark.slow
def test_stored_scores_follow_the_rows_of_the_summary(stored):
    summary = pd.read_csv(stored[0] / "summary.csv")
    seeds, test_mse = load_test_mse(stored[0] / "scores.npz")
    assert list(summary)[:3] == ["noise", "n_train", "model"]
    assert test_mse.reshape(-1, len(seeds)).mean(axis=1) == pytest.approx(summary["test_mse_mean"])
    metrics = json.loads((stored[0] / "metrics.json").read_bytes())["scenarios"]
    assert list(metrics) == ["noise=0.1", "noise=0.5"]
    assert metrics["noise=0.5"]["methods"]["tuned"]["mae"] == summary["mae_mean"].iloc[-1]


def list_key_paths(value, prefix=""):
    if isinstance(value, list):
        return {path for item in value for path in list_key_paths(item, prefix)}
    if not isinstance(value, dict):
        return set()
    nested = (list_key_paths(item, f"{prefix}{key}.") for key, item in value.items())
    return {prefix + key for key in value}.union(*nested)


def test_keys_columns_and_numbers_of_version_2_are_unchanged(tmp_path):
    methods = {"ridge": fs.models.Polynomial([1, 3], [0, 0.1]), "spline": fs.models.Spline(5, 1)}
    write_study(tmp_path, source=fs.Sine(), model=methods, n_train=[10, 30], seeds=20)
    for name in ("study.json", "metrics.json"):
        old, new = (json.loads((d / name).read_bytes()) for d in (STORED / "study-2", tmp_path))
        assert list_key_paths(old) <= list_key_paths(new)
    assert old.items() <= new.items()
    for name in ("summary.csv", "recommendations.csv"):
        old, new = (
            pd.read_csv(d / name).drop(columns="note", errors="ignore")
            for d in (STORED / "study-2", tmp_path)
        )
        if name == "recommendations.csv":  # the stored extrapolation, 0.17, is too high
            larger = fs.sweep(fs.Sine(), model=methods, n_train=[30, 60], seeds=20)
            realized_gain = larger.recommend()["doubling_gain"].iloc[0]
            assert new["doubling_gain"].iloc[-1] == pytest.approx(realized_gain, abs=0.01)
            old.loc[1, "doubling_gain"] = new["doubling_gain"].iloc[-1]
        pd.testing.assert_frame_equal(
            new[[column for column in new if column in old]], old, rtol=1e-7
        )


@pytest.mark.parametrize("version", [1, 2])
def test_earlier_records_and_scores_are_upgraded(version):
    directory = STORED / f"study-{version}"
    summary = pd.read_csv(directory / "summary.csv")
    _, test_mse = load_test_mse(directory / "scores.npz")
    assert test_mse.mean(axis=2).ravel() == pytest.approx(summary["test_mse_mean"], rel=1e-7)
    (metadata,) = parse_scenarios(STUDY_FORMAT.read(directory / "study.json"))
    pd.testing.assert_frame_equal(metadata.grid.build_table(), summary[metadata.grid.columns])
    assert [axis.minimum for axis in metadata.grid.methods[0].axes] == [0, 0]
