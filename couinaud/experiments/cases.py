"""The cases that a run is scored on."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from lightning import LightningDataModule

from couinaud.data.prepared import PreparedCase
from couinaud.experiments.jobs import Job
from couinaud.experiments.layers import Settings, for_fit
from couinaud.training.config_faults import BriefParser


def data_module(data: Settings) -> Any:
    """The DataModule of a config's `data` section."""
    parser = BriefParser()
    parser.add_subclass_arguments(LightningDataModule, "data")
    return parser.instantiate_classes(parser.parse_object({"data": for_fit(data)})).data


def trial_cases(job: Job, cases_of: Callable[[str, str], Sequence[Any]]) -> list[Any]:
    """The trial's cases; on another dataset, less any patient that the run has seen.

    Args:
        cases_of: from a `data` section, as JSON so that it can key a cache, and a split.
    """
    tested, own = json.dumps(job.trial.data), json.dumps(job.run.settings["data"])
    cases = [case for split in job.trial.splits for case in cases_of(tested, split)]
    job.patients |= {case.name: case.patient for case in cases}
    if job.trial.name == job.run.trained_on:
        return cases
    seen = {case.patient.casefold() for split in ("train", "val") for case in cases_of(own, split)}
    return [case for case in cases if case.patient.casefold() not in seen]


def prepared_cases(job: Job, spacing: float) -> list[PreparedCase]:
    """The trial's CT cases that have segments."""
    cases = trial_cases(job, lambda data, split: _prepare(data, spacing)[split])
    return [case for case in cases if case.has("label")]


@lru_cache(maxsize=8)
def _prepare(data: str, spacing: float) -> Mapping[str, Sequence[PreparedCase]]:
    return data_module(json.loads(data)).prepare(spacing)
