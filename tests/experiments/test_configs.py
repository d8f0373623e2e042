from pathlib import Path

import pytest
import torch

from couinaud.compare import main
from couinaud.data.packaged import CONFIGS
from couinaud.experiments.experiment import PAPERS, read_experiment
from couinaud.experiments.layers import fingerprint, for_fit, stack
from couinaud.experiments.measures import MEASURES, SCORINGS
from couinaud.io.tables import read_table
from couinaud.networks.registry import build_network
from couinaud.training.parser import ConfigCLI

RUN_COUNTS = {
    "baselines": 45,
    "generalisation": 11,
    "ablation": 15,
    "automatic": 6,
    "distance_loss": 14,
    "timing": 3,
    "midline": 18,
    "midline_search": 112,
    "smoke": 19,
}
EVERY_SIZE = [(name, False) for name in RUN_COUNTS]
EVERY_SIZE += [(name, True) for name in RUN_COUNTS if name != "smoke"]


def runs_of(name, reduced=False):
    return read_experiment(name, reduced).runs({}, Path("cache"))


@pytest.fixture(scope="module")
def check():
    """Passes settings through fit's parser and builds their network, each kind only once."""
    parser, seen = ConfigCLI(["--config", "demo"], "fit", None).parser, set()

    def keys(settings):
        return {key: isinstance(value, dict) and keys(value) for key, value in settings.items()}

    def check(settings):
        if (kind := repr([keys(settings), settings["data"].get("class_path")])) not in seen:
            parser.parse_object(for_fit(settings))
        if (network := repr(settings["model"]["network"])) not in seen:
            with torch.device("meta"):
                description = settings["model"]["network"]
                if description["name"] != "swin_unetr":  # it reads a tensor as it is built
                    build_network(description, in_channels=4, out_channels=8)
        seen.update([kind, network])

    return check


def test_no_experiment_is_left_out_here():
    assert {path.stem for path in (CONFIGS / "experiments").glob("*.yaml")} == set(RUN_COUNTS)


@pytest.mark.parametrize(("name", "reduced"), EVERY_SIZE)
def test_every_experiment_loads_and_fit_accepts_its_runs(name, reduced, check):
    runs = runs_of(name, reduced)
    assert reduced or len(runs) == RUN_COUNTS[name]
    assert len({(run.method, run.trained_on, run.seed) for run in runs}) == len(runs)
    for run in runs:
        trained = [model for model in run.models.values() if isinstance(model, dict)]
        for settings in (run.settings, *trained):
            check(settings)


@pytest.mark.parametrize("name", ["baselines", "generalisation", "ablation", "midline"])
def test_reduced_methods_differ_but_share_their_budget_and_data(name):
    runs = [run for run in runs_of(name, reduced=True) if not run.no_data]
    assert len({fingerprint(run.settings) for run in runs}) == len(runs)
    assert len({fingerprint([run.settings["trainer"], run.settings["data"]]) for run in runs}) == 1


def test_experiments_share_their_main_run():
    for reduced in (False, True):
        first, second = (runs_of(name, reduced)[0] for name in ("baselines", "ablation"))
        assert fingerprint(first.settings) == fingerprint(second.settings)


def test_smoke_has_every_method_and_ablation():
    expected = {run.method for name in ("baselines", "ablation") for run in runs_of(name)}
    assert {run.method for run in runs_of("smoke")} == expected


def test_each_published_figure_belongs_to_a_run():
    published = read_table(PAPERS)
    for name in {row["experiment"] for row in published}:
        scored = {(run.method, trial.name) for run in runs_of(name) for trial in run.trials}
        own = {(row["method"], row["tested_on"]) for row in published if row["experiment"] == name}
        assert own <= scored


def test_the_list_of_scans_keeps_the_common_split():
    common = read_table(CONFIGS / "splits.csv")
    assert all(row in common for row in read_table(CONFIGS / "experiments" / "with_scans.csv"))


def test_a_new_network_drops_the_settings_of_the_old_one():
    changed = stack(["lits", {"model.network.attention": False}], Path())["model"]["network"]
    assert (changed["attention"], changed["widths"]) == (False, [64, 128, 256])
    replaced = stack(["lits", "methods/uxnet"], Path())["model"]
    assert replaced["network"] == {"name": "uxnet"}
    assert replaced["inputs"]["points"] == 50000


