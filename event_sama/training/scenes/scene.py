"""What a composite is, and the pieces that photographs and clips share."""

from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from event_sama.processing.stream import EventStream

SENSORS = [(848, 480), (848, 480), (848, 480), (640, 480), (640, 360), (346, 260)]  # width, height


@dataclass
class Thing:
    """An object in a scene: its class, its (T, H, W) masks and any sentences that its source has for it."""

    label: str
    masks: NDArray[np.bool_]
    sentences: list[str] = field(default_factory=list)

    def touches(self, other: "Thing") -> bool:
        near = cv2.dilate(other.masks[0].view(np.uint8), np.ones((7, 7), np.uint8)).view(bool)
        return (self.masks[0] & near).sum() > 0.02 * self.masks[0].sum()


@dataclass
class Scene:
    """Events, and at each of `times_us` the (T, H, W) grey picture in 0..1 that they came from."""

    events: EventStream
    times_us: list[int]
    grey: NDArray[np.float32]
    things: list[Thing]


def read_grey(path: Path) -> NDArray[np.uint8]:
    with Image.open(path) as image:
        return np.array(image.convert("L"))


def draw_panels(rng: np.random.Generator, count: int) -> tuple[int, list[int]]:
    """A sensor's height, and its width cut into `count` panels of roughly equal size."""
    width, height = SENSORS[rng.integers(len(SENSORS))]
    edges = (np.arange(1, count) + rng.uniform(-0.15, 0.15, count - 1)) * width / count
    return height, np.diff([0, *edges.astype(int), width]).tolist()


def widen(masks: NDArray[np.bool_], widths: list[int], panel: int) -> NDArray[np.bool_]:
    """(T, H, w) masks of one panel, placed in the whole scene."""
    return np.pad(masks, [(0, 0), (0, 0), (sum(widths[:panel]), sum(widths[panel + 1 :]))])


def framing(
    rng: np.random.Generator,
    box: tuple[int, int, int, int],
    scale: float,
    source: tuple[int, ...],
    width: int,
    height: int,
) -> NDArray[np.float64]:
    """A 2x3 map from a picture of shape `source` to a panel, perhaps mirrored, that shows `box` (x, y, w, h)."""
    offsets = []
    for start, extent, side, view in zip(box[:2], box[2:], source[1::-1], (width, height), strict=True):
        low, high = sorted([-start * scale, view - (start + extent) * scale])
        slack = view - side * scale
        offsets.append(np.clip(rng.uniform(low, high), min(slack, 0), max(slack, 0)))
    matrix = np.array([[scale, 0, offsets[0]], [0, scale, offsets[1]]])
    if rng.random() < 0.5:
        matrix[0] = [-scale, 0, width - 1 - offsets[0]]
    return matrix
