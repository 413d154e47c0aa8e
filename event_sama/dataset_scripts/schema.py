"""The one form that every source takes: media, the samples that annotate it, and their turns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

import cv2
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pycocotools import mask as coco

from event_sama.processing.masks import MaskTrack, decode_mask, encode_mask
from event_sama.processing.prompts import REGION, SEG

UNANNOTATED_FRAMES = 32

Kind = Literal["frames", "video", "image", "recording"]
Size = tuple[int, int]  # height, width
Track = list[str | None]  # per frame: a compressed COCO run-length code, or None where the object is absent


@dataclass(frozen=True)
class Media:
    """One clip, image or recording. Many samples may share it, and it is converted once.

    Attributes:
        path: The file, or the folder of frames, relative to the media root and with forward slashes.
        origin: The footage it belongs to, a key of `sources.ORIGINS`. Empty for a recording.
        frames: For a folder, its listed file names in order. The folder may hold others.
        times_us: The true time of each listed frame, from 0. A video file carries its own.
        fps: The usual rate of the listed frames.
        fps_basis: Whether that rate is "measured", "assumed" or "given" by the user.
    """

    path: str
    kind: Kind
    origin: str = ""
    frames: tuple[str, ...] = ()
    times_us: tuple[int, ...] = ()
    fps: float | None = None
    fps_basis: Literal["measured", "assumed", "given"] | None = None


class Turn(TypedDict):
    """A referring `expression`, which stands alone, or a `question` and its `answer`, which follow the turns before.

    `targets` has, for each [SEG] of the answer, the tracks to unite. An expression has one such list, empty if nothing
    matches it, or none at all if the benchmark withholds its masks. `regions` has a track per <mask> of the question.
    """

    id: str
    expression: str | None
    question: str | None
    answer: str | None
    targets: list[list[int]]
    regions: list[int]
    category: str | None


class Sample(TypedDict):
    """One row of a corpus. The three `frame_` lists and every track have one entry per annotated frame.

    `frame_indices` count the media's frames. `tracks` lie on a grid of `height` by `width`, which is the events' once
    the sample has been through `place`. The `annotated_` fields keep the benchmark's own grid, for scoring;
    `annotated_tracks` is None where that grid is the same.
    """

    id: str
    source: str
    split: str
    media: str
    kind: Kind
    height: int
    width: int
    frame_names: list[str]
    frame_indices: list[int]
    frame_times_us: list[int]
    tracks: list[Track]
    turns: list[Turn]
    annotated_height: int
    annotated_width: int
    annotated_tracks: list[Track] | None


_TRACKS = pa.list_(pa.list_(pa.string()))
_TURN = pa.struct(
    {
        **dict.fromkeys(["id", "expression", "question", "answer"], pa.string()),
        "targets": pa.list_(pa.list_(pa.int32())),
        "regions": pa.list_(pa.int32()),
        "category": pa.string(),
    }
)
ARROW_SCHEMA = pa.schema(
    {
        **dict.fromkeys(["id", "source", "split", "media", "kind"], pa.string()),
        **dict.fromkeys(["height", "width"], pa.int32()),
        "frame_names": pa.list_(pa.string()),
        "frame_indices": pa.list_(pa.int32()),
        "frame_times_us": pa.list_(pa.int64()),
        "tracks": _TRACKS,
        "turns": pa.list_(_TURN),
        **dict.fromkeys(["annotated_height", "annotated_width"], pa.int32()),
        "annotated_tracks": _TRACKS,
    }
)


def expression_turn(id: object, expression: str, tracks: list[int] | None, category: str | None = None) -> Turn:
    """A turn that asks for the union of `tracks`; None means that the masks are withheld."""
    if not expression.strip():
        raise ValueError("the expression is empty")
    targets = [] if tracks is None else [tracks]
    return Turn(
        id=str(id), expression=expression, question=None, answer=None, targets=targets, regions=[], category=category
    )


def dialogue_turn(
    id: object,
    question: str,
    answer: str,
    targets: Sequence[list[int]] = (),
    regions: Sequence[int] = (),
    category: str | None = None,
) -> Turn:
    for text, marker, masks in (question, REGION, regions), (answer, SEG, targets):
        if text.count(marker) != len(masks):
            raise ValueError(f"{text.count(marker)} {marker} in the text, but {len(masks)} masks")
    return Turn(
        id=str(id),
        expression=None,
        question=question,
        answer=answer,
        targets=list(targets),
        regions=list(regions),
        category=category,
    )


def united_track(sample: Sample, tracks: Iterable[int], annotated: bool = False) -> MaskTrack:
    """The union of some of a sample's tracks, on the events' grid or, with `annotated`, on the benchmark's."""
    size, stored = (sample["height"], sample["width"]), sample["tracks"]
    if annotated:
        size, stored = (sample["annotated_height"], sample["annotated_width"]), sample["annotated_tracks"] or stored
    chosen = [stored[index] for index in tracks]
    frames = range(len(sample["frame_names"]))
    return MaskTrack(*size, [unite([track[frame] for track in chosen], size) for frame in frames])


