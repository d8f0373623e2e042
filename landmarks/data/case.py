"""One labelled liver surface."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import dijkstra, minimum_spanning_tree
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from landmarks.curves import walk_back
from landmarks.names import LABELS, NAMES
from landmarks.surface import Surface, lengths

# Labelled vertices further apart than this belong to separate pieces of a line.
LONGEST_STEP_MM = 25.0
SMOOTHING_MM = 4.0
# Of a fine mesh's band, this many vertices are enough to find the middle.
MOST_BAND_POINTS = 600
MIDLINE_POINTS = 50


@dataclass(frozen=True)
class MeshCase:
    """A surface in millimetres, with (V,) labels: 0 liver, 1 ridge, 2 ligament."""

    name: str
    surface: Surface
    labels: np.ndarray
    patient: str = ""

    def points_of(self, landmark: str) -> np.ndarray:
        return self.surface.vertices[self.labels == LABELS[landmark]]

    def dilated_labels(self, millimetres: float) -> np.ndarray:
        """The labels with each landmark widened. Where the two meet, the ligament wins."""
        if not millimetres:
            return self.labels
        return (np.array(list(LABELS.values())) * (self._distances <= millimetres)).max(1)

    @cached_property
    def _distances(self) -> np.ndarray:
        """(V, 2) millimetres to each landmark's nearest vertex."""
        trees = (KDTree(self.points_of(name)) for name in LABELS)
        return np.column_stack([tree.query(self.surface.vertices)[0] for tree in trees])

    @cached_property
    def centre_lines(self) -> list[np.ndarray]:
        """For each landmark, (M, 3) unordered points along the middle of its labelled band."""
        return [_middle(self.points_of(name)) for name in NAMES]

    @cached_property
    def midlines(self) -> np.ndarray:
        """(2, 50, 3) points at equal steps along each landmark; zeros for one that is absent."""
        return np.stack([_along(points) for points in self.centre_lines])


def _middle(band: np.ndarray) -> np.ndarray:
    if len(band) < 2:
        return band
    band = np.random.default_rng(0).permutation(band)[:MOST_BAND_POINTS]
    distance, nearest = KDTree(band).query(band, k=min(5, len(band)))
    points = np.unique(((band[:, None] + band[nearest]) / 2)[distance < LONGEST_STEP_MM], axis=0)
    for _ in range(2):
        weights = np.exp(-cdist(points, points, "sqeuclidean") / (2 * SMOOTHING_MM**2))
        points = weights @ points / weights.sum(1, keepdims=True)
    return points


def _along(points: np.ndarray) -> np.ndarray:
    """Resample unordered points along the longest path of their spanning tree."""
    if not len(points):
        return np.zeros((MIDLINE_POINTS, 3))
    # SciPy takes a distance of zero for no link.
    tree, end = minimum_spanning_tree(cdist(points, points) + 1e-6), 0
    for _ in range(2):
        distance, parents = dijkstra(tree, directed=False, indices=end, return_predecessors=True)
        end = int(distance.argmax())
    path = points[walk_back(parents, end)]
    steps = lengths(np.diff(path, axis=0))
    # The gap between two pieces gets no points.
    along = np.r_[0, np.cumsum(np.where(steps < LONGEST_STEP_MM / 2, steps, 0))]
    stops = np.linspace(0, along[-1], MIDLINE_POINTS)
    return np.stack([np.interp(stops, along, axis) for axis in path.T], 1)
