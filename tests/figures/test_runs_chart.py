import numpy as np
import pandas as pd
import pytest

from fitsweep.figures.comparison_plots import create_runs_chart
from fitsweep.figures.layout import layout_chart
from fitsweep.figures.options import Style
from fitsweep.figures.style import use_style

pytestmark = pytest.mark.filterwarnings("error")


def draw_runs_chart(rows):
    """Return the chart of `rows`, each (label, n_train, MSE), and its points by legend label."""
    runs = pd.DataFrame(rows, columns=["label", "n_train", "test_mse_mean"])
    chart = create_runs_chart(runs.assign(run=runs["label"]))
    with use_style(style := Style(dpi=50)):
        (ax,) = layout_chart(chart, style, 1).figure.axes
    return chart, {line.get_label(): line.get_xydata().tolist() for line in ax.lines}


def test_runs_are_compared_at_largest_shared_size():
    chart, marks = draw_runs_chart(
        [("a=1", 10, 5.0), ("a=1", 20, 3.0), ("a=1", 99, 1.0), ("a=2", 20, 2.0)]
    )
    assert chart.title == "At N = 20, the best run is a=2, with a mean test MSE of 2; a=1 gives 3"
    assert marks["N = 20"] == [[3, 0], [2, 1]]
    assert marks["best run"] == [[2, 1]]


def test_runs_without_shared_size_use_their_largest():
    chart, _ = draw_runs_chart([("a=1", 10, 5.0), ("a=1", 20, 3.0), ("a=2", 30, 3.0)])
    assert chart.title == "At each run's largest N, the mean test MSE is 3 in every run"


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 150])
@pytest.mark.parametrize("error", [0, np.inf, np.nan])
def test_hostile_labels_and_extreme_errors_render(count, error):
    labels = [f"title={['$a{$', '気温', None][i % 3]} seeds={i}" for i in range(count)]
    chart, marks = draw_runs_chart(
        [(label, n, e) for label in labels for n, e in ((5, 1), (9, error))]
    )
    assert len(marks["N = 5"]) == min(count, 30)
    assert ("The 30 runs with the lowest MSE" in chart.caption) == (count > 30)
