"""The files of conf/, and Hydra's composition of them with overrides."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from fitsweep.config.overrides import Override, OverrideLayer, format_hydra_value
from fitsweep.core.errors import InputError, suggest_names
from fitsweep.storage import layout

GROUPS = ("source", "model", "style")
_COMPOSITION_ERRORS = (HydraException, OmegaConfBaseException, YAMLError, ValueError)


@dataclass(frozen=True)
class ComposedConfig:
    """The result of composition.

    Parameters
    ----------
    values
        The merged values, with interpolations unresolved.
    group_files
        For each section that a config group filled, its file, such as "model/tree".
    """

    values: dict[str, Any]
    group_files: dict[str, str]


@dataclass(frozen=True)
class ConfigDirectory:
    """The conf/ of the project at `root`. A missing file falls back to fitsweep's own."""

    root: Path

    def list_options(self, group: str) -> list[str]:
        directories = (root / layout.CONF / group for root in self._search_roots)
        return sorted({file.stem for path in directories for file in path.glob("*.yaml")})

    def read_layer(self, name: str, section: str = "") -> OverrideLayer:
        """Read conf/`name`.yaml under `section`, with the group selections of its defaults list."""
        path = layout.CONF / f"{name}.yaml"
        root = next((root for root in self._search_roots if (root / path).is_file()), self.root)
        values = read_yaml(root, path)
        defaults = values.pop("defaults", None)
        selections = (
            {str(group).removeprefix("override ").lstrip("/"): option}
            for entry in (defaults if isinstance(defaults, list) else ())
            if isinstance(entry, dict)
            for group, option in entry.items()
        )
        nested = {section: values} if section else values
        return OverrideLayer.from_mappings(path.as_posix(), *selections, nested)

    def compose_study(self, study: str | None, layers: Sequence[OverrideLayer]) -> ComposedConfig:
        """Compose config.yaml, the file of `study`, and then `layers` in order."""
        if self.read_layer("config").has_key("hydra.searchpath"):
            raise InputError(
                "conf/config.yaml: hydra.searchpath is never followed. Move those files into conf/."
            )
        for layer in layers:
            self._check_overrides(layer)
        try:
            return self._compose_with_hydra(study, layers)
        except _COMPOSITION_ERRORS as error:
            # Hydra's errors do not name their origin, so rule out the files and earlier layers.
            for path in sorted((self.root / layout.CONF).rglob("*.yaml")):
                read_yaml(self.root, path.relative_to(self.root))
            if layers:
                self.compose_study(study, layers[:-1])
            primary_file = f"conf/study/{study}.yaml" if study else "conf/config.yaml"
            problem = " ".join(str(error).split("Config search path")[0].split()).rstrip(".")
            origin = layers[-1].origin if layers else primary_file
            raise InputError(f"{origin}: {problem}. Correct that.") from error

    @property
    def _search_roots(self) -> list[Path]:
        return [self.root, layout.get_template_directory()]

    def _compose_with_hydra(
        self, study: str | None, layers: Sequence[OverrideLayer]
    ) -> ComposedConfig:
        # This replaces any search path in config.yaml, whose packages Hydra would import.
        search_path = [f"file://{layout.get_template_directory() / layout.CONF}"]
        texts = [f"hydra.searchpath={format_hydra_value(search_path)}"]
        if study:
            texts.append(Override("study@_global_", study).format_for_hydra(is_group=True))
        for override in (override for layer in layers for override in layer.overrides):
            is_group = bool(self.list_options(override.key.partition("@")[0]))
            texts.append(override.format_for_hydra(is_group))
        with initialize_config_dir(str((self.root / layout.CONF).absolute()), version_base="1.3"):
            values = _to_unresolved_dict(compose("config", texts, return_hydra_config=True))
        group_files = {
            key.rpartition("@")[2]: f"{group}/{option}"
            for key, option in values.pop("hydra")["runtime"]["choices"].items()
            if option and (group := key.partition("@")[0]) in GROUPS
        }
        return ComposedConfig(values, group_files)

    def _check_overrides(self, layer: OverrideLayer) -> None:
        for override in layer.overrides:
            key, value = override.key, override.value
            if key.replace("/", ".").partition(".")[0] == "hydra":
                raise InputError(f"{layer.origin}: {key} is not a known key. Remove it.")
            options = self.list_options(key.partition("@")[0])
            if options and isinstance(value, str) and value not in options:
                suggestion = suggest_names(value, options)
                raise InputError(f"{layer.origin}: {key} is {value!r}. {suggestion}")


def read_yaml(root: Path, path: Path) -> dict[str, Any]:
    """Read the mapping in `root / path`, with interpolations unresolved.

    Parameters
    ----------
    root
        The project's directory.
    path
        A path relative to the project.
    """
    try:
        content = OmegaConf.load(root / path)
    except (YAMLError, OmegaConfBaseException, UnicodeError) as error:
        problem = " ".join(str(error).replace(f'in "{(root / path).absolute()}",', "at").split())
        raise InputError(
            f"{path} is not valid YAML in UTF-8: {problem}. "
            "Correct it; write \\${ for a literal ${."
        ) from error
    if not isinstance(content, DictConfig):
        raise InputError(f"{path} is a list. It must be a mapping, with lines of 'key: value'.")
    return _to_unresolved_dict(content)


def _to_unresolved_dict(config: DictConfig) -> Any:
    return OmegaConf.to_container(config, resolve=False)
