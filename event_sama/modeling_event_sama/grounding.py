"""Grounding from little data: a heat map that says where the words of an expression match the picture.

The `[SEG]` vector alone has to learn both what and where. The heat head groups the ViT's patches into objects by their
looks and their motion, scores each object against the language model's reading of the words, and hands SAM2 the
place as a box and a mask. Frames and expressions are encoded apart, so that many expressions share one clip.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from event_sama.modeling_event_sama.layers import ZeroLinear
from event_sama.modeling_event_sama.losses import dice_loss
from event_sama.modeling_event_sama.renderer import ResidualBlock

BOX_LEVEL = 0.5  # the share of the peak probability that a box encloses
SURROUNDS = (5, 13, 31)  # sides of the squares, in half patches, against which motion is seen
TRAITS = 7  # place, velocity and velocity against the surroundings, each rightward and downward; then size


class FeatureDropout(nn.Dropout):
    """Drops the same features at every patch of a frame, which makes a scene hard to learn by heart."""

    def forward(self, patches: Tensor) -> Tensor:
        return patches * super().forward(torch.ones_like(patches[:, :1]))


class HeatHead(nn.Module):
    """An object is matched to an expression twice: by features that are learnt, and through the `lens`.

    The lens is not learnt. It is the language model's own, linearised, from a word to the ViT's features that make
    it say that word, so it knows far more words than the training data has.
    """

    def __init__(
        self, vision_width: int, text_width: int, num_vision_layers: int, num_text_layers: int, width: int = 96
    ) -> None:
        super().__init__()
        half = width // 2
        self.frame_parts = [vision_width, 2 * half, TRAITS, 1, 4]
        self.query_parts = [vision_width, 2 * half, TRAITS, 1]
        self.lens = ZeroLinear(text_width, vision_width)  # its bias holds the mean patch
        self.patches = nn.Sequential(FeatureDropout(0.25), nn.Linear(num_vision_layers * vision_width, 2 * width))
        self.looks = nn.Conv2d(2 * width, width, 1)
        self.moves = nn.Conv2d(4 * (len(SURROUNDS) + 2), width, 3, padding=1)
        self.trunk = nn.Sequential(ResidualBlock(width), ResidualBlock(width), nn.GELU())
        self.kinship = nn.Conv2d(width + 4, half, 1)
        self.kind = nn.Conv2d(2 * width, half, 1)
        self.detail = nn.Conv2d(width, half + 5, 3, padding=1)
        self.words = nn.Sequential(nn.Dropout(0.1), nn.Linear(num_text_layers * text_width, 2 * width), nn.GELU())
        self.word_weights = nn.Linear(2 * width, 3)
        self.what = nn.Sequential(nn.Linear(2 * width, 2 * half + 1))
        self.which = nn.Linear(2 * width, TRAITS)
        self.common = ZeroLinear(1, vision_width, bias=False)

    def encode_frames(self, patches: Tensor, motion: Tensor | None) -> tuple[Tensor, Tensor]:
        """(T, layers, h * w, D) states of a square grid and (T, 3, m, m) motion to (T, h * w, C) features.

        The second result, (T, h * w, h * w), has for each patch the log of each other's share in its object.
        """
        side = round(patches.shape[2] ** 0.5)
        states = _join_layers(patches)
        hidden = F.gelu(self.patches(states)).unflatten(1, (side, side)).permute(0, 3, 1, 2)
        motion = patches.new_zeros(len(patches), 3, 1, 1) if motion is None else motion.to(patches)
        cues, velocities = _motion_cues(F.interpolate(motion, 2 * side, mode="area"))
        x = self.trunk(self.looks(hidden) + self.moves(F.pixel_unshuffle(cues, 2)))

        ramp = torch.linspace(-1, 1, side, device=x.device, dtype=x.dtype)
        places = torch.stack(torch.meshgrid(ramp, ramp, indexing="xy")).expand(len(x), -1, -1, -1)
        kin = _rows(self.kinship(torch.cat([x, 8 * places, 2 * velocities[:, :2]], dim=1)))
        lengths = kin.square().sum(dim=-1, keepdim=True)
        shares = torch.baddbmm(-lengths.mT / 2, kin, kin.mT).log_softmax(dim=-1)
        size = -shares.diagonal(dim1=1, dim2=2)[..., None].detach()
        pool = shares.exp()

        meaning = F.normalize(pool.detach() @ states[..., -self.lens.out_features :] - self.lens.bias.detach(), dim=-1)
        kinds = pool @ _rows(self.kind(hidden))
        traits = pool.detach() @ torch.cat([_rows(places), _rows(velocities) / 2, size / 2], dim=-1)
        detail, edges = _rows(self.detail(x)).split([kinds.shape[-1], 5], dim=-1)
        return torch.cat([meaning, kinds, detail, traits, edges], dim=-1), shares

    def encode_text(self, states: Tensor, attention_mask: Tensor) -> Tensor:
        """(N, layers, L, D) states, the embeddings first, to (N, Q). Each part weighs the words in its own way."""
        states = _join_layers(states)
        words = self.words(states)
        weights = self.word_weights(words).masked_fill(attention_mask[..., None] == 0, torch.finfo(words.dtype).min)
        for_lens, for_what, for_which = weights.softmax(dim=1).mT.split(1, dim=1)
        name = F.linear(for_lens @ states[..., : self.lens.in_features], self.lens.weight.detach())
        what, gain = self.what(for_what @ words).split([self.query_parts[1], 1], dim=-1)
        name = F.normalize(name + 0.1 * self.common.weight.T, dim=-1) * 30 * (1 + 0.1 * gain)
        return torch.cat([name, what, 4 * self.which(for_which @ words), torch.ones_like(gain)], dim=-1)[:, 0]

    def forward(self, frames: Tensor, queries: Tensor) -> Tensor:
        """(T, h * w, C) frames and their (T, N, Q) queries to (T, N, 2h, 2w) logits."""
        meaning, looks, traits, prior, edges = frames.mT.split(self.frame_parts, dim=1)
        name, what, which, _ = queries.split(self.query_parts, dim=-1)
        match = name @ meaning + what @ looks + prior - 4
        # "On the left" or "larger" ranks the objects that match: whichever falls behind their mean is put down.
        rank, heat = which @ traits, match
        for _ in range(2):
            rivals = (2 * F.logsigmoid(heat.detach()) - traits[:, -1:]).softmax(dim=-1)
            heat = match - F.softplus((rivals * rank).sum(dim=-1, keepdim=True) - rank - 2)
        side = round(heat.shape[-1] ** 0.5)
        heat, edges = (x.unflatten(-1, (side, side)) for x in (heat, edges))
        return F.interpolate(heat, scale_factor=2, mode="bilinear") + F.pixel_shuffle(edges, 2)


def _motion_cues(motion: Tensor) -> tuple[Tensor, Tensor]:
    """What motion says of objects, whichever way they go; and at half the size, velocity and relative velocity."""
    flow, structure = motion[:, :2].clamp(-4, 4), motion[:, 2:]
    weighted = torch.cat([flow * structure, structure], dim=1)
    relative = []
    for side in SURROUNDS:
        rows = F.avg_pool2d(weighted, (side, 1), 1, (side // 2, 0))
        sums = F.avg_pool2d(rows, (1, side), 1, (0, side // 2))
        relative.append(flow - sums[:, :2] / (sums[:, 2:] + 1e-3))
    speeds = [structure * x.norm(dim=1, keepdim=True).log1p() * 2 for x in (flow, *relative)]
    velocities = F.avg_pool2d(torch.cat([flow, relative[-1]], dim=1) * structure, 2)
    return torch.cat([structure, *speeds], dim=1), velocities / (F.avg_pool2d(structure, 2) + 0.1)


def _rows(maps: Tensor) -> Tensor:
    """(T, C, h, w) as (T, h * w, C)."""
    return maps.flatten(2).mT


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


def grouping_loss(shares: Tensor, objects: Tensor) -> Tensor:
    """Cross-entropy of one frame's (h * w, h * w) log shares against its (K, H, W) objects' masks."""
    cover = F.interpolate(objects[None].float(), round(len(shares) ** 0.5), mode="area")[0].flatten(1)
    areas = cover.sum(dim=1)
    spread = cover / (areas[:, None] + 1e-6)
    excess = (torch.xlogy(spread, spread) - spread * (spread @ shares.float())).sum(dim=1)
    return (excess * areas.sqrt()).sum() / (areas.sqrt().sum() + 1e-6)
