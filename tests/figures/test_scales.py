import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fitsweep.figures.grid_slices import subsample_indices
from fitsweep.figures.labels import escape_label, estimate_text_width
from fitsweep.figures.scales import AxisRange, compute_date_ticks

errors = st.lists(st.floats(min_value=0) | st.just(np.nan), min_size=1, max_size=6).map(np.array)


@given(errors, errors)
def test_log_range_reports_all_clipped_values(required, optional):
    axis_range, values = (
        AxisRange.fit_log([required], [optional]),
        np.concatenate([required, optional]),
    )
    assert 0 < axis_range.low < axis_range.high < np.inf
    assert all(
        axis_range.low < value < axis_range.high for value in required if 1e-200 < value < 1e200
    )
    note = axis_range.format_clipping_note(required, optional)
    assert ("▲" in note) == (values > axis_range.high).any()
    assert ("▼" in note) == (values < axis_range.low).any()


@given(st.integers(1, 50), st.integers(1, 8), st.data())
def test_subsampled_indices_are_distinct_and_include_required(count, max_count, data):
    required_index = data.draw(st.integers(0, count - 1))
    indices = subsample_indices(count, max_count, [required_index])
    assert required_index in indices
    assert indices == sorted(set(indices) & set(range(count)))
    assert len(indices) == min(count, max_count)


def test_missing_glyphs_become_code_points():
    assert escape_label("気温 é 온") == "気温 é ‹C628›"


@given(st.floats(0, 20_000), st.floats(-3, 5), st.sampled_from([20, 40]))
def test_date_ticks_do_not_overlap(start, decades, length):
    ticks = compute_date_ticks(AxisRange(start, start + 10**decades), length)
    gaps = np.diff(list(ticks)) / 10**decades * length
    assert (gaps >= estimate_text_width(next(iter(ticks.values())))).all()
    assert len(ticks) >= 2 or decades < 1.8


def test_axis_around_zero_has_ticks_on_both_sides():
    ticks = AxisRange(-4.8, 6.5).compute_ticks(3)
    assert min(ticks) < 0 < max(ticks)
