"""A candidate that is written in one file gets selection, intervals, importance and model.json."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

import fitsweep as fs
from fitsweep.regression import fitting
from fitsweep.regression.candidates.base import Candidate
from fitsweep.regression.candidates.registry import CANDIDATE_TYPES
from fitsweep.regression.predictor import Predictor
from fitsweep.regression.schema import FiniteFloat


def compute_sawtooth(x):
    return x[:, 0] * 37 % 1


@dataclass(frozen=True)
class SawtoothPredictor(Predictor):
    kind: ClassVar[str] = "sawtooth"
    slope: FiniteFloat
    intercept: FiniteFloat

    def predict(self, x):
        return self.intercept + self.slope * compute_sawtooth(x)


class SawtoothCandidate(Candidate):
    name = "sawtooth"

    def fit(self, data):
        return SawtoothPredictor(*np.polyfit(compute_sawtooth(data.x), data.y, 1))


@pytest.fixture(autouse=True)
def register_candidate(monkeypatch):
    monkeypatch.setattr(fitting, "CANDIDATE_TYPES", [*CANDIDATE_TYPES, SawtoothCandidate])


def simulate_table(smooth_slope):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(size=(1100, 2)), columns=["phase", "load"])
    return X, 5 * compute_sawtooth(X.to_numpy()) + smooth_slope * X["load"] + rng.normal(
        0, 0.2, 1100
    )


def test_toy_candidate_is_selected_inspected_and_saved(tmp_path):
    X, y = simulate_table(smooth_slope=0)
    model = fs.BestFit().fit(X[:100], y[:100])
    assert model.description.family == "sawtooth"
    assert model.description.loo_mse == pytest.approx(0.04, rel=0.3)
    assert model.description.importance == pytest.approx({"phase": 1, "load": 0}, abs=0.15)

    intervals = model.predict_interval(X[100:])
    assert 0.92 < y[100:].between(intervals["lower"], intervals["upper"]).mean() < 0.98
    model.save(tmp_path / "model.json")
    assert fs.load_model(tmp_path / "model.json").predict_interval(X[100:]).equals(intervals)


def test_toy_candidate_joins_the_stack(tmp_path):
    X, y = simulate_table(smooth_slope=4.5)
    model = fs.BestFit().fit(X[:100], y[:100])
    weights = {score.candidate: score.weight for score in model.description.cv_results}
    assert 0.3 < weights["sawtooth"] < 0.8
    model.save(tmp_path / "model.json")
    assert fs.load_model(tmp_path / "model.json").predict(X).tolist() == model.predict(X).tolist()
