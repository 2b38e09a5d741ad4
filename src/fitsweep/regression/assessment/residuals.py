"""A one-sentence diagnosis of a model's residuals."""

import numpy as np

from fitsweep.core.formatting import format_list, format_number, format_percent
from fitsweep.regression.fitting import TableFit
from fitsweep.regression.noise import ResidualSample
from fitsweep.regression.time_series.predictor import TimeSeriesPredictor

_MIN_ROWS, _MIN_CONCLUSIVE_ROWS = 12, 30
# Normal noise exceeds this many robust SDs once in 2,000 rows.
_TAIL_THRESHOLD = 3.5


def describe_residuals(fit: TableFit) -> str:
    """State whether the residuals are autocorrelated, heteroscedastic or heavy-tailed."""
    data, noise, sample = fit.data, fit.noise, ResidualSample.from_fit(fit.selected)
    if len(sample.rows) < _MIN_ROWS or not noise.scale:
        return "The residuals are too few or too small to show a pattern."
    if isinstance(fit.predictor, TimeSeriesPredictor) and fit.predictor.level.diffusion:
        return (
            f"The residuals are autocorrelated along {data.time!r}, so prediction intervals "
            "widen with the horizon."
        )
    prediction, patterns = sample.prediction, []
    sd = noise.predict_sd(sample.x, prediction)
    if fit.predictor.smearing_factor:
        sd = sd * np.exp(prediction)
    low_sd, high_sd = np.quantile(sd, [0.1, 0.9])
    if high_sd > 1.5 * low_sd:
        low, high = (np.median(part) for part in np.array_split(sd[np.argsort(prediction)], 5)[::4])
        sd_range = f"{format_number(low_sd, 2)} to {format_number(high_sd, 2)}"
        patterns.append(
            f"are heteroscedastic, and largest at {'high' if high > low else 'low'} predictions"
            if max(low / high, high / low) > 1.5
            else f"are heteroscedastic, with an SD from {sd_range}"
        )
    standardized = np.abs(sample.y - sample.out_of_fold_prediction)
    standardized /= noise.predict_sd(sample.x, prediction, weights=sample.weights)
    is_extreme = standardized > _TAIL_THRESHOLD * np.median(standardized) / 0.6745
    if is_extreme.sum() >= 3 and is_extreme.mean() > 0.01:
        share = format_percent(is_extreme.mean())
        patterns.append(f"have heavy tails, with {share} beyond {_TAIL_THRESHOLD} robust SDs")
    if not patterns and len(sample.rows) < _MIN_CONCLUSIVE_ROWS:
        return "The residuals show no pattern, but are too few to rule one out."
    if not patterns:
        return "The residuals show no heteroscedasticity and no heavy tails."
    return f"The residuals {format_list(patterns)}."
