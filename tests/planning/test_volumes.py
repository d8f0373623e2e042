import json
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from couinaud.errors import InputError
from couinaud.io.images import to_image
from couinaud.io.volume import nonzero_box, rolled
from couinaud.planning import make_plan
from couinaud.planning.report.wording import describe_resection
from couinaud.planning.resections import NUMERALS, parse_resection
from tests.planning import phantoms

LIVER = phantoms.liver()
# From the box's dimensions in mm.
ML = {1: 82.944, 2: 165.888, 3: 165.888, 4: 248.832} | dict.fromkeys((5, 6, 7, 8), 165.888)
TOTAL_ML = sum(ML.values())
IN_VII = ((-36, 24, 24), 15)


def test_volumes_are_those_of_the_box():
    plan = make_plan(to_image(LIVER)).to_dict()
    for label, numeral in NUMERALS.items():
        assert plan["segments"][numeral]["volume_ml"] == approx(ML[label])
        assert plan["segments"][numeral]["share"] == approx(ML[label] / TOTAL_ML)
    assert plan["warnings"] == []
    assert not plan["liver"]["incomplete"]


def test_a_sheared_grid_counts_its_true_voxel_volume():
    tilted = phantoms.grid(rotation=np.array([[1, 0, 0], [0, 1, 0.2], [0, 0, 1]]))
    assert make_plan(phantoms.liver(tilted)).to_dict()["liver"]["volume_ml"] == approx(
        TOTAL_ML, rel=1e-3
    )


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        ("right_hepatectomy", (1, 2, 3, 4)),
        ("left_hepatectomy", (1, 5, 6, 7, 8)),
        ("right_trisectionectomy", (1, 2, 3)),
        ("left_trisectionectomy", (1, 6, 7)),
        ("left_lateral_sectionectomy", (1, 4, 5, 6, 7, 8)),
        ("left_medial_sectionectomy", (1, 2, 3, 5, 6, 7, 8)),
        ("right_anterior_sectionectomy", (1, 2, 3, 4, 6, 7)),
        ("right_posterior_sectionectomy", (1, 2, 3, 4, 5, 8)),
        ("segments_1_5_6_7_8", (2, 3, 4)),
    ],
)
def test_brisbane_resections(name, kept):
    record = make_plan(LIVER, resect=["1,5,6,7,8"]).to_dict()["resections"][name]
    assert record["removed"] == [NUMERALS[label] for label in NUMERALS if label not in kept]
    assert record["remnant_ml"] == approx(sum(ML[label] for label in kept))


@pytest.mark.parametrize("text", ["1,5,6,7,8", "i, V - VIII", "right_hepatectomy+1", "8;7;6;5;1"])
def test_ways_to_write_a_resection(text):
    assert parse_resection(text) == {1, 5, 6, 7, 8}


@pytest.mark.parametrize("text", ["", "9", "0,1", "1-8", "8-5", "4a", "rigth_hepatectomy", "5.6"])
def test_bad_resections_are_refused(text):
    with pytest.raises(InputError):
        parse_resection(text)


def test_without_a_tumour_mask_tumour_free_fields_are_null():
    plan = make_plan(LIVER).to_dict()
    right = plan["resections"]["right_hepatectomy"]
    assert plan["lesions"] is plan["segments"]["V"]["tumour_free_ml"] is None
    assert right["tumour_free_remnant_share"] is right["lesions_left_behind"] is None


def test_standardised_remnant_and_body_weight_use_the_tumour_free_remnant():
    tumour = phantoms.balls(IN_VII)
    tumour_ml = tumour.array.sum() * tumour.voxel_ml
    left = make_plan(LIVER, tumour, height_cm=180, weight_kg=80).resection("left_hepatectomy")
    remnant_ml = ML[1] + 4 * ML[5] - tumour_ml
    assert left["tumour_free_remnant_share"] == approx(remnant_ml / (TOTAL_ML - tumour_ml))
    # Mosteller's area is exactly 2 square metres here.
    assert left["standardised_remnant_share"] == approx(remnant_ml / 1740.15)
    assert left["remnant_to_body_weight_percent"] == approx(remnant_ml / 80_000 * 100)


@pytest.mark.parametrize(
    ("height", "weight"),
    [(1.75, 70), (70, 175), (175, 70_000), (175, None), (np.nan, 70), (100, 18), (125, 180)],
)
def test_implausible_bodies_are_refused(height, weight):
    with pytest.raises(InputError, match="height"):
        make_plan(LIVER, height_cm=height, weight_kg=weight)


def test_a_cut_liver_is_incomplete_only_where_a_figure_depends_on_it():
    plan = make_plan(LIVER.crop(np.s_[:, :, 30:])).to_dict()  # cut through the right liver
    cut = [numeral for numeral, segment in plan["segments"].items() if segment["incomplete"]]
    assert cut == ["V", "VI", "VII", "VIII"]
    assert plan["segments"]["II"]["share_incomplete"]
    right, left = (plan["resections"][f"{side}_hepatectomy"] for side in ("right", "left"))
    assert right["incomplete"] and not right["remnant_incomplete"]
    assert left["remnant_incomplete"]
    assert "edge" in plan["warnings"][0]


