import errno
import os
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from couinaud import fit, predict
from couinaud.compare import main
from couinaud.data.phantoms import make_phantom
from couinaud.experiments import figures, jobs, report
from couinaud.experiments.experiment import read_experiment
from couinaud.experiments.workers import outcomes
from couinaud.io.images import read_volume, write_volume
from couinaud.io.tables import read_table
from couinaud.metrics.scores import score_case
from tests.experiments.faults import CtrlC, score_or_die

TOOL = r"=tool | 50% $\x$"
SPACING = 5


def write_experiment(folder, **keys):
    path = folder / "mine.yaml"
    keys = {"extends": "smoke", "features": [], "main": None} | keys
    path.write_text(yaml.safe_dump(keys, sort_keys=False))
    return path


def compare(config, output, *options):
    """The exit status."""
    try:
        main(["--config", str(config), "-o", str(output), *options])
    except SystemExit as stop:
        return stop.code
    return 0


def rows_of(output, method, structure="all"):
    rows = read_table(output / "results.csv")
    return [row for row in rows if (row["method"], row["structure"]) == (method, structure)]


@pytest.fixture(autouse=True)
def own_process_state(monkeypatch):
    monkeypatch.setenv("WANDB_RUN_GROUP", "")
    monkeypatch.delenv("WANDB_RUN_GROUP")
    # Lightning ignores Ctrl-C from the first one on.
    handler = signal.getsignal(signal.SIGINT)
    yield
    signal.signal(signal.SIGINT, handler)


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(report, "write_figures", lambda *_: None)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """Part of `smoke`, with a run that fails and a tool whose predictions are the labels."""
    folder = tmp_path_factory.mktemp("compare")
    for seed in range(10):
        write_volume(make_phantom(seed, SPACING).label, folder / "tool" / f"Phantom-{seed}.nii.gz")
    methods = {
        "point_voxel": {},
        "broken": {"model.network.attenton": False},
        "unet": "methods/unet",
        TOOL: {"predictions": str(folder / "tool")},
    }
    config = write_experiment(folder, methods=methods, main="unet", features=["point_voxel"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("couinaud.experiments.segment_scores.FEATURE_POINTS", 60)
        patch.setattr(os, "environ", os.environ.copy())
        status = compare(config, folder / "out")
        group = os.environ["WANDB_RUN_GROUP"]
    return config, folder / "out", status, group


def test_a_failed_run_is_marked_and_the_others_go_on(finished):
    _, output, status, _ = finished
    (broken,) = rows_of(output, "broken")
    assert (status, broken["status"], broken["dice"]) == (1, "failed", "")
    assert "Did you mean 'attention'?" in broken["note"]
    assert "| broken | phantoms | failed |" in (output / "tables.md").read_text()
    for method in ("point_voxel", "unet"):
        assert [row["status"] for row in rows_of(output, method, "VIII")] == ["ok"] * 4
        assert min(float(row["accuracy"]) for row in rows_of(output, method)) > 0.6


def test_it_draws_its_figures_and_groups_its_runs(finished):
    _, output, _, group = finished
    drawn = {path.stem for path in output.glob("*.png")}
    assert drawn == {"structures-phantoms", "overlays-phantoms", "features"}
    assert group == "mine"


def test_a_tool_that_gives_the_labels_scores_in_full_and_its_name_stays_text(finished):
    output = finished[1]
    assert [(row["dice"], row["asd_mm"]) for row in rows_of(output, TOOL)] == [("1.0", "0.0")] * 4
    assert f"\n'{TOOL}," in (output / "results.csv").read_text()
    assert r"| =tool \| 50% \$\\x\$ | elsewhere | 4 |" in (output / "tables.md").read_text()
    latex = r"=tool \textbar{} 50\% \$\textbackslash{}x\$ & elsewhere & 4 &"
    assert latex in (output / "tables.tex").read_text()


def test_a_rerun_trains_nothing_again_and_reads_the_tool_afresh(finished, tmp_path, no_figures):
    config, output, *_ = finished
    models = {path: path.stat().st_mtime_ns for path in output.glob("runs/*/model.safetensors")}
    lost = config.parent / "tool" / f"{rows_of(output, TOOL)[0]['case'].title()}.nii.gz"
    lost.write_bytes(lost.read_bytes()[:200])
    compare(config, tmp_path, "--runs", str(output / "runs"))
    assert len(models) == 2
    assert all(path.stat().st_mtime_ns == written for path, written in models.items())
    assert rows_of(tmp_path, "unet") == rows_of(output, "unet")
    assert lost.name in rows_of(tmp_path, TOOL)[0]["note"]
    assert "| 3 (1 failed) |" in (tmp_path / "tables.md").read_text()


def test_a_whole_scan_baseline_works_in_predict(finished, tmp_path, capsys):
    (model,) = finished[1].glob("runs/unet-*/model.safetensors")
    phantom = make_phantom(20, SPACING)
    scan, liver, result = (tmp_path / f"{name}.nii.gz" for name in ("scan", "liver", "result"))
    backwards = (slice(None, None, -1),) * 3
    write_volume(phantom.image.crop(backwards), scan)
    write_volume(phantom.label.crop(backwards), liver)
    options = ["--liver", str(liver), "--model", str(model), "-o", str(result)]
    with pytest.raises(SystemExit):
        predict.main(options)
    assert "Give the scan" in capsys.readouterr().err
    predict.main([str(scan), *options])
    assert score_case(read_volume(result), phantom.label, surfaces=False)["accuracy"] > 0.6


def test_a_run_s_config_trains_alone(finished, tmp_path):
    (config,) = finished[1].glob("runs/point_voxel-*/config.yaml")
    fit.main([f"--config={config}", f"--run_dir={tmp_path}", "--data.samples_per_epoch=2"])
    assert (tmp_path / "best.ckpt").exists()


def test_ctrl_c_and_a_full_disk_lose_nothing(finished, tmp_path, monkeypatch, no_figures):
    stopper = {"trainer.callbacks": [{"class_path": "tests.experiments.faults.CtrlC"}]}
    config, output = write_experiment(tmp_path, methods={"one": stopper}), tmp_path / "out"
    options = ["--trainer.max_epochs=2", "--data.samples_per_epoch=2"]
    options += ["--data.cache", str(finished[1] / "runs" / "cache")]
    monkeypatch.setattr(CtrlC, "epochs", [])
    clocks = SimpleNamespace(perf_counter=lambda: 3600 * len(CtrlC.epochs), process_time=float)
    monkeypatch.setattr("couinaud.training.callbacks.time", clocks)
    with monkeypatch.context() as patch:
        patch.setattr(CtrlC, "armed", True)
        assert compare(config, output, *options) == 130
    assert not (output / "results.csv").exists()

    def half_written(path, **_):
        path.write_bytes(b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(jobs.np, "savez", half_written)
        assert compare(config, output, *options) == 1
    assert "No space left" in rows_of(output, "one")[0]["note"]
    assert compare(config, output, *options) == 0
    assert CtrlC.epochs == [0, 1]
    # Each epoch put the clock forward by an hour, the first of them before the interruption.
    assert float(read_table(output / "runs.csv")[0]["training_s"]) == 2 * 3600
    assert [row["status"] for row in rows_of(output, "one")] == ["ok"] * 4


def test_another_dataset_is_scored_without_the_patients_trained_on(finished, tmp_path, no_figures):
    config, output, *_ = finished
    phantoms = {"class_path": "couinaud.data.modules.Phantoms", "count": 10, "spacing": SPACING}
    config = write_experiment(
        tmp_path,
        methods={"point_voxel": {}},
        datasets={"own": {"data": phantoms}, "other": {"data": phantoms | {"split_seed": 1}}},
        no_data={"other": "none is public"},
        test=["own", "other"],
        external_splits=["train", "val", "test"],
    )
    assert compare(config, tmp_path, "--runs", str(output / "runs")) == 0
    rows = rows_of(tmp_path, "point_voxel")
    scored = [(row["tested_on"], row["case"]) for row in rows if row["trained_on"] == "own"]
    unseen = {row["case"] for row in rows_of(output, "point_voxel")}
    assert set(scored) == {(test, case) for test in ("own", "other") for case in unseen}
    assert all(row["patient"] for row in rows if row["trained_on"] == "own")
    assert {row["status"] for row in rows if row["trained_on"] == "other"} == {"no data"}


def test_the_stages_are_scored_and_timed(finished, tmp_path, no_figures):
    (model,) = finished[1].glob("runs/point_voxel-*/model.safetensors")
    models = {"liver": "shipped", "vessels": "shipped", "segments": str(model)}
    config = write_experiment(
        tmp_path,
        methods={"automatic": {"models": models}},
        scoring="stages",
        measures=["liver_dice", "seconds"],
    )
    assert compare(config, tmp_path, "--data.count=3") == 0
    (whole,), (liver,), (vessels,) = (
        rows_of(tmp_path, "automatic", structure) for structure in ("all", "liver", "vessels")
    )
    parts = [liver["seconds"], vessels["seconds"]]
    parts += [whole[f"{step}_s"] for step in ("sampling", "network", "rebuilding")]
    assert sum(map(float, parts)) == pytest.approx(float(whole["seconds"]), rel=1e-3)
    assert 0.6 < float(liver["dice"]) < 1
    assert float(whole["accuracy"]) > 0.4


def test_a_worker_that_dies_fails_only_its_run(tmp_path):
    methods = {name: {"predictions": name} for name in ("fatal", "second")}
    runs = read_experiment(str(write_experiment(tmp_path, methods=methods))).runs({}, Path())
    done = outcomes(runs, score_or_die, tmp_path, ["cpu", "cpu"])
    statuses = {outcome.run.method: outcome.status for outcome in done}
    assert statuses == {"fatal": "failed", "second": "ok"}


def test_landmarks_are_compared_on_the_real_meshes(real_data, tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "save", lambda figure, path: path.touch())
    monkeypatch.setattr("landmarks.comparison.PICTURED_CASES", 1)
    rows = [row for row in read_table(real_data / "splits.csv") if row["case"].startswith("Amos")]
    few = {row["split"]: row["case"] for row in rows}
    table = tmp_path / "few.csv"
    table.write_text("split,case\n" + "".join(f"{split},{case}\n" for split, case in few.items()))
    methods = {"pointnet2_midline": {}}
    config = write_experiment(tmp_path, extends="midline", methods=methods, test=["Combined"])
    options = ["--data.root", str(real_data), "--data.splits", str(table), "--wandb=false"]
    options += ["--trainer.max_epochs=1", "--data.samples_per_epoch=4", "--reduced"]
    assert compare(config, tmp_path, *options) == 0
    scored, missing = rows_of(tmp_path, "pointnet2_midline")
    own = [rows_of(tmp_path, "pointnet2_midline", name)[0] for name in ("ridge", "ligament")]
    mean = sum(float(row["chamfer_mm"]) for row in own) / 2
    assert (scored["case"], missing["status"]) == (few["test"], "no data")
    assert float(scored["chamfer_mm"]) == pytest.approx(mean, rel=1e-3)
    assert (tmp_path / "overlays-Combined.png").exists()
