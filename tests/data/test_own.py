import os

import pytest

from couinaud.data.modules import Mixed, OwnCases
from couinaud.data.modules.base import describe
from couinaud.errors import InputError
from couinaud.io.images import write_volume
from couinaud.preprocessing.resampling import mirror
from tests.data.layouts import (
    SPACING,
    assert_same,
    liver_of,
    names,
    phantom,
    with_wrong_header,
    write_own_cases,
    write_slices,
)

CLEAN = """case,patient,image,label,split
a,p,image/a.nii.gz,label/a.nii.gz,train
b,q,,label/b.nii.gz,val
"""
FROM_A_SPREADSHEET = (
    "\ufeffCase;Patient;Image;Label;Split;Notes\r\n;;;;;\r\n"
    "a;p;image\\a.nii.gz; label\\a.nii.gz ;Train;thin slices\r\n\r\n"
    "b;q;;label/b.nii.gz;VALIDATION;\r\n"
)


def own(root, **settings):
    return OwnCases(root=root, cache=root.parent / ".cache" / root.name, **settings)


def listed(tmp_path, text):
    write_own_cases(tmp_path, "ab")
    (tmp_path / "cases.csv").write_text(text, encoding="utf-8")
    return own(tmp_path / "cases.csv")


def test_folders_by_kind_and_by_case_and_what_each_case_lacks(tmp_path):
    write_own_cases(tmp_path, ["Müller 1"])
    write_volume(phantom().label, tmp_path / "labels" / "shape.NRRD")
    write_volume(liver_of(phantom()), tmp_path / "outlined" / "Liver.mha")
    write_slices(phantom().image, tmp_path / "outlined" / "image")
    (tmp_path / "label" / "notes.txt").touch()
    (tmp_path / "label" / "._shape.nrrd").touch()

    cases = [case for cases in own(tmp_path).prepare(SPACING).values() for case in cases]

    assert sorted(case.name for case in cases) == ["Müller 1", "outlined", "shape"]
    assert describe("all", cases) == (
        "all: 3 cases, 1 without a scan, 2 without a vessel map, 1 without segments"
    )


def test_an_nnunet_folder_is_read(tmp_path):
    write_volume(phantom().image, tmp_path / "imagesTr" / "liver_7_0000.nii.gz")
    write_volume(phantom().label, tmp_path / "labelsTr" / "Liver_7.nii.gz")
    (case,) = own(tmp_path).list_cases()
    assert case.name == "liver_7"
    assert_same(case.read().image, phantom().image)
    assert_same(case.read().label, phantom().label)


@pytest.mark.parametrize("text", [CLEAN, FROM_A_SPREADSHEET])
def test_a_case_list_is_read_however_it_was_saved(tmp_path, text):
    prepared = listed(tmp_path, text).prepare(SPACING)
    found = [
        (c.name, c.patient, split, c.has("image")) for split in prepared for c in prepared[split]
    ]
    assert found == [("a", "p", "train", True), ("b", "q", "val", False)]


def test_a_case_list_chooses_values_from_a_mask(tmp_path):
    (case,) = listed(
        tmp_path, "case,liver,vessel\na,label/a.nii.gz,label/a.nii.gz:4\n"
    ).list_cases()
    assert (case.read().vessel.array == (phantom().label.array == 4)).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("case,lable\na,label/a.nii.gz\n", "Did you mean 'label'"),
        ("case,label\na,x.nii\nb,y.nii\n", r"(?s)x\.nii does not exist.*y\.nii does not exist"),
        ("case,label\na,label/a.nii.gz\na,label/b.nii.gz\n", "a name of its own"),
        ("case,label,split\na,label/a.nii.gz,trian\n", "Did you mean 'train'"),
        (CLEAN.replace("b,q,", "b,P,"), "Patient P is in two splits"),
        (CLEAN.replace("b,q,", "b,,"), "case b has no patient"),
        ("case,label\n", "No own cases"),
    ],
)
def test_a_faulty_case_list_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        listed(tmp_path, text).prepare(SPACING)


def test_scans_and_labels_that_are_named_differently_are_refused(tmp_path):
    write_own_cases(tmp_path, ["a_ct"], kinds=["image"])
    write_own_cases(tmp_path, ["a"], kinds=["label", "vessel"])
    with pytest.raises(InputError, match="no scan has a mask of the same name"):
        own(tmp_path).list_cases()


def test_every_faulty_case_of_a_mix_is_listed_at_once(tmp_path):
    write_own_cases(tmp_path / "first", "ab")
    write_own_cases(tmp_path / "second", "c")
    write_volume(with_wrong_header(phantom().vessel), tmp_path / "first/vessel/a.nii.gz")
    os.truncate(tmp_path / "first/image/b.nii.gz", 500)
    write_volume(liver_of(phantom()), tmp_path / "second/label/c.nii.gz")
    mix = Mixed([OwnCases("first"), OwnCases("second")], root=tmp_path, cache=tmp_path / "cache")

    with pytest.raises(InputError, match=r"(?s)a\.nii.*data\.trust_grid.*b\.nii.*c\.nii"):
        mix.prepare(SPACING)


def test_a_case_whose_headers_all_mirror_the_patient_is_refused(tmp_path):
    write_volume(mirror(phantom().label), tmp_path / "label/a.nii.gz")
    with pytest.raises(InputError, match="mirrors the patient"):
        own(tmp_path).prepare(SPACING)


def test_a_case_is_left_out_by_its_exact_name(tmp_path):
    write_own_cases(tmp_path / "own", ["first", "second"], kinds=["label"])
    os.truncate(tmp_path / "own/label/second.nii.gz", 100)
    settings = {"root": tmp_path, "cache": tmp_path / "cache"}

    assert names(Mixed([OwnCases()], leave_out=["second"], **settings).prepare(SPACING)) == [
        "first"
    ]
    with pytest.raises(InputError, match="Did you mean 'second'"):
        Mixed([OwnCases()], leave_out=["secnd"], **settings).prepare(SPACING)


def test_a_wrong_header_is_mended_only_on_request(tmp_path):
    write_own_cases(tmp_path, "a")
    write_volume(with_wrong_header(phantom().label), tmp_path / "label/a.nii.gz")

    trusting = own(tmp_path, trust_grid=True)
    assert_same(trusting.list_cases()[0].read().label, phantom().label)
    assert names(trusting.prepare(SPACING)) == ["a"]
    with pytest.raises(InputError, match="another region"):
        own(tmp_path).prepare(SPACING)


def test_a_case_may_not_come_from_two_datasets(tmp_path):
    for name in ("first", "second"):
        write_own_cases(tmp_path / name, "a", kinds=["label"])
    mix = Mixed([OwnCases("first"), OwnCases("second")], root=tmp_path, cache=tmp_path / "cache")
    with pytest.raises(InputError, match="Case a is in two"):
        mix.prepare(SPACING)
