"""The corpus's definition: every source, where its files lie, and the reader that turns it into samples."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from event_sama.dataset_scripts.sources import coco, referring
from event_sama.dataset_scripts.sources.origins import ORIGINS, Origin
from event_sama.dataset_scripts.sources.scan import Item, Note, Report, Scan, explain

__all__ = ["ORIGINS", "SOURCES", "Note", "Origin", "Report", "Source", "read_source"]


@dataclass(frozen=True)
class Source:
    """A reader, the files it expects under the source's folder, and the published splits, the training one first."""

    read: Callable[[Scan], Iterator[Item]]
    layout: str
    splits: tuple[str, ...] = ("train",)
    in_paper_mix: bool = True


SOURCES = {
    "mevis": Source(
        referring.read_mevis,
        "[<split>/]{meta_expressions.json, mask_dict.json, JPEGImages/<video>/}",
        ("train", "valid_u", "valid"),
    ),
    "coco": Source(
        coco.read_coco,
        "instances.json and JPEGImages/, or annotations/instances_<split>.json and <split>/",
        in_paper_mix=False,
    ),
}


def read_source(
    name: str,
    root: str | os.PathLike[str],
    *,
    splits: Sequence[str] | None = None,
    fps: float | None = None,
    media_root: str | os.PathLike[str] | None = None,
    report: Report | None = None,
) -> Iterator[Item]:
    """Yield a source's samples one by one, each with its media. Samples of RGB media still need `schema.place`.

    Args:
        name: A key of `SOURCES`.
        root: The source's own folder.
        splits: The splits to read; by default all that are there.
        fps: The rate of the listed frames in every folder, in place of the source's usual one.
        media_root: Where media paths start, if not at `root`.
        report: Receives what is left out or odd. Without one, the counts are issued as a warning.

    Raises:
        ValueError: If the folder does not hold this source, or a whole annotation file cannot be read.
    """
    if name not in SOURCES:
        raise ValueError(f"unknown source {name!r}; the sources are {', '.join(SOURCES)}")
    scan = Scan(name, Path(root), Path(media_root or root), splits, fps, report or Report())
    for folder in scan.root, scan.media_root:
        if not folder.is_dir():
            raise NotADirectoryError(f"{folder} is not a folder")
    expected = f"{name} expects {SOURCES[name].layout}"
    try:
        yield from SOURCES[name].read(scan)
    except FileNotFoundError as error:
        raise FileNotFoundError(f"{error.filename} is missing; {expected}") from error
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"the annotations in {root} have another form ({explain(error)}); {expected}") from error
    if not scan.found_splits:
        raise ValueError(f"no annotations in {root}; {expected}")
    if missing := set(splits or ()) - scan.found_splits:
        raise ValueError(
            f"{root} has no split {', '.join(sorted(missing))}, only {', '.join(sorted(scan.found_splits))}"
        )
    if report is None and scan.report.notes:
        counts = ", ".join(f"{count} {level}" for level, count in scan.report.counts().items())
        warnings.warn(f"{name}: {counts}; the first: {scan.report.notes[0]}. Pass a Report for all.", stacklevel=2)
