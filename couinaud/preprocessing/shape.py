"""How usual a liver's shape is, as it lies and mirrored along each axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement
from math import prod

import numpy as np

# The products of coordinates whose means describe a shape. Mirroring changes their signs.
MOMENTS = (*combinations(range(3), 2), *combinations_with_replacement(range(3), 3))
# Added to each feature's spread, so that a prior from a few livers is not overconfident.
LEAST_SPREAD = 0.02


def shape_features(points: np.ndarray) -> np.ndarray:
    """(16,) for (N, 3) points that fill a shape: its log widths, correlations and skews."""
    # One row for each axis, since numpy reduces slowly across three columns.
    rows = np.ascontiguousarray(points.T, np.float64)
    spread = np.maximum(rows.std(1), 1e-3)
    standard = (rows - rows.mean(1, keepdims=True)) / spread[:, None]
    moments = [np.mean(prod(standard[axis] for axis in axes)) for axes in MOMENTS]
    return np.array([*np.log(spread), *moments])


@dataclass(frozen=True)
class ShapePrior:
    """A Gaussian over the `shape_features` of the livers that a model was trained on."""

    mean: list[float]
    covariance: list[list[float]]

    @classmethod
    def fit(cls, livers: Sequence[np.ndarray]) -> "ShapePrior":
        features = np.stack([shape_features(points) for points in livers])
        covariance = np.cov(features.T, bias=True) + LEAST_SPREAD**2 * np.eye(features.shape[1])
        # From no more livers than features, the correlations are chance.
        doubt = min(features.shape[1] / len(features), 1) ** 2
        covariance += doubt * (np.diag(covariance.diagonal()) - covariance)
        return cls(features.mean(0).tolist(), covariance.tolist())

    def distance(self, points: np.ndarray) -> float:
        """The Mahalanobis distance, about 4 for a usual liver."""
        offset = shape_features(points) - self.mean
        return float(np.sqrt(offset @ np.linalg.solve(self.covariance, offset)))
