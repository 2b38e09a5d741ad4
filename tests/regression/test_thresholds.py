from dataclasses import asdict
from pathlib import Path

import numpy as np

from fitsweep.regression.config import THRESHOLDS


def test_manual_lists_every_threshold_with_its_value():
    page = (Path(__file__).parents[2] / "docs" / "best-model.md").read_text(encoding="utf-8")
    rows = [line.split(" | ") for line in page.split("## Thresholds")[1].splitlines()]
    listed = {row[0].strip("| `"): row[1] for row in rows if row[0].startswith("| `")}
    assert listed == {
        name: ", ".join(f"{value:g}" for value in np.ravel(values))
        for name, values in asdict(THRESHOLDS).items()
    }
