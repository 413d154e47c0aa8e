"""Trains the heat head alone. Both backbones are frozen, so each frame and each sentence passes them only once."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from event_sama.dataset_scripts.schema import united_track
from event_sama.modeling_event_sama.grounding import heat_loss
from event_sama.modeling_event_sama.losses import resize_masks
from event_sama.training.examples import Example
from event_sama.training.objectives.base import Objective

MASK_SIZE = torch.Size([256, 256])
REMEMBERED_SENTENCES = 50_000


class HeatObjective(Objective):
    @cached_property
    def sentences(self) -> dict[str, Tensor]:
        return {}

    def prepared_by(self) -> list[str]:
        return ["renderer", "stem", "vision_tower"]

    def prepare(self, example: Example) -> Example:
        pictures, polarity_frames = self.pictures(example), self.on_device(example.tensors["polarity_frames"])
        patches = self.model.encode_vision(pictures, polarity_frames, to_the_end=False).heat_patches
        if patches is None:
            raise ValueError("the heat objective needs a model with a heat_head")
        return example._replace(tensors={"heat_patches": patches.half().cpu()})

    def losses(self, examples: list[Example], rng: np.random.Generator) -> dict[str, Tensor]:
        _, heat, truth = self.draw(examples, rng)
        return {"loss": heat_loss(heat.flatten(0, 1)[:, None], truth.flatten(0, 1))}

    def draw(self, examples: list[Example], rng: np.random.Generator) -> tuple[list[int], Tensor, Tensor]:
        """Per example, a frame, and the heat and true masks of some expressions on it: (B, turns, h, w) each."""
        frames, patches, sentences, masks = [], [], [], []
        for sample, tensors in examples:
            turns = [turn for turn in sample["turns"] if turn["expression"] and turn["targets"]]
            if not turns:
                raise ValueError(f"{sample['source']} sample {sample['id']} has no expression with masks")
            frames.append(int(rng.integers(len(sample["frame_names"]))))
            patches.append(tensors["heat_patches"][frames[-1]])
            drawn = [turns[index] for index in rng.integers(len(turns), size=self.stage.turns)]
            sentences += [turn["expression"] for turn in drawn]
            truth = np.stack([united_track(sample, turn["targets"][0])[frames[-1]] for turn in drawn])
            masks.append(resize_masks(torch.from_numpy(truth), MASK_SIZE))
        head, shape = self.part("heat_head"), (len(examples), self.stage.turns)
        encoded = head.encode_frames(self.on_device(torch.stack(patches)))
        heat = head(encoded.repeat_interleave(shape[1], dim=0), head.encode_text(*self.states(sentences)))
        return frames, heat[:, 0].unflatten(0, shape), torch.stack(masks).to(heat.device)

    def states(self, sentences: list[str]) -> tuple[Tensor, Tensor]:
        """The language model's (N, layers, L, D) states of the sentences' own words, and their mask."""
        if len(self.sentences) > REMEMBERED_SENTENCES:
            self.sentences.clear()
        if new := sorted(set(sentences) - self.sentences.keys()):
            encoded = self.processor.encode_expressions(new)
            with torch.no_grad():
                computed = self.model.expression_states(encoded["expression_ids"].to(self.model.device)).cpu()
            for sentence, states, mask in zip(new, computed, encoded["expression_mask"], strict=True):
                self.sentences[sentence] = states.transpose(0, 1)[mask.bool()]
        words = [self.sentences[sentence] for sentence in sentences]
        mask = pad_sequence([torch.ones(len(states)) for states in words], batch_first=True)
        return self.on_device(pad_sequence(words, batch_first=True).transpose(1, 2)), self.on_device(mask)
