"""The record that a predicted file carries of how it was made."""

import hashlib
import json
from pathlib import Path
from typing import Any

from couinaud.io.formats import PROVENANCE
from couinaud.io.volume import Volume


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_provenance(volume: Volume) -> dict[str, Any] | None:
    """The record, with its `warnings` as a list of text. None where there is no readable one."""
    try:
        record = json.loads(volume.header.get(PROVENANCE, ""), parse_constant=str)
    except (ValueError, RecursionError):
        return None
    if not isinstance(record, dict):
        return None
    warnings = record.get("warnings") or []
    listed = warnings if isinstance(warnings, list) else [warnings]
    return record | {"warnings": [str(warning) for warning in listed]}


def provenance_line(volume: Volume) -> str:
    """The record as one line of ASCII, warnings first since some formats cut a comment short."""
    record = read_provenance(volume)
    return json.dumps({"warnings": None} | record) if record else ""


def model_sha256(provenance: dict[str, Any] | None) -> str | None:
    """The hash of the segment model."""
    try:
        return str((provenance or {})["models"]["segments"]["sha256"])
    except (KeyError, TypeError):
        return None


def recorded_absent(provenance: dict[str, Any] | None) -> frozenset[int]:
    """The segments that the prediction was told are gone."""
    absent = (provenance or {}).get("absent")
    listed = absent if isinstance(absent, list) else []
    return frozenset(label for label in listed if isinstance(label, int))


def recorded_roll(provenance: dict[str, Any] | None) -> int:
    """The degrees by which the prediction found the patient rolled."""
    degrees = (provenance or {}).get("roll_degrees")
    return degrees % 360 if isinstance(degrees, int) else 0
