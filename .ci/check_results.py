"""Fail if two report directories differ beyond rounding: check_results.py COMMITTED REPRODUCED"""

import json
import sys
from pathlib import Path

import pandas as pd

RESULT_FILES = ("metrics.json", "summary.csv", "recommendations.csv")


def read_results(directory: Path) -> dict[str, pd.DataFrame]:
    return {
        f"{path.parent.name}/{name}": (
            pd.read_csv(path)
            if path.suffix == ".csv"
            else pd.DataFrame([json.loads(path.read_bytes())])
        )
        for name in RESULT_FILES
        for path in directory.glob(f"*/{name}")
    }


committed, reproduced = (read_results(Path(directory)) for directory in sys.argv[1:])
if not committed or committed.keys() != reproduced.keys():
    sys.exit(f"The results are not the same files: {sorted(committed.keys() ^ reproduced.keys())}")
for name, table in committed.items():
    pd.testing.assert_frame_equal(table, reproduced[name], rtol=1e-6, atol=1e-20, obj=name)
print(f"{len(committed)} result files were reproduced.")
