"""Feature importance, effects, target leakage and scores of a predictor."""
