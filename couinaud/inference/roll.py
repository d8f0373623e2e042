"""Noticing a patient who lies rolled to one side, as on a wedge or for a biopsy.

The segment model draws its borders along the scanner's axes, and knows turns of up to 15 degrees.
"""

from couinaud.inference.plausibility import confidence_from_shape
from couinaud.inference.segments import SegmentFinder
from couinaud.io.volume import roll_matrix, rolled
from couinaud.preprocessing.crop import LiverCrop

# The livers of patients on their backs are turned by about 7 degrees, one from another.
LEAST_DEGREES = 20
# Further round, a header with front and back exchanged is the likelier cause.
TRIED_DEGREES = range(-110, 111, 5)
# Mahalanobis distances: what a straightened liver must stay under, and by what factor it must gain.
STRAIGHT_SHAPE = 6.0
LEAST_GAIN = 1.25


def find_roll(crop: LiverCrop, finder: SegmentFinder) -> int:
    """The degrees by which a whole liver is rolled; 0 unless its shape and its segments agree."""
    if (prior := finder.shape_prior) is None or finder.inputs.needs_scan:
        return 0
    points = crop.scaffold.numpy()[::4]
    distances = {
        degrees: prior.distance(points @ roll_matrix(degrees)[:3, :3]) for degrees in TRIED_DEGREES
    }
    best = min(distances, key=distances.__getitem__)
    is_usual = distances[best] < min(STRAIGHT_SHAPE, distances[0] / LEAST_GAIN)
    if abs(best) < LEAST_DEGREES or not is_usual:
        return 0
    as_it_lies, straight = (
        confidence_from_shape(rolled(crop.liver, -degrees), finder) for degrees in (0, best)
    )
    return best if straight > as_it_lies else 0


def roll_warning(degrees: int) -> str:
    return (
        f"The liver lies rolled by about {abs(degrees)} degrees, and was segmented as if straight. "
        "If the patient lay flat on the back, its shape is atypical, so check the segments."
    )