def target_tracks(sample: Sample, turn: Turn, annotated: bool = False) -> list[MaskTrack]:
    """The truth for each [SEG] of a turn."""
    return [united_track(sample, target, annotated) for target in turn["targets"]]


def place(sample: Sample, media_times_us: Sequence[int], frame_size: Size, event_size: Size) -> Sample:
    """Put a sample of RGB media on the clock and the pixel grid of its events.

    Args:
        media_times_us: When each frame of the media falls in the events. An image has one.
        frame_size: The size of the decoded frames, which the events cover from edge to edge.
        event_size: The size of the events' grid.

    Raises:
        ValueError: If the masks are damaged or cannot belong to this media.
    """
    count = len(media_times_us)
    indices, names = sample["frame_indices"], sample["frame_names"]
    if not indices:  # a video that is talked about as a whole: the middles of equal spans stand for it
        spans = min(count, UNANNOTATED_FRAMES)
        indices = [(2 * span + 1) * count // (2 * spans) for span in range(spans)]
        names = [f"{index:05d}" for index in indices]
    if not indices or max(indices) >= count:
        raise ValueError(f"frame {max(indices, default=0)} is annotated, but {sample['media']} has {count} frames")

    size = (sample["height"], sample["width"]) if sample["height"] else frame_size
    if size != frame_size and size == frame_size[::-1]:
        raise ValueError(f"the masks are {size[1]}x{size[0]} and the frames {size[0]}x{size[1]}: one is rotated")
    for track in sample["tracks"]:
        for counts in filter(None, track):
            run_lengths(counts, size)
    return {
        **sample,
        "height": event_size[0],
        "width": event_size[1],
        "frame_names": names,
        "frame_indices": indices,
        "frame_times_us": [int(media_times_us[index]) for index in indices],
        "tracks": [[resize(counts, size, event_size) for counts in track] for track in sample["tracks"]],
        "annotated_height": size[0],
        "annotated_width": size[1],
        "annotated_tracks": None if size == event_size else sample["tracks"],
    }


def resize(counts: str | None, size: Size, new_size: Size) -> str | None:
    """A coded mask on another grid; each new pixel takes the value under its centre."""
    if counts is None or size == new_size:
        return counts
    run_lengths(counts, size)
    columns = decode_mask(counts, *size).T.view(np.uint8)  # codes run column by column, so transposing spares copies
    return encode_mask(cv2.resize(columns, new_size, interpolation=cv2.INTER_NEAREST_EXACT).T)


def unite(masks: Iterable[str | None], size: Size) -> str | None:
    """The union of coded masks, without decoding them to pixels."""
    present = list(filter(None, masks))
    if len(present) < 2:
        return present[0] if present else None
    for counts in present:
        run_lengths(counts, size)
    return coco.merge([{"size": size, "counts": counts} for counts in present])["counts"].decode()


def run_lengths(counts: str, size: Size) -> NDArray[np.int64]:
    """The runs of a coded mask, column by column, background first.

    Also the check before pycocotools sees a code: if the runs fall short, it returns stray memory or never returns.
    """
    groups = np.frombuffer(counts.encode(), np.uint8).astype(np.int64) - 48
    ends = np.flatnonzero(groups < 32)  # five bits a character, low first; the sixth says that more follow
    if len(ends) and ends[-1] == len(groups) - 1 and 0 <= groups.min() <= groups.max() < 64:
        starts = np.concatenate([[0], ends[:-1] + 1])
        digits = groups & 31
        digits[ends] -= 2 * (digits[ends] & 16)  # the last group carries the sign
        runs = np.add.reduceat(digits << 5 * (np.arange(len(groups)) - np.repeat(starts, ends - starts + 1)), starts)
        runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()  # each is stored less the run two before
        if runs.min() >= 0 and runs.sum() == size[0] * size[1]:
            return runs
    raise ValueError(f"a mask's run-length code is damaged: it does not cover {size[1]}x{size[0]} pixels")
