"""All that `compare` knows of DVC.

Cached files are read through `dvc.api`. It has no access to dvc.lock, and lists experiments only
by loading each one and writing caches, so the lock file and the experiment refs are parsed here.
"""

import json
import posixpath
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import yaml

from fitsweep.compare.repository import GitRepository
from fitsweep.core import dependencies
from fitsweep.core.cells import normalize_value
from fitsweep.core.errors import InputError

if TYPE_CHECKING:
    from fitsweep.compare.revisions import Revision

PIPELINE_FILE, LOCK_FILE = "dvc.yaml", "dvc.lock"
UnfinishedStatus = Literal["queued", "failed"]
# These refs are stashes: each experiment is a reflog entry, with its name in the message.
_STATUS_BY_QUEUE_REF: dict[str, UnfinishedStatus] = {
    "refs/exps/celery/stash": "queued",
    "refs/exps/celery/failed": "failed",
}
# Up to version 0.3.1, a stage depended on a file here that listed its modules with their hashes.
_CODE_LIST_DIRECTORY = "data/code"


@dataclass(frozen=True)
class Experiment:
    """A DVC experiment. `baseline` is the commit that it started from."""

    name: str
    commit: str
    baseline: str
    timestamp: int
    unfinished_status: UnfinishedStatus | None = None


@dataclass(frozen=True)
class LockedStage:
    """An entry of dvc.lock. `deps` and `outs` map paths to MD5s, and `params` files to values."""

    name: str
    command: Any
    deps: dict[str, str]
    params: dict[str, dict[str, Any]]
    outs: dict[str, str]


def list_experiments(repository: GitRepository) -> list[Experiment]:
    """List the finished, queued and failed experiments of `repository`.

    Parameters
    ----------
    repository
        An open repository.
    """
    experiments = []
    ref_format = "--format=%(refname) %(objectname) %(committerdate:unix)"
    for line in repository.run_git("for-each-ref", ref_format, "refs/exps").splitlines():
        ref, commit, timestamp = line.split(" ")
        parts = ref.split("/")
        if status := _STATUS_BY_QUEUE_REF.get(ref):
            options = "-g", "--no-show-signature", "--format=%H %ct %gs"
            for entry in repository.run_git("log", *options, ref, "--").splitlines():
                prefix, marker, message = entry.partition("dvc-exp:")
                if marker:
                    commit, timestamp, *_ = prefix.split()
                    _, baseline, name, *_ = message.split(":")
                    experiments.append(Experiment(name, commit, baseline, int(timestamp), status))
        elif len(parts) == 5 and len(parts[2]) == 2:  # refs/exps/BA/SELINE/NAME
            experiments.append(Experiment(parts[4], commit, parts[2] + parts[3], int(timestamp)))
    return experiments


