from pathlib import Path

import numpy as np
import pytest
from scipy.stats import bootstrap

from couinaud.errors import InputError
from couinaud.experiments.experiment import Experiment, read_experiment
from couinaud.experiments.markup import Table
from couinaud.experiments.report import markdown, paste_into
from couinaud.experiments.statistics import interval
from couinaud.experiments.tables import summary_rows, tables

DOCS = Path(__file__).parents[2] / "docs"


def rows(method, values, seed=0, measure="accuracy", tested_on="set"):
    fixed = {"method": method, "trained_on": "set", "tested_on": tested_on, "seed": seed}
    fixed |= {"structure": "all", "status": "ok"}
    return [fixed | {"case": f"case{n}", measure: value} for n, value in enumerate(values)]


def test_differences_are_paired_by_case_after_averaging_the_seeds():
    ours = np.linspace(0.5, 0.9, 6)
    results = rows("ours", ours - 0.1) + rows("ours", ours + 0.1, seed=1)
    results += rows("other", ours - np.linspace(0.01, 0.03, 6))[::-1]
    experiment = Experiment(Path("test.yaml"), main="ours", measures=["accuracy"])
    main, other = summary_rows(experiment, results)
    assert (main["patients"], main["mean"]) == (6, pytest.approx(70))
    assert main["sd"] == pytest.approx(100 * ours.std(ddof=1))
    assert main["seed_sd"] == pytest.approx(20 / 2**0.5)
    # All six differences have one sign, which two of 64 assignments do.
    assert (other["difference"], other["p"]) == (pytest.approx(-2), pytest.approx(2 / 64))


def test_repeat_scans_of_one_patient_count_once():
    results = rows("ours", [0.5] * 4) + rows("other", [0.6, 0.7, 0.8, 0.9])
    results = [row | {"patient": "A" if row["case"] < "case3" else "B"} for row in results]
    experiment = Experiment(Path("test.yaml"), main="ours", measures=["accuracy"])
    _, other = summary_rows(experiment, results)
    assert (other["patients"], other["mean"], other["p"]) == (2, pytest.approx(80), 0.5)


def test_the_interval_is_scipy_s_percentile_bootstrap():
    values = np.random.default_rng(1).exponential(size=20)
    expected = bootstrap([values], np.mean, method="percentile", random_state=1)
    assert interval(values) == pytest.approx(expected.confidence_interval, abs=0.03)


def test_a_search_compares_with_its_best_run():
    results = rows("fast", [9, 8], measure="chamfer_mm") + rows(
        "slow", [4, 5], measure="chamfer_mm"
    )
    (table,) = tables(Experiment(Path("test.yaml"), measures=["chamfer_mm"]), results)
    assert "slow, the best here" in table.caption


def test_a_pooled_test_set_stands_beside_the_figures_of_its_parts():
    results = rows("point_voxel", [0.8], tested_on="3Dircadb+LiTS")
    (table,) = tables(read_experiment("baselines"), results)
    assert table.rows[0][table.header.index("Paper: Accuracy %")] == "83.70 / 84.44"


def test_text_cannot_break_out_of_its_cell():
    table = Table("a", ["b"], [["[x](y) <i>\n_u_ a_b"], [r"*\input{f} & #1 ~^"]])
    assert r"| [x\](y) \<i\> \_u\_ a_b |" in table.markdown()
    escaped = r"{*}\textbackslash{}input\{f\} \& \#1 \textasciitilde{}\textasciicircum{} \\"
    assert escaped in table.latex().splitlines()


def test_tables_replace_only_their_part_of_a_page(tmp_path):
    (page := tmp_path / "page.md").write_text("before\n<!-- a -->\nold\n<!-- /a -->\nafter\n")
    with pytest.raises(InputError, match="<!-- b -->"):
        paste_into(page, "b", "new\n")
    paste_into(page, "a", "new\n")
    assert page.read_text() == "before\n<!-- a -->\nnew\n<!-- /a -->\nafter\n"


@pytest.mark.parametrize("name", ["baselines", "generalisation", "ablation", "midline"])
def test_the_manual_s_tables_are_those_of_the_committed_results(name):
    text = markdown(read_experiment(name, reduced=True), DOCS / "results" / name)
    assert f"<!-- {name} -->\n{text}<!-- /{name} -->" in (DOCS / "experiments.md").read_text(
        "utf-8"
    )
