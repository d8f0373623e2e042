"""Training one run through `couinaud fit`, unless a run with the same settings is already there."""

import json
import logging
import re
import sys
import warnings
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock

from couinaud.experiments.layers import Settings, fingerprint, for_fit
from couinaud.io.atomic import atomic_path
from couinaud.training.checkpoint_file import export_model
from couinaud.training.cli import fit

MODEL = "model.safetensors"
COST = "cost.json"


def run_folder(store: Path, name: str, identity: Any) -> Path:
    """A folder named after the first run that had this `identity`, in any experiment."""
    suffix = fingerprint(identity)
    store.mkdir(parents=True, exist_ok=True)
    with FileLock(store / ".lock"):
        word = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:60]
        folder = next(store.glob(f"*-{suffix}"), store / f"{word or 'run'}-{suffix}")
        folder.mkdir(exist_ok=True)
    return folder


def train(name: str, settings: Settings, store: Path, device: str) -> Path:
    """The folder of the finished run, which holds its `MODEL` and its `COST`."""
    folder = run_folder(store, name, settings)
    with FileLock(folder / ".lock"):
        if not (folder / MODEL).exists():
            _fit(settings, folder, device)
    return folder


def quieten_lightning() -> None:
    """Its notes on seeds, devices and splits would repeat for every run."""
    for logger in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(logger).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", "LightningCLI's args parameter is intended")


def _fit(settings: Settings, folder: Path, device: str) -> None:
    config = folder / "config.yaml"
    with atomic_path(config) as scratch:
        scratch.write_text(yaml.safe_dump(for_fit(settings), sort_keys=False))
    accelerator, _, index = device.partition(":")
    options = {
        "config": config,
        "run_dir": folder,
        "trainer.accelerator": accelerator,
        "trainer.devices": f"[{index}]" if index else 1,
        "trainer.enable_model_summary": False,
        "trainer.enable_progress_bar": sys.stdout.isatty(),
    }
    try:
        cli = fit([f"--{key}={value}" for key, value in options.items()], "couinaud compare")
    except SystemExit as stop:
        # Lightning turns Ctrl-C and SIGTERM into an exit, which has to end the other runs too.
        raise KeyboardInterrupt from stop
    cost = {
        "steps": cli.trainer.global_step,
        "parameters": sum(weight.numel() for weight in cli.model.network.parameters()),
        **{name: round(seconds, 1) for name, seconds in cli.stopwatch.state_dict().items()},
    }
    with atomic_path(folder / COST) as scratch:
        scratch.write_text(json.dumps(cost))
    export_model(cli.saved("best", "last") or folder / "last.ckpt", folder / MODEL)
