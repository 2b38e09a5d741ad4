"""What a report shows of a fitted model: nested cross-validation, residuals and bands."""
