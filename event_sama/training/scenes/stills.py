"""Scenes from photographs: an object is cut out and given a motion of its own before a moving or still camera."""

import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco

from event_sama.dataset_scripts.schema import Sample, united_track
from event_sama.dataset_scripts.sensor import Sensor, SensorSettings
from event_sama.dataset_scripts.sources import Report, read_source
from event_sama.processing.stream import EventStream
from event_sama.training.scenes.scene import Scene, Thing, draw_panels, framing, read_grey, widen
from event_sama.training.scenes.vocabulary import RIDDEN, prominence

STEPS = 40
MIN_AREA = 0.008  # of its photograph, for an object to be a panel's subject

Motion = Callable[[int], NDArray[np.float64]]  # steps from the labelled moment to a 2x3 map


@dataclass
class Panel:
    background: NDArray[np.float32]
    cutout: NDArray[np.float32]  # (2, H, W): grey times opacity, and opacity
    camera: Motion
    subject: Motion
    things: list[Thing]

    def at(self, step: int) -> NDArray[np.float32]:
        size = self.background.shape[::-1]
        grey = cv2.warpAffine(self.background, self.camera(step), size, borderMode=cv2.BORDER_REFLECT)
        paint, opacity = (cv2.warpAffine(layer, self.subject(step), size) for layer in self.cutout)
        return np.clip(grey * (1 - opacity) + paint, 0, 1)


class StillScenes:
    """Draws scenes from a folder in COCO's layout. Subjects are drawn by class, so that rare classes are seen."""

    def __init__(self, root: str | os.PathLike[str], keep: Callable[[str], bool]) -> None:
        self.root = Path(root)
        self.samples = [sample for _, sample in read_source("coco", root, report=Report()) if keep(sample["id"])]
        self.subjects: dict[str, list[tuple[Sample, int, float]]] = defaultdict(list)
        for sample in self.samples:
            size = [sample["height"], sample["width"]]
            for index, label in _labels(sample).items():
                counts = sample["tracks"][index][0]
                area = coco.area({"size": size, "counts": counts}) / np.prod(size) if counts else 0
                if area > MIN_AREA:
                    self.subjects[label].append((sample, index, min(area, 0.1) ** 0.5))
        weights = np.array([prominence(label) * len(found) ** 0.5 for label, found in self.subjects.items()])
        self.shares = weights / weights.sum()

    def __call__(self, rng: np.random.Generator) -> Scene:
        height, widths = draw_panels(rng, rng.choice([1, 2, 3], p=[0.25, 0.6, 0.15]))
        speed = sum(widths) / 848 * np.exp(rng.uniform(np.log(1.5), np.log(6)))
        still_camera = rng.random() < 0.12
        panels = [self._panel(rng, width, height, speed, still_camera) for width in widths]
        now = int(np.clip(rng.integers(-4, STEPS + 3), 0, STEPS))  # the first and last moments are the hard ones
        step_us = int(rng.integers(4_000, 20_000))
        sensor = Sensor(sum(widths), height, SensorSettings.random(rng), int(rng.integers(2**31)))
        pieces = [
            sensor.step(np.hstack([p.at(step - now) for p in panels]), step * step_us) for step in range(STEPS + 1)
        ]
        things = [Thing(t.label, widen(t.masks, widths, i)) for i, panel in enumerate(panels) for t in panel.things]
        grey = np.hstack([panel.at(0) for panel in panels])[None]
        return Scene(EventStream.concatenate(pieces, sum(widths), height), [now * step_us], grey, things)

    def _panel(self, rng: np.random.Generator, width: int, height: int, speed: float, still_camera: bool) -> Panel:
        found = self.subjects[rng.choice(list(self.subjects), p=self.shares)]
        weights = np.array([weight for *_, weight in found])  # large objects have more detail to show
        sample, index, _ = found[rng.choice(len(found), p=weights / weights.sum())]
        image, things = self._load(sample)
        moving = _with_partners(things[index], list(things.values()))
        box = cv2.boundingRect(_union(moving).view(np.uint8))
        fit = min(width / box[2], height / box[3])
        wanted = fit * rng.uniform(0.25, 0.9)
        cover = max(width / image.shape[1], height / image.shape[0])
        whole = _union(moving).sum() > 0.3 * box[2] * box[3]
        pasted = (
            whole and wanted < cover and rng.random() < 0.6
        )  # elsewhere, the subject can be as small as in real footage
        scale = min(wanted, 2 * cover) if pasted or wanted > cover else min(cover, max(fit, 0.6 * cover))
        view = framing(rng, box, scale, image.shape, width, height)
        picture = _show(image, list(things.values()), view, width, height)
        opacity = cv2.GaussianBlur(_union(moving).astype(np.float32), (5, 5), 0)
        others = [thing for thing in things.values() if not any(thing is mover for mover in moving)]
        if pasted:
            background, others = self._backdrop(rng, width, height)
            for thing in others:
                thing.masks &= opacity < 0.5
        else:
            background = _fill_hole(picture, opacity)

        centre = view @ [box[0] + box[2] / 2, box[1] + box[3] / 2, 1]
        camera = _motion(rng, 0 if still_camera else speed * np.exp(rng.uniform(-1.2, 0.3)), centre, 0.4)
        rigid = not (still_camera or pasted) and rng.random() < 0.3
        subject = camera if rigid else _motion(rng, speed * np.exp(rng.uniform(-1.2, 0.3)), centre, 1.5)
        visible = moving if still_camera else moving + others
        cutout = np.stack([picture * opacity, opacity])
        return Panel(picture if rigid else background, cutout, camera, subject, [t for t in visible if t.masks.any()])

    def _backdrop(self, rng: np.random.Generator, width: int, height: int) -> tuple[NDArray[np.float32], list[Thing]]:
        """The emptiest of a few random views, with what is in it."""
        views = []
        for _ in range(4):
            image, things = self._load(self.samples[rng.integers(len(self.samples))])
            scale = max(width / image.shape[1], height / image.shape[0]) * rng.uniform(1, 1.4)
            corner = (int(rng.integers(image.shape[1])), int(rng.integers(image.shape[0])), 1, 1)
            view = framing(rng, corner, scale, image.shape, width, height)
            views.append((_show(image, list(things.values()), view, width, height), list(things.values())))
        return min(views, key=lambda view: sum(thing.masks.sum() for thing in view[1]))

    def _load(self, sample: Sample) -> tuple[NDArray, dict[int, Thing]]:
        things = {index: Thing(label, united_track(sample, [index])[:]) for index, label in _labels(sample).items()}
        return read_grey(self.root / sample["media"]) / np.float32(255), things


