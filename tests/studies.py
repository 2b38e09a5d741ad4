"""Helpers that run a study in memory."""

from unittest.mock import patch

import numpy as np

from fitsweep.core.parallel import Workers
from fitsweep.families.polynomial.family import Polynomial
from fitsweep.families.polynomial.form import PolynomialForm
from fitsweep.regression.assessment.model_inspection import inspect_model
from fitsweep.regression.config import ModelConfig
from fitsweep.regression.output.summary import fit_model
from fitsweep.study.evaluation import evaluate_study
from fitsweep.study.fitting import fit_study
from fitsweep.study.plan import make_plans


def run_study(plans, model_inspection=None, audit=False):
    """Return the findings of each scenario."""
    results = fit_study(plans, Workers(), model_inspection)
    return evaluate_study(plans, results, Workers(), audit=audit)


def compute_findings(source, model, n_train, seeds, audit=False, config=None):
    """Run a study of one scenario. With `config`, also fit and inspect the table's own model."""
    with patch("fitsweep.regression.assessment.nested_cv._MAX_SPLITS", 4):  # for speed
        inspection = config and inspect_model(
            fit_model(source.data, config), source, config, Workers()
        )
    return run_study(make_plans(source, model, n_train, seeds), inspection, audit)[0]


def compute_polynomial_findings(source, degrees, alphas, n_train, seeds, audit=False, **form):
    """Run a polynomial study. A table also gets its own model, selected from that grid."""
    family = Polynomial(degrees, alphas, **form)
    grid = family.grid
    config = source.data and ModelConfig(
        "polynomial", grid.degrees, grid.alphas, PolynomialForm(**form)
    )
    return compute_findings(source, family, n_train, seeds, audit, config)


def draw_trial(source, seed, n_train):
    """Yield one trial's training and test rows, each as x (rows, features), y and weights."""
    draw = source.draw([seed], [n_train])
    for sample in (source.get_training_sample(draw, n_train), source.get_test_sample(draw)):
        rows = slice(sample.row_counts[0])
        weights = np.ones_like(sample.y) if sample.weights is None else sample.weights
        yield sample.x[0].T[rows], sample.y[0, rows], weights[0, rows]
