"""The paths of a project's files, relative to its root."""

import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

CONF = Path("conf")
PARAMS = Path("params.yaml")
TABLES = Path("data/tables")
SETTINGS = Path("data/config")
SECTIONS = Path("data/sections")
INSTALLED = Path("data/fitsweep.json")
REPORTS = Path("reports")
README_FIGURES = REPORTS / "readme"
LESSON = "least_squares"
RESERVED_NAMES = (LESSON, README_FIGURES.name)

# The files that a study writes to reports/NAME/, or to --out.
SUMMARY = "summary.csv"
RECOMMENDATIONS = "recommendations.csv"
METRICS = "metrics.json"
RECORD = "study.json"
FIGURES = "figures"
PAGE = "index.html"
MODEL = "model.json"
# Only in --out. A tracked study keeps these under data/.
SCORES = "scores.npz"
FINDINGS = "findings.npz"


@dataclass(frozen=True)
class StudyFiles:
    """The outputs of a study's stages, as dvc.yaml lists them.

    Parameters
    ----------
    settings, samples, models, scores, findings, section, reports : Path
        In pipeline order. `models` and `reports` are directories.
    """

    settings: Path
    samples: Path
    models: Path
    scores: Path
    findings: Path
    section: Path
    reports: Path

    @property
    def fits(self) -> Path:
        """The archive of the fit stage's results."""
        return self.models / "fits.npz"


def get_study_files(study: str) -> StudyFiles:
    """Return the paths of a study's outputs.

    Parameters
    ----------
    study : str
        The study's name.
    """
    return StudyFiles(
        settings=SETTINGS / f"{study}.json",
        samples=Path(f"data/samples/{study}.npz"),
        models=Path(f"data/models/{study}"),
        scores=Path(f"data/scores/{study}.npz"),
        findings=Path(f"data/findings/{study}.npz"),
        section=SECTIONS / f"{study}.json",
        reports=REPORTS / study,
    )


def is_library_file(file: str | Path) -> bool:
    """Return whether a file belongs to Python, an installed package or fitsweep.

    Parameters
    ----------
    file : str or Path
        The file's path.
    """
    roots = _list_library_directories(tuple(sys.path), Path.cwd())
    # Either side may be reached through a symbolic link, as in Homebrew's layout.
    paths = Path(file).absolute(), Path(file).resolve()
    return any(not roots.isdisjoint((path, *path.parents)) for path in paths)


@cache
def _list_library_directories(import_path: tuple[str, ...], project: Path) -> frozenset[Path]:
    """Return Python's and fitsweep's directories, and any on `import_path` with distributions."""
    entries = (Path(entry).absolute() for entry in import_path)
    directories: list[str | Path] = [
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        Path(__file__).parents[1],
        *(entry for entry in entries if entry != project and any(entry.glob("*.dist-info"))),
    ]
    return frozenset(
        p for path in map(Path, directories) for p in (path.absolute(), path.resolve())
    )


@contextmanager
def allow_project_imports() -> Iterator[None]:
    """Temporarily append conf/, the working directory and the shipped conf/ to `sys.path`."""
    path, no_bytecode = sys.path.copy(), sys.dont_write_bytecode
    sys.path += [
        str(directory.absolute()) for directory in (CONF, Path(), get_template_directory() / CONF)
    ]
    # Python misses an edit that keeps a file's size and mtime, and would load stale bytecode.
    sys.dont_write_bytecode = True
    try:
        yield
    finally:
        sys.path[:], sys.dont_write_bytecode = path, no_bytecode


def get_template_directory() -> Path:
    """Return the directory of the conf/, params.yaml and dvc.yaml that fitsweep ships."""
    package = Path(__file__).parents[1]
    # A wheel contains a copy. In a checkout they are at the repository root.
    return package / "project" if (package / "project").is_dir() else package.parents[1]
