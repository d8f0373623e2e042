"""A voxel array with its place in the patient. Needs numpy only."""

from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np


@dataclass(frozen=True)
class Volume:
    """Voxels and their geometry.

    Attributes:
        array: (D, H, W), indexed [z, y, x] as SimpleITK's arrays are.
        affine: (4, 4), from the index (x, y, z, 1) of a voxel's centre to LPS millimetres.
        header: what the reader kept of the file, so that outputs can share it.
    """

    array: np.ndarray
    affine: np.ndarray
    header: dict[str, str] = field(default_factory=dict)

    @property
    def size(self) -> np.ndarray:
        """(3,) voxels along x, y and z."""
        return np.array(self.array.shape[::-1])

    @property
    def spacing(self) -> np.ndarray:
        """(3,) millimetres between voxels along x, y and z."""
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_ml(self) -> float:
        return float(abs(np.linalg.det(self.affine[:3, :3]))) / 1000

    def to_world(self, index: np.ndarray) -> np.ndarray:
        """(..., 3) indices (x, y, z) to LPS millimetres."""
        return index @ self.affine[:3, :3].T + self.affine[:3, 3]

    def to_index(self, world: np.ndarray) -> np.ndarray:
        """(..., 3) LPS millimetres to continuous indices (x, y, z)."""
        return (world - self.affine[:3, 3]) @ np.linalg.inv(self.affine[:3, :3]).T

    def corners(self) -> np.ndarray:
        """(8, 3) LPS millimetres of the grid's outer corners."""
        return self.to_world(np.array(list(product((0, 1), repeat=3))) * self.size - 0.5)

    def bounds(self) -> np.ndarray:
        """(2, 3) lowest and highest LPS millimetres that the voxels cover, to their outer faces."""
        corners = self.corners()
        return np.stack([corners.min(0), corners.max(0)])

    def with_array(self, array: np.ndarray) -> "Volume":
        """Other voxels on the same grid."""
        return replace(self, array=array)

    def crop(self, box: tuple[slice, ...]) -> "Volume":
        """A view of `array[box]` that keeps its place in the world. Steps may be negative."""
        start, _, step = np.array(
            [s.indices(n) for s, n in zip(box, self.array.shape, strict=True)]
        ).T
        affine = self.affine.copy()
        affine[:3, 3] = self.to_world(start[::-1])
        affine[:3, :3] *= step[::-1]
        return Volume(self.array[box], affine)


def roll_matrix(degrees: float) -> np.ndarray:
    """(4, 4) turn about the head-to-feet axis. A positive one raises the patient's right."""
    turn, cosine, sine = np.eye(4), np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turn[:2, :2] = [[cosine, -sine], [sine, cosine]]
    return turn


def rolled(volume: Volume, degrees: float) -> Volume:
    """The same voxels, under a header that is turned by `roll_matrix`."""
    return Volume(volume.array, roll_matrix(degrees) @ volume.affine) if degrees else volume


def nonzero_box(array: np.ndarray, margin: int = 0) -> tuple[slice, ...]:
    """The slices that hold every non-zero voxel of a (D, H, W) array that has one."""
    occupied = np.max if array.dtype.kind == "u" else np.any  # `any` is slow on integers
    slices = np.flatnonzero(occupied(array, axis=(1, 2)))
    plane = occupied(array[slices[0] : slices[-1] + 1], axis=0)
    spans = (slices, np.flatnonzero(plane.any(axis=1)), np.flatnonzero(plane.any(axis=0)))
    return tuple(
        slice(max(int(span[0]) - margin, 0), min(int(span[-1]) + 1 + margin, length))
        for span, length in zip(spans, array.shape, strict=True)
    )
