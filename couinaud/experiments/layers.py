"""Stacking training configs and overrides into the settings of one run.

Settings are nested dicts in which a class's `init_args` stand beside its `class_path`, so that
keys read as they do on `couinaud fit`'s command line: `model.network.attention`.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from copy import deepcopy
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Any

import yaml

from couinaud.data.packaged import find_packaged
from couinaud.errors import InputError
from couinaud.training.config_faults import check_yaml

Settings = dict[str, Any]
# A config's name or path, a mapping of overrides, or a list of those.
Layers = str | Mapping[str, Any] | list[Any] | None
# Settings that say where and how fast a run goes, and not what it learns.
INCIDENTAL = {"cache", "cache_only", "workers", "wandb", "wandb_names"}


def find_config(name: str, beside: Path) -> Path:
    """A config in the folder `beside`, in the working directory, or in the package."""
    return beside / name if (beside / name).is_file() else find_packaged(name, ".yaml")


def read_yaml(path: Path) -> Settings:
    return deepcopy(_parsed(path, path.read_bytes()))


@lru_cache
def _parsed(path: Path, content: bytes) -> Settings:
    """Cached, since every run of a grid stacks the same few files."""
    check_yaml(path)
    try:
        return yaml.safe_load(content)
    except yaml.YAMLError as error:
        raise InputError(f"{path} holds more than plain values: {error}") from error


def stack(layers: Layers, beside: Path) -> Settings:
    """The settings that `layers` add up to. A later layer wins."""
    settings: Settings = {}
    for layer in _each(layers, beside):
        settings = _merged(settings, _nested(layer))
    return settings


def take_grid(layers: Layers) -> tuple[Layers, list[Any]]:
    """The layers without their `grid` keys, and the values that those had."""
    if isinstance(layers, list):
        parts = [take_grid(layer) for layer in layers]
        return [rest for rest, _ in parts], [grid for _, grids in parts for grid in grids]
    if isinstance(layers, Mapping) and "grid" in layers:
        return {key: value for key, value in layers.items() if key != "grid"}, [layers["grid"]]
    return layers, []


def last_overrides(layers: Layers) -> list[Any]:
    """The mappings of overrides that follow the last named config."""
    listed = layers if isinstance(layers, list) else [layers]
    return list(takewhile(lambda layer: isinstance(layer, Mapping), listed[::-1]))[::-1]


def for_fit(settings: Any) -> Any:
    """The settings as a config file spells them."""
    if isinstance(settings, list):
        return [for_fit(item) for item in settings]
    if not isinstance(settings, dict):
        return settings
    spelled = {key: for_fit(value) for key, value in settings.items()}
    class_path = spelled.pop("class_path", None)
    return spelled if class_path is None else {"class_path": class_path, "init_args": spelled}


def fingerprint(settings: Any) -> str:
    """Equal for settings that give the same result. A file that they name counts by its state."""

    def essence(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: essence(item) for key, item in value.items() if key not in INCIDENTAL}
        if isinstance(value, list | tuple):
            return [essence(item) for item in value]
        if isinstance(value, str | Path) and Path(value).is_file():
            state = Path(value).stat()
            return [Path(value).name, state.st_size, state.st_mtime_ns]
        return value

    text = json.dumps(essence(settings), sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def _each(layers: Any, beside: Path) -> Iterable[Mapping[str, Any]]:
    if isinstance(layers, list):
        return [layer for item in layers for layer in _each(item, beside)]
    if isinstance(layers, str):
        return [read_yaml(find_config(layers, beside))]
    if not isinstance(layers, Mapping | None):
        raise InputError(f"'{layers}' is neither a config's name nor `key: value` overrides.")
    return [layers or {}]


def _nested(layer: Any) -> Any:
    """Dotted keys spelled out, and `init_args` dissolved."""
    if isinstance(layer, list):
        return [_nested(item) for item in layer]
    if not isinstance(layer, Mapping):
        return layer
    settings: Settings = {}
    for key, value in layer.items():
        value = _nested(value)
        for part in reversed(str(key).split(".")):
            value = value or {} if part == "init_args" else {part: value}
        settings = _merged(settings, value)
    return settings


def _merged(old: Any, new: Any, key: str = "") -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    # Another class or network takes none of the settings of the one that it replaces.
    kind = "name" if key == "network" else "class_path"
    if kind in old and new.get(kind, old[kind]) != old[kind]:
        return new
    return old | {name: _merged(old.get(name), value, name) for name, value in new.items()}
