"""A user's own cases."""

import re
from collections import defaultdict
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from couinaud.data.case import Case
from couinaud.data.files import KINDS, CaseFiles, SameGridFiles, files_behind
from couinaud.data.modules.base import CaseData
from couinaud.data.splits import check_patients, read_split
from couinaud.errors import InputError, unknown_name
from couinaud.io.formats import case_name
from couinaud.io.tables import read_table

COLUMNS = {"case", "patient", "split", *KINDS}
# nnU-Net ends a scan's name with the number of its channel.
FIRST_CHANNEL = "_0000"


class OwnCases(CaseData):
    """Cases in a folder, or listed in a CSV; `root` names either.

    A folder holds `<kind>/<case>.nii.gz` or `<case>/<kind>.nii.gz`, in any format that is read, for
    the kinds image, label, liver and vessel; or it is laid out for nnU-Net. A CSV has a column
    `case`, a column of paths for each kind, and optionally `patient` and `split`. Without
    patients, each case is its own.
    """

    how_to_get = (
        "Lay them out as image/CASE.nii.gz, label/CASE.nii.gz and vessel/CASE.nii.gz, or list them "
        "in a CSV with the columns case, patient, image, label and vessel."
    )

    def __init__(self, name: str = "own", trust_grid: bool = False, **settings: Any) -> None:
        """
        Args:
            name: Its folder in the cache, which tells two such datasets apart.
            trust_grid: Lay a mask of its scan's array size on that scan, whatever its header says.
        """
        super().__init__(**settings)
        self.name = name
        self.files = SameGridFiles if trust_grid else CaseFiles

    def find_cases(self, root: Path) -> list[Case]:
        cases = (_from_folder if root.is_dir() else _from_table)(root, self.files)
        return [replace(case, recipe=f"{case.recipe} {self.files.__name__}") for case in cases]


def _from_folder(root: Path, layout: type[CaseFiles]) -> list[Case]:
    cases: dict[str, dict[str, Path]] = defaultdict(dict)
    spellings: dict[str, str] = {}
    for path in sorted(root.glob("[!.]*/[!.]*")):
        folder, stem = path.parent.name, case_name(path)
        if stem == path.name and not path.is_dir():
            continue
        name, kind = (stem, _kind(folder)) if _kind(folder) else (folder, _kind(stem))
        if not kind:
            continue
        if folder in ("imagesTr", "imagesTs"):
            name = name.removesuffix(FIRST_CHANNEL)
        name = spellings.setdefault(name.casefold(), name)
        if (first := cases[name].setdefault(kind, path)) != path:
            raise InputError(f"{first} and {path} are the same case. Remove one.")
    _refuse_unpaired(cases)
    return [layout(**files).as_case(name, name) for name, files in sorted(cases.items())]


def _kind(name: str) -> str | None:
    """The kind that "Label", "labels" or nnU-Net's "labelsTr" stands for."""
    kind = re.sub("s(t[rs])?$", "", name.lower())
    return kind if kind in KINDS else None


def _refuse_unpaired(cases: dict[str, dict[str, Path]]) -> None:
    """Scans and labels that are named differently would train, quietly, as shapes alone."""
    scans = [files for files in cases.values() if "image" in files]
    if 0 < len(scans) < len(cases) and all(len(files) == 1 for files in scans):
        raise InputError(
            f"{scans[0]['image']}: no scan has a mask of the same name. Name each case's files "
            "alike, or pair them in a CSV."
        )


def _from_table(table: Path, layout: type[CaseFiles]) -> list[Case]:
    rows = read_table(table, required=("case",))
    cases: dict[str, Case] = {}
    faults = []
    columns = {column for row in rows for column in row}
    for column in sorted(columns - COLUMNS):
        # Other columns are the user's notes; only a near miss is likely to be a slip.
        if meant := get_close_matches(column, COLUMNS - columns, cutoff=0.75):
            raise InputError(f"{table}: {unknown_name('column', column, meant)}")
    check_patients(rows, table)
    for row in rows:
        name = row["case"]
        paths = {kind: _path(table, row[kind]) for kind in KINDS if row.get(kind)}
        if not name or name in cases or not paths:
            faults.append(f"  '{name}': needs a name of its own and at least one file.")
            continue
        faults += [
            f"  {name}: {path} does not exist."
            for path in paths.values()
            if not files_behind(path)[0].exists()
        ]
        split = read_split(row, table) if row.get("split") else None
        cases[name] = layout(**paths).as_case(name, row.get("patient") or name, split)
    if faults:
        raise InputError("\n".join([f"{table} has faulty rows:", *faults]))
    return list(cases.values())


def _path(table: Path, cell: str) -> Path:
    """A path from the table's folder, which may have been typed on Windows."""
    return table.parent / Path(cell.replace("\\", "/")).expanduser()
