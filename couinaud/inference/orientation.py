"""Refusing a patient who lies the wrong way round.

The networks know the usual anatomy only. Each check asks whether a flipped copy would suit them
better: the scan, then the liver's shape, then its segments.
"""

from itertools import product

from torch import Tensor

from couinaud.errors import InputError
from couinaud.inference.liver import LiverFinder, Sighting
from couinaud.inference.plausibility import USUAL_SHAPE, confidence_from_shape, confidence_of
from couinaud.inference.segments import SegmentFinder
from couinaud.io.volume import Volume
from couinaud.preprocessing.crop import LiverCrop
from couinaud.preprocessing.resampling import mirror

Signs = tuple[int, ...]

LEFT_RIGHT, HEAD_FEET = (-1, 1, 1), (1, 1, -1)
CLEARLY_WORSE = 1.5
# The liver model finds most of a liver that is upside down.
WORSE_UPSIDE_DOWN = 1.15
LARGE_SPLEEN_ML = 600
# A Mahalanobis distance. The mirror images of whole livers lie over 17.
USUAL_IN_MIRROR = 11.0
# The segment model's mean confidence is near 0.87 the right way round, and 0.55 to 0.8 otherwise.
SURE, FAIRLY_SURE, CLEARLY_SURER = 0.83, 0.79, 0.08


def locate_liver(finder: LiverFinder, scan: Volume, name: str, mirrored: bool) -> Sighting:
    """Where the liver is, unless there is none, or a better one in a flipped scan."""
    found, in_mirror = finder.locate(scan), finder.locate(mirror(scan))
    is_outdone = in_mirror.is_liver and in_mirror.sure_ml > CLEARLY_WORSE * found.sure_ml
    if is_outdone and _is_no_spleen(in_mirror):
        raise _flipped(name, LEFT_RIGHT, mirrored)
    if not found.is_clear:  # a look at a whole body takes seconds, so this rare flip needs a reason
        upturned = finder.locate(mirror(scan, HEAD_FEET))
        if upturned.is_clear and upturned.sure_ml > WORSE_UPSIDE_DOWN * found.sure_ml:
            raise _flipped(name, HEAD_FEET, mirrored)
    if not found.is_liver or is_outdone or (mirrored and not _is_no_spleen(found)):
        raise InputError(
            f"{name}: no liver is in view, or too little of one. Check that it is the scan of the "
            "upper abdomen. For a small remnant, a very fatty liver or a patient who lies on "
            "the side, give --liver MASK."
        )
    return found


def _is_no_spleen(sighting: Sighting) -> bool:
    """In the mirror the spleen lies where the liver should, and can pass for a small one."""
    return sighting.is_clear and sighting.volume_ml > LARGE_SPLEEN_ML


def check_shape(
    crop: LiverCrop, finder: SegmentFinder, name: str, mirrored: bool, is_whole: bool
) -> None:
    """Refuse a liver whose shape is usual only once flipped."""
    if (prior := finder.shape_prior) is None:
        return
    points = crop.scaffold.numpy()
    distances = {signs: prior.distance(points * signs) for signs in product((1, -1), repeat=3)}
    best = min(distances, key=distances.__getitem__)
    if distances[1, 1, 1] <= CLEARLY_WORSE * distances[best]:
        return
    # Part of a liver can look like a whole one upside down, but not like its mirror image.
    usual = USUAL_IN_MIRROR if best == LEFT_RIGHT else USUAL_SHAPE * is_whole
    if distances[best] < usual:
        raise _flipped(name, best, mirrored)


def check_confidence(
    crop: LiverCrop, finder: SegmentFinder, probabilities: Tensor, name: str, mirrored: bool
) -> None:
    """Refuse a liver whose segments are clear only once flipped, as a remnant's may be."""
    if finder.inputs.needs_scan or confidence_of(probabilities) > SURE:
        return
    scores = {
        signs: confidence_from_shape(mirror(crop.liver, signs), finder)
        for signs in ((1, 1, 1), LEFT_RIGHT, HEAD_FEET)
    }
    best = max(scores, key=scores.__getitem__)
    if scores[best] > max(scores[1, 1, 1] + CLEARLY_SURER, FAIRLY_SURE):
        raise _flipped(name, best, mirrored)


def _flipped(name: str, signs: Signs, already_mirrored: bool) -> InputError:
    if signs != LEFT_RIGHT:
        axes = zip(("left and right", "front and back", "head and feet"), signs, strict=True)
        return InputError(
            f"{name}: the liver looks usual only with "
            f"{', and '.join(axis for axis, sign in axes if sign < 0)} exchanged, so the "
            "header's orientation is wrong. Convert the scan from DICOM again."
        )
    if already_mirrored:
        return InputError(f"{name}: its anatomy is not mirrored. Leave out --mirrored.")
    return InputError(
        f"{name}: left and right are mirrored. Either its header is wrong or the patient has situs "
        "inversus. Find out which; --mirrored then gives the anatomically right segments."
    )
