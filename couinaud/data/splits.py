"""Dividing patients between training, validation and test."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from couinaud.data.case import Case
from couinaud.data.packaged import find_packaged
from couinaud.errors import InputError, unknown_name
from couinaud.io.tables import read_table

SPLITS = ("train", "val", "test")
LONG_NAMES = {"training": "train", "validation": "val", "valid": "val", "testing": "test"}
PAPER_RATIO = (10, 3, 7)


@dataclass(frozen=True)
class SplitRule:
    """A table of cases, `folds` folds, or else the paper's 10:3:7 at random."""

    table: str | None = None
    folds: int | None = None
    fold: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        if self.folds is None and self.fold:
            raise InputError("data.fold is set, but not data.folds. Say how many folds there are.")
        if self.folds is not None and self.table is not None:
            raise InputError("Set data.splits or data.folds, not both (--data.splits null).")
        if self.folds is not None and not (self.folds >= 3 and 0 <= self.fold < self.folds):
            raise InputError(
                f"Fold {self.fold} of {self.folds}: data.folds must be 3 or more, "
                "and data.fold counts from 0."
            )

    def assign(self, cases: Sequence[Case], earlier: Sequence[Case] = ()) -> list[Case]:
        """The cases with their splits. A table leaves out the cases that it does not list.

        A case that has a split keeps it unless a table or folds are asked for. A patient seen in
        `earlier`, the other datasets of a mix, stays in the same split.
        """
        if self.table is not None:
            cases = _from_table(cases, find_packaged(self.table, ".csv"))
        elif self.folds is not None:
            cases = [replace(case, split=None) for case in cases]
        split_of = _split_of_patients([*earlier, *cases])
        split_of |= self._draw(set(map(_patient, cases)) - split_of.keys())
        return [replace(case, split=split_of[_patient(case)]) for case in cases]

    def _draw(self, patients: set[str]) -> dict[str, str]:
        shuffled = np.random.default_rng(self.seed).permutation(sorted(patients)).tolist()
        if self.folds is None:
            return dict(zip(shuffled, _paper_splits(len(shuffled)), strict=True))
        held_out = {self.fold: "test", (self.fold + 1) % self.folds: "val"}
        return {name: held_out.get(i % self.folds, "train") for i, name in enumerate(shuffled)}


def read_split(row: Mapping[str, str], table: Path) -> str:
    """The split that a row of a case list names."""
    split = LONG_NAMES.get(row["split"].lower(), row["split"].lower())
    if split not in SPLITS:
        raise InputError(f"{table}, case {row['case']}: {unknown_name('split', split, SPLITS)}")
    return split


def check_patients(rows: Sequence[Mapping[str, str]], table: Path) -> None:
    """Merged cells save as blanks, and would scatter one patient's scans over the splits."""
    blank = [row["case"] for row in rows if row["case"] and not row.get("patient")]
    if blank and any(row.get("patient") for row in rows):
        raise InputError(
            f"{table}: case {blank[0]} has no patient, though others do, as after merging cells. "
            "Fill in the patient on every row."
        )


def _paper_splits(count: int) -> list[str]:
    _, val, test = (round(count * share / sum(PAPER_RATIO)) for share in PAPER_RATIO)
    # Training needs a patient to fit and one to choose on before it needs one to test.
    val = max(val, min(1, count - 1), 0)
    test = max(min(test, count - val - 1), 0)
    return ["train"] * (count - val - test) + ["val"] * val + ["test"] * test


def _from_table(cases: Sequence[Case], table: Path) -> list[Case]:
    rows: dict[str, dict[str, str]] = {}
    for row in read_table(table, required=("case", "split")):
        if row["case"] and rows.setdefault(row["case"].casefold(), row) != row:
            raise InputError(f"{table}: case {row['case']} is listed twice. Keep one row.")
    check_patients(list(rows.values()), table)
    listed = [
        replace(case, patient=row.get("patient") or case.patient, split=read_split(row, table))
        for case in cases
        if (row := rows.get(case.name.casefold(), {}))
    ]
    if not listed:
        raise InputError(
            f"{table} lists none of the cases, such as {cases[0].name}. "
            "Add them, or split at random with --data.splits null."
        )
    return listed


def _patient(case: Case) -> str:
    """Typed in another letter case, it is still the same patient."""
    return case.patient.casefold()


def _split_of_patients(cases: Iterable[Case]) -> dict[str, str]:
    first: dict[str, Case] = {}
    for case in cases:
        if case.split and (other := first.setdefault(_patient(case), case)).split != case.split:
            raise InputError(
                f"Patient {case.patient} is in two splits: {other.name} in {other.split} and "
                f"{case.name} in {case.split}. Give all of a patient's cases one split."
            )
    return {patient: str(case.split) for patient, case in first.items()}
