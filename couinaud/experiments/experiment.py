"""An experiment's config, and the runs that it stands for."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, fields, replace
from itertools import product
from pathlib import Path
from typing import Any, get_origin

from couinaud.data.packaged import CONFIGS
from couinaud.data.splits import SPLITS
from couinaud.errors import InputError, unknown_name
from couinaud.experiments.layers import (
    Layers,
    Settings,
    find_config,
    last_overrides,
    read_yaml,
    stack,
    take_grid,
)
from couinaud.experiments.measures import SCORINGS
from couinaud.io.masks import split_spec
from couinaud.io.tables import read_table
from couinaud.networks.registry import NETWORKS

SHIPPED = "shipped"
PAPERS = CONFIGS / "experiments" / "papers.csv"
FORMS: dict[type, str] = {list: "a list, as in [a, b]", dict: "lines of `name: value`"}


@dataclass(frozen=True)
class Trial:
    """The cases that a run is scored on: those in `splits` of the dataset that `data` describes."""

    name: str
    data: Settings
    splits: list[str]


@dataclass(frozen=True)
class Run:
    """One method on one training set with one seed.

    Attributes:
        settings: its training config.
        models: by stage, a model file, "shipped", or the settings that train one.
        predictions: a folder of another tool's, which stands in for training.
        no_data: why it cannot run, where the experiment says so.
    """

    method: str
    trained_on: str
    seed: int
    settings: Settings
    trials: list[Trial]
    scoring: str
    models: dict[str, str | Settings]
    predictions: str | None
    no_data: str | None

    @property
    def trains(self) -> bool:
        return not self.predictions and "segments" not in self.models


@dataclass
class Experiment:
    """The keys of an experiment's config, as docs/experiments.md describes them."""

    path: Path
    title: str = ""
    base: Layers = None
    methods: dict[str, Layers] = field(default_factory=dict)
    grid: dict[str, list[Any]] = field(default_factory=dict)
    main: str | None = None
    seeds: list[int] = field(default_factory=lambda: [0])
    datasets: dict[str, Layers] = field(default_factory=lambda: {"data": None})
    train: list[str] = field(default_factory=list)
    test: list[str] = field(default_factory=list)
    split: str = "test"
    external_splits: list[str] = field(default_factory=lambda: ["test"])
    no_data: dict[str, str] = field(default_factory=dict)
    scale: Layers = None
    sizes: dict[str, Layers] = field(default_factory=dict)
    scoring: str = "segments"
    measures: list[str] = field(default_factory=lambda: ["accuracy", "dice", "asd_mm"])
    features: list[str] = field(default_factory=list)
    paper: str | None = None

    @property
    def name(self) -> str:
        return self.path.stem

    def runs(self, overrides: Settings, cache: Path) -> list[Run]:
        """Every run, with the command line's `overrides` applied last.

        `cache` serves as `data.cache` where nothing sets it.
        """
        variants = list(self._variants())
        names = [name for name, _, _ in variants]
        _check_names("method", [*filter(None, [self.main]), *self.features], names)
        runs = [
            self._run(name, method, point, dataset, seed, overrides, cache)
            for seed, dataset in product(self.seeds, self.train or self.datasets)
            for name, method, point in variants
            # Another tool's predictions do not depend on our seed.
            if seed == self.seeds[0] or "predictions" not in self._stack(method)
        ]
        self._check_distinct(runs, {name: [method, point] for name, method, point in variants})
        return runs

    def _check_distinct(self, runs: list[Run], layers: dict[str, Layers]) -> None:
        """Two methods would otherwise share a run, and their difference be reported as zero."""
        first: dict[str, str] = {}
        for run in runs:
            other = first.setdefault(repr(replace(run, method="")), run.method)
            start = [self.base, self.datasets[run.trained_on]]
            if self._stack(start, layers[other]) != self._stack(start, layers[run.method]):
                raise InputError(
                    f"{self.path}: {other} and {run.method} end up with the same settings. What "
                    "tells them apart is overridden by `scale`, `sizes` or the command line."
                )

    def _variants(self) -> Iterator[tuple[str, Layers, Settings]]:
        """Each method's name and layers, at each point of its own grid and the experiment's."""
        for name, method in (self.methods or {"" if self.grid else "base": None}).items():
            grid, (method, own_grids) = dict(self.grid), take_grid(method)
            for own in own_grids:
                grid |= self._mapping(own, "grid")
            if not all(isinstance(values, list) and values for values in grid.values()):
                raise InputError(f"{self.path}: each key of a grid needs a list of values.")
            for values in product(*grid.values()):
                point = dict(zip(grid, values, strict=True))
                words = [f"{key.rpartition('.')[2]}={value}" for key, value in point.items()]
                yield " ".join([str(name), *words]).strip(), method, point

    def _run(
        self,
        name: str,
        method: Layers,
        point: Settings,
        dataset: str,
        seed: int,
        typed: Settings,
        cache: Path,
    ) -> Run:
        def complete(*layers: Layers) -> Settings:
            settings = self._stack(*layers)
            if not isinstance(settings.get("data"), dict) or "class_path" not in settings["data"]:
                raise InputError(f"{self.path}: {name} has no data. Add a line like `base: lits`.")
            if self.scoring != "landmarks":  # meshes are not cached
                settings["data"].setdefault("cache", str(cache))
            return settings

        def settings_on(data: str) -> Settings:
            chosen = self._stack(self.base, self.datasets[data], method)
            module = self._mapping(chosen.get("model", {}), "model")
            network = self._mapping(module.get("network", {}), "model.network").get("name")
            scaled = [chosen, self.scale, self.sizes.get(str(network))]
            return complete(scaled, last_overrides(method), {"seed_everything": seed}, point, typed)

        def model(source: str) -> str | Settings:
            if source == SHIPPED:
                return source
            if source.endswith(".safetensors"):
                return self._located(source)
            shared = {key: value for key, value in typed.items() if not key.startswith("model.")}
            return complete(source, shared)

        settings = settings_on(dataset)
        trials = [
            Trial(
                tested,
                settings_on(tested)["data"],
                [self.split] if tested == dataset else self.external_splits,
            )
            for tested in self.test or [dataset]
        ]
        sources = self._mapping(settings.pop("models", {}), "models")
        for stage in sources.keys() - set(stages := SCORINGS[self.scoring].stages):
            raise InputError(
                f"{self.path}: {name} has a model for '{stage}', but `scoring: {self.scoring}` "
                f"reads {', '.join(stages) or 'none'}."
            )
        models = {stage: model(str(source)) for stage, source in sources.items()}
        predictions = settings.pop("predictions", None)
        if predictions and self.scoring != "segments":
            raise InputError(
                f"{self.path}: {name} has `predictions`, which need `scoring: segments`."
            )
        predictions = predictions and self._located(str(predictions))
        no_data = self.no_data.get(dataset)
        return Run(
            name, dataset, seed, settings, trials, self.scoring, models, predictions, no_data
        )

    def _located(self, spec: str) -> str:
        """A path, perhaps with `:VALUES`, from beside the experiment's file if it is there."""
        beside = str(self.path.parent / spec)
        return beside if split_spec(beside)[0].exists() else spec

    def _mapping(self, value: Any, key: str) -> Settings:
        if not isinstance(value, dict):
            raise InputError(f"{self.path}: `{key}` must be {FORMS[dict]}.")
        return value

    def _stack(self, *layers: Layers) -> Settings:
        return stack(list(layers), self.path.parent)


