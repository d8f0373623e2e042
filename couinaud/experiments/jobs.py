"""Carrying out one run: train what it needs, then score it on each of its trials."""

import json
import time
import traceback
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from couinaud.errors import InputError
from couinaud.experiments.experiment import SHIPPED, Run, Trial
from couinaud.experiments.layers import fingerprint
from couinaud.experiments.measures import ELSEWHERE, FAILED, NO_DATA, OK, WHOLE
from couinaud.experiments.training import COST, MODEL, quieten_lightning, run_folder, train
from couinaud.inference.model_file import load_model, shipped_model
from couinaud.io.atomic import atomic_path

Row = dict[str, Any]
PICTURES = "pictures.npz"
PICTURED_CASES = 3


@dataclass
class Job:
    """What a scorer gets.

    Attributes:
        models: a model file for each stage that the run names, and for the one that it trained.
        folder: where its predictions go.
        arrays: for the figures, to be filled in.
        patients: by case, filled in when the trial's cases are listed.
    """

    run: Run
    trial: Trial
    models: dict[str, Path]
    folder: Path
    device: str
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    patients: dict[str, str] = field(default_factory=dict)

    def picture(self, case: str, truth: np.ndarray, prediction: np.ndarray) -> None:
        """Keep two (H, W, 3) uint8 pictures of a case for the side-by-side overlays."""
        self.arrays |= {f"truth/{case}": truth, f"prediction/{case}": prediction}


# Yields a row for each case and structure: "case", "structure", scores, and a "status" unless OK.
Scorer = Callable[[Job], Iterable[Row]]


@dataclass
class Outcome:
    """What became of a run: rows for `results.csv` and `runs.csv`, and each trial's pictures."""

    run: Run
    results: list[Row] = field(default_factory=list)
    cost: Row = field(default_factory=dict)
    pictures: dict[str, Path] = field(default_factory=dict)

    @property
    def faults(self) -> list[str]:
        return list(dict.fromkeys(row["note"] for row in self.results if row["status"] == FAILED))

    @property
    def status(self) -> str:
        scored = any(row["status"] == OK for row in self.results)
        return FAILED if self.faults else OK if scored else NO_DATA

    @property
    def names(self) -> Row:
        trained_on = self.run.trained_on if self.run.trains else ELSEWHERE
        return {"method": self.run.method, "trained_on": trained_on, "seed": self.run.seed}

    def add(self, trial: Trial, rows: Iterable[Row]) -> None:
        start = self.names | {"tested_on": trial.name, "case": "", "patient": ""}
        start |= {"structure": WHOLE, "status": OK, "note": "", "dice": None}
        self.results += [start | row for row in rows]

    def end(self, status: str, note: str) -> "Outcome":
        """Mark every trial as not scored."""
        for trial in self.run.trials:
            self.add(trial, [{"status": status, "note": note}])
        return self


def carry_out(run: Run, scorer: Scorer, store: Path, device: str) -> Outcome:
    """A fault ends the run or one of its trials, and is recorded instead of raised."""
    outcome = Outcome(run)
    if run.no_data:
        return outcome.end(NO_DATA, run.no_data)
    quieten_lightning()
    try:
        folder, models = _models(run, store, device)
    except Exception as error:
        return outcome.end(FAILED, _explained(error))
    cost = json.loads((folder / COST).read_text()) if (folder / COST).exists() else {}
    outcome.cost = {"folder": folder.name, **cost, "scoring_cpu_s": 0.0}
    for trial in run.trials:
        scores = folder / f"scores-{fingerprint([asdict(trial), run.scoring, models])}"
        try:
            scored = _score(Job(run, trial, models, scores, device), scorer)
        except Exception as error:
            outcome.add(trial, [{"status": FAILED, "note": _explained(error)}])
            continue
        outcome.add(trial, scored["rows"])
        outcome.cost["scoring_cpu_s"] = round(outcome.cost["scoring_cpu_s"] + scored["cpu_s"], 1)
        outcome.pictures[trial.name] = scores / PICTURES
    return outcome


def _models(run: Run, store: Path, device: str) -> tuple[Path, dict[str, Path]]:
    """The run's folder, and its model files by stage."""
    if run.predictions:
        return run_folder(store, run.method, run.predictions), {}
    models = {}
    for stage, source in run.models.items():
        if isinstance(source, dict):
            models[stage] = train(stage, source, store, device) / MODEL
        else:
            models[stage] = shipped_model(stage) if source == SHIPPED else Path(source)
    if not run.trains:
        return run_folder(store, run.method, models), models
    folder = train(run.method, run.settings, store, device)
    return folder, models | {load_model(folder / MODEL).stage: folder / MODEL}


def _score(job: Job, scorer: Scorer) -> Row:
    path = job.folder / "scores.json"
    # Another tool's folder may have changed since, and nothing here would tell.
    if path.exists() and not job.run.predictions:
        return json.loads(path.read_text())
    started = time.process_time()
    rows = [row | {"patient": job.patients.get(row["case"], "")} for row in scorer(job)]
    if not rows:
        raise InputError(
            f"{job.trial.name} has no labelled {' or '.join(job.trial.splits)} case that "
            "the run did not train on. Change data.splits."
        )
    scored = {"rows": rows, "cpu_s": time.process_time() - started}
    with atomic_path(job.folder / PICTURES) as scratch:
        np.savez(scratch, **job.arrays)  # type: ignore[arg-type]
    with atomic_path(path) as scratch:
        scratch.write_text(json.dumps(scored))
    return scored


def _explained(error: Exception) -> str:
    if isinstance(error, InputError | OSError):
        return " ".join(str(error).split())
    place = traceback.extract_tb(error.__traceback__)[-1]
    cause = " ".join(str(error).split())
    return f"{type(error).__name__} in {Path(place.filename).name}, line {place.lineno}: {cause}"
