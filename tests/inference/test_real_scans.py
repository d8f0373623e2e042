"""The shipped models on a real validation scan."""

import numpy as np
import pytest
from scipy import ndimage

from couinaud.errors import InputError
from couinaud.io.masks import read_segments
from couinaud.io.placement import resample_labels
from couinaud.io.scans import read_scan
from couinaud.metrics.scores import score_case
from couinaud.preprocessing.resampling import in_lps_order, mirror
from tests.storage_orders import ORDERS, stored_as


def test_a_raw_scan_is_segmented(real_prediction, real_label):
    scores = score_case(real_prediction.segments, real_label, surfaces=False)
    assert scores["liver_dice"] > 0.94
    assert scores["dice"] > 0.75
    assert real_prediction.warnings == []
    assert set(real_prediction.provenance["models"]) == {"liver", "vessels", "segments"}
    assert 0.005 < real_prediction.vessels.array.sum() / real_prediction.liver.array.sum() < 0.1


@pytest.mark.parametrize("order", [ORDERS[13], ORDERS[46]])
def test_storage_order_does_not_change_the_segments(pipeline, real_scan, real_prediction, order):
    expected = in_lps_order(real_prediction.segments).array
    result = in_lps_order(pipeline.run(stored_as(real_scan, order)).segments).array
    assert (result == expected)[(expected > 0) | (result > 0)].mean() > 0.995


def test_a_mirrored_scan_is_refused_and_then_segmented(pipeline, real_scan, real_prediction):
    with pytest.raises(InputError, match="--mirrored"):
        pipeline.run(mirror(real_scan))
    result = pipeline.run(mirror(real_scan), mirrored=True)
    np.testing.assert_array_equal(result.segments.array, real_prediction.segments.array)


def test_a_patient_on_a_wedge_gets_the_same_segments(pipeline, real_scan, real_prediction):
    def turned(volume, **how):
        return ndimage.rotate(volume.array, 35, axes=(1, 2), reshape=False, **how)

    result = pipeline.run(real_scan.with_array(turned(real_scan, order=1, cval=-40)))
    expected = turned(real_prediction.segments, order=0)
    assert abs(result.provenance["roll_degrees"]) == pytest.approx(35, abs=10)
    assert (result.segments.array == expected)[expected > 0].mean() > 0.9


def test_a_scan_upside_down_is_refused(pipeline, real_scan):
    with pytest.raises(InputError, match="head and feet"):
        pipeline.run(mirror(real_scan, (1, 1, -1)))


def test_the_spleen_beside_a_small_remnant_is_no_mirrored_liver(pipeline, real_data):
    scan = read_scan(real_data / "ct/3Dircadb/image/3Dircadb-3.nii.gz")
    label = resample_labels(read_segments(real_data / "ct/3Dircadb/label/3Dircadb-3.nii.gz"), scan)
    scan.array[ndimage.binary_dilation(label.array >= 4, iterations=2)] = -90
    for mirrored in (False, True):
        with pytest.raises(InputError, match="small remnant"):
            pipeline.run(scan, absent=(4, 5, 6, 7, 8), mirrored=mirrored)


def test_no_liver_is_invented_in_a_pelvis(pipeline, real_data):
    body = in_lps_order(read_scan(real_data / "ct/3Dircadb/image/3Dircadb-20.nii.gz"))
    with pytest.raises(InputError, match="no liver"):
        pipeline.run(body.crop(np.s_[:50, :, :]))
