from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_absolute_error
from sklearn.neighbors import KNeighborsRegressor
from studies import compute_findings, compute_polynomial_findings, run_study

import fitsweep as fs
from fitsweep.report.index import render_report
from fitsweep.report.study_section import build_study_section
from fitsweep.study.plan import make_plans


@pytest.fixture(scope="session")
def sine():
    return compute_polynomial_findings(
        fs.Sine(n_test=200), range(11), [0, 1e-4, 1], [10, 25, 100], 100, audit=True
    )


@pytest.fixture(scope="session")
def methods():
    """Methods with two, three and no axes. n_neighbors=12 fails at N = 10."""
    neighbours = {"n_neighbors": [1, 3, 12], "weights": ["uniform", "distance"], "p": [1, 2]}
    families = {
        "spline": fs.models.Spline([4, 8], [0.01, 1]),
        "neighbours": fs.models.Sklearn(KNeighborsRegressor(), **neighbours),
        "constant": fs.models.Sklearn(DummyRegressor()),
    }
    return compute_findings(fs.Sine(n_test=50), families, [10, 40], 20)


@pytest.fixture(scope="session")
def scenarios():
    """Two factors and a metric. The line is better at high noise, and the polynomial at low."""
    families = {"line": LinearRegression(), "polynomial": fs.models.Polynomial([5, 7], [0])}
    factors = {"noise": [0.05, 0.3, 3], "noise_kind": ["gaussian", "heavy"]}
    metrics = {"mae": mean_absolute_error}
    return run_study(make_plans(fs.Sine(n_test=50), families, [20, 40], 20, factors, metrics))


@pytest.fixture(scope="session")
def parabola():
    """A heteroscedastic parabola."""
    rng = np.random.default_rng(3)
    x = rng.uniform(0, 10, 160)
    y = 2 + 0.5 * x**2 + (0.2 + 0.4 * x) * rng.standard_normal(160)
    return fs.Table(pd.DataFrame({"speed": x}), pd.Series(y, name="drag"))


@pytest.fixture(scope="session")
def drag(parabola):
    return compute_polynomial_findings(parabola, range(5), [0, 1], [30, 120], 40)


@pytest.fixture(scope="session")
def replace_description():
    """A function that replaces fields of the selected model's description in findings."""

    def replace_fields(findings, **changes):
        model = replace(findings.model_inspection.description, **changes)
        return replace(
            findings, model_inspection=replace(findings.model_inspection, description=model)
        )

    return replace_fields


@pytest.fixture(scope="session")
def stacked(drag, replace_description):
    """A selected model that has no equation, and is not on the grid."""
    absent = dict.fromkeys(["degree", "alpha", "equation", "python", "spreadsheet"])
    return replace_description(drag, family="blend", label="a stacked ensemble", table=[], **absent)


@pytest.fixture(scope="session")
def build_section(tmp_path_factory):
    """A function that builds the section of findings, with low-resolution figures."""

    def build_one_section(findings, name="study", title="A study", source=None):
        scenarios = findings if isinstance(findings, list) else [findings]
        source = source or {"kind": "sine"}
        settings = {"name": name, "title": title, "source": source, "style": {"dpi": 50}}
        return build_study_section(
            scenarios, settings, tmp_path_factory.mktemp("study") / "figures"
        )

    return build_one_section


@pytest.fixture(scope="session")
def drag_section(drag, build_section):
    return build_section(drag, "drag", "drag in wind.csv")


@pytest.fixture
def write_report(tmp_path):
    def write_sections(*sections):
        path = tmp_path / "index.html"
        path.write_text(render_report(sections), encoding="utf-8")
        return path

    return write_sections