def read_experiment(name: str, reduced: bool = False) -> Experiment:
    """Read a file, or a packaged experiment by its name. `reduced` applies that section of it."""
    path = _find(name, Path())
    keys = _with_inherited(path, [])
    reduction = keys.pop("reduced")
    if reduced and not reduction:
        raise InputError(f"{path} has no `reduced` section. Leave out --reduced.")
    if "model" in keys:
        raise InputError(
            f"{path} is a training config. Give an experiment, which names one as its `base`."
        )
    try:
        return _checked(path, keys | reduction if reduced else keys)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _find(name: str, beside: Path) -> Path:
    packaged = CONFIGS / "experiments" / f"{name}.yaml"
    is_packaged = packaged.is_file() and not (beside / name).is_file()
    return packaged if is_packaged else find_config(name, beside)


def _with_inherited(path: Path, children: list[Path]) -> dict[str, Any]:
    """A file's keys over those of the experiment that it `extends`; likewise under `reduced`."""
    if path.resolve() in children:
        raise InputError(f"{path} extends itself. Remove one `extends`.")
    keys = read_yaml(path)
    inherited: dict[str, Any] = {"reduced": {}}
    if parent := keys.pop("extends", None):
        parent = _find(str(parent), path.parent)
        inherited = _with_inherited(parent, [*children, path.resolve()])
    if not isinstance(reduction := keys.get("reduced", {}), dict):
        raise InputError(f"{path}: `reduced` must be {FORMS[dict]}.")
    return inherited | keys | {"reduced": inherited["reduced"] | reduction}


def _checked(path: Path, keys: dict[str, Any]) -> Experiment:
    types = {key.name: get_origin(key.type) for key in fields(Experiment)[1:]}
    _check_names("key", keys, [*types, "extends", "reduced"])
    for key, value in keys.items():
        for kind, form in FORMS.items():
            if types[key] is kind and not isinstance(value, kind):
                raise InputError(f"`{key}` must be {form}.")
    experiment = Experiment(path, **keys)
    for key in ("seeds", "datasets", "measures"):
        if not getattr(experiment, key):
            raise InputError(f"`{key}` is empty. Fill it in or leave it out.")
    named = [*experiment.train, *experiment.test, *experiment.no_data]
    _check_names("dataset", named, experiment.datasets)
    _check_names("split", [experiment.split, *experiment.external_splits], SPLITS)
    _check_names("scoring", [experiment.scoring], SCORINGS)
    measures = SCORINGS[experiment.scoring].measures
    _check_names(f"measure of {experiment.scoring}", experiment.measures, measures)
    _check_names("network", experiment.sizes, NETWORKS)
    if experiment.paper:
        _check_names("paper", [experiment.paper], {row["experiment"] for row in read_table(PAPERS)})
    return experiment


def _check_names(kind: str, names: Collection[str], valid: Collection[str]) -> None:
    for name in names:
        if name not in valid:
            raise unknown_name(kind, str(name), map(str, valid))
