"""From a sample's annotations to one training conversation."""

import numpy as np
from numpy.typing import NDArray

from event_sama.dataset_scripts.schema import Sample, target_tracks, united_track
from event_sama.processing.prompts import Region, Turn
from event_sama.training.recipe import Stage

REQUESTS = [
    "Please segment {}.",
    "Please segment {}.",
    "Segment {}.",
    "segment {}",
    "Can you segment {}?",
    "Please segment {} in this video.",
    "Find {}.",
    "Show me {}.",
]
LONG_REQUEST = "Please segment the object that fits this description: {}"


def draw_conversation(
    sample: Sample, used: list[int], shown: list[int], stage: Stage, rng: np.random.Generator
) -> tuple[list[Turn], NDArray[np.bool_] | None]:
    """The turns, and the (its [SEG] tokens, shown frames, H, W) true masks if there are any.

    A dialogue is taken whole. Of turns that stand alone, `stage.turns` are drawn with replacement.

    Args:
        used: The frames of the sample that the model is given.
        shown: The positions among them of those that the language model sees.
    """
    alone = [turn for turn in sample["turns"] if turn["expression"] or turn["category"] == "description"]
    chosen = [turn for turn in sample["turns"] if turn not in alone] if len(alone) < len(sample["turns"]) else []
    if not chosen or (alone and rng.random() < 0.5):
        chosen = [alone[index] for index in rng.integers(len(alone), size=stage.turns)]
    frames = [used[position] for position in shown]
    turns, masks = [], []
    for turn in chosen:
        masks += [track[frames] for track in target_tracks(sample, turn)]
        if expression := turn["expression"]:
            if not turn["targets"]:
                raise ValueError(
                    f"{sample['source']} withholds the masks of {sample['split']}: it cannot be trained on"
                )
            answer = stage.answers[rng.integers(len(stage.answers))]
            turns.append(Turn(_request(expression, turn["category"], rng), answer, expression))
        else:
            regions = [_region(united_track(sample, [track])[frames], shown, rng) for track in turn["regions"]]
            turns.append(Turn(turn["question"] or "", turn["answer"], regions=regions))
    return turns, np.stack(masks) if masks else None


def _request(expression: str, category: str | None, rng: np.random.Generator) -> str:
    if category == "long":
        return LONG_REQUEST.format(expression)
    if "?" in expression:
        return expression
    return REQUESTS[rng.integers(len(REQUESTS))].format(expression.replace(".", "").strip().lower())


def _region(masks: NDArray[np.bool_], shown: list[int], rng: np.random.Generator) -> Region:
    """The object on one of the shown frames in which it is visible."""
    visible = np.flatnonzero(masks.any(axis=(1, 2)))
    index = rng.choice(visible) if len(visible) else 0
    return Region(masks[index], shown[index])
