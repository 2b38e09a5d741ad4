import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn.tree import DecisionTreeRegressor

import fitsweep as fs

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.slow]
PLOT_METHODS = [
    name for name in dir(fs.Result) if name.startswith("plot_") and name != "plot_methods"
]


@pytest.fixture(scope="module")
def result():
    return fs.sweep(fs.Sine(n_test=100), range(7), [0, 1e-3], [15, 40], seeds=50)


@pytest.fixture(scope="module")
def table_result():
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=["気温$", "$b", "<i>"])
    return fs.sweep(fs.Table(x.iloc[:, :2], x["<i>"]), [1, 2], [1], [20], seeds=1)


@pytest.fixture
def ax():
    return Figure().subplots()


def get_title(ax):
    return " ".join(ax.get_title().split())


@pytest.mark.parametrize("name", PLOT_METHODS)
def test_plots_draw_on_given_axes(result, ax, name):
    assert getattr(result, name)(ax=ax) is ax
    FigureCanvasAgg(ax.figure).draw()
    assert ax.has_data() and "N = " in get_title(ax)


@pytest.mark.parametrize("name", PLOT_METHODS)
def test_plots_handle_single_cell_without_terms(ax, name):
    result = fs.sweep(fs.Sine(n_test=5), 0, 0, 3, seeds=2, intercept="none")
    FigureCanvasAgg(getattr(result, name)(ax=ax).figure).draw()
    assert "N = 3" in get_title(ax)


def test_pyplot_figure_is_created_without_axes(result):
    pyplot.switch_backend("agg")
    assert result.plot_errors().figure is pyplot.gcf()
    pyplot.close("all")


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("plot_errors", {}, "With N = 15 and alpha 0,"),
        ("plot_errors", {"degree": 3, "n_train": 40}, "With N = 40 and degree 3,"),
        ("plot_weights", {"over": "alpha"}, "With N = 15 and degree 6,"),
        ("plot_bias_variance", {"degree": 1, "alpha": 0.1**3}, "With degree 1 and alpha 0.001,"),
        ("plot_learning_curve", {}, "the recommended model"),
        ("plot_learning_curve", {"degree": 2, "alpha": 0}, "degree 2 with alpha 0"),
        ("plot_heatmap", {"n_train": 40}, "N = 40"),
    ],
)
def test_keywords_select_cells(result, ax, name, arguments, expected):
    assert expected in get_title(getattr(result, name)(ax, **arguments))


def test_plot_curves_defaults_to_recommended_model(result, ax):
    degree = result.recommend()["degree"].iloc[-1]
    assert f"at degree {degree} " in get_title(result.plot_curves(ax, n_train=40))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_train": 16}, "n_train is 16, which was not swept. Choose from 15, 40"),
        ({"alpha": "low"}, "alpha is 'low'"),
        ({"over": "degrees"}, "Did you mean 'degree'"),
        ({"over": "degree", "degree": 3}, "runs over every degree"),
        ({"ax": 25}, "ax is 25"),
    ],
)
def test_invalid_arguments_raise_before_creating_figure(result, arguments, message):
    with pytest.raises(fs.InputError, match=message):
        result.plot_errors(**arguments)
    assert not pyplot.get_fignums()


def test_unavailable_plots_raise_input_error(table_result):
    with pytest.raises(fs.InputError, match="2 features"):
        table_result.plot_curves()
    with pytest.raises(fs.InputError, match="seeds is 1"):
        table_result.plot_bias_variance()


def test_column_names_are_escaped(table_result, ax):
    FigureCanvasAgg(table_result.plot_weights(ax).figure).draw()
    assert r"気温\$*\$b" in [label.get_text() for label in ax.get_yticklabels()]
    assert "&lt;i&gt; on" in table_result._repr_html_()
    assert "<i>" not in table_result._repr_html_()


def test_repr_html_has_recommendations_and_truncated_summary(result):
    page = result._repr_html_()
    assert f"{result.recommend()['test_mse_mean'].iloc[0]:.4g}" in page
    assert "20 of 28 cells" in page and page.count("<tr") < 28
    assert "degree 0 to 6 (7 values)" in repr(result)


def test_matplotlib_is_imported_lazily():
    code = (
        "import sys, fitsweep as fs; fs.sweep(fs.Sine(), 1, 0, 5, 2)._repr_html_();"
        "assert 'matplotlib' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.fixture(scope="module")
def multi_method_result():
    tree = fs.models.Sklearn(DecisionTreeRegressor(), max_depth=[2, None])
    model = {"tree": tree, "spline": fs.models.Spline([4, 8], [0.01, 1])}
    return fs.sweep(fs.Sine(n_test=50), model=model, n_train=[20, 40], seeds=10)


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("plot_methods", {"n_train": 20}, "At N = 20, spline is significantly better than tree"),
        ("plot_learning_curve", {}, "The best method is spline at N = 20 and 40"),
        ("plot_learning_curve", {"model": "tree"}, "of the recommended tree"),
        ("plot_errors", {"model": "tree", "n_train": 40}, "With N = 40 and tree,"),
        ("plot_errors", {"over": "model", "n_train": 40}, "(recommended), and rises to"),
        ("plot_curves", {"model": "tree", "max_depth": "None"}, "max_depth None"),
        ("plot_bias_variance", {"knots": 8}, "spline and knots 8"),
    ],
)
def test_model_keyword_selects_method(multi_method_result, ax, name, arguments, expected):
    assert expected in get_title(getattr(multi_method_result, name)(ax, **arguments))


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("plot_errors", {"model": "tre"}, "Did you mean 'tree'"),
        ("plot_errors", {"model": "tree", "knots": 4}, "knots is not a setting of tree"),
        ("plot_heatmap", {"model": "tree"}, "needs two axes"),
        ("plot_weights", {"model": "tree"}, "has coefficients"),
    ],
)
def test_unsupported_method_arguments_raise_input_error(
    multi_method_result, name, arguments, message
):
    with pytest.raises(fs.InputError, match=message):
        getattr(multi_method_result, name)(**arguments)
