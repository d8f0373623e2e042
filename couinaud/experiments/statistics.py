"""From `results.csv`'s rows to means, bootstrap intervals and paired tests."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from typing import Any

import numpy as np
from scipy.stats import wilcoxon

from couinaud.experiments.measures import FAILED, NO_DATA, OK, Measure

Row = Mapping[str, Any]
RESAMPLES = 10_000


def patient_of(row: Row) -> str:
    """The unit of every statistic, since two scans of one liver are not independent."""
    return str(row.get("patient") or row["case"]).casefold()


@dataclass(frozen=True)
class Entry:
    """The rows of one method, trained on one dataset and tested on one, over all its seeds."""

    method: str
    trained_on: str
    tested_on: str
    rows: Sequence[Row]

    @property
    def failures(self) -> int:
        return sum(row["status"] == FAILED for row in self.rows)

    @property
    def status(self) -> str:
        scored = any(row["status"] == OK for row in self.rows)
        return OK if scored else FAILED if self.failures else NO_DATA

    def of_each_seed(self) -> list["Entry"]:
        seeds = dict.fromkeys(row["seed"] for row in self.rows)
        return [replace(self, rows=[r for r in self.rows if r["seed"] == seed]) for seed in seeds]

    def means(self, measure: Measure) -> dict[str, float]:
        """The measure for each patient, averaged over the patient's cases and the seeds."""
        values = defaultdict(list)
        for row in self.rows:
            if row["status"] == OK and row["structure"] == measure.structure:
                cell = row.get(measure.column)
                # Blank or NaN is a score that does not apply, as for a segment that a liver lacks.
                if cell not in (None, "") and not math.isnan(float(cell)):
                    values[patient_of(row)].append(float(cell) * measure.scale)
        return {key: fmean(group) for key, group in values.items()}


@dataclass(frozen=True)
class Summary:
    """One measure of one entry. What too few patients or seeds leave open is NaN.

    Attributes:
        low, high: the 95% percentile bootstrap interval of the mean over patients.
        seed_sd: the standard deviation of that mean between seeds.
        difference: the mean of this entry less the main one, over the patients that both scored.
        p: of Wilcoxon's two-sided signed-rank test on those differences.
    """

    patients: int
    mean: float
    sd: float
    low: float
    high: float
    seed_sd: float
    difference: float = math.nan
    difference_low: float = math.nan
    difference_high: float = math.nan
    p: float = math.nan


def entries_by_test(rows: Iterable[Row]) -> dict[str, list[Entry]]:
    """Each test set's entries, in the order of their first rows."""
    groups = defaultdict(list)
    for row in rows:
        groups[row["method"], row["trained_on"], row["tested_on"]].append(row)
    tests = defaultdict(list)
    for key, group in groups.items():
        tests[key[2]].append(Entry(*key, rows=group))
    return dict(tests)


def main_entry(entries: Sequence[Entry], method: str | None, measure: Measure) -> Entry | None:
    """The first scored entry of `method`, or with none named, the best by `measure`."""
    scored = [entry for entry in entries if entry.means(measure)]
    if method is not None:
        return next((entry for entry in scored if entry.method == method), None)
    best = max if measure.higher_is_better else min
    return best(scored, key=lambda entry: fmean(entry.means(measure).values()), default=None)


def summarise(entry: Entry, measure: Measure, main: Entry | None) -> Summary | None:
    if not (scores := entry.means(measure)):
        return None
    values = list(scores.values())
    seeds = [fmean(got.values()) for seed in entry.of_each_seed() if (got := seed.means(measure))]
    own = len(values), fmean(values), _sd(values), *interval(values), _sd(seeds)
    others = {} if main is None or main is entry else main.means(measure)
    if not (gaps := [score - others[who] for who, score in scores.items() if who in others]):
        return Summary(*own)
    p = math.nan if len(gaps) < 2 else float(wilcoxon(gaps).pvalue) if any(gaps) else 1.0
    return Summary(*own, fmean(gaps), *interval(gaps), p)


def interval(values: Sequence[float]) -> tuple[float, float]:
    """The 95% percentile bootstrap interval of the mean. It is seeded, so tables repeat."""
    if len(values) < 2:
        return math.nan, math.nan
    means = np.random.default_rng(0).choice(values, (RESAMPLES, len(values))).mean(1)
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)


def _sd(values: Sequence[float]) -> float:
    return stdev(values) if len(values) > 1 else math.nan
