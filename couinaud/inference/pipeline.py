"""Liver, then vessels, then segments."""

import json
import zlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from couinaud import __version__
from couinaud.anatomy import SEGMENT_COUNT
from couinaud.errors import InputError
from couinaud.inference import orientation, plausibility
from couinaud.inference.edges import is_cut_by_edge
from couinaud.inference.inputs import Inputs, read_inputs
from couinaud.inference.islands import remove_islands
from couinaud.inference.lattice import paint
from couinaud.inference.models import Models
from couinaud.inference.roll import find_roll, roll_warning
from couinaud.inference.segments import Field, confidence_map, label_liver, without
from couinaud.inference.vessels import shows_vessels, vessel_mask
from couinaud.io.formats import PROVENANCE
from couinaud.io.images import Source
from couinaud.io.placement import resample_labels
from couinaud.io.volume import Volume, rolled
from couinaud.preprocessing.baseline_views import with_scan
from couinaud.preprocessing.crop import LiverCrop, crop_liver, with_vessels
from couinaud.preprocessing.resampling import mirror


@dataclass
class Prediction:
    """Everything found in one case, on the grid of its scan, or of its liver mask without one.

    Attributes:
        segments: uint8, 0 outside the liver and 1 to 8 inside.
        provenance: the version, models, inputs and warnings. The volumes' headers hold it too.
    """

    segments: Volume
    scan: Volume | None
    provenance: dict[str, Any]
    _vessels: Callable[[], np.ndarray] | None
    _confidence: Callable[[], np.ndarray]

    @property
    def warnings(self) -> list[str]:
        return self.provenance["warnings"]

    @property
    def liver(self) -> Volume:
        return self.segments.with_array((self.segments.array > 0).view(np.uint8))

    @cached_property
    def vessels(self) -> Volume | None:
        """uint8 0 and 1. None if none were given, and there is no scan or it shows none."""
        return None if self._vessels is None else self.segments.with_array(self._vessels())

    @cached_property
    def confidence(self) -> Volume:
        """uint8, the network's probability of each voxel's segment in per cent."""
        return self.segments.with_array(self._confidence())


class Pipeline:
    """Loads the models once and predicts any number of cases.

    Args:
        models: model files, each of which replaces the shipped model of its stage.
        device: by default the GPU if there is one.
    """

    def __init__(self, models: Sequence[str | Path] = (), device: str | None = None) -> None:
        self.models = Models(models, device)

    def run(
        self,
        scan: "Source | None" = None,
        liver: "Source | None" = None,
        vessels: "Source | None" = None,
        series: str | int | None = None,
        absent: Collection[int] = (),
        mirrored: bool = False,
        trust_grid: bool = False,
    ) -> Prediction:
        """Read a case and predict it. The arguments are `couinaud.predict`'s options."""
        return self.predict(read_inputs(scan, liver, vessels, series, trust_grid), absent, mirrored)

    def predict(
        self, inputs: Inputs, absent: Collection[int] = (), mirrored: bool = False
    ) -> Prediction:
        if not set(absent) < set(range(1, SEGMENT_COUNT + 1)):
            raise InputError("The absent segments must be some, but not all, of 1 to 8.")
        try:
            return self._predict(inputs, absent, mirrored)
        except torch.OutOfMemoryError:
            raise InputError(
                f"{inputs.name}: the GPU ran out of memory. Free it, or use --device cpu."
            ) from None

    def _predict(
        self, inputs: Inputs, absent: Collection[int], mirrored: bool, roll: int = 0
    ) -> Prediction:
        # The networks know the usual pose only. To give them that, headers change, never voxels.
        def usual(volume: Volume) -> Volume:
            return rolled(mirror(volume) if mirrored else volume, -roll)

        scan, outline, tree = (v and usual(v) for v in (inputs.scan, inputs.liver, inputs.vessels))
        grid, stages = usual(inputs.grid), ["segments"]
        warnings = [roll_warning(roll)] if roll else []
        if outline is None:
            stages.append("liver")
            sighting = orientation.locate_liver(self.models.liver, grid, inputs.name, mirrored)
            outline = self.models.liver.outline(grid, sighting)
            if not sighting.is_clear:
                warnings.append("The model is unsure of the liver's outline, so check it.")
        liver = resample_labels(outline, grid)
        plausibility.check_size(liver, inputs.name)
        finder = self.models.segments
        crop = crop_liver(outline, finder.inputs.spacing, scan, tree)
        plausibility.check_vessels(crop, inputs.name)
        is_cut = is_cut_by_edge(liver, scan)
        is_whole = not (absent or is_cut)
        if is_whole and not roll and (found := find_roll(crop, finder)):
            return self._predict(inputs, absent, mirrored, found)
        orientation.check_shape(crop, finder, inputs.name, mirrored, is_whole)

        if tree is None and scan is not None:
            stages.append("vessels")
            crop = self._with_found_vessels(crop, outline, scan)
            if crop.vessel is None:
                warnings.append("No enhanced vessels were found, so the vessel input was dropped.")

        field = finder.field(with_scan(crop, scan, finder.inputs))
        probabilities = field(crop.scaffold).softmax(1)
        orientation.check_confidence(crop, finder, probabilities, inputs.name, mirrored)
        warnings += plausibility.warnings_on(
            crop, finder.shape_prior, probabilities, absent, is_cut
        )
        field = without(field, absent)
        segments = paint(liver, lambda region: _clean_segments(field, region))
        given = {"scan": inputs.scan, "liver": inputs.liver, "vessels": inputs.vessels}
        provenance = {
            "version": __version__,
            "models": {stage: {"sha256": self.models.sha256(stage)} for stage in stages},
            "inputs": [name for name, volume in given.items() if volume],
            "checksums": {name: checksum(volume) for name, volume in given.items() if volume},
            "used_vessels": crop.vessel is not None,
            "absent": sorted(absent),
            "mirrored": mirrored,
            "roll_degrees": roll,
            "warnings": warnings,
        }

        def vessels() -> np.ndarray:
            if tree is not None:
                return resample_labels(tree, grid).array
            assert crop.vessel is not None
            return vessel_mask(crop.vessel, liver).array

        header = inputs.grid.header | {PROVENANCE: json.dumps(provenance)}
        return Prediction(
            Volume(segments, inputs.grid.affine, header),
            inputs.scan,
            provenance,
            None if crop.vessel is None else vessels,
            lambda: paint(liver, lambda region: confidence_map(field, crop, region)),
        )

    def _with_found_vessels(self, crop: LiverCrop, liver: Volume, scan: Volume) -> LiverCrop:
        spacing = self.models.vessels.inputs.spacing
        own = crop if spacing == crop.liver.spacing[0] else crop_liver(liver, spacing, scan)
        probability = self.models.vessels.probability(own)
        return with_vessels(crop, probability) if shows_vessels(own, probability) else crop


def _clean_segments(field: Field, liver: Volume) -> np.ndarray:
    labels = label_liver(field, liver)
    remove_islands(labels)
    return labels


def checksum(volume: Volume) -> str:
    """CRC-32 of the voxels as read, which ties a result to its input without naming a patient."""
    return f"{zlib.crc32(np.ascontiguousarray(volume.array).data):08x}"
