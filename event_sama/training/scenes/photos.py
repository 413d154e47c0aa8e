"""Annotated photographs, as a store of subjects and backdrops."""

import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco

from event_sama.dataset_scripts.schema import Sample, united_track
from event_sama.dataset_scripts.sources import Report, read_source
from event_sama.training.scenes.scene import Thing, read_grey, union
from event_sama.training.scenes.vocabulary import RIDDEN, prominence

MIN_AREA = 0.008  # of its photograph, for an object to be a subject
MIN_HEAD = 24  # pixels wide


@dataclass
class Photo:
    """A grey picture in 0..1 with its things, each with one mask."""

    grey: NDArray[np.float32]
    things: list[Thing]

    @property
    def subjects(self) -> list[Thing]:
        return [thing for thing in self.things if thing.subject]

    def seen(self, view: NDArray, width: int, height: int) -> "Photo":
        """The photograph and its masks under a 2x3 map."""
        grey = cv2.GaussianBlur(self.grey, (0, 0), 0.4 / view[1, 1]) if view[1, 1] < 0.8 else self.grey
        grey = cv2.warpAffine(grey, view, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        return Photo(grey.clip(0, 1), [thing.warped(view, width, height) for thing in self.things])

    def box(self) -> tuple[int, int, int, int]:
        """Of the subjects, as x, y, width and height."""
        return cv2.boundingRect(union(self.subjects).view(np.uint8))


class Photos:
    """A folder in COCO's layout. Subjects are drawn by class, so that rare classes are seen."""

    def __init__(self, root: str | os.PathLike[str], keep: Callable[[str], bool]) -> None:
        self.root = Path(root)
        self.samples = [sample for _, sample in read_source("coco", root, report=Report()) if keep(sample["id"])]
        self.subjects: dict[str, list[tuple[Sample, int, float]]] = defaultdict(list)
        for sample in self.samples:
            size = [sample["height"], sample["width"]]
            for place, (index, label) in enumerate(_labels(sample).items()):
                counts = sample["tracks"][index][0]
                area = coco.area({"size": size, "counts": counts}) / np.prod(size) if counts else 0
                if area > MIN_AREA:  # large objects have more detail to show
                    self.subjects[label].append((sample, place, min(area, 0.1) ** 0.5))
        if not self.subjects:
            raise ValueError(f"{root} has no photograph with an object of some size")
        weights = np.array([prominence(label) * len(found) ** 0.5 for label, found in self.subjects.items()])
        self.shares = weights / weights.sum()

    def draw_label(self, rng: np.random.Generator) -> str:
        return str(rng.choice(list(self.subjects), p=self.shares))

    def draw_any(self, rng: np.random.Generator) -> Photo:
        return self._load(self.samples[rng.integers(len(self.samples))])

    def draw(self, rng: np.random.Generator, label: str) -> Photo:
        """A photograph whose subjects are an object of a class, with its rider or what it rides: they move as one."""
        found = self.subjects[label]
        weights = np.array([weight for *_, weight in found])
        sample, place, _ = found[rng.choice(len(found), p=weights / weights.sum())]
        photo = self._load(sample)
        subject = photo.things[place]
        partners = RIDDEN | {"face"} if label == "person" else {"person"} if label in RIDDEN else set()
        for thing in photo.things:
            thing.subject = thing is subject or (thing.label in partners and thing.touches(subject))
        return photo

    def draw_whole(self, rng: np.random.Generator, label: str) -> Photo:
        """As `draw`, preferring subjects that are compact and not cut by the frame, and so look right elsewhere."""
        for _ in range(3):
            photo = self.draw(rng, label)
            mask, (*_, width, height) = union(photo.subjects), photo.box()
            if mask.sum() > 0.3 * width * height and mask.sum() - mask[2:-2, 2:-2].sum() < 0.5 * (width + height):
                break
        return photo

    @cached_property
    def faces(self) -> list[Sample]:
        """The photographs that have one."""
        people = {sample["id"]: sample for sample, *_ in self.subjects.get("person", [])}
        return [sample for sample in people.values() if _things(sample)[-1].label == "face"]

    def draw_face(self, rng: np.random.Generator) -> Photo:
        photo = self._load(self.faces[rng.integers(len(self.faces))])
        photo.things[-1].subject = True
        return photo

    def _load(self, sample: Sample) -> Photo:
        return Photo(np.divide(read_grey(self.root / sample["media"]), 255, dtype=np.float32), _things(sample))


def _things(sample: Sample) -> list[Thing]:
    things = [Thing(label, united_track(sample, [index])[:]) for index, label in _labels(sample).items()]
    heads = [head_of(thing.masks[0]) for thing in things if thing.label == "person"]
    return things + [Thing("face", head[None]) for head in heads if head is not None]


def _labels(sample: Sample) -> dict[int, str]:
    return {index: turn["expression"] or "" for turn in sample["turns"] for index in turn["targets"][0]}


def head_of(person: NDArray[np.bool_]) -> NDArray[np.bool_] | None:
    """What lies above the neck of an upright person, if the outline shows one. COCO has no masks of faces."""
    top = int(person.any(axis=1).argmax())
    widths = person[top:].sum(axis=1)
    widest = np.maximum.accumulate(widths)
    rows = np.arange(len(widths))
    possible = (widest >= MIN_HEAD) & (rows > 0.9 * widest) & (rows < 1.5 * widest)
    if not possible.any():
        return None
    neck = int(np.where(possible, widths / widest, np.inf).argmin())
    head = person & (np.arange(len(person)) < top + neck)[:, None]
    round_enough = cv2.boundingRect(head[: top + neck].view(np.uint8))[2] < 1.3 * widest[neck]
    shoulders = widths[neck : neck + widest[neck]].max() > 1.25 * widest[neck]
    return head if round_enough and shoulders and widths[neck] < 0.95 * widest[neck] else None
