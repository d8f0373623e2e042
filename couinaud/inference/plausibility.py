"""Refusing what is no liver, and flagging what is unusual."""

from collections.abc import Collection

import numpy as np
from torch import Tensor

from couinaud.anatomy import SEGMENT_COUNT, SEGMENTS
from couinaud.errors import InputError
from couinaud.inference.segments import SegmentFinder
from couinaud.io.volume import Volume, nonzero_box
from couinaud.preprocessing.crop import LiverCrop, crop_liver
from couinaud.preprocessing.shape import ShapePrior

LIVER_ML = (100, 12_000)
LARGEST_EXTENT_MM = 600
# A Mahalanobis distance that whole livers stay under.
USUAL_SHAPE = 8.0
LEAST_CONFIDENCE = 0.76
# The least share of a liver that each segment and each right section has.
LEAST_SHARES = {(s.label,): 0.003 for s in SEGMENTS} | {(5, 8): 0.15, (6, 7): 0.11}
# How much of a true remnant the model takes for absent segments: for each, and in all.
MOST_ABSENT_SHARE = (0.08, 0.18)
MOST_VESSEL_SHARE = 0.3
# A fatty liver near 30 HU has a tenth of its voxels below 0.
MOST_DARK_SHARE = 0.25


def check_size(liver: Volume, name: str) -> None:
    volume_ml = np.count_nonzero(liver.array) * liver.voxel_ml
    if not LIVER_ML[0] <= volume_ml <= LIVER_ML[1]:
        raise InputError(
            f"{name}: the liver measures {volume_ml:,.1f} mL, and a liver has {LIVER_ML[0]} to "
            f"{LIVER_ML[1]}. Check the mask, and the spacing in its header."
        )
    extent = np.ptp(liver.crop(nonzero_box(liver.array)).bounds(), axis=0).max()
    if extent > LARGEST_EXTENT_MM:
        raise InputError(
            f"{name}: the liver is {extent:.0f} mm across, and the limit is {LARGEST_EXTENT_MM}. "
            "Remove stray voxels from the mask, and check the spacing in its header."
        )


def check_vessels(crop: LiverCrop, name: str) -> None:
    """Refuse a given vessel mask that misses the liver, or fills it."""
    if crop.vessel is None:
        return
    share = crop.vessel.array.ravel()[crop.liver_voxels].mean(dtype=np.float32)
    if not 0 < share < MOST_VESSEL_SHARE:
        raise InputError(
            f"{name}: the vessel mask covers {share:.0%} of the liver. Check that it holds this "
            "liver's vessels, or leave out --vessels."
        )


def confidence_of(probabilities: Tensor) -> float:
    return float(probabilities.amax(1).mean())


def confidence_from_shape(liver: Volume, finder: SegmentFinder) -> float:
    """How sure the segment model is of an outline alone, from one look."""
    shape = crop_liver(liver, finder.inputs.spacing)
    return confidence_of(finder.field(shape, views=1)(shape.scaffold).softmax(1))


def warnings_on(
    crop: LiverCrop,
    prior: ShapePrior | None,
    probabilities: Tensor,
    absent: Collection[int],
    is_cut: bool,
) -> list[str]:
    """What to know before trusting the (N, 8) `probabilities` at the crop's scaffold."""
    shares = probabilities.argmax(1).bincount(minlength=SEGMENT_COUNT) / len(probabilities)

    def share_of(labels: Collection[int]) -> float:
        return sum(float(shares[label - 1]) for label in labels)

    found = []
    small = {
        label
        for labels, least in LEAST_SHARES.items()
        if share_of(labels) < least and set(labels).isdisjoint(absent)
        for label in labels
    }
    if not absent and prior and prior.distance(crop.scaffold.numpy()) >= USUAL_SHAPE:
        found.append(
            "The liver's shape is atypical, so check its outline and segments. After a resection, "
            "name the removed segments with --absent."
        )
    if small:
        found.append(
            f"Little or nothing of {_numerals(small)} was found, which is atypical. If that was "
            "resected, say so with --absent."
        )
    if share_of(absent) > min(MOST_ABSENT_SHARE[0] * len(absent), MOST_ABSENT_SHARE[1]):
        found.append(
            f"{share_of(absent):.0%} of the liver looks like {_numerals(absent)}, declared absent, "
            "and went to the other segments. --absent is for a liver that has been resected."
        )
    if confidence_of(probabilities) < LEAST_CONFIDENCE:
        found.append("The model is unsure of these segments. Check the outline and orientation.")
    if is_cut:
        found.append(
            "The liver reaches the edge of the scan, so it and its segments may be incomplete."
        )
    if crop.image and (dark := np.mean(crop.parenchyma() < 0)) > MOST_DARK_SHARE:
        found.append(
            f"{dark:.0%} of the liver is below 0 HU, so check its outline: it is very fatty, or "
            "the outline is not of this scan."
        )
    return found


def _numerals(labels: Collection[int]) -> str:
    return ", ".join(segment.numeral for segment in SEGMENTS if segment.label in labels)
