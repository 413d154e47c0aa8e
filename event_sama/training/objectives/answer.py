"""The paper's objective: the whole model answers a conversation, with a loss on the text and on every mask."""

import numpy as np
import torch
from torch import Tensor

from event_sama.modeling_event_sama.parts import ClipEncoding
from event_sama.processing.schedule import choose_shown
from event_sama.training.conversations import draw_conversation
from event_sama.training.examples import Example, choose_frames
from event_sama.training.objectives.base import Objective
from event_sama.training.objectives.encodings import ENCODERS, LEVELS, encode


class AnswerObjective(Objective):
    """With `cache`, both encoders run once per example and only their outputs are kept."""

    def prepared_by(self) -> list[str]:
        return ENCODERS if self.stage.cache else []

    def prepare(self, example: Example) -> Example:
        return encode(self, example) if self.stage.cache else example

    def losses(self, examples: list[Example], rng: np.random.Generator) -> dict[str, Tensor]:
        processor, items, encodings = self.processor, [], []
        for sample, tensors in examples:
            count = len(sample["frame_names"])
            if processor.summarises:  # the aggregator reads every frame
                used, shown = list(range(count)), choose_shown(count, processor.num_shown, "spread")
            else:
                used = choose_frames(count, min(count, processor.num_shown), rng)
                shown = list(range(len(used)))
            turns, masks = draw_conversation(sample, used, shown, self.stage, rng)
            frames = len(used) if self.stage.cache else {name: x[used] for name, x in tensors.items()}
            items.append(processor.prepare(frames, turns, masks, shown_frames=shown))
            masked = [used[frame] for frame in items[-1]["mask_frames"]]
            if self.stage.cache:
                encodings.append({name: x[used if name == "patches" else masked] for name, x in tensors.items()})
        batch = dict(processor.collate(items).to(self.model.device))
        if encodings:
            joined = {name: torch.cat([self.on_device(item[name]) for item in encodings]) for name in encodings[0]}
            features = tuple(joined[level] for level in LEVELS)
            batch["encoding"] = ClipEncoding(
                joined["patches"], joined.get("heat_patches"), features, joined.get("motion")
            )
        output = self.model(**batch)
        return {"loss": output.loss, **output.losses}
