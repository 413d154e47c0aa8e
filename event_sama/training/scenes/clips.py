"""Scenes from real footage: stretches of clips, alone or side by side, so that only the text tells them apart."""

import os
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from event_sama.dataset_scripts.schema import Media, Sample, united_track
from event_sama.dataset_scripts.sensor import SensorSettings
from event_sama.dataset_scripts.simulation import simulate_frames
from event_sama.dataset_scripts.sources import Report, read_source
from event_sama.processing.stream import EventStream
from event_sama.training.scenes.scene import Scene, Thing, draw_panels, framing, read_grey, widen
from event_sama.training.scenes.vocabulary import RIDDEN, labels_of

FRAMES = 16
LABELLED = [0, 5, 10, 15]
FRAME_US = 41_667


class ClipScenes:
    """Draws scenes from one split in the MeViS layout."""

    def __init__(self, root: str | os.PathLike[str], keep: Callable[[str], bool]) -> None:
        self.root = Path(root)
        clips = read_source("mevis", root, report=Report())
        self.clips = [(media, sample) for media, sample in clips if keep(sample["id"]) and len(media.frames) >= FRAMES]

    def __call__(self, rng: np.random.Generator) -> Scene:
        first, *rest = (self.clips[index] for index in rng.permutation(len(self.clips)))
        unlike = (clip for clip in rest if _subjects(clip[1]).isdisjoint(_subjects(first[1])))
        second = next(unlike, None) if rng.random() < 0.85 else None
        clips = [first] if second is None else [first, second][:: rng.choice([-1, 1])]
        height, widths = draw_panels(rng, len(clips))
        panels = [self._panel(rng, clip, width, height) for clip, width in zip(clips, widths, strict=True)]
        frames = np.concatenate([pictures for pictures, _ in panels], axis=2)
        timed = ((index * FRAME_US, cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR)) for index, frame in enumerate(frames))
        pieces = simulate_frames(timed, SensorSettings.random(rng), int(rng.integers(2**31)))
        things = [
            Thing(thing.label, widen(thing.masks, widths, index), thing.sentences)
            for index, (_, found) in enumerate(panels)
            for thing in found
        ]
        events = EventStream.concatenate(pieces, sum(widths), height)
        return Scene(events, [index * FRAME_US for index in LABELLED], frames[LABELLED] / np.float32(255), things)

    def _panel(
        self, rng: np.random.Generator, clip: tuple[Media, Sample], width: int, height: int
    ) -> tuple[NDArray[np.uint8], list[Thing]]:
        media, sample = clip
        chosen = (rng.integers(len(media.frames) - FRAMES + 1) + np.arange(FRAMES))[:: rng.choice([-1, 1])]
        things = _things(sample, chosen[LABELLED])
        box = cv2.boundingRect(np.concatenate([thing.masks for thing in things]).any(axis=0).view(np.uint8))
        size = sample["height"], sample["width"]
        view = framing(rng, box, max(height / size[0], width / size[1]) * rng.uniform(1, 1.25), size, width, height)

        def show(picture: NDArray) -> NDArray:
            return cv2.warpAffine(picture, view, (width, height), borderMode=cv2.BORDER_REPLICATE)

        for thing in things:
            thing.masks = np.stack([show(mask * np.uint8(255)) > 127 for mask in thing.masks])
        files = (self.root / media.path / media.frames[index] for index in chosen)
        return np.stack([show(read_grey(file)) for file in files]), things


def _things(sample: Sample, frames: NDArray) -> list[Thing]:
    """Each track that some expression names alone, with those expressions."""
    things: dict[int, Thing] = {}
    for turn in sample["turns"]:
        if len(target := turn["targets"][0]) == 1 and (text := turn["expression"]):
            if target[0] not in things:
                things[target[0]] = Thing([*labels_of(text), "one"][0], united_track(sample, target)[frames])
            things[target[0]].sentences.append(text)
    return list(things.values())


def _subjects(sample: Sample) -> set[str]:
    """The classes that a clip is about. A rider does not count, so that riders are set against other people."""
    named = {label for turn in sample["turns"] for label in labels_of(turn["expression"] or "")}
    return named & RIDDEN or named