def test_a_grid_multiplies_the_methods(tmp_path, capsys):
    config = tmp_path / "mine.yaml"
    config.write_text("base: demo\nmethods: {a: , b: }\ngrid: {model.distance_alpha: [0.1, 0.9]}")
    main(["--config", str(config), "-o", str(tmp_path / "out"), "--list"])
    listed = [line.split(" on ")[0] for line in capsys.readouterr().out.splitlines()]
    assert listed == [f"{name} distance_alpha={alpha}" for name in "ab" for alpha in (0.1, 0.9)]
    assert not (tmp_path / "out").exists()


def test_a_method_s_own_overrides_and_grid_outlast_the_scaling(tmp_path):
    (config := tmp_path / "mine.yaml").write_text(
        "extends: smoke\nmain: null\nfeatures: []\nmethods:\n"
        "  unet: [methods/unet, {model.optimiser.learning_rate: 0.5, grid: {model.mixup: [0, 1]}}]"
    )
    models = [run.settings["model"] for run in runs_of(str(config))]
    assert [(m["optimiser"]["learning_rate"], m["mixup"]) for m in models] == [(0.5, 0), (0.5, 1)]
    assert models[0]["inputs"]["grid"] == [16, 16, 16]


def test_files_are_found_beside_the_experiment(tmp_path):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "ours.safetensors").touch()
    (config := tmp_path / "mine.yaml").write_text(
        "base: demo\nmethods:\n  a: {predictions: 'theirs:1-4,5=4'}\n"
        "  b: {models: {segments: ours.safetensors}}"
    )
    theirs, ours = runs_of(str(config))
    assert theirs.predictions == f"{tmp_path / 'theirs'}:1-4,5=4"
    assert ours.models == {"segments": str(tmp_path / "ours.safetensors")}


def test_every_measure_is_given_by_some_scoring():
    assert {name for scoring in SCORINGS.values() for name in scoring.measures} == set(MEASURES)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("base: demo\nmethod: {a: }", [], "Did you mean 'methods'?"),
        ("base: demo\nmethods: [a, b]", [], "`methods` must be lines of"),
        ("base: demo\nmethods:\n  a: {}\n  a: {}", [], "'a' is set twice"),
        ("base: demo\nmethods: {ours: }\nmain: our", [], "Did you mean 'ours'?"),
        ("base: demo\nmethods: {a: methods/unett}", [], "Did you mean 'methods/unet'?"),
        ("base: demo\nmethods: {a: {model.network: unet}}", [], "`model.network` must be"),
        ("base: demo\ngrid: {model.distance_alpha: 0.1}", [], "needs a list of values"),
        ("extends: baselines\ntest: [LiTs]", [], "Did you mean 'LiTS'?"),
        ("extends: mine.yaml", [], "extends itself"),
        ("methods: {a: }", [], "has no data"),
        ("base: demo\nmethods: {a: {models: {segmnts: shipped}}}", [], "model for 'segmnts'"),
        ("base: demo\nmethods: {a: {models: {liver: shipped}}}", [], "reads segments"),
        ("base: demo\nsizes: {pointvoxel: {}}", [], "Did you mean 'point_voxel'?"),
        ("base: demo\npaper: basline", [], "Did you mean 'baselines'?"),
        ("base: demo\nscoring: segment", [], "Did you mean 'segments'?"),
        ("base: demo\nmeasures: [chamfer_mm]", [], "measure of segments 'chamfer_mm'"),
        ("base: demo\ngrid: {model.mixup: [0, 1]}", ["--model.mixup=2"], "the same settings"),
        ("model: {}", [], "is a training config"),
        ("base: demo", ["--reduced"], "no `reduced` section"),
        ("base: demo", ["--reduce"], "Did you mean '--reduced'?"),
        ("base: demo", ["--data.root"], "--data.root needs a value"),
        ("base: demo", ["--devices", "cuda:99"], "no device 'cuda:99'"),
        ("base: demo", ["--report"], "results.csv does not exist"),
    ],
)
def test_a_faulty_experiment_is_refused_before_any_work(tmp_path, capsys, text, options, message):
    (config := tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(SystemExit) as stop:
        main(["--config", str(config), "-o", str(tmp_path / "out"), *options])
    assert stop.value.code == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
