"""SAM2's memory tracking, one frame at a time, on SAMA's schedule."""

from collections import deque
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers.models.sam2_video.modeling_sam2_video import Sam2VideoPositionEmbeddingSine, get_1d_sine_pe

from event_sama.modeling_event_sama.segmenter import Features, Masks, Segmenter


class Memory(NamedTuple):
    """What one frame leaves behind about N objects."""

    frame: int
    features: Tensor  # (N, M, S/16, S/16)
    pointer: Tensor  # (N, C)


class Tracker:
    """Follows N objects forward through a clip of any length, in constant memory.

    A prompted frame is decoded from its prompts alone; the first frame must be one, and any later frame may be.
    Every other frame attends to the latest `max_prompted` prompted frames and to the tracked frames just before it.
    Objects that are prompted on different frames each need their own tracker.
    """

    def __init__(self, segmenter: Segmenter, max_prompted: int = 5) -> None:
        self.segmenter = segmenter
        self.frame = 0
        self.prompted: deque[Memory] = deque(maxlen=max_prompted)
        self.tracked: deque[Memory] = deque(maxlen=segmenter.config.max_object_pointers_in_encoder - 1)
        self._image_code = self._position_code(segmenter.hidden_dim)
        self._memory_code = self._position_code(segmenter.mem_dim)

    @torch.no_grad()
    def step(
        self,
        features: Features,
        prompts: Tensor | None = None,
        boxes: Tensor | None = None,
        mask_prompts: Tensor | None = None,
    ) -> Masks:
        """Segment the next frame: `Segmenter.decode` with T = 1 if there are `prompts`, from memory if not."""
        fine, middle, coarse = features = self.segmenter.narrow(features)
        if len(coarse) != 1:
            raise ValueError(f"a tracker takes one frame at a time, not {len(coarse)}")
        if prompts is not None:
            masks = self.segmenter.decode(features, prompts, boxes, mask_prompts)
        elif self.prompted:
            masks = self.segmenter.decode_conditioned(self._recall(coarse), fine, middle, None, boxes, mask_prompts)
        else:
            raise ValueError("the first frame that a tracker sees needs prompts")
        (self.tracked if prompts is None else self.prompted).append(self._memorise(coarse, masks))
        self.frame += 1
        return masks

    def _position_code(self, channels: int) -> Tensor:
        """The sine code of the stride-16 grid as (pixels, 1, channels), computed in float32 whatever the dtype."""
        like = self.segmenter.no_memory_embedding
        shape = torch.Size((1, channels, *self.segmenter.backbone_feature_sizes[-1]))
        code = Sam2VideoPositionEmbeddingSine(channels // 2, normalize=True)(shape, like.device, torch.float32)
        return _tokens(code).to(like.dtype)

    def _memorise(self, coarse: Tensor, masks: Masks) -> Memory:
        sam, config = self.segmenter, self.segmenter.config
        present = masks.object_scores[0, :, None] > 0
        logits = F.interpolate(masks.logits.transpose(0, 1).float(), config.image_size, mode="bilinear")
        soft = logits.sigmoid() * config.sigmoid_scale_for_mem_enc + config.sigmoid_bias_for_mem_enc
        features, _ = sam.memory_encoder(coarse, soft.to(coarse.dtype))
        if config.enable_occlusion_spatial_embedding:
            features = features + (~present * sam.occlusion_spatial_embedding_parameter)[..., None, None]
        pointer = torch.where(present, sam.object_pointer_proj(masks.tokens[0]), sam.no_object_pointer)
        return Memory(self.frame, features, pointer)

    def _recall(self, coarse: Tensor) -> Tensor:
        """The frame's features conditioned on each object's memory, (1, N, C, S/16, S/16)."""
        sam = self.segmenter
        ages = [(memory, self.frame - memory.frame) for memory in self.tracked]
        # The last temporal code marks a prompted frame; code d - 1 marks the tracked frame d steps back.
        spatial = [(memory, -1) for memory in self.prompted]
        spatial += [(memory, age - 1) for memory, age in ages if age < sam.num_maskmem]
        pointed = [*self.prompted, *(memory for memory, age in ages if age < sam.config.max_object_pointers_in_encoder)]
        pointers, pointer_codes = self._pointer_tokens(pointed)

        keys = [_tokens(memory.features) for memory, _ in spatial]
        codes = [self._memory_code + sam.memory_temporal_positional_encoding[slot] for _, slot in spatial]
        objects = pointers.shape[1]
        attended = sam.memory_attention(
            _tokens(coarse).expand(-1, objects, -1),
            torch.cat([*keys, pointers]),
            self._image_code,
            torch.cat([*codes, pointer_codes]),
            len(pointers),
        )  # (1, N, pixels, C)
        return attended.transpose(2, 3).unflatten(3, coarse.shape[2:])

    def _pointer_tokens(self, memories: list[Memory]) -> tuple[Tensor, Tensor]:
        """Each pointer cut into tokens as wide as the memory, (tokens, N, M), and their codes, (tokens, 1, M)."""
        sam = self.segmenter
        pointers = torch.stack([memory.pointer for memory in memories])
        if sam.config.enable_temporal_pos_encoding_for_object_pointers:
            ages = torch.tensor([self.frame - memory.frame for memory in memories], device=pointers.device)
            sines = get_1d_sine_pe(ages / (sam.config.max_object_pointers_in_encoder - 1), sam.hidden_dim)
            codes = sam.temporal_positional_encoding_projection_layer(sines.to(pointers.dtype))
        else:
            codes = pointers.new_zeros(len(memories), sam.mem_dim)
        tokens = pointers.unflatten(2, (-1, sam.mem_dim)).transpose(1, 2)
        return tokens.flatten(0, 1), codes.repeat_interleave(tokens.shape[1], dim=0)[:, None]


def _tokens(maps: Tensor) -> Tensor:
    """(N, C, h, w) as the (h w, N, C) that memory attention takes."""
    return maps.flatten(2).permute(2, 0, 1)
