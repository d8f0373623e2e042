"""What a table can show, and where `results.csv` holds it."""

from dataclasses import dataclass

# The structure of a row that describes a case as a whole.
WHOLE = "all"
OK, FAILED, NO_DATA = "ok", "failed", "no data"
# The training set of a model or of predictions that the experiment was given.
ELSEWHERE = "elsewhere"


@dataclass(frozen=True)
class Measure:
    """A column of `results.csv`, in the rows of one structure. Tables multiply it by `scale`."""

    title: str
    column: str
    structure: str = WHOLE
    scale: float = 1
    digits: int = 1
    higher_is_better: bool = False


def _per_cent(title: str, column: str, structure: str = WHOLE) -> Measure:
    return Measure(f"{title} %", column, structure, scale=100, higher_is_better=True)


MEASURES = {
    "accuracy": _per_cent("Accuracy", "accuracy"),
    "dice": _per_cent("Dice", "dice"),
    "asd_mm": Measure("ASD mm", "asd_mm"),
    "hd95_mm": Measure("HD95 mm", "hd95_mm"),
    "liver_dice": _per_cent("Liver Dice", "dice", "liver"),
    "vessel_dice": _per_cent("Vessel Dice", "dice", "vessels"),
    "seconds": Measure("Total s", "seconds", digits=2),
    "liver_s": Measure("Liver s", "seconds", "liver", digits=2),
    "vessels_s": Measure("Vessels s", "seconds", "vessels", digits=2),
    "sampling_s": Measure("Sampling s", "sampling_s", digits=2),
    "network_s": Measure("Network s", "network_s", digits=2),
    "rebuilding_s": Measure("Rebuilding s", "rebuilding_s", digits=2),
    "chamfer_mm": Measure("Mean mm", "chamfer_mm"),
    "ridge_mm": Measure("Ridge mm", "chamfer_mm", "ridge"),
    "ligament_mm": Measure("Ligament mm", "chamfer_mm", "ligament"),
    "missed": Measure("Missed %", "missed", scale=100, digits=0),
}


@dataclass(frozen=True)
class Scoring:
    """A way to score runs: its scorer's import path, what it measures, and the models it reads."""

    scorer: str
    measures: tuple[str, ...]
    stages: tuple[str, ...] = ()


_OF_SEGMENTS = ("accuracy", "dice", "asd_mm", "hd95_mm")
_OF_STAGES = ("liver_dice", "vessel_dice", "seconds", "liver_s", "vessels_s")
SCORINGS = {
    "segments": Scoring(
        "couinaud.experiments.segment_scores:score_segments", _OF_SEGMENTS, ("segments",)
    ),
    "stages": Scoring(
        "couinaud.experiments.stage_scores:score_stages",
        (*_OF_SEGMENTS, *_OF_STAGES, "sampling_s", "network_s", "rebuilding_s"),
        ("liver", "vessels", "segments"),
    ),
    "landmarks": Scoring(
        "landmarks.comparison:score_landmarks",
        ("dice", "chamfer_mm", "ridge_mm", "ligament_mm", "missed"),
    ),
}
