"""Scenes from real footage: stretches of clips, alone or side by side, so that only the text tells them apart."""

import os
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from event_sama.dataset_scripts.schema import Media, Sample, united_track
from event_sama.dataset_scripts.sources import Report, read_source
from event_sama.training.scenes.scene import (
    FRAME_US,
    Scene,
    Thing,
    draw_panels,
    film,
    framing,
    read_grey,
    side_by_side,
    union,
)
from event_sama.training.scenes.vocabulary import RIDDEN, labels_of

FRAMES = 16
SPANS = [0, 4, 12, FRAMES]  # one frame of each is labelled


class ClipScenes:
    """Draws scenes from one split in the MeViS layout."""

    def __init__(self, root: str | os.PathLike[str], keep: Callable[[str], bool]) -> None:
        self.root = Path(root)
        clips = read_source("mevis", root, report=Report())
        self.clips = [(media, sample) for media, sample in clips if keep(sample["id"]) and len(media.frames) >= FRAMES]

    def __call__(self, rng: np.random.Generator, recipe: str = "sensor") -> Scene:
        first, *rest = (self.clips[index] for index in rng.permutation(len(self.clips)))
        unlike = (clip for clip in rest if _subjects(clip[1]).isdisjoint(_subjects(first[1])))
        second = next(unlike, None) if rng.random() < 0.75 else None
        clips = [first] if second is None else [first, second][:: rng.choice([-1, 1])]
        height, widths = draw_panels(rng, len(clips))
        labelled = rng.integers(SPANS[:-1], SPANS[1:])
        panels = [self._panel(rng, clip, labelled, width, height) for clip, width in zip(clips, widths, strict=True)]
        frames = np.concatenate([pictures for pictures, _ in panels], axis=2)
        things = side_by_side([found for _, found in panels], widths)
        times_us = (labelled * FRAME_US).tolist()
        return Scene(film(frames, recipe, rng), times_us, frames[labelled] / np.float32(255), things)

    def _panel(
        self, rng: np.random.Generator, clip: tuple[Media, Sample], labelled: NDArray, width: int, height: int
    ) -> tuple[NDArray[np.uint8], list[Thing]]:
        media, sample = clip
        chosen = (rng.integers(len(media.frames) - FRAMES + 1) + np.arange(FRAMES))[:: rng.choice([-1, 1])]
        things = _things(sample, chosen[labelled])
        box, size = cv2.boundingRect(union(things).view(np.uint8)), (sample["height"], sample["width"])
        view = framing(rng, box, max(height / size[0], width / size[1]) * rng.uniform(1, 1.25), size, width, height)
        pictures = (read_grey(self.root / media.path / media.frames[index]) for index in chosen)
        frames = [cv2.warpAffine(grey, view, (width, height), borderMode=cv2.BORDER_REPLICATE) for grey in pictures]
        return np.stack(frames), [thing.warped(view, width, height) for thing in things]


def _things(sample: Sample, frames: NDArray) -> list[Thing]:
    """Each track that some expression names alone, with those expressions."""
    things: dict[int, Thing] = {}
    for turn in sample["turns"]:
        if len(target := turn["targets"][0]) == 1 and (text := turn["expression"]):
            if target[0] not in things:
                label = [*labels_of(text), "one"][0]
                things[target[0]] = Thing(label, united_track(sample, target)[frames], subject=True)
            things[target[0]].sentences.append(text)
    return list(things.values())


def _subjects(sample: Sample) -> set[str]:
    """The classes that a clip is about. A rider does not count, so that riders are set against other people."""
    named = {label for turn in sample["turns"] for label in labels_of(turn["expression"] or "")}
    return named & RIDDEN or named
