"""Trains SAM2's decoder to draw the mask that a heat map points at, without running the language model on frames."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, interpolate, l1_loss

from event_sama.modeling_event_sama.losses import dice_loss
from event_sama.training.examples import Example
from event_sama.training.objectives.encodings import ENCODERS, LEVELS, encode
from event_sama.training.objectives.heat import HeatObjective

MASK_SIZE = 256


class MasksObjective(HeatObjective):
    """The [SEG] vector is its projection's bias here. SAM's own loss: the best candidate learns, and all are scored."""

    def prepared_by(self) -> list[str]:
        return ENCODERS

    def prepare(self, example: Example) -> Example:
        return encode(self, example)

    def losses(self, examples: list[Example], rng: np.random.Generator) -> dict[str, Tensor]:
        self.part("heat_head").train()  # its dropout makes it about as unsure as it is of objects new to it
        with torch.no_grad():
            tensors, heat, truth, *_ = self.draw(examples, rng, MASK_SIZE)
        features = tuple(tensors[level] for level in LEVELS)
        prompts = self.model.get_parameter("seg_projection.2.bias").expand(*heat.shape[:2], -1)
        masks = self.model.segmenter.decode(features, prompts, **self.model.hints(heat))

        logits = masks.candidates.float().flatten(3)  # (B, turns, 3, pixels)
        truth = interpolate(truth, masks.logits.shape[-2:], mode="area").flatten(2)[:, :, None].expand_as(logits)
        bce = binary_cross_entropy_with_logits(logits, truth, reduction="none").mean(dim=-1)
        dice = dice_loss(logits, truth)
        drawn, true = logits > 0, truth > 0.5
        ious = ((drawn & true).sum(dim=-1) + 1e-6) / ((drawn | true).sum(dim=-1) + 1e-6)
        loss = (4 * bce + dice).amin(dim=-1).mean() + l1_loss(masks.ious.float(), ious)
        return {"loss": loss, "iou": ious.take_along_dim(masks.ious.argmax(dim=-1, keepdim=True), dim=-1).mean()}
