"""`Result.plot_metric`, factors in the other plots, and the `style` argument."""

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy.stats import ttest_1samp
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_absolute_error

import fitsweep as fs

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.slow]
NOISE_LEVELS = [0.05, 0.3, 3]


@pytest.fixture(scope="module")
def result():
    return fs.sweep(
        fs.Sine(n_test=30),
        factors={"noise": NOISE_LEVELS, "noise_kind": ["gaussian", "growing"]},
        model={"line": LinearRegression(), "polynomial": fs.models.Polynomial([3, 5], [0])},
        metrics={"mae": mean_absolute_error, "bias": lambda y, p: np.mean(p - y)},
        n_train=[30, 60],
        seeds=12,
    )


@pytest.fixture(autouse=True)
def close_figures():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def get_lines(ax):
    return {line.get_label(): line.get_xydata() for line in ax.lines}


def test_points_and_error_bars_match_t_intervals_of_trials(result):
    axes = result.plot_metric("mae", x="noise", column="noise_kind", n_train=30)
    trials = result.trials().query("n_train == 30 and model == 'line'")
    for ax, (kind, rows) in zip(axes, trials.groupby("noise_kind"), strict=True):
        samples = rows.groupby("noise")["mae"]
        intervals = [ttest_1samp(values, 0).confidence_interval() for _, values in samples]
        bars = np.array(ax.containers[0].lines[2][0].get_segments())
        assert ax.get_title() == f"noise_kind {kind}"
        np.testing.assert_allclose(get_lines(ax)["line"].T, [NOISE_LEVELS, samples.mean()])
        np.testing.assert_allclose(bars[..., 1], intervals)
    assert axes[0].figure.get_suptitle().startswith("With N = 30, the mean mae ranges")
    assert axes[0].get_ylim() == axes[1].get_ylim() and axes[0].get_xscale() == "log"


def test_method_is_labelled_oracle_tuned_unless_its_cell_is_given(result):
    ranking = result.ranking().query("n_train == 60 and noise_kind == 'growing'")
    expected = ranking.query("model == 'polynomial'")["test_mse_mean"]
    lines = get_lines(result.plot_metric())
    np.testing.assert_allclose(lines["polynomial (oracle-tuned)"][:, 1], expected)
    assert "polynomial" in get_lines(result.plot_metric(degree=3))


def test_x_can_be_an_axis_or_text_and_a_metric_can_be_negative(result):
    ax = result.plot_metric("bias", x="degree", noise=3, noise_kind="gaussian")
    rows = result.summary().query("n_train == 60 and noise == 3 and noise_kind == 'gaussian'")
    np.testing.assert_allclose(get_lines(ax)["polynomial"], rows[["degree", "bias_mean"]][1:])
    assert ax.get_yscale() == "linear" and np.ptp(get_lines(ax)["line"][:, 1]) == 0
    labels = result.plot_metric(x="noise_kind", model="line").get_xticklabels()
    assert [label.get_text() for label in labels] == ["gaussian", "growing"]


def test_plot_errors_runs_over_a_factor(result):
    ax = result.plot_errors(over="noise", model="polynomial", degree=3, n_train=30)
    rows = result.summary().query("n_train == 30 and degree == 3 and noise_kind == 'growing'")
    first, last = rows["test_mse_mean"].iloc[[0, -1]]
    title = " ".join(ax.get_title().split())
    assert title.endswith(f"rises from {first:.3g} at noise 0.05 to {last:.3g} at noise 3")
    assert "noise variance" not in get_lines(ax)


@pytest.mark.parametrize("name", ["plot_methods", "plot_learning_curve", "plot_curves"])
def test_title_names_given_and_default_levels(result, name):
    title = " ".join(getattr(result, name)(noise=0.3).get_title().replace("=", " ").split())
    assert "noise 0.3" in title and "noise_kind growing" in title


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metric": "mea"}, "metric is 'mea'.*'mae'"),
        ({"x": "nois"}, "x is 'nois'. Did you mean 'noise'"),
        ({"x": "noise", "column": "noise"}, "two different"),
        ({"x": "noise", "noise": 3}, "cannot also be fixed"),
        ({"noise": 7}, "noise is 7, which was not swept"),
        ({"rho": 0}, "rho is not a factor"),
        ({"column": "noise_kind", "ax": Figure().subplots()}, "Give 2 Axes"),
        ({"style": "papr"}, "Did you mean 'paper'"),
    ],
)
def test_invalid_arguments_raise_before_creating_figure(result, arguments, message):
    with pytest.raises(fs.InputError, match=message):
        result.plot_metric(**arguments)
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("has_axes", [False, True])
def test_paper_style_is_serif_without_title_and_keeps_rcparams(result, has_axes):
    before = dict(mpl.rcParams)
    ax = result.plot_errors(pyplot.subplots()[1] if has_axes else None, style="paper")
    ax.figure.canvas.draw()
    for text in (ax.xaxis.label, *ax.get_yticklabels()):
        assert (text.get_fontname(), text.get_fontsize()) == ("DejaVu Serif", 8)
    assert ax.get_title() == "" and dict(mpl.rcParams) == before
    assert has_axes or ax.figure.get_figwidth() == 6.5
