"""Grounding from little data: a heat map that says where the words of an expression match the picture.

The `[SEG]` vector alone has to learn both what and where. The heat map compares the language model's states with
the vision tower's patches, so that only "what" has to be learnt, and hands SAM2 the place as a box and a mask.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from event_sama.modeling_event_sama.losses import dice_loss

BOX_LEVEL = 0.5  # the share of the peak probability that a box encloses


class FeatureDropout(nn.Dropout):
    """Drops the same features at every patch of a frame, which makes a scene hard to learn by heart."""

    def forward(self, patches: Tensor) -> Tensor:
        return patches * super().forward(torch.ones_like(patches[:, :1]))


class HeatHead(nn.Module):
    """Frames and expressions are encoded apart, so that many expressions share one clip."""

    def __init__(
        self, vision_width: int, text_width: int, num_vision_layers: int, num_text_layers: int, width: int = 128
    ) -> None:
        super().__init__()
        self.patches = nn.Sequential(
            FeatureDropout(0.25), nn.Linear(num_vision_layers * vision_width, 2 * width), nn.GELU()
        )
        self.frames = nn.Conv2d(2 * width, width, 1)
        self.words = nn.Sequential(nn.Dropout(0.1), nn.Linear(num_text_layers * text_width, 2 * width), nn.GELU())
        self.word_weight = nn.Linear(2 * width, 1)
        self.query = nn.Linear(2 * width, width + 2)
        narrow = width // 2
        self.mix = nn.Conv2d(2 * width + 1, narrow, 1)
        self.context = nn.ModuleList(nn.Linear(narrow, narrow) for _ in range(3))
        self.spread = nn.ModuleList(nn.Conv2d(narrow, narrow, 3, padding=step, dilation=step) for step in (1, 2, 1))
        self.heat = nn.Conv2d(narrow, 4, 1)

    def encode_frames(self, patches: Tensor) -> Tensor:
        """(T, layers, h * w, D) states of a square grid to (T, C, h, w)."""
        side = round(patches.shape[2] ** 0.5)
        features = self.patches(_join_layers(patches))
        return self.frames(features.unflatten(1, (side, side)).permute(0, 3, 1, 2))

    def encode_text(self, states: Tensor, attention_mask: Tensor) -> Tensor:
        """(N, layers, L, D) states to (N, Q): a weighted mean of the words, in which the subject can stand out."""
        words = self.words(_join_layers(states))
        weights = self.word_weight(words).masked_fill(attention_mask[..., None] == 0, torch.finfo(words.dtype).min)
        return self.query((weights.softmax(dim=1) * words).sum(dim=1))

    def forward(self, frames: Tensor, queries: Tensor) -> Tensor:
        """(N, C, h, w) frames and (N, Q) queries to (N, 1, 2h, 2w) logits."""
        what, where = queries[:, :-2, None, None], queries[:, -2:, None, None]
        ramp = torch.linspace(-1, 1, frames.shape[-1], device=frames.device, dtype=frames.dtype)
        place = where[:, :1] * ramp + where[:, 1:] * ramp[:, None]
        x = self.mix(torch.cat([frames * what, frames, place], dim=1))
        for context, spread in zip(self.context, self.spread, strict=True):
            rivals = context(x.amax(dim=(2, 3)))[..., None, None]  # lets a place compare itself with the best one
            x = x + spread(F.gelu(x + rivals))
        return F.pixel_shuffle(self.heat(F.gelu(x)), 2)


def _join_layers(states: Tensor) -> Tensor:
    """(N, layers, L, D) to (N, L, layers * D), each layer at unit scale."""
    return F.layer_norm(states, states.shape[-1:]).transpose(1, 2).flatten(2)


def heat_to_boxes(logits: Tensor) -> Tensor:
    """(N, 1, H, W) logits to (N, 4) boxes as left, top, right, bottom in 0..1."""
    heat = logits[:, 0].float().sigmoid()
    inside = heat >= BOX_LEVEL * heat.amax(dim=(1, 2), keepdim=True)
    sides = [inside.any(dim=1).byte(), inside.any(dim=2).byte()]
    starts = [side.argmax(dim=1) / side.shape[1] for side in sides]
    ends = [1 - side.flip(1).argmax(dim=1) / side.shape[1] for side in sides]
    return torch.stack(starts + ends, dim=1).to(logits.dtype)


def heat_loss(logits: Tensor, target_masks: Tensor) -> Tensor:
    """BCE and Dice of (N, 1, h, w) logits against (N, H, W) masks, averaged down to the logits' size."""
    logits = logits.float()
    target = F.interpolate(
        target_masks.float().reshape(-1, 1, *target_masks.shape[-2:]), logits.shape[-2:], mode="area"
    )
    dice = dice_loss(logits.flatten(1), target.flatten(1))
    return 2 * F.binary_cross_entropy_with_logits(logits, target) + dice.mean()
