"""Whether a revision holds the user's files that a study ran on, in git, Git LFS or DVC."""

from collections.abc import Iterator
from pathlib import Path

from fitsweep.compare.dvc_adapter import DvcPipeline
from fitsweep.compare.revisions import parse_lfs_pointer
from fitsweep.core import dependencies
from fitsweep.core.dependencies import FILES_KEY, HASHES_KEY, Settings
from fitsweep.storage import layout

# Version 0.2.0 recorded one digest for all the code in conf/. It is listed under this path.
_COMBINED_CODE_PATH = layout.CONF.as_posix()
_CHANGED = "changed after the run"


def find_outdated_files(pipeline: DvcPipeline, configured: Settings) -> Iterator[str]:
    """Describe each file that differs from the record in `configured`, of any format version.

    Parameters
    ----------
    pipeline
        The revision's pipeline.
    configured
        The content of data/config/NAME.json.
    """
    recorded = _get_recorded_digests(configured)
    configure = pipeline.find_producer(layout.SETTINGS)
    hashes = {path: [md5] for path, md5 in configure.deps.items()} if configure else {}
    hashes |= configured.get(HASHES_KEY, {})
    if _COMBINED_CODE_PATH in recorded:
        if not _matches_combined_code_digest(pipeline, recorded[_COMBINED_CODE_PATH], hashes):
            yield f"the code in {_COMBINED_CODE_PATH}/ {_CHANGED}"
        return
    for path in sorted(_find_required_files(pipeline, configured)):
        # A directory that DVC tracks is recorded through its files.
        if not any(f"{recorded_path}/".startswith(f"{path}/") for recorded_path in recorded):
            yield f"{path} was added after the run"
    for path, digest in recorded.items():
        if change := _describe_file_change(pipeline, path, digest, hashes):
            yield f"{path} {change}"
        yield from _find_outdated_producers(pipeline, path)


def get_file_digests(pipeline: DvcPipeline, configured: Settings) -> dict[str, str]:
    """Return the content digest of each file of an up-to-date study, even one that 0.2.0 ran.

    Parameters
    ----------
    pipeline
        The revision's pipeline.
    configured
        The content of data/config/NAME.json.
    """
    recorded = _get_recorded_digests(configured)
    if HASHES_KEY in configured:
        return recorded
    paths = _find_required_files(pipeline, configured)
    return {
        path: recorded.get(path, "")
        if (content := pipeline.revision.read_blob(path)) is None or parse_lfs_pointer(content)
        else dependencies.compute_content_digest(content)
        for path in paths
    }


def _get_recorded_digests(configured: Settings) -> dict[str, str]:
    source = configured["source"]
    path = _COMBINED_CODE_PATH if "function" in source else source.get("path")
    if "sha256" in source and path:
        return {Path(path).as_posix(): source["sha256"]}
    return source.get(FILES_KEY, {})


def _find_required_files(pipeline: DvcPipeline, settings: Settings) -> set[str]:
    root = pipeline.revision.repository.root
    return dependencies.find_required_files(settings, root, pipeline.list_files(layout.CONF))


def _describe_file_change(
    pipeline: DvcPipeline, path: str, digest: str, hashes: dict[str, list[str]]
) -> str | None:
    """Return None if `path` is unchanged. `hashes` has those recorded for files and directories."""
    revision, expected = pipeline.revision, {digest, *hashes.get(path, ())}
    parents = dependencies.list_parent_directories(path)
    if (content := revision.read_blob(path)) is not None:
        return None if expected & _compute_candidate_hashes(content) else _CHANGED
    if revision.repository.is_outside(path):
        return None
    if tracked := pipeline.find_tracked_output(path):
        output, output_md5 = tracked
        if output_md5 in hashes.get(output, ()) or (md5 := pipeline.get_md5(path)) in expected:
            return None
        if any(pipeline.get_md5(parent) in hashes[parent] for parent in hashes.keys() & parents):
            return None
        if md5 and (content := pipeline.read_cached_file(path, md5)) is not None:
            return None if expected & _compute_candidate_hashes(content) else _CHANGED
        if md5 and path in hashes:
            return _CHANGED
        return f"may have changed, as {output} did; run dvc fetch so that compare can check it"
    # A commit cannot record an edit to an ignored file, or to one behind a symlink or submodule.
    is_behind_link = revision.commit and {path, *parents} & set(revision.tree)
    if is_behind_link or dependencies.find_git_ignored(revision.repository.root, [path]):
        return None
    return "is missing: it was deleted, or is neither tracked nor ignored"


def _compute_candidate_hashes(content: bytes) -> set[str]:
    if sha256 := parse_lfs_pointer(content):
        return {sha256}
    return set(map(dependencies.compute_sha256, dependencies.list_line_ending_variants(content)))


def _find_outdated_producers(pipeline: DvcPipeline, path: str) -> Iterator[str]:
    """Check, recursively, the user's own stages that produce `path`."""
    producers = map(pipeline.find_producer, (path, *dependencies.list_parent_directories(path)))
    if stage := next(filter(None, producers), None):
        if not pipeline.has_current_params(stage):
            yield f"the parameters of {stage.name} {_CHANGED}"
        for dependency, recorded_md5 in stage.deps.items():
            if (md5 := pipeline.get_md5(dependency)) and md5 != recorded_md5:
                yield f"{dependency} {_CHANGED}"
            yield from _find_outdated_producers(pipeline, dependency)


def _matches_combined_code_digest(
    pipeline: DvcPipeline, digest: str, hashes: dict[str, list[str]]
) -> bool:
    """Check the `digest` of 0.2.0, which omitted YAML files and included git-ignored ones."""
    if pipeline.get_md5(_COMBINED_CODE_PATH) in hashes.get(_COMBINED_CODE_PATH, ()):
        return True
    revision, root = pipeline.revision, pipeline.revision.repository.root
    ignored = dependencies.find_git_ignored(root, dependencies.list_files(root, layout.CONF))
    tracked = set(revision.list_files(layout.CONF)) - ignored
    if any(path.endswith(".yaml") and not dependencies.is_settings_file(path) for path in tracked):
        return False

    def concatenate_files(paths: set[str], variant_index: int) -> bytes:
        return b"".join(
            dependencies.list_line_ending_variants(revision.read_file(path) or b"")[variant_index]
            if path in tracked
            else (root / path).read_bytes()
            for path in sorted(paths, key=Path)
            if not path.endswith((".yaml", ".pyc"))
        )

    path_sets = tracked, tracked | ignored
    candidates = (concatenate_files(paths, index) for paths in path_sets for index in (0, -1))
    return digest in map(dependencies.compute_sha256, candidates)
