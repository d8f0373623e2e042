from collections import Counter

import pytest

from couinaud.data.case import Case
from couinaud.data.splits import SplitRule
from couinaud.errors import InputError


def cases(patients, scans=1):
    return [Case(f"{p}-{s}", f"p{p}", (), None) for p in range(patients) for s in range(scans)]


def splits(rule, given):
    return {case.name: case.split for case in rule.assign(given)}


@pytest.mark.parametrize(
    ("patients", "expected"),
    [(20, (10, 3, 7)), (100, (50, 15, 35)), (3, (1, 1, 1)), (2, (1, 1, 0)), (1, (1, 0, 0))],
)
def test_the_papers_ratio(patients, expected):
    counts = Counter(splits(SplitRule(), cases(patients)).values())
    assert (counts["train"], counts["val"], counts["test"]) == expected


def test_the_seed_decides_and_the_order_does_not():
    given = cases(20)
    assert splits(SplitRule(), given) == splits(SplitRule(), given[::-1])
    assert splits(SplitRule(), given) != splits(SplitRule(seed=1), given)


@pytest.mark.parametrize("rule", [SplitRule(), SplitRule(folds=4, fold=3)])
def test_a_patients_scans_share_a_split(rule):
    assert len({(case.patient, case.split) for case in rule.assign(cases(9, scans=3))}) == 9


def test_folds_test_and_validate_every_patient_once():
    folds = [splits(SplitRule(folds=5, fold=fold), cases(12)) for fold in range(5)]
    for name in folds[0]:
        assert Counter(fold[name] for fold in folds) == {"train": 3, "val": 1, "test": 1}


def test_a_table_decides_and_leaves_out_what_it_does_not_list(tmp_path):
    table = tmp_path / "splits.csv"
    table.write_text("\ufeffCase;Split\r\n\r\n0-0;Test\r\n1-0; val\r\nother;train\r\n", "utf-8")
    assert splits(SplitRule(str(table)), cases(3)) == {"0-0": "test", "1-0": "val"}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0-0,train\n0-1,test", "Patient p0 is in two splits"),
        ("0-0,train\n0-0,test", "listed twice"),
        ("0-0,holdout", "Unknown split 'holdout'"),
        ("other,train", "lists none of the cases"),
    ],
)
def test_a_faulty_table_is_refused(tmp_path, rows, message):
    table = tmp_path / "splits.csv"
    table.write_text(f"case,split\n{rows}\n")
    with pytest.raises(InputError, match=message):
        SplitRule(str(table)).assign(cases(1, scans=2))


def test_merged_patient_cells_are_refused(tmp_path):
    (table := tmp_path / "splits.csv").write_text("case,patient,split\n0-0,a,train\n1-0,,test\n")
    with pytest.raises(InputError, match="case 1-0 has no patient"):
        SplitRule(str(table)).assign(cases(2))


@pytest.mark.parametrize(
    "settings", [{"folds": 2}, {"folds": 5, "fold": 5}, {"fold": 1}, {"folds": 5, "table": "x"}]
)
def test_impossible_folds_are_refused(settings):
    with pytest.raises(InputError, match="fold"):
        SplitRule(**settings)


def test_the_packaged_table_is_found_from_any_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (case,) = SplitRule("splits.csv").assign([Case("LiTS-29", "LiTS-29", (), None)])
    assert (case.patient, case.split) == ("3Dircadb-2", "test")
