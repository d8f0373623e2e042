"""A plan: one liver's measurements, with the patient's size and the resections asked for."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from couinaud import __version__
from couinaud.errors import InputError
from couinaud.io.formats import PROVENANCE
from couinaud.io.images import Source
from couinaud.io.masks import LabelMap, read_mask, read_segments, split_spec
from couinaud.io.placement import place_mask
from couinaud.io.provenance import read_provenance, recorded_absent, recorded_roll
from couinaud.io.scans import read_scan
from couinaud.io.volume import Volume, rolled
from couinaud.planning import checks, figures
from couinaud.planning.body import Body, body_of
from couinaud.planning.figures import Record
from couinaud.planning.growth import FORMAT_VERSION, Previous, growth, read_previous
from couinaud.planning.limits import Limits, limits_for
from couinaud.planning.liver import Liver, measure_liver
from couinaud.planning.resections import (
    NUMERALS,
    STANDARD_RESECTIONS,
    Resection,
    numerals,
    parse_resection,
    resection_name,
)


@dataclass(frozen=True)
class Plan:
    """Made by `make_plan`. The volumes lie each on its own grid, in one world space.

    Attributes:
        requested: the resections asked for beyond the standard ones.
        provenance: how the segments were predicted, if they were.
        limits: the limits of agreement, where they were measured for this model and apply here.
        sources: the files that were read, which `write_plan` will not replace.
    """

    segments: Volume
    scan: Volume | None
    tumours: Volume | None
    vessels: Volume | None
    liver: Liver
    body: Body | None
    previous: Previous | None
    requested: tuple[Resection, ...]
    provenance: dict[str, Any] | None
    limits: Limits | None
    warnings: tuple[str, ...]
    sources: tuple[Path, ...]

    @property
    def resections(self) -> dict[str, Resection]:
        return STANDARD_RESECTIONS | {resection_name(cut): cut for cut in self.requested}

    def with_warnings(self, warnings: Iterable[str]) -> Plan:
        return replace(self, warnings=(*self.warnings, *warnings))

    def resection(self, spec: str | Iterable[int]) -> Record:
        """The figures of any resection: a name, `"1,5,6,7,8"` or labels."""
        removed = parse_resection(spec)
        record = figures.resection_record(self.liver, self.body, removed)
        limits = self.limits and self.limits.share_range(removed, record["remnant_share"])
        grown = self.previous and growth(self.liver.volumes, self.body, self.previous, removed)
        return record | {"remnant_share_limits": limits, "growth": grown}

    def to_dict(self) -> Record:
        """The content of plan.json."""
        resections = self.resections
        lesions = [
            figures.lesion_record(number, lesion, resections)
            for number, lesion in enumerate(self.liver.lesions or (), start=1)
        ]
        assessed = self.liver.lesions is not None
        return {
            "format_version": FORMAT_VERSION,
            "written_by": __version__,
            "warnings": list(self.warnings),
            "tumours_assessed": assessed,
            "liver": figures.liver_record(self.liver),
            "body": self.body and figures.body_record(self.body),
            "segments": {
                numeral: figures.segment_record(self.liver.volumes, label)
                for label, numeral in NUMERALS.items()
            },
            "resections": {name: self.resection(cut) for name, cut in resections.items()},
            "lesions": lesions if assessed else None,
            "limits_measured_on": self.limits and self.limits.basis,
            "provenance": self.provenance,
        }


def make_plan(
    segments: Source,
    tumours: Source | None = None,
    *,
    scan: Source | None = None,
    vessels: Source | None = None,
    height_cm: float | None = None,
    weight_kg: float | None = None,
    resect: Iterable[str | Iterable[int]] = (),
    previous: str | Path | None = None,
    days: float | None = None,
    absent: Iterable[int] = (),
    label_map: LabelMap | None = None,
    series: str | None = None,
    mirrored: bool = False,
    trust_grid: bool = False,
) -> Plan:
    """Plan from segments, such as `couinaud.segment` returns. The keywords are the command's.

    A path or a SimpleITK image is read and checked; a `Volume` is taken as already read.
    """
    body, earlier = body_of(height_cm, weight_kg), read_previous(previous, days)
    requested = tuple(map(parse_resection, [resect] if isinstance(resect, str) else resect))

    ct = scan if scan is None or isinstance(scan, Volume) else read_scan(scan, series)
    name = _name(segments, "The segment image")
    labels = segments if isinstance(segments, Volume) else read_segments(segments, label_map)
    provenance = read_provenance(labels)
    if ct is not None:
        labels = _on_scan(labels, ct, name, trust_grid)
    tumour_mask = _read_beside(tumours, "The tumour mask", labels, ct, trust_grid)
    vessel_mask = _read_beside(vessels, "The vessel mask", labels, ct, trust_grid)

    recorded = provenance or {}
    declared = frozenset(absent)
    gone = declared | recorded_absent(provenance)
    liver = measure_liver(labels, tumour_mask, ct, gone)
    if present := [label for label in declared if liver.volumes.whole.get(label)]:
        raise InputError(
            f"{name} labels {', '.join(numerals(present))}, declared absent. "
            "Correct the labels or --absent."
        )
    straight = rolled(labels, -recorded_roll(provenance))
    warnings = [
        *recorded.get("warnings", ()),
        *checks.side_warnings(straight, name, mirrored or bool(recorded.get("mirrored"))),
        *checks.volume_warnings(liver, labels, ct is not None, gone),
        *checks.tumour_warnings(liver, earlier),
    ]
    # The limits were measured on whole livers with all eight segments.
    is_whole = not liver.volumes.cut and all(liver.volumes.whole.values())
    return Plan(
        segments=labels,
        scan=ct,
        tumours=tumour_mask,
        vessels=vessel_mask if vessel_mask is not None and vessel_mask.array.any() else None,
        liver=liver,
        body=body,
        previous=earlier,
        requested=requested,
        provenance=provenance,
        limits=limits_for(provenance) if is_whole else None,
        warnings=tuple(warnings),
        sources=paths_of([segments, tumours, scan, vessels, previous]),
    )


def paths_of(sources: Iterable[Source | None]) -> tuple[Path, ...]:
    """The files and folders among inputs, without their `:VALUES`."""
    return tuple(split_spec(source)[0] for source in sources if isinstance(source, str | Path))


def _name(source: Source, role: str) -> str:
    return str(source) if isinstance(source, str | Path) else role


def _on_scan(labels: Volume, scan: Volume, name: str, trust_grid: bool) -> Volume:
    """Labels on the scan's grid take its header, but must keep their own provenance."""
    placed = place_mask(labels, scan, name, trust_grid)
    header = {key: text for key, text in placed.header.items() if key != PROVENANCE}
    if PROVENANCE in labels.header:
        header[PROVENANCE] = labels.header[PROVENANCE]
    return replace(placed, header=header)


def _read_beside(
    source: Source | None, role: str, labels: Volume, scan: Volume | None, trust_grid: bool
) -> Volume | None:
    """A mask, checked against the volume that it was most likely drawn on."""
    if source is None:
        return None
    mask = source if isinstance(source, Volume) else read_mask(source, allow_empty=True)
    reference = labels if scan is None or sorted(mask.size) == sorted(labels.size) else scan
    return place_mask(mask, reference, _name(source, role), trust_grid)
