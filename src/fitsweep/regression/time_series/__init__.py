"""The structural time series model: a local level, a slope and seasons around a trend."""
