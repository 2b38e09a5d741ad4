"""The definitions of the terms that a study's section uses."""

from fitsweep.core.formatting import format_list
from fitsweep.study.columns import EXCESS_MSE
from fitsweep.study.findings import Findings


def build_glossary(findings: Findings) -> dict[str, str]:
    """Define the terms that the section of `findings` uses. Each text completes "TERM is"."""
    glossary = {
        "MSE": "the mean squared error; test MSE is measured on data that the fit has not seen",
        "N": "the number of training rows",
        "A seed": "one repetition of the experiment, on a new random sample or split of the data",
        "A cell": "one model at one N",
    }
    if scenario := findings.metadata.scenario:
        glossary["A scenario"] = f"one level of each factor: {format_list(list(scenario))}"
        if EXCESS_MSE in findings.metadata.metric_names:
            glossary["Excess MSE"] = "the part of the test MSE above that of the true function"
    if findings.model_inspection is None:
        glossary["The recommended model"] = (
            "the simplest whose mean test MSE over all seeds is close to the lowest; medians and "
            "bands only show the spread"
        )
    else:
        glossary["RMSE"] = "the square root of the MSE, in the target's units"
    axes = (axis for method in findings.metadata.grid.methods for axis in method.axes)
    return glossary | {axis.name: axis.meaning for axis in axes if axis.meaning}
