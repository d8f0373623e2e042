"""Each dataset in its own layout, and each config for a step or two."""

import json
import shutil

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

import landmarks
from couinaud import export
from couinaud.errors import InputError
from couinaud.inference.model_file import load_model
from couinaud.io.meshes import write_mesh
from couinaud.metrics.chamfer import chamfer_distance
from couinaud.training.cli import fit
from landmarks.data.modules import CombinedMeshes, OwnMeshes, P2ilf
from landmarks.formats.contours import Contour, write_contours
from landmarks.formats.markups import write_markups
from landmarks.names import SHIPPED_MODEL
from landmarks.training.cloud_module import CloudModule

POINTNET = {"name": "pointnet", "widths": [8, 16], "decoder": [8]}
POINTNET2 = {"name": "pointnet2", "centres": [32, 8], "neighbours": [[4, 8], [4, 8]], "head": 8}


@pytest.fixture(scope="module")
def root(found, liver, tmp_path_factory):
    root = tmp_path_factory.mktemp("meshes")
    edges = np.repeat(np.arange(len(found.labels)), 2).reshape(-1, 2)
    for folder in ("edges", "seg"):
        (root / "combined" / folder).mkdir(parents=True)
    for name in ("LiTS-4", "Amos-010", "LiTS-53", "3Dircadb-2"):
        write_mesh(root / f"combined/all_obj/{name}.obj", found.vertices * (-1, -1, 1), found.faces)
        np.savetxt(root / f"combined/edges/{name}.edges", edges, "%d")
        np.savetxt(root / f"combined/seg/{name}.eseg", np.array([1, 3, 2])[found.labels], "%d")
    for number in (1, 2, 3, 4, 11):
        patient = root / f"p2ilf/patient{number}"
        write_mesh(patient / "model/liver.obj", found.vertices, found.faces, space=None)
        ridge = Contour("ridge", found.ridge[number:])
        write_contours(patient / f"2D-3D_contours/patient{number}_1.xml", [ridge])
        ligament = Contour("ligament", found.ligament[:number])
        write_contours(root / f"p2ilf/patient{number}_2_3D-contours.json", [ligament])
    for name, matrix in (("a", np.diag([-1, -1, 1])), ("b", np.eye(3) / 1000), ("c", np.eye(3))):
        write_mesh(root / f"own/{name}.ply", found.vertices @ matrix, found.faces, space=None)
        for landmark, lines in found.lines.items():
            curves = {landmark: [line.points @ matrix for line in lines]}
            write_markups(root / f"own/{name}_{landmark}.mrk.json", curves, None)
    return root


def all_of(data):
    return {case.name: case for split in ("train", "val", "test") for case in data.meshes(split)}


def assert_in_lps(case, found):
    moved = case.surface.vertices - found.vertices
    np.testing.assert_allclose(moved - moved[0], 0, atol=0.01)


def test_the_combined_set_is_read_from_its_archive_into_lps(root, found, tmp_path):
    shutil.make_archive(tmp_path / "meshes", "xztar", root, "combined")
    [case] = CombinedMeshes(str(tmp_path), splits="splits").meshes("test")
    assert case.name == "3Dircadb-2"
    assert np.array_equal(case.labels, found.labels)
    assert_in_lps(case, found)


def test_a_patients_frames_are_merged_and_no_others(root, found):
    cases = all_of(P2ilf(str(root)))
    assert len(cases) == 5
    assert np.bincount(cases["patient1"].labels)[1:].tolist() == [len(found.ridge) - 1, 1]


def test_own_meshes_are_brought_into_lps_millimetres(root, found):
    cases = all_of(OwnMeshes(root=str(root / "own")))
    assert cases.keys() == {"a", "b", "c"}
    for case in cases.values():
        assert_in_lps(case, found)
        assert chamfer_distance(found.vertices[case.labels == 1], found.vertices[found.ridge]) < 6


