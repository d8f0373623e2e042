"""The command and the Python call, with the shipped models on a generated phantom."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from scipy import ndimage

import couinaud
from couinaud import predict
from couinaud.inference.model_file import load_model, save_model, shipped_model
from couinaud.io.images import read_volume, write_volume
from couinaud.io.volume import Volume, nonzero_box, rolled
from couinaud.metrics.scores import score_case
from couinaud.preprocessing.resampling import in_lps_order, mirror
from tests.storage_orders import ORDERS, stored_as


def run(*words):
    predict.main([str(word) for word in words])


def refusal(capsys, output, *words):
    with pytest.raises(SystemExit) as stopped:
        run(*words, "-o", output)
    assert stopped.value.code == 1
    assert not output.exists()
    return capsys.readouterr().err


def test_segments_fill_the_mask_exactly_without_islands(files, phantom, tmp_path):
    run("--liver", files["label"], "-o", tmp_path / "out.nii.gz")
    result = read_volume(tmp_path / "out.nii.gz")
    np.testing.assert_allclose(result.affine, phantom.label.affine, atol=1e-3)
    np.testing.assert_array_equal(result.array > 0, phantom.label.array > 0)
    assert [ndimage.label(result.array == label)[1] for label in range(1, 9)] == [1] * 8
    assert score_case(result, phantom.label, surfaces=False)["accuracy"] > 0.5
    record = json.loads(result.header["couinaud"])
    assert record["version"] == couinaud.__version__
    assert record["inputs"] == ["liver"]
    assert record["models"] == {
        "segments": {"sha256": load_model(shipped_model("segments")).sha256}
    }


@pytest.mark.filterwarnings("ignore:The model is unsure")  # of a phantom
def test_the_other_outputs_and_the_python_call(files, phantom, tmp_path):
    out = {kind: tmp_path / f"out-{kind}.nrrd" for kind in ("liver", "vessels", "confidence")}
    extras = [word for kind, path in out.items() for word in (f"--save-{kind}", path)]
    masks = ["--liver", files["label"], "--vessels", files["vessel"]]
    run(files["image"], *masks, *extras, "--preview", tmp_path / "p.png", "-o", tmp_path / "s.mha")
    inside = phantom.label.array > 0
    np.testing.assert_array_equal(read_volume(out["liver"]).array, inside)
    np.testing.assert_array_equal(read_volume(out["vessels"]).array, phantom.vessel.array)
    confidence = read_volume(out["confidence"]).array
    assert 12 < confidence[inside].min() < 60 < np.median(confidence[inside]) <= 100
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    image = couinaud.segment(
        sitk.ReadImage(files["image"]), liver=files["label"], vessels=files["vessel"]
    )
    np.testing.assert_array_equal(
        sitk.GetArrayFromImage(image), read_volume(tmp_path / "s.mha").array
    )


def test_storage_order_does_not_change_the_segments(pipeline, phantom):
    expected = in_lps_order(pipeline.run(liver=phantom.label).segments).array
    for order in ORDERS[5::11]:
        result = pipeline.run(liver=stored_as(phantom.label, order)).segments
        assert (in_lps_order(result).array == expected)[expected > 0].mean() > 0.995


def test_absent_segments_are_never_predicted(pipeline, phantom):
    remnant = phantom.label.with_array(phantom.label.array * (phantom.label.array <= 4))
    assert set(np.unique(pipeline.run(liver=remnant, absent=(5, 6, 7, 8)).segments.array)) <= set(
        range(5)
    )
    assert any("atypical" in warning for warning in pipeline.run(liver=remnant).warnings)


def test_a_whole_liver_declared_resected_is_flagged(pipeline, phantom):
    warnings = pipeline.run(liver=phantom.label, absent=(5, 6, 7, 8)).warnings
    assert any("V, VI, VII, VIII, declared absent" in warning for warning in warnings)


def test_a_liver_cut_by_the_round_field_of_view_is_flagged(pipeline, phantom):
    scan, liver = in_lps_order(phantom.image), in_lps_order(phantom.label)
    seen = np.arange(liver.size[0]) > nonzero_box(liver.array)[2].start + 4
    scan = scan.with_array(np.where(seen, np.maximum(scan.array, -1000), -2000))
    warnings = pipeline.run(scan, liver.with_array(liver.array * seen)).warnings
    assert any("incomplete" in warning for warning in warnings)


def test_masks_that_do_not_fit_the_scan_are_noticed(pipeline, phantom):
    inside = phantom.label.array > 0
    for wrong in (inside, ~ndimage.binary_dilation(inside, iterations=3)):
        with pytest.raises(couinaud.InputError, match="vessel mask covers"):
            pipeline.run(liver=phantom.label, vessels=phantom.label.with_array(wrong))
    fat = phantom.image.with_array(np.where(inside, -90, phantom.image.array))
    assert any("below 0 HU" in warning for warning in pipeline.run(fat, phantom.label).warnings)


def test_a_liver_cut_by_the_edge_is_segmented_and_flagged(pipeline, phantom):
    top = np.flatnonzero(phantom.label.array.any(axis=(1, 2)))[-8]
    cut = phantom.label.crop(np.s_[:top, :, :])
    prediction = pipeline.run(liver=cut)
    np.testing.assert_array_equal(prediction.segments.array > 0, cut.array > 0)
    assert any("incomplete" in warning for warning in prediction.warnings)


def test_unenhanced_vessels_are_dropped_and_recorded(pipeline, phantom):
    noise = np.random.default_rng(0).normal(55, 10, phantom.image.array.shape)
    plain = phantom.image.with_array(np.minimum(phantom.image.array, noise).astype(np.int16))
    prediction = pipeline.run(plain, liver=phantom.label)
    assert prediction.vessels is None
    assert prediction.provenance["used_vessels"] is False
    assert any("vessel" in warning for warning in prediction.warnings)


def test_a_body_without_a_liver_is_refused(phantom, tmp_path, capsys):
    hu = np.where(phantom.image.array > -200, -100, -1000).astype(np.int16)
    hu[:, -30:-20, 30:-30] = 50
    write_volume(phantom.image.with_array(hu), tmp_path / "fat.nii.gz")
    assert "fat.nii.gz: no liver" in refusal(
        capsys, tmp_path / "out.nii.gz", tmp_path / "fat.nii.gz"
    )


def test_masks_that_are_no_liver_are_refused(phantom, tmp_path, capsys):
    path, output = tmp_path / "mask.nii.gz", tmp_path / "out.nii.gz"
    assert "mask.nii.gz" in refusal(capsys, output, "--liver", path)
    write_volume(phantom.label.with_array(0 * phantom.label.array), path)
    assert "empty" in refusal(capsys, output, "--liver", path)
    write_volume(Volume(phantom.label.array, np.diag([0.1, 0.1, 0.1, 1])), path)
    assert "spacing" in refusal(capsys, output, "--liver", path)


def test_a_mask_from_elsewhere_needs_trust_grid(files, phantom, tmp_path, capsys):
    affine = phantom.label.affine.copy()
    affine[2, 3] += 90
    write_volume(replace(phantom.label, affine=affine), files["label"])
    words, output = (files["image"], "--liver", files["label"]), tmp_path / "out.nii.gz"
    assert "--trust-grid" in refusal(capsys, output, *words)
    run(*words, "--trust-grid", "-o", output)
    np.testing.assert_array_equal(read_volume(output).array > 0, phantom.label.array > 0)


def test_bad_model_files_and_devices_are_named(files, tmp_path, capsys):
    output, model = tmp_path / "out.nii.gz", tmp_path / "model.safetensors"
    words = ("--liver", files["label"], "--model", model)
    assert "no such model" in refusal(capsys, output, *words)
    model.write_bytes(shipped_model("segments").read_bytes()[:5000])
    assert "damaged" in refusal(capsys, output, *words)
    save_model(
        model, "segments", load_model(shipped_model("segments")).settings, {"x": torch.ones(1)}
    )
    assert "do not fit" in refusal(capsys, output, *words)
    assert "no device" in refusal(capsys, output, "--liver", files["label"], "--device", "cuda:99")


def test_an_input_is_never_overwritten(files, capsys):
    before = files["label"].read_bytes()
    with pytest.raises(SystemExit):
        run("--liver", files["label"], "-o", files["label"])
    assert "is an input" in capsys.readouterr().err
    assert files["label"].read_bytes() == before


def test_a_mirrored_mask_is_refused_and_then_segmented_anatomically(pipeline, real_label):
    with pytest.raises(couinaud.InputError, match="--mirrored"):
        pipeline.run(liver=mirror(real_label))
    with pytest.raises(couinaud.InputError, match="not mirrored"):
        pipeline.run(liver=real_label, mirrored=True)
    result = pipeline.run(liver=mirror(real_label), mirrored=True).segments
    np.testing.assert_array_equal(result.array, pipeline.run(liver=real_label).segments.array)
    np.testing.assert_allclose(result.affine, mirror(real_label).affine)


def test_a_mask_upside_down_and_a_mirrored_remnant_are_refused(pipeline, real_label):
    with pytest.raises(couinaud.InputError, match="head and feet"):
        pipeline.run(liver=mirror(real_label, (1, 1, -1)))
    remnant = real_label.with_array(real_label.array * (real_label.array <= 4))
    with pytest.raises(couinaud.InputError, match="--mirrored"):
        pipeline.run(liver=mirror(remnant), absent=(5, 6, 7, 8))
    assert pipeline.run(liver=remnant, absent=(5, 6, 7, 8)).warnings == []


@pytest.mark.parametrize("degrees", [-90, 40])
def test_a_rolled_liver_is_segmented_as_if_straight(pipeline, real_label, degrees):
    straight, lying = pipeline.run(liver=real_label), rolled(real_label, degrees)
    result = pipeline.run(liver=lying)
    assert straight.provenance["roll_degrees"] == 0
    assert result.provenance["roll_degrees"] == pytest.approx(degrees, abs=10)
    assert any("rolled" in warning for warning in result.warnings)
    np.testing.assert_allclose(result.segments.affine, lying.affine)
    assert (result.segments.array == straight.segments.array)[real_label.array > 0].mean() > 0.93


def test_a_missing_section_is_not_taken_for_a_roll(pipeline, real_label):
    remnant = real_label.with_array(real_label.array * ~np.isin(real_label.array, (6, 7)))
    assert pipeline.run(liver=remnant).provenance["roll_degrees"] == 0


def test_prediction_imports_no_training_library(files, tmp_path):
    script = (
        "import sys; from couinaud import predict; assert 'torch' not in sys.modules;"
        "predict.main(sys.argv[1:]); print(*sys.modules)"
    )
    words = ["--liver", files["label"], "-o", tmp_path / "out.nii.gz"]
    loaded = subprocess.check_output([sys.executable, "-c", script, *words], text=True).split()
    assert "torch" in loaded
    assert not {"lightning", "wandb", "monai", "torchmetrics", "matplotlib"} & set(loaded)
