import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["DVC_NO_ANALYTICS"] = "1"
# Idle BLAS and OpenMP threads busy-wait, which slows small fits up to 30 times when every core has
# a pytest worker. The libraries read these variables on import, so numpy is not imported above.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_configure():
    gc.set_threshold(100_000)  # as in configure_process


def pytest_collection_finish():
    gc.freeze()  # later collections skip the objects of the imported modules


@pytest.fixture(scope="session")
def public_data():
    """The directory of the public data sets, which are not part of the repository."""
    directory = Path(__file__).parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return directory


@pytest.fixture
def _reduce_nested_splits(monkeypatch):
    """Assess a table's model on 4 splits instead of 16."""
    monkeypatch.setattr("fitsweep.regression.assessment.nested_cv._MAX_SPLITS", 4)


@pytest.fixture
def _skip_study_figures(monkeypatch):
    """Give a study's page the titles and captions of its charts, without drawing them."""
    from fitsweep.figures.rendering import RenderedChart

    def render_empty_charts(charts, *_):
        return {
            name: RenderedChart(chart.title, chart.caption, [b""] * len(chart.panels), (1, 1), {})
            for name, chart in charts.items()
        }

    monkeypatch.setattr("fitsweep.report.study_section.render_charts", render_empty_charts)


@pytest.fixture(scope="session", autouse=True)
def _isolate_fit_cache(tmp_path_factory):
    os.environ["FITSWEEP_CACHE_DIR"] = str(tmp_path_factory.mktemp("fit_cache"))