def test_own_meshes_may_have_a_folder_each_but_no_orphan_curve(root, tmp_path):
    for case in ("one", "two"):
        (tmp_path / case).mkdir()
        shutil.copy(root / "own/c.ply", tmp_path / case / "liver.ply")
        shutil.copy(root / "own/c_ridge.mrk.json", tmp_path / case / "Ridge.mrk.json")
    assert all_of(OwnMeshes("LPS", root=str(tmp_path))).keys() == {"one", "two"}
    shutil.copy(root / "own/c.ply", tmp_path / "two/tumour.ply")
    with pytest.raises(InputError, match="named after no mesh"):
        all_of(OwnMeshes("LPS", root=str(tmp_path)))
    with pytest.raises(InputError, match="all_obj"):
        all_of(CombinedMeshes(str(tmp_path)))


@pytest.mark.parametrize("loss", ["nll", "weighted", "midline"])
def test_padding_enters_no_loss_and_rare_classes_weigh_more(root, loss):
    cases = CombinedMeshes(str(root), splits="splits").meshes("train")
    module = CloudModule(POINTNET, loss, points=2100)
    module.adapt_to(cases)
    counts = torch.from_numpy(np.bincount(cases[0].labels))
    expected = torch.ones(3) if loss == "nll" else counts.rsqrt() / counts.rsqrt().mean()
    torch.testing.assert_close(module.class_weights, expected)

    sample = module.sample(cases[0], np.random.default_rng(0))
    assert (sample["points"].shape, sample["lengths"]) == ((2100, 3), 2000)
    batch = {key: torch.stack([value, value]) for key, value in sample.items()}
    batch["lengths"][1], batch["labels"][1, 1500:] = 1500, sample["labels"][-1]
    before = module.losses(batch)
    batch["points"][1, 1500:] = 7
    torch.testing.assert_close(module.losses(batch), before)


def test_dilation_widens_the_training_labels_only(root):
    (case, *_) = CombinedMeshes(str(root), splits="splits").meshes("train")
    ridge, ligament = (
        cdist(case.surface.vertices, case.points_of(name)).min(1) <= 15
        for name in ("ridge", "ligament")
    )
    module = CloudModule(POINTNET, dilation_mm=15, points=2000)
    module.adapt_to([case])
    counts = module.sample(case, np.random.default_rng(0))["labels"].bincount().tolist()
    assert counts[1:] == [(ridge & ~ligament).sum(), ligament.sum()]
    assert np.count_nonzero(case.labels) < sum(counts[1:])


def trained(config, data_root, folder, *options):
    quiet = ["--wandb=false", "--trainer.enable_progress_bar=false", "--trainer.accelerator=cpu"]
    short = ["--trainer.max_epochs=1", "--data.batch_size=2", "--data.samples_per_epoch=4"]
    places = [f"--config={config}", f"--data.root={data_root}", f"--run_dir={folder}"]
    cli = fit([*places, *quiet, *short, *options])
    export.main([str(folder / "best.ckpt"), "-o", str(folder / "model.safetensors")])
    return cli, folder / "model.safetensors"


@pytest.mark.parametrize(("config", "network"), [("landmarks", POINTNET2), ("p2ilf", POINTNET)])
def test_the_papers_configs_train_a_model_that_predicts(root, liver, tmp_path, config, network):
    options = [f"--model.network={json.dumps(network)}", "--model.points=256"]
    cli, model = trained(config, root, tmp_path, *options)
    assert cli.trainer.callback_metrics["val/loss"].isfinite()
    assert load_model(model).settings["extent"] == pytest.approx(liver.extents.max(), rel=1e-4)
    detector = landmarks.Detector(model)
    quarter_turn = np.eye(4)
    quarter_turn[:3, :3] = Rotation.from_euler("x", 90, degrees=True).as_matrix().round()
    turned = detector(liver.copy().apply_transform(quarter_turn))
    assert np.array_equal(turned.turn, quarter_turn[:3, :3].T)
    assert (turned.labels == detector(liver).labels).mean() > 0.99


def test_fine_tuning_starts_from_the_shipped_weights(root, liver, found, tmp_path):
    _, model = trained("own_meshes", root / "own", tmp_path)
    tuned, shipped = (load_model(path).weights["stem.weight"] for path in (model, SHIPPED_MODEL))
    assert 0 < (tuned - shipped).norm() < 0.1 * shipped.norm()
    ridge = landmarks.detect(liver, model).ridge
    assert chamfer_distance(found.vertices[ridge], found.vertices[found.ridge]) < 5