class DvcPipeline:
    """The runs that the dvc.lock of `revision` records, and the current hashes of its files."""

    def __init__(self, revision: "Revision") -> None:
        self.revision = revision
        self._md5_by_path: dict[str, str | None] = {}
        self._documents: dict[str, dict[str, Any]] = {}

    def read_document(self, path: str | Path) -> dict[str, Any]:
        """Parse JSON, or YAML with every scalar as a string, so that no hash becomes a number."""
        if (key := str(path)) not in self._documents:
            text = self.revision.read_file(path) or b"{}"
            try:
                is_json = key.endswith(".json")
                content = json.loads(text) if is_json else yaml.load(text, yaml.CBaseLoader)
                self._documents[key] = dict(content or {})
            except (yaml.YAMLError, TypeError, ValueError) as error:
                raise self._make_parse_error(path) from error
        return self._documents[key]

    @cached_property
    def stages(self) -> list[LockedStage]:
        """The entries of dvc.lock, except those whose stage dvc.yaml no longer defines."""
        try:
            return [
                LockedStage(
                    name,
                    entry["cmd"],
                    _get_md5_by_path(entry, "deps"),
                    entry.get("params", {}),
                    _get_md5_by_path(entry, "outs"),
                )
                for name, entry in self.read_document(LOCK_FILE).get("stages", {}).items()
                if self._get_definition(name)
            ]
        except (AttributeError, KeyError, TypeError) as error:
            raise self._make_parse_error(LOCK_FILE) from error

    def find_producer(self, path: str | Path) -> LockedStage | None:
        """Find the stage that has `path` as an output."""
        output = Path(path).as_posix()
        return next((stage for stage in self.stages if output in stage.outs), None)

    def find_upstream_stages(self, path: Path) -> list[LockedStage]:
        """Return the producer of `path`, followed by the per-study stages upstream of it."""
        stages = [last] if (last := self.find_producer(path)) else []
        for stage in stages:
            for producer in filter(None, map(self.find_producer, stage.deps)):
                if producer not in stages and "@" in producer.name:
                    stages.append(producer)
        return stages

    def get_inputs(self, stage: LockedStage) -> dict[str, str]:
        """Return the recorded MD5 of each dependency of `stage` that can affect a result."""
        inputs: dict[str, str] = {}
        for path, md5 in stage.deps.items():
            if posixpath.dirname(path) == _CODE_LIST_DIRECTORY and self.get_md5(path) == md5:
                inputs |= self.read_document(path)
            elif path != "src":  # includes the figures; fit lists the code behind the results
                inputs[path] = md5
        return inputs

    def has_current_definition(self, stage: LockedStage) -> bool:
        """Return whether dvc.yaml has the command that was run, and no additional dependency."""
        definition = self._get_definition(stage.name)
        deps = {posixpath.normpath(path) for path in definition.get("deps", [])}
        return definition.get("cmd") == stage.command and deps <= set(stage.deps)

    def has_current_params(self, stage: LockedStage) -> bool:
        """Return whether the revision holds the parameter values that `stage` ran with."""
        return all(
            _normalize_param(_get_nested_value(self.read_document(file), key))
            == _normalize_param(value)
            for file, values in stage.params.items()
            for key, value in values.items()
        )

    def list_files(self, directory: str | Path) -> list[str]:
        """List the files under `directory` that .dvcignore does not exclude."""
        ignored = dependencies.parse_dvcignore(self.revision.read_file(".dvcignore"))
        paths = self.revision.list_files(directory)
        return [path for path in paths if not ignored.match_file(path)]

    def get_md5(self, path: str) -> str | None:
        """Return DVC's hash of a file or directory, or None if the revision cannot determine it."""
        if path not in self._md5_by_path:
            self._md5_by_path[path] = self._compute_md5(path)
        return self._md5_by_path[path]

    def find_tracked_output(self, path: str) -> tuple[str, str] | None:
        """Return the path and hash of the DVC output that is or contains `path`."""
        for output in (path, *dependencies.list_parent_directories(path)):
            producer = self.find_producer(output)
            added = _get_md5_by_path(self.read_document(f"{output}.dvc"), "outs")
            if md5 := producer.outs[output] if producer else next(iter(added.values()), None):
                return output, md5
        return None

    def read_cached_file(self, path: str, md5: str) -> bytes | None:
        """Read the version of `path` with this `md5` from the workspace or DVC's local cache."""
        file = self.revision.repository.root / path
        if file.is_file() and dependencies.compute_md5(content := file.read_bytes()) == md5:
            return content
        cached = self._query_cache(path, "read_bytes")
        return cached if cached is not None and dependencies.compute_md5(cached) == md5 else None

    def _compute_md5(self, path: str) -> str | None:
        if (content := self.revision.read_file(path)) is not None:
            return dependencies.compute_md5(content)
        files = self.list_files(path)
        if not files and (tracked := self.find_tracked_output(path)):
            if tracked[0] == path:
                return tracked[1]
            return (self._query_cache(path, "info") or {}).get("md5")
        added = [file.removesuffix(".dvc") for file in files if file.endswith(".dvc")]
        md5_by_path = {file: self.get_md5(file) or "" for file in files + added}
        return dependencies.compute_directory_md5(path, md5_by_path) if files else None

    def _query_cache(self, path: str, method: Literal["read_bytes", "info"]) -> Any:
        """Call a `method` of DVCFileSystem on `path`; None if the local cache cannot answer."""
        if (tracked := self.find_tracked_output(path)) is None:
            return None
        # DVC would download an import, or an output that names its own remote.
        producer = self.find_producer(tracked[0])
        added = self.read_document(f"{tracked[0]}.dvc")
        definition = self._get_definition(producer.name) if producer else added
        if "deps" in added or '"remote":' in json.dumps(definition):
            return None
        from dvc.exceptions import DvcException
        from dvc_data.index import DataIndexDirError

        # A commit's paths start at the repository's root, and the workspace's at the project.
        prefix = self.revision.repository.project_prefix if self.revision.commit else ""
        try:
            return getattr(self._file_system, method)(f"/{prefix}{path}")
        except (DvcException, DataIndexDirError, OSError):
            return None

    @cached_property
    def _file_system(self) -> Any:
        from dvc.api import DVCFileSystem
        from dvc.repo import Repo

        root, offline = str(self.revision.repository.root), {"core": {"remote": ""}}
        # A project in a subdirectory is a subrepo, which does not inherit `config`.
        factory, commit = partial(Repo, config=offline), self.revision.commit
        return DVCFileSystem(root, commit, subrepos=True, repo_factory=factory, config=offline)

    def _get_definition(self, stage_name: str) -> dict[str, Any]:
        name, _, study = stage_name.partition("@")
        template = self.read_document(PIPELINE_FILE).get("stages", {}).get(name, {})
        return json.loads(json.dumps(template.get("do", template)).replace("${key}", study))

    def _make_parse_error(self, path: str | Path) -> InputError:
        return InputError(
            f"{path} of {self.revision.name} cannot be parsed: it is corrupt, or has a merge "
            "conflict. Repair it, or name another revision."
        )


def _get_md5_by_path(entry: dict[str, Any], key: str) -> dict[str, str]:
    return {item["path"]: item.get("md5", "") for item in entry.get(key, [])}


def _get_nested_value(values: Any, dotted_key: str) -> Any:
    for key in dotted_key.split("."):
        values = values.get(key) if isinstance(values, dict) else None
    return values


def _normalize_param(value: Any) -> Any:
    """Make JSON values and YAML strings comparable. DVC writes null as an empty scalar."""
    if isinstance(value, dict):
        return {key: _normalize_param(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_normalize_param, value))
    return "" if value in (None, "null", "~") else normalize_value(value).lower()
