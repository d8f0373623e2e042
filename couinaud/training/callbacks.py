"""Callbacks that every run has."""

import math
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import RichProgressBar
from torch import Tensor

from couinaud.errors import InputError
from couinaud.io.tables import write_table
from couinaud.training.checkpoints import MONITOR
from couinaud.training.wandb_logger import WandbLogger


class Stopwatch(Callback):
    """The seconds that a run has taken, over all its starts."""

    def __init__(self) -> None:
        self.clocks = {"training_s": time.perf_counter, "training_cpu_s": time.process_time}
        self.zeros = {name: clock() for name, clock in self.clocks.items()}

    def state_dict(self) -> dict[str, Any]:
        return {name: clock() - self.zeros[name] for name, clock in self.clocks.items()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.zeros = {name: zero - state_dict[name] for name, zero in self.zeros.items()}


class LossWatch(Callback):
    """Reports the training loss, and stops at a non-finite one, naming the cases behind it.

    Reading a loss waits for the GPU. So losses stay there until the loggers read one anyway, or
    until the weights are about to be validated or saved.
    """

    def __init__(self) -> None:
        self.unread: list[tuple[int, Sequence[str], Tensor]] = []
        self.epoch_losses: list[float] = []
        self.last_cases: Sequence[str] = ()

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self.last_cases = batch["case"]
        self.unread.append((batch_idx, self.last_cases, outputs["loss"]))
        interval = trainer.log_every_n_steps  # type: ignore[attr-defined]
        if interval and trainer.global_step % interval == 0:
            self._read(trainer)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._read(trainer)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._read(trainer)
        if self.epoch_losses:
            pl_module.log("train/epoch_loss", fmean(self.epoch_losses), sync_dist=True)
        self.epoch_losses = []

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        self._read(trainer)
        # A finite loss can have a gradient that is not, which only the next loss would show.
        if not all(weights.isfinite().all() for weights in pl_module.parameters()):
            raise _diverged("The weights are not finite after a step", self.last_cases)

    def _read(self, trainer: Trainer) -> None:
        if not self.unread:
            return
        losses = torch.stack([loss for *_, loss in self.unread]) * trainer.accumulate_grad_batches
        own = [(*step[:2], loss) for step, loss in zip(self.unread, losses.tolist(), strict=True)]
        self.unread = []
        # One rank's fault spoils the next step of all, so only the earliest is to blame.
        ranks = [own] * trainer.world_size
        if len(ranks) > 1:
            torch.distributed.all_gather_object(ranks, own)
        for step in zip(*ranks, strict=True):
            if faulty := [batch for batch in step if not math.isfinite(batch[2])]:
                index, _, loss = faulty[0]
                what = f"The loss is {loss} in epoch {trainer.current_epoch}, batch {index},"
                raise _diverged(what, [case for _, cases, _ in faulty for case in cases])
        recent = [loss for rank in ranks for *_, loss in rank]
        self.epoch_losses += recent
        trainer.progress_bar_metrics["loss"] = fmean(recent)


def _diverged(what: str, cases: Sequence[str]) -> InputError:
    return InputError(
        f"{what} on {', '.join(dict.fromkeys(cases))}. Check those cases' files; if they are "
        "sound, lower the learning rate or set --trainer.precision 32-true."
    )


class Progress(RichProgressBar):
    """Lightning's bar without the loggers' version, which it would show as a score."""

    def get_metrics(self, trainer: Trainer, pl_module: LightningModule) -> dict[str, Any]:
        return dict(trainer.progress_bar_metrics)


class CaseTables(Callback):
    """Writes each case's split, and the module's `case_rows` after each validation or test."""

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        rows = [
            {"case": case.name, "patient": getattr(case, "patient", case.name), "split": split}
            for split, cases in trainer.datamodule.cases.items()  # type: ignore[attr-defined]
            for case in cases
        ]
        _write(trainer, "splits.csv", rows)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.sanity_checking:
            return
        self._report(trainer, pl_module, "val")
        if trainer.is_global_zero:
            # A progress bar leaves nothing in a batch job's log.
            score = trainer.callback_metrics.get(MONITOR, math.nan)
            print(f"Epoch {trainer.current_epoch}: {MONITOR} {score:.4f}", flush=True)

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._report(trainer, pl_module, "test")

    def _report(self, trainer: Trainer, module: LightningModule, split: str) -> None:
        if rows := sorted(getattr(module, "case_rows", ()), key=lambda row: row["case"]):
            _write(trainer, f"{split}_cases.csv", rows)
            for logger in trainer.loggers:
                if isinstance(logger, WandbLogger):
                    logger.log_cases(f"{split}/cases", rows, trainer.global_step)


def _write(trainer: Trainer, name: str, rows: list[dict[str, Any]]) -> None:
    # Every rank must ask for the folder, since rank 0 broadcasts it.
    folder = trainer.log_dir
    if folder and trainer.is_global_zero and not trainer.fast_dev_run:  # type: ignore[attr-defined]
        write_table(Path(folder, name), rows)
