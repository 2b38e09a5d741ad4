import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from commands import get_cli_error, run_cli, run_fit_json

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": RNG.uniform(1, 9, 80)}).assign(noise=RNG.normal(size=80))
TABLE["y"] = 10 + 2 * TABLE["x"] + TABLE.pop("noise")
TRAIN, TEST = TABLE[:30], TABLE[30:]


@pytest.fixture
def prepare_files(tmp_path):
    def write_model_and_rows(rows, target="y", train=TRAIN):
        paths = tmp_path / "model.json", tmp_path / "test.csv"
        train.to_csv(tmp_path / "train.csv", index=False)
        flags = "--degree", 1, "--alpha", 0, "--out", paths[0]
        run_fit_json(tmp_path / "train.csv", *flags, target=target)
        rows.to_csv(paths[1], index=False)
        return paths

    return write_model_and_rows


@pytest.mark.parametrize(
    ("target", "transform", "invert"), [("y", np.array, np.array), ("log(y)", np.log, np.exp)]
)
def test_scores_match_statsmodels_in_the_targets_own_units(
    prepare_files, target, transform, invert
):
    line = sm.OLS(transform(TRAIN["y"]), sm.add_constant(TRAIN["x"])).fit()
    expected = line.get_prediction(sm.add_constant(TEST["x"]))
    errors = invert(expected.predicted_mean) - TEST["y"]
    lower, upper = invert(expected.conf_int(obs=True, alpha=0.2)).T
    output = run_cli("score", *prepare_files(TEST, target), "--level", 0.8, "--json").stdout
    assert json.loads(output) == pytest.approx(
        {
            "row_count": 50,
            "rmse": np.sqrt(np.mean(errors**2)),
            "mae": errors.abs().mean(),
            "bias": errors.mean(),
            "coverage": TEST["y"].between(lower, upper).mean(),
        }
    )


def test_rows_without_a_target_or_a_feature_are_skipped_and_counted(prepare_files):
    rows = TEST.assign(y=TEST["y"].where(TEST.index > 31), x=TEST["x"].where(TEST.index < 79))
    result = run_cli("score", *prepare_files(rows))
    assert result.stdout.split()[:3] == ["rows", "47", "RMSE"]
    assert "3 of 50 rows have no target or no prediction" in result.stderr


def test_file_without_target_values_is_refused(prepare_files):
    assert "no column 'y'" in get_cli_error("score", *prepare_files(TEST[["x"]]))
    assert "no row with a value" in get_cli_error("score", *prepare_files(TEST.assign(y=np.nan)))


def test_coverage_is_null_for_a_model_without_intervals(prepare_files):
    paths = prepare_files(TEST, train=TRAIN[:2])
    assert json.loads(run_cli("score", *paths, "--json").stdout)["coverage"] is None
    assert "coverage  not available" in run_cli("score", *paths).stdout
