"""Keeping what both frozen encoders make of an example, so that later steps skip them."""

from event_sama.processing.processor import FRAME_INPUTS
from event_sama.training.examples import Example
from event_sama.training.objectives.base import Objective

ENCODERS = ["renderer", "stem", "vision_tower", "segmenter.vision_encoder"]
ENCODERS += ["segmenter.mask_decoder.conv_s0", "segmenter.mask_decoder.conv_s1"]  # they shrink what is kept fivefold
LEVELS = ("fine", "middle", "coarse")  # SAM2's feature maps


def encode(objective: Objective, example: Example) -> Example:
    """The example with `patches`, `heat_patches`, `motion` and the `LEVELS` in place of its frames."""
    frames = {name: objective.on_device(x) for name, x in example.tensors.items() if name in FRAME_INPUTS}
    clip = objective.model.encode_clip(**frames, mask_frames=list(range(len(example.sample["frame_names"]))))
    tensors = {"patches": clip.patches, "heat_patches": clip.heat_patches, "motion": clip.motion}
    tensors |= dict(zip(LEVELS, objective.model.segmenter.narrow(clip.features or ()), strict=True))
    return example._replace(tensors={name: x.half().cpu() for name, x in tensors.items() if x is not None})
