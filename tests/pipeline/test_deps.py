"""The deps in dvc.yaml cover every module that each stage can import."""

from pathlib import Path

import pytest
import yaml
from import_graph import ROOT, find_imported_files

from fitsweep.core.dependencies import PRESENTATION_PACKAGES, list_files, parse_dvcignore

STAGES = yaml.safe_load((ROOT / "dvc.yaml").read_bytes())["stages"]


def get_code_deps(stage):
    # The output of fit holds a digest of its code, so evaluate inherits those deps.
    definition = STAGES["fit" if stage == "evaluate" else stage]
    return [path for path in definition.get("do", definition)["deps"] if path.startswith("src")]


def is_covered(file, deps):
    return any(Path(file).is_relative_to(path) for path in deps)


def find_stage_imports(stage):
    return find_imported_files("fitsweep.core.process", f"fitsweep.pipeline.stages.{stage}")


@pytest.mark.parametrize("stage", STAGES)
def test_deps_cover_imports(stage):
    deps = get_code_deps(stage)
    assert sorted(file for file in find_stage_imports(stage) if not is_covered(file, deps)) == []


def test_fit_deps_are_exactly_the_imports_of_the_numerical_stages():
    """`compare` takes the deps of fit as the code that a result depends on."""
    imported = set().union(*map(find_stage_imports, ("generate", "fit", "evaluate")))
    assert set(get_code_deps("fit")) == {"/".join(file.split("/")[:3]) for file in imported}


@pytest.mark.parametrize("package", PRESENTATION_PACKAGES)
def test_presentation_code_is_not_a_dependency_of_fit(package):
    files = list_files(ROOT, f"src/fitsweep/{package}")
    assert files
    assert not any(is_covered(file, get_code_deps("fit")) for file in files)


def test_dvcignore_hides_no_source_file():
    ignored = parse_dvcignore((ROOT / ".dvcignore").read_bytes())
    hidden = map(Path, ignored.match_files(list_files(ROOT, "src/fitsweep")))
    sources = [path for path in hidden if "__pycache__" not in path.parts and path.name[0] != "."]
    assert sources == [Path("src/fitsweep/py.typed")]
