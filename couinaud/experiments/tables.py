"""The tables of an experiment: one for each test set, with the paper's figures beside ours."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from couinaud.experiments.experiment import PAPERS, Experiment
from couinaud.experiments.markup import Table
from couinaud.experiments.measures import ELSEWHERE, MEASURES, OK, Measure
from couinaud.experiments.statistics import (
    Entry,
    Row,
    entries_by_test,
    main_entry,
    patient_of,
    summarise,
)
from couinaud.io.tables import read_table


def tables(experiment: Experiment, results: Sequence[Row]) -> list[Table]:
    published = [row for row in read_table(PAPERS) if row["experiment"] == experiment.paper]
    return [_table(experiment, entries, published) for entries in entries_by_test(results).values()]


def summary_rows(experiment: Experiment, results: Sequence[Row]) -> Iterator[dict[str, Any]]:
    """Every statistic of every measure, where a table has room for those of the first only."""
    for entries in entries_by_test(results).values():
        main = main_entry(entries, experiment.main, MEASURES[experiment.measures[0]])
        for entry in entries:
            names = {key: getattr(entry, key) for key in ("method", "trained_on", "tested_on")}
            for name in experiment.measures:
                if summary := summarise(entry, MEASURES[name], main):
                    yield names | {"measure": name} | asdict(summary)


def _table(experiment: Experiment, entries: list[Entry], published: list[dict[str, str]]) -> Table:
    measures = [MEASURES[name] for name in experiment.measures]
    main = main_entry(entries, experiment.main, measures[0])
    rows = [
        _ours(entry, measures, main) | _theirs(entry, experiment.measures, published)
        for entry in entries
    ]
    header = [title for title in rows[0] if any(row[title] for row in rows)]
    training_sets = list(dict.fromkeys(entry.trained_on for entry in entries))
    caption = f"Tested on {entries[0].tested_on}"
    if experiment.split != "test":
        caption += f" ({experiment.split} split)"
    if len(training_sets) == 1:
        header.remove("Trained on")
        caption += "" if training_sets == [ELSEWHERE] else f", trained on {training_sets[0]}"
    if main is not None and len(entries) > 1:
        best = "" if experiment.main else ", the best here"
        caption += f". {measures[0].title} is compared with that of {main.method}{best}"
    cells = [[row[title] for title in header] for row in rows]
    return Table(f"{caption}.", header, cells, text_columns=header.index("Patients"))


def _ours(entry: Entry, measures: list[Measure], main: Entry | None) -> dict[str, str]:
    summaries = [summarise(entry, measure, main) for measure in measures]
    count = len({patient_of(row) for row in entry.rows if row["status"] == OK})
    patients = f"{count} ({entry.failures} failed)" if entry.failures else str(count)
    cells = {
        "Method": entry.method,
        "Trained on": entry.trained_on,
        "Patients": patients if entry.status == OK else entry.status,
    }
    for measure, summary in zip(measures, summaries, strict=True):
        stats = asdict(summary) if summary else {}

        def form(template: str, *names: str, digits: int = measure.digits) -> str:
            values = [stats.get(name, math.nan) for name in names]  # noqa: B023
            return "" if any(map(math.isnan, values)) else template.format(*values, d=digits)

        cells[measure.title] = form("{:.{d}f}", "mean") + form(" ± {:.{d}f}", "sd")
        if measure is measures[0]:
            cells["95% interval"] = form("{:.{d}f} to {:.{d}f}", "low", "high")
            cells["Seed SD"] = form("{:.{d}f}", "seed_sd")
            cells["Difference"] = form("{:+.{d}f}", "difference")
            cells["p"] = "<0.001" if stats.get("p", 1) < 0.001 else form("{:.3f}", "p")
    return cells


def _theirs(entry: Entry, measures: list[str], published: list[dict[str, str]]) -> dict[str, str]:
    """The paper's means. A pooled test set, such as 3Dircadb+LiTS, gets those of each part."""
    own = {
        row["tested_on"]: row
        for row in published
        if row["method"] == entry.method and row["trained_on"] in ("", entry.trained_on)
    }
    parts = [own[part] for part in entry.tested_on.split("+") if part in own]
    cells = {}
    for name in measures:
        figures = [part.get(name) for part in parts]
        text = " / ".join(figure or "-" for figure in figures) if any(figures) else ""
        cells[f"Paper: {MEASURES[name].title}"] = text
    return cells
