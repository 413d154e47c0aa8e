"""SAMA's mask losses: BCE and Dice at points drawn mostly where the prediction is unsure (PointRend)."""

import torch
from torch import Tensor
from torch.nn import functional as F

OVERSAMPLING = 3
UNSURE_SHARE = 0.75


def mask_losses(logits: Tensor, targets: Tensor, num_points: int) -> tuple[Tensor, Tensor]:
    """Mean BCE and Dice of (N, h, w) logits against (N, H, W) masks. Points come from torch's random generator."""
    logits = logits.float()
    targets = resize_masks(targets, logits.shape[-2:])
    points = _draw_points(logits.detach(), num_points)
    predicted, true = _read(logits, points), _read(targets, points)
    return F.binary_cross_entropy_with_logits(predicted, true), dice_loss(predicted, true).mean()


def dice_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """One less the Dice coefficient over the last axis, smoothed so that two empty masks agree."""
    chances = logits.sigmoid()
    return 1 - (2 * (chances * targets).sum(dim=-1) + 1) / (chances.sum(dim=-1) + targets.sum(dim=-1) + 1)


def resize_masks(masks: Tensor, size: torch.Size) -> Tensor:
    """(N, H, W) masks at the nearest pixels of `size`, as floats."""
    return F.interpolate(masks[:, None].float(), size)[:, 0]


def _draw_points(logits: Tensor, count: int) -> Tensor:
    candidates = torch.rand(len(logits), OVERSAMPLING * count, 2, device=logits.device)
    unsure = _read(logits, candidates).abs().topk(int(UNSURE_SHARE * count), largest=False, sorted=False).indices
    anywhere = torch.rand(len(logits), count - unsure.shape[1], 2, device=logits.device)
    return torch.cat([candidates.take_along_dim(unsure[..., None], dim=1), anywhere], dim=1)


def _read(maps: Tensor, points: Tensor) -> Tensor:
    """(N, h, w) maps read bilinearly at (N, P, 2) points in 0..1."""
    return F.grid_sample(maps[:, None], 2 * points[:, None] - 1, align_corners=False)[:, 0, 0]
