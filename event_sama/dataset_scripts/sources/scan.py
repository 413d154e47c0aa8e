"""What every reader shares: the user's options, the record of what was left out, and the making of samples."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, NamedTuple

from event_sama.dataset_scripts.schema import Media, Sample, Turn
from event_sama.dataset_scripts.sources.files import first_existing, inside, load
from event_sama.dataset_scripts.sources.origins import ORIGINS
from event_sama.dataset_scripts.sources.tracks import Tracks

Item = tuple[Media, Sample]
MALFORMED = (ArithmeticError, AttributeError, LookupError, OSError, TypeError, ValueError)


class Note(NamedTuple):
    """An item that is "broken" and left out, "excluded" by the corpus's definition, or kept with a "warning"."""

    level: Literal["broken", "excluded", "warning"]
    item: str
    reason: str


@dataclass
class Report:
    """Everything that a reader left out or found odd, by name."""

    notes: list[Note] = field(default_factory=list)

    def counts(self) -> Counter[str]:
        return Counter(note.level for note in self.notes)


def explain(error: Exception) -> str:
    return f"{error} is missing from the annotations" if isinstance(error, KeyError) else str(error)


def frame_number(name: str) -> int | None:
    """The number that ends a frame's name."""
    match = re.search(r"(\d+)(\.[A-Za-z]+)?$", name)
    return int(match[1]) if match else None


@dataclass
class Scan:
    """One pass over one source."""

    source: str
    root: Path
    media_root: Path
    splits: Sequence[str] | None
    fps: float | None
    report: Report
    found_splits: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        if self.fps is not None and not 0 < self.fps < math.inf:
            raise ValueError(f"the frame rate must be a positive number, not {self.fps}")

    def wants(self, split: str, *annotations: str) -> bool:
        """Whether the user asked for a split, and one of the files that would hold it is there."""
        if annotations and not any((self.root / path).exists() for path in annotations):
            return False
        self.found_splits.add(split)
        return self.splits is None or split in self.splits

    def load(self, *alternatives: str) -> Any:
        return load(self.root / first_existing(self.root, alternatives))

    def locate(self, *alternatives: str) -> str:
        """The path of media that lies in one of several places."""
        return first_existing(self.media_root, alternatives)

    def note(self, level: Literal["broken", "excluded", "warning"], item: object, reason: str) -> None:
        self.report.notes.append(Note(level, str(item), reason))

    @contextmanager
    def item(self, name: object) -> Iterator[None]:
        """If the block meets a malformed annotation, report the item as broken and go on."""
        try:
            yield
        except MALFORMED as error:
            self.note("broken", name, explain(error))

    def frames(self, folder: str, names: Sequence[str], origin: str, video_fps: float | None = None) -> Media:
        """A folder of JPEGs in the listed order. `video_fps` is the measured rate of the video that they came from."""
        files = tuple(
            inside(name if name.lower().endswith((".jpg", ".jpeg", ".png")) else f"{name}.jpg") for name in names
        )
        if not files:
            raise ValueError("no frames are listed")
        numbers = [number for name in files if (number := frame_number(name)) is not None]
        ascending = all(a < b for a, b in pairwise(numbers))
        if not ascending:
            self.note("warning", folder, "the frames are not listed in ascending order; the listed order is kept")

        settings = ORIGINS[origin]
        fps = self.fps or (video_fps / (settings.step or 1) if video_fps else settings.fps)
        assert fps is not None
        positions: Sequence[float] = range(len(files))
        if settings.step and not self.fps and ascending and len(numbers) == len(files):
            positions = [(number - numbers[0]) / settings.step for number in numbers]
        times_us = tuple(round(position * 1e6 / fps) for position in positions)
        if self.fps:
            return Media(inside(folder), "frames", origin, files, times_us, fps, "given")
        return Media(inside(folder), "frames", origin, files, times_us, fps, "measured" if video_fps else "assumed")

    def sample(
        self,
        id: object,
        split: str,
        media: Media,
        turns: list[Turn],
        tracks: Tracks | None = None,
        frame_indices: Sequence[int] | None = None,
    ) -> Item:
        """A sample on every listed frame of a folder, on an image, or on `frame_indices` of a video or recording."""
        if not turns:
            raise ValueError("no usable expression or question is left")
        if frame_indices is None:
            names = [file.rpartition(".")[0] for file in media.frames] if media.kind != "image" else ["00000"]
            frame_indices = range(len(names))
        else:
            names = [f"{index:05d}" for index in frame_indices]
        tracks = tracks or Tracks(len(names))
        for warning in sorted(tracks.warnings):
            self.note("warning", id, warning)
        height, width = tracks.size or (0, 0)
        return media, Sample(
            id=inside(str(id)),  # predictions are written under it
            source=self.source,
            split=split,
            media=media.path,
            kind=media.kind,
            height=height,
            width=width,
            frame_names=names,
            frame_indices=list(frame_indices),
            frame_times_us=[],
            tracks=tracks.tracks,
            turns=turns,
            annotated_height=height,
            annotated_width=width,
            annotated_tracks=None,
        )
