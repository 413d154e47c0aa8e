"""Frames to events."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from event_sama.dataset_scripts.sensor import Sensor, SensorSettings
from event_sama.processing.stream import EventStream

SENSOR_FPS = 240


def upsample(frames: Iterable[tuple[int, NDArray[np.uint8]]]) -> Iterator[tuple[int, NDArray[np.float32]]]:
    """(t_us, BGR) frames to (t_us, grey in 0..1) at about 240 fps: both neighbours warped by DIS flow, cross-faded."""
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    previous = None
    for t_us, frame in frames:
        grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
        image = grey * np.float32(1 / 255)
        if previous is None:
            grid = np.dstack(np.meshgrid(*(np.arange(n, dtype=np.float32) for n in grey.shape[::-1])))
        else:
            start_us, grey0, image0 = previous
            steps = round((t_us - start_us) * SENSOR_FPS / 1e6)
            if steps > 1:
                forward, backward = dis.calc(grey0, grey, None), dis.calc(grey, grey0, None)
            for k in range(1, steps):
                a = k / steps
                early = cv2.remap(image0, cv2.scaleAdd(forward, -a, grid), None, 1, borderMode=cv2.BORDER_REPLICATE)
                late = cv2.remap(image, cv2.scaleAdd(backward, a - 1, grid), None, 1, borderMode=cv2.BORDER_REPLICATE)
                yield start_us + (t_us - start_us) * k // steps, cv2.addWeighted(early, 1 - a, late, a, 0)
        yield t_us, image
        previous = t_us, grey, image


def simulate_frames(
    frames: Iterable[tuple[int, NDArray[np.uint8]]], recipe: str | SensorSettings = "sensor", seed: int = 0
) -> Iterator[EventStream]:
    """Events from (t_us, BGR) frames, piece by piece."""
    sensor = None
    for t_us, grey in upsample(frames):
        sensor = sensor or Sensor(grey.shape[1], grey.shape[0], None if isinstance(recipe, str) else recipe, seed)
        yield sensor.step(grey, t_us)
