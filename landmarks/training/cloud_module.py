"""Training PointNet and PointNet++ as Abbas et al. (2025) do."""

from typing import Any, Literal

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from couinaud.errors import InputError
from couinaud.networks.clouds import real_points
from landmarks.data.case import MeshCase
from landmarks.finders.cloud import CloudFinder
from landmarks.names import LABELS
from landmarks.training.midline_loss import MidlineLoss
from landmarks.training.module import LandmarkModule

PADDING_LABEL = -100


class CloudModule(LandmarkModule):
    """Labels a mesh's vertices as a cloud of points. Also logs `val/loss`.

    Args:
        network: its `name`, "pointnet2" or "pointnet", and settings.
        loss: plain NLL, weighted cross-entropy, or that and the midline loss.
        midline: the midline loss's settings.
        dilation_mm: how far each landmark is widened in the training labels.
        points: how many vertices a cloud is sampled or padded to.
        scales: the range that training clouds are scaled within.
        degrees: they are turned up to this far about z, either way.
        learning_rate: AdamW's, at first.
        weight_decay: AdamW's.
        flat_epochs: the rate is halved after this many validations without a lower loss.
        start_from: a model file to fine-tune.
    """

    finder: CloudFinder
    class_weights: Tensor

    def __init__(
        self,
        network: dict[str, Any],
        loss: Literal["nll", "weighted", "midline"] = "midline",
        midline: MidlineLoss | None = None,
        dilation_mm: float = 0.0,
        points: int = 4096,
        scales: tuple[float, float] = (0.65, 1.45),
        degrees: float = 180.0,
        learning_rate: float = 0.0075,
        weight_decay: float = 0.005,
        flat_epochs: int = 3,
        start_from: str | None = None,
    ) -> None:
        if points < 2 or flat_epochs < 1:
            raise InputError("model.points must be 2 or more, and model.flat_epochs 1 or more.")
        super().__init__(CloudFinder.build({"network": network, "points": points, "extent": None}))
        if loaded := self.fine_tune(start_from):
            self.finder.extent = loaded["extent"]
        self.description, self.loss, self.midline = network, loss, midline or MidlineLoss()
        self.scales, self.degrees = scales, degrees
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        self.flat_epochs, self.dilation_mm = flat_epochs, dilation_mm
        self.register_buffer("class_weights", torch.ones(len(LABELS) + 1))

    def adapt_to(self, cases: list[MeshCase]) -> None:
        vertices = np.concatenate([case.surface.vertices - case.surface.centre for case in cases])
        self.finder.extent = self.finder.extent or float(np.ptp(vertices, axis=0).max())
        if self.loss != "nll":
            labels = np.concatenate([case.dilated_labels(self.dilation_mm) for case in cases])
            counts = np.bincount(labels, minlength=len(LABELS) + 1)
            weights = torch.as_tensor(counts).clamp(min=1).rsqrt()
            self.class_weights.copy_(weights / weights.mean())

    def model_settings(self) -> dict[str, Any]:
        finder = self.finder
        return {"network": self.description, "points": finder.points, "extent": finder.extent}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.finder.extent = checkpoint["couinaud"]["settings"]["extent"]

    def configure_optimizers(self) -> Any:
        rate, decay = self.learning_rate, self.weight_decay
        optimiser = torch.optim.AdamW(self.parameters(), rate, weight_decay=decay)
        # torch's patience is the number of flat epochs that it lets pass.
        schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(
            optimiser, factor=0.5, patience=self.flat_epochs - 1
        )
        every = self.trainer.check_val_every_n_epoch or 1
        watching = {"monitor": "val/loss", "frequency": every, "strict": False}
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, **watching}}

    def sample(self, case: MeshCase, rng: np.random.Generator) -> dict[str, Tensor]:
        turn = Rotation.from_euler("z", rng.uniform(-self.degrees, self.degrees), degrees=True)
        return self._cloud(case, rng, turn.as_matrix() * rng.uniform(*self.scales))

    def losses(self, batch: dict[str, Any]) -> dict[str, Tensor]:
        # Padding that every cloud of the batch has need not be carried along.
        longest = int(batch["lengths"].max())
        points, labels = batch["points"][:, :longest], batch["labels"][:, :longest]
        log_chances = self.network(points, points, batch["lengths"])[0].float().log_softmax(-1)
        cross_entropy = functional.nll_loss(
            log_chances.flatten(0, 1),
            labels.flatten(),
            self.class_weights,
            ignore_index=PADDING_LABEL,
        )
        if self.loss != "midline":
            return {"cross_entropy": cross_entropy}
        real = real_points(points, batch["lengths"])
        log_weights = log_chances.mT[:, 1:]
        midline = self.midline.midline(
            points, log_weights, real, batch["midlines"], batch["present"]
        )
        return self.midline.terms(cross_entropy, midline)

    def validation_step(self, case: MeshCase, batch_idx: int) -> None:
        super().validation_step(case, batch_idx)
        if not self.trainer.testing:
            cloud = self._cloud(case, np.random.default_rng(0), np.eye(3))
            terms = self.losses({key: value[None].to(self.device) for key, value in cloud.items()})
            self.log("val/loss", torch.stack([*terms.values()]).sum(), batch_size=1, sync_dist=True)

    def _cloud(
        self, case: MeshCase, rng: np.random.Generator, change: np.ndarray
    ) -> dict[str, Tensor]:
        vertices = self.finder.scaled(case.surface.vertices, case.surface)
        chosen = self.finder.choose(vertices, rng)
        padding = (0, self.finder.points - len(chosen))
        midlines = self.finder.scaled(case.midlines, case.surface)
        labels = case.dilated_labels(self.dilation_mm)[chosen].astype(np.int64)
        return {
            "points": torch.from_numpy(
                np.pad(vertices[chosen] @ change, (padding, (0, 0)))
            ).float(),
            "labels": torch.from_numpy(np.pad(labels, padding, constant_values=PADDING_LABEL)),
            "lengths": torch.tensor(len(chosen)),
            "midlines": torch.from_numpy(midlines @ change).float(),
            "present": torch.tensor([len(line) > 0 for line in case.centre_lines]),
        }
