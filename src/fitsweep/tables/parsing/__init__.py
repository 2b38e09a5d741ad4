"""Cell parsing: convert cells to numbers, dates, durations, categories or missing values."""
