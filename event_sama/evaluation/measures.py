"""How well a mask, or a track of masks, agrees with the truth."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pycocotools import mask as coco

from event_sama.processing.masks import MaskTrack

PICKED_IOU = 0.25
OTHER_IOU = 0.1


def jf(prediction: ArrayLike, truth: ArrayLike) -> tuple[float, float]:
    """Region similarity J and boundary accuracy F of two (H, W) masks, each in 0..1, as DAVIS and MeViS define them.

    Any value but zero is foreground.
    """
    from event_sama.evaluation import bitmaps  # Numba is slow to import

    predicted, true = np.asarray(prediction), np.asarray(truth)
    if predicted.shape != true.shape or true.ndim != 2 or not true.size:
        raise ValueError(f"expected two (H, W) masks of one size, got shapes {predicted.shape} and {true.shape}")
    if predicted.dtype.kind not in "biuf" or true.dtype.kind not in "biuf":
        raise ValueError(f"expected masks of numbers or booleans, got {predicted.dtype} and {true.dtype}")
    return bitmaps.score(bitmaps.pack(predicted), bitmaps.pack(true), true.shape[1])


def track_jf(prediction: MaskTrack, truth: MaskTrack) -> NDArray[np.float64]:
    """J and F of every frame, (T, 2). Their means over T are the scores of an expression."""
    from event_sama.evaluation import bitmaps

    _check_shapes([prediction, truth])
    scores = np.empty((len(truth), 2))
    for frame, pair in enumerate(zip(prediction.counts, truth.counts, strict=True)):
        predicted, true = (bitmaps.pack_transposed(counts, truth.height, truth.width) for counts in pair)
        scores[frame] = bitmaps.score(predicted, true, truth.height)
    return scores


def areas(track: MaskTrack) -> NDArray[np.int64]:
    """The number of foreground pixels in each frame."""
    size = [track.height, track.width]
    return np.array([coco.area({"size": size, "counts": counts}) if counts else 0 for counts in track.counts], np.int64)


def unite(tracks: Sequence[MaskTrack], shape: tuple[int, int, int]) -> MaskTrack:
    """The union of any number of tracks of this (T, H, W) shape."""
    length, height, width = shape
    united = MaskTrack(height, width, [None] * length)
    _check_shapes([*tracks, united])
    for frame in range(length):
        if codes := [{"size": [height, width], "counts": t.counts[frame]} for t in tracks if t.counts[frame]]:
            united.counts[frame] = coco.merge(codes)["counts"].decode()
    return united


def track_iou(prediction: MaskTrack, truth: MaskTrack) -> float:
    """Intersection over union of two whole T×H×W volumes; 0 if both are empty."""
    union = areas(unite([prediction, truth], truth.shape)).sum()
    return float((areas(prediction).sum() + areas(truth).sum() - union) / union) if union else 0.0


def picked(prediction: MaskTrack, truth: MaskTrack, others: Iterable[MaskTrack]) -> bool:
    """Whether the track follows the named object (IoU of at least 0.25) and none of the others (each under 0.1)."""
    return track_iou(prediction, truth) >= PICKED_IOU and all(track_iou(prediction, o) < OTHER_IOU for o in others)


def _check_shapes(tracks: Sequence[MaskTrack]) -> None:
    if len({track.shape for track in tracks}) > 1:
        raise ValueError(f"expected tracks of one (T, H, W) shape, got {' and '.join(str(t.shape) for t in tracks)}")
