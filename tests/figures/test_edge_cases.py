"""No valid study makes a figure raise, warn, or print nan, inf or None."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from sklearn.dummy import DummyRegressor
from sklearn.neighbors import KNeighborsRegressor
from studies import compute_findings, compute_polynomial_findings

import fitsweep as fs
from fitsweep.figures.catalog import create_grid_charts, create_model_charts
from fitsweep.figures.layout import layout_chart
from fitsweep.figures.options import Style
from fitsweep.figures.style import use_style
from fitsweep.report.explorer import render_explorer
from fitsweep.report.messages import format_terminal_summary
from fitsweep.tables.dataset import Feature

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.slow]
HOSTILE_NAMES = [
    "気温",
    "cost in $ and $\\bad{",
    "_hidden",
    "<b>&",
    "온도 🌡",
    "long name " * 30,
    "a\nb",
]


def check_charts(findings):
    charts = [*create_model_charts(findings), *create_grid_charts(findings, "table")]
    assert len(dict(charts)) == len(charts)
    with use_style(style := Style(dpi=50)):
        for name, chart in charts:
            texts = [text.get_text() for text in layout_chart(chart, style, 2).figure.findobj(Text)]
            for text in (chart.title, chart.caption, *texts):
                assert not re.search(r"\b(nan|inf|None)\b", text), name
    assert not re.search(r"\b(nan|inf|None)\b", " ".join(format_terminal_summary([findings])))
    assert "NaN" not in re.sub(r'"[\w-]{8,}"', "", render_explorer([findings]))


def create_table(x, y, kind="number", names=("x", "y")):
    data = fs.Table(x, y).data
    return fs.Table.from_dataset(
        replace(data, features=(Feature(names[0], kind),), target=names[1])
    )


def generate_study(seed):
    rng = np.random.default_rng(seed)

    def choose_option(*options):
        return options[rng.integers(len(options))]

    rows = choose_option(8, 30, 2500)
    x = rng.uniform(0, 1, rows)
    y = choose_option(0 * x, 0 * x + 3, 2 * x, *[np.sin(5 * x) + rng.normal(0, 0.2, rows)] * 3)
    y = y * choose_option(1, 1, 1e-50, 1e50) + choose_option(0, 0, 1e9)
    names = choose_option(*HOSTILE_NAMES), choose_option(*HOSTILE_NAMES)
    source = choose_option(
        fs.Sine(noise=choose_option(0, 0.1), n_test=choose_option(1, 50)),
        fs.Polynomial([choose_option(0, 1)], noise=0, n_test=20),
        fs.Synthetic(np.sqrt, (0, 1), n_test=20),
        create_table(x * choose_option(1, 1e-40, 1e40) + choose_option(0, 1e9), y, names=names),
        create_table(np.round(x * choose_option(1, 3)), y, names=names),
        create_table(x * choose_option(1e-3, 1, 40, 900, 2_932_896), y, "date", names),
        fs.Table(np.c_[x, x > 0.5, np.ones(rows)], y),
    )
    grid = (
        choose_option([0], [3], [0, 1], [0, 2, 5, 9]),
        choose_option([0], [0.1], [0, 1e-6, 1e6]),
        choose_option([1], [5], [2, 3, 6]),
        choose_option(1, 2, 20),
    )
    return (
        source,
        grid,
        {"audit": choose_option(True, False), "intercept": choose_option("free", "none")},
    )


@pytest.mark.parametrize("seed", range(8))
def test_random_studies_render(seed):
    source, grid, settings = generate_study(seed)
    check_charts(compute_polynomial_findings(source, *grid, **settings))


def test_constant_table_with_one_cell_and_seed_renders():
    check_charts(
        compute_polynomial_findings(create_table(np.ones(8), np.ones(8)), [0], [0], [1], 1)
    )


def test_large_grid_renders():
    findings = compute_polynomial_findings(
        fs.Sine(n_test=20), [1, 2], np.logspace(-9, 3, 100), range(5, 45), 2
    )
    check_charts(findings)


def test_thousand_terms_render():
    x = np.random.default_rng(0).normal(size=(16, 43))
    check_charts(compute_findings(fs.Table(x, x[:, 0]), fs.models.Polynomial([1, 2], [1]), [8], 2))


@pytest.mark.parametrize("value", [0, 1e308, np.inf, np.nan])
def test_extreme_errors_and_coefficients_render(value):
    findings = compute_polynomial_findings(
        fs.Sine(n_test=20), [1, 2, 3], [0, 1], [8, 12], 5, audit=True
    )
    rng = np.random.default_rng(0)

    def corrupt_values(values):
        return np.where(rng.random(np.shape(values)) < 0.5, value, values)

    def corrupt_table(rows, pattern):
        return rows.assign(
            **{name: corrupt_values(rows[name]) for name in rows.filter(regex=pattern)}
        )

    (name, weights), curves = *findings.coefficients.items(), findings.curves
    corrupted = {
        "first_seed": corrupt_values(weights.first_seed),
        "squared_norm": corrupt_values(weights.squared_norm),
    }
    check_charts(
        replace(
            findings,
            summary=corrupt_table(findings.summary, "mse"),
            bias_variance=corrupt_table(findings.bias_variance, "bias|variance"),
            audit=corrupt_table(findings.audit, "vs_best"),
            curves=replace(
                curves,
                bands=corrupt_values(curves.bands),
                examples=-corrupt_values(curves.examples),
            ),
            coefficients={name: replace(weights, **corrupted)},
        )
    )


NEIGHBOURS = fs.models.Sklearn(
    KNeighborsRegressor(), weights=["uniform", "distance"], n_neighbors=[1, 9], p=[1, 2]
)
CONSTANT = fs.models.Sklearn(DummyRegressor())
FAILING = fs.models.Sklearn(KNeighborsRegressor(n_neighbors=99))


def draw_heteroscedastic(rng, n):
    x = rng.uniform(size=(n, 2))
    return x, x[:, 0] * rng.normal(1, 1, n)


@pytest.mark.parametrize(
    ("source", "model"),
    [
        (fs.Sine(n_test=20), CONSTANT),
        (fs.Sine(n_test=20), NEIGHBOURS),
        (fs.Simulation(draw_heteroscedastic, n_test=20), fs.models.Kernel([1, 2], [0.1])),
        (fs.Sine(n_test=20), {"_$a$": CONSTANT, "気温": FAILING}),
        (
            fs.Table(pd.DataFrame({"x": np.arange(20.0)}), np.arange(20) % 3),
            {"spline": fs.models.Spline([4], [1]), "near": NEIGHBOURS, "none": FAILING},
        ),
    ],
)
def test_custom_axes_sources_and_failed_fits_render(source, model):
    check_charts(compute_findings(source, model, [6, 12], 4))