def test_a_segment_out_of_view_is_unknown_and_not_zero():
    segment = make_plan(LIVER.crop(np.s_[:18, :, :])).to_dict()["segments"]["VIII"]
    assert segment["volume_ml"] is None and segment["incomplete"]


def test_the_scan_shows_the_edge_of_segments_on_a_larger_grid():
    short_scan = phantoms.scan().crop(np.s_[:30, :, :])
    assert not make_plan(LIVER, scan=short_scan).liver.volumes.cut  # they go on past the scan
    drawn = LIVER.with_array(LIVER.array * (np.arange(40) < 30)[:, None, None])
    assert not make_plan(drawn).liver.volumes.cut
    assert make_plan(drawn, scan=short_scan).liver.volumes.cut == {1, 2, 4, 7, 8}


def test_the_round_field_of_view_is_an_edge_too():
    scan = phantoms.scan()
    beyond = np.linalg.norm(phantoms.positions(scan)[..., :2] - [20, 0], axis=-1) > 85
    scan.array[beyond] = -1024
    assert make_plan(LIVER.with_array(LIVER.array * ~beyond), scan=scan).liver.volumes.cut == {
        *(5, 6, 7, 8)
    }


def test_a_file_cropped_to_a_whole_liver_is_not_incomplete():
    round_liver = LIVER.with_array(LIVER.array * phantoms.balls(((0, 0, 0), 46)).array)
    plan = make_plan(round_liver.crop(nonzero_box(round_liver.array)))
    assert not plan.liver.volumes.cut
    assert any("cropped" in warning for warning in plan.warnings)


def test_a_missing_segment_is_flagged_unless_declared_absent():
    resected = LIVER.with_array(LIVER.array * (LIVER.array != 3))
    assert "segment III" in make_plan(resected).warnings[0]
    assert not make_plan(resected, absent=[3]).warnings
    with pytest.raises(InputError, match="absent"):
        make_plan(LIVER, absent=[3])


def test_a_mirrored_header_is_refused_unless_declared():
    mirrored = LIVER.with_array(LIVER.array[:, :, ::-1])
    with pytest.raises(InputError, match="--mirrored"):
        make_plan(mirrored)
    assert "mirrored" in make_plan(mirrored, mirrored=True).warnings[0]
    assert "orientation" in make_plan(LIVER.with_array(LIVER.array[::-1])).warnings[0]


def test_a_recorded_roll_is_not_taken_for_wrong_numbering():
    lying = rolled(LIVER, -150)
    assert "numbering" in make_plan(lying).warnings[0]
    record = {"couinaud": json.dumps({"roll_degrees": -150})}
    assert make_plan(replace(lying, header=record)).warnings == make_plan(LIVER).warnings


@pytest.fixture
def earlier(tmp_path):
    """A plan whose segment III was half its later size."""
    shrunk = (LIVER.array == 3) & (phantoms.positions(LIVER)[..., 0] > 54)
    plan = make_plan(LIVER.with_array(LIVER.array * ~shrunk))
    (tmp_path / "plan.json").write_text(json.dumps(plan.to_dict()))
    return tmp_path / "plan.json"


def test_growth(earlier):
    gain = ML[3] / 2
    plan = make_plan(LIVER, previous=earlier, days=28, height_cm=180, weight_kg=80)
    growth = plan.resection("right_hepatectomy")["growth"]
    assert growth["gain_ml_per_week"] == approx(gain / 4)
    assert growth["degree_of_hypertrophy_points"] == approx(100 * gain / 1740.15)
    assert growth["growth_points_per_week"] == approx(25 * gain / 1740.15)
    worded = describe_resection(plan, plan.resections["right_hepatectomy"])["growth"]
    assert worded.startswith("+83 mL in 28 days; degree of hypertrophy +4.8 points")

    growth = make_plan(LIVER, previous=earlier, days=28).resection("right_hepatectomy")["growth"]
    before = (TOTAL_ML / 2 - gain) / (TOTAL_ML - gain)
    assert growth["ratio"] == "measured"
    assert growth["degree_of_hypertrophy_points"] == approx(100 * (0.5 - before))


def test_a_tumour_assessed_only_now_is_not_read_as_shrinkage(earlier):
    plan = make_plan(LIVER, phantoms.balls(IN_VII), previous=earlier, days=7)
    assert plan.resection("left_hepatectomy")["growth"]["gain_ml"] == approx(0)
    assert "Only one" in plan.warnings[0]


@pytest.mark.parametrize("text", ["", "[]", '{"format_version": 99}', '{"format_version": 1}'])
def test_a_bad_previous_plan_is_named(earlier, text):
    earlier.write_text(text)
    with pytest.raises(InputError, match=r"plan\.json"):
        make_plan(LIVER, previous=earlier, days=7)


@pytest.mark.parametrize("days", [None, 0, -3, np.nan])
def test_growth_needs_plausible_days(earlier, days):
    with pytest.raises(InputError, match="--days"):
        make_plan(LIVER, previous=earlier, days=days)
