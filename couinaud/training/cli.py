"""The LightningCLI that both packages train with."""

import logging
import signal
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.callbacks import ProgressBar
from lightning.pytorch.cli import LightningCLI
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.utilities import rank_zero_info
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException

from couinaud.errors import InputError
from couinaud.training.callbacks import CaseTables, LossWatch, Progress, Stopwatch
from couinaud.training.checkpoint_file import read_checkpoint
from couinaud.training.checkpoints import AtomicCheckpoints, SameSettings, best_and_last, flatten
from couinaud.training.hardware import for_this_machine, keep_freed_memory
from couinaud.training.parser import ConfigCLI
from couinaud.training.wandb_logger import WandbLogger

# Lightning's advice that does not apply: resuming is intended, whole cases need no workers and
# are counted once, every epoch logs its loss, and a short run may end before it validates.
NEEDLESS_WARNINGS = (
    "Checkpoint directory .* exists and is not empty",
    ".* does not have many workers",
    ".*it is recommended to use `Trainer.devices=1",
    "The number of training batches .* is smaller than the logging interval",
    ".* could not find the monitored key",
    ".*LeafSpec.* is deprecated",
    "Precision .* is not supported by the model summary",
)


class TrainingCLI(ConfigCLI):
    """Builds `model`, `datamodule` and `trainer` from a command line, and runs nothing.

    A run lives in `run_dir`: `best.ckpt`, `last.ckpt`, and for each start a folder in `logs` with
    its `config.yaml`, `splits.csv`, `metrics.csv` and `val_cases.csv`.
    """

    def __init__(self, argv: Sequence[str] | None = None, prog: str = "couinaud fit") -> None:
        self.stopwatch = Stopwatch()
        super().__init__(argv, prog, "Train a model from a config.")

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        settings, run = self.settings, self.run_dir
        learned = {key: settings[key] for key in ("seed_everything", "model", "data")}
        trainer = self.config_init.trainer.as_dict() | kwargs
        trainer["default_root_dir"] = run
        trainer["plugins"] = [AtomicCheckpoints(), *_as_list(trainer["plugins"])]
        trainer["logger"] = [CSVLogger(run, "logs"), *_as_list(trainer["logger"])]
        if self.config.wandb and not find_spec("wandb"):
            rank_zero_info("wandb is not installed, so this run logs to CSV only.")
        elif self.config.wandb:
            named = self.config.wandb_names or getattr(self.datamodule, "public", False)
            trainer["logger"].append(WandbLogger(run, flatten(settings), private=not named))
        trainer["callbacks"] = [
            # First, so that no other callback acts on weights that have diverged.
            LossWatch(),
            *_as_list(trainer["callbacks"]),
            CaseTables(),
            self.stopwatch,
            SameSettings(learned, run, self.config.resume_changed),
        ]
        has_bar = any(isinstance(callback, ProgressBar) for callback in trainer["callbacks"])
        if trainer["enable_progress_bar"] is not False and not has_bar:
            trainer["callbacks"].append(Progress())
        if trainer["enable_checkpointing"] is not False:
            trainer["callbacks"] += best_and_last(run)
        return LightningCLI.instantiate_trainer(self, **for_this_machine(trainer))

    def saved(self, *names: str) -> Path | None:
        """The first of these checkpoints that the run has."""
        return next(filter(Path.exists, (self.run_dir / f"{name}.ckpt" for name in names)), None)

    def resume_path(self) -> Path | None:
        chosen = self.config.ckpt_path
        if chosen in (None, "last"):
            return self.saved("last")
        path = self.run_dir / "best.ckpt" if chosen == "best" else Path(chosen).expanduser()
        if self.saved("last") and self.run_dir.resolve() not in path.resolve().parents:
            raise InputError(
                f"{self.run_dir} holds another run than {path}, and would lose its checkpoints. "
                "Choose a new --run_dir, or leave out --ckpt_path to continue that run."
            )
        return path


def fit(argv: Sequence[str] | None = None, prog: str = "couinaud fit") -> TrainingCLI:
    """Train as the command line says, from the run's last checkpoint if there is one."""
    for message in NEEDLESS_WARNINGS:
        warnings.filterwarnings("ignore", message)
    logging.getLogger("lightning.pytorch.utilities.rank_zero").addFilter(_is_no_advertisement)
    try:
        cli = TrainingCLI(argv, prog)
        if cli.trainer.strategy.root_device.type == "cpu":
            keep_freed_memory()
        cli.trainer.fit(cli.model, datamodule=cli.datamodule, ckpt_path=cli.resume_path())
        saved = cli.saved("best", "last")
        if cli.config.test:
            if saved:
                # Given the path, a weight average's callback would put back the raw weights.
                cli.model.load_state_dict(read_checkpoint(saved)["state_dict"])
            cli.trainer.test(cli.model, datamodule=cli.datamodule)
    except MisconfigurationException as error:
        raise InputError(str(error)) from error
    except torch.OutOfMemoryError as error:
        raise InputError(
            "The GPU ran out of memory. Lower data.batch_size, and if that is 1, the points, "
            "patch size or network width in the config's model section."
        ) from error
    except SIGTERMException:
        # Lightning would exit with 0, and a job's script go on as if training had finished.
        raise SystemExit(128 + signal.SIGTERM) from None
    for logger in cli.trainer.loggers:
        if isinstance(logger, WandbLogger):
            logger.finish()
    if saved:
        rank_zero_info(f"To predict with it: couinaud export {saved} -o model.safetensors")
    return cli


def _is_no_advertisement(record: logging.LogRecord) -> bool:
    return "Tip: For seamless cloud" not in record.getMessage()


def _as_list(setting: Any) -> list[Any]:
    if isinstance(setting, list):
        return setting
    return [] if setting is None or isinstance(setting, bool) else [setting]
