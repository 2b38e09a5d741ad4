"""In-memory results of a sweep, as a revision would hold them."""

from dataclasses import replace

from gate import run_scenarios_in_memory

import fitsweep as fs
from fitsweep.compare.studies import compare_studies

SINE = {"kind": "sine", "noise": 0.1}


def run_polynomial(degrees, alphas, n_train, seeds, source=None, source_settings=SINE):
    return run_model(fs.models.Polynomial(degrees, alphas), n_train, seeds, source, source_settings)


def run_model(model, n_train, seeds, source=None, source_settings=SINE):
    return run_scenarios_in_memory(source or fs.Sine(), source_settings, model, n_train, seeds)[0]


def replace_errors(results, errors, load_trials=dict):
    """By default the per-seed errors become unavailable."""
    trials = replace(results.grid_trials, errors=errors, load_trials=load_trials)
    return replace(results, grid_trials=trials)


def get_trial_errors(results):
    """Return the test MSE of the only cell on each seed."""
    (errors,) = results.grid_trials.load_trials().values()
    return errors


def compare_results(before, after, paired=True, tolerance=0.01):
    after = after if paired else replace_errors(after, after.grid_trials.errors)
    return compare_studies({"study": ([before], [after])}, tolerance)[0]


def run_scenarios(model, factors, noise=0.1):
    """Return the results of each scenario of a sine, at N = 25."""
    settings = {"kind": "sine", "noise": noise, "factors": factors}
    return run_scenarios_in_memory(fs.Sine(noise), settings, model, [25], 40)