def _labels(sample: Sample) -> dict[int, str]:
    return {index: turn["expression"] or "" for turn in sample["turns"] for index in turn["targets"][0]}


def _union(things: list[Thing]) -> NDArray[np.bool_]:
    return np.logical_or.reduce([thing.masks[0] for thing in things])


def _with_partners(subject: Thing, things: list[Thing]) -> list[Thing]:
    """The subject with its rider, or with what it rides: they move as one."""
    partners = RIDDEN if subject.label == "person" else {"person"} if subject.label in RIDDEN else set()
    return [subject, *(thing for thing in things if thing.label in partners and thing.touches(subject))]


def _show(image: NDArray, things: list[Thing], view: NDArray, width: int, height: int) -> NDArray[np.float32]:
    """The image as the panel shows it. The things' masks are moved likewise, in place."""
    for thing in things:
        thing.masks = cv2.warpAffine(thing.masks[0] * np.uint8(255), view, (width, height))[None] > 127
    if view[1, 1] < 0.8:
        image = cv2.GaussianBlur(image, (0, 0), 0.4 / view[1, 1])
    return cv2.warpAffine(image, view, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE).clip(
        0, 1
    )


def _fill_hole(picture: NDArray[np.float32], opacity: NDArray[np.float32]) -> NDArray[np.float32]:
    """The picture with a smooth guess at what lies behind the cut-out."""
    small, hole = (cv2.resize(x, None, fx=0.125, fy=0.125, interpolation=cv2.INTER_AREA) for x in (picture, opacity))
    guess = cv2.inpaint((255 * small).astype(np.uint8), (hole > 0).view(np.uint8), 2, cv2.INPAINT_TELEA)
    return np.where(opacity > 0.5, cv2.resize(guess, picture.shape[::-1]) / np.float32(255), picture)


def _motion(rng: np.random.Generator, speed: float, centre: NDArray, bend: float) -> Motion:
    """A drift of about `speed` pixels a step with a sway, and some turning and stretching about `centre`."""
    angle = rng.normal(0, 0.7) + np.pi * rng.integers(2)
    drift = np.array([np.cos(angle), np.sin(angle)]) * rng.uniform(0.3, 1)
    sway, phase, pace = rng.normal(0, 0.5, 2), rng.uniform(0, 2 * np.pi, 2), rng.uniform(0.08, 0.35, 2)
    strain = rng.normal(0, 0.002 * bend, (2, 2))

    def at(step: int) -> NDArray[np.float64]:
        shift = speed * (drift * step + sway * (np.sin(pace * step + phase) - np.sin(phase)) / pace)
        linear = np.eye(2) + speed * strain * step
        return np.column_stack([linear, centre + shift - linear @ centre])

    return at
