"""How dvc.yaml starts a stage: python src/stage.py STAGE [STUDY].

A script's own directory comes first on the import path. So a queued experiment runs the code of its
snapshot, where `python -m` would find the installed workspace.
"""

import sys
from importlib.util import find_spec

from fitsweep.core.process import configure_process

if __name__ == "__main__":
    with configure_process():
        if not all(map(find_spec, ("numba", "hydra"))):
            sys.exit(f"{sys.executable} lacks fitsweep's packages. Run make, or activate .venv.")
        from fitsweep.pipeline.stages import run_stage

        run_stage(*sys.argv[1:])
