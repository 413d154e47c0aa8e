"""The folder of one evaluation: its configuration, a record per finished video, and what is made of them all."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from event_sama.dataset_scripts.sources.files import inside
from event_sama.evaluation.folders import ANNOTATIONS
from event_sama.evaluation.grounded import caption
from event_sama.evaluation.scoring import Item
from event_sama.processing.outputs import write_json
from event_sama.processing.versions import check_version

VERSION = 1
HEADER = {"format": "event-sama-evaluation", "version": VERSION}
CONFIGURATION, RECORDS, RESULTS = "configuration.json", "videos", "results.json"
ANSWERS, ARCHIVE, SWEEP = "answers.json", "submission.zip", "sweep.json"
INCIDENTAL = ("path", "_name_or_path", "transformers_version")  # digests say whether the content is the same


def claim(out: Path, configuration: dict[str, Any]) -> None:
    """Start an evaluation in `out`, or make sure that the one already there is the same."""
    if not (out / CONFIGURATION).exists():
        if taken := [name for name in (ANNOTATIONS, RECORDS, RESULTS, ANSWERS, ARCHIVE) if (out / name).exists()]:
            raise FileExistsError(f"{out / taken[0]} is not from an evaluation of ours: name another folder")
        write_json(out / CONFIGURATION, {**HEADER, **configuration})
        return
    stored = json.loads((out / CONFIGURATION).read_bytes())
    if not isinstance(stored, dict) or stored.get("format") != HEADER["format"]:
        raise FileExistsError(f"{out / CONFIGURATION} is not from an evaluation of ours: name another folder")
    check_version(out, stored["version"], VERSION)
    if differences := list(_differences(stored, json.loads(json.dumps({**HEADER, **configuration})))):
        raise ValueError(f"{out} holds another evaluation ({'; '.join(differences[:3])}): name another folder")


def _differences(before: Any, now: Any, name: str = "") -> Iterator[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        for key in before | now:
            if key not in INCIDENTAL:
                yield from _differences(before.get(key), now.get(key), f"{name}.{key}".lstrip("."))
    elif before != now:
        yield f"{name} was {before!s:.20}, and is now {now!s:.20}"


def record_path(out: Path, video: str) -> Path:
    return out / RECORDS / inside(f"{video}.json")


def read_record(out: Path, video: str) -> dict[str, Any]:
    return json.loads(record_path(out, video).read_bytes())


def is_finished(out: Path, video: str) -> bool:
    """A video's record is written after its masks. One with a failure is tried again."""
    return record_path(out, video).exists() and not any("error" in item for item in read_record(out, video)["items"])


def caption_sets(items: Sequence[Item]) -> dict[str, Any]:
    """By category and then by video, the `references` and `answers` in the form that the COCO caption scorers take."""
    sets: dict[str, Any] = {}
    for item in items:
        if "question" in item:
            videos = sets.setdefault(item["category"] or "dialogue", {})
            texts = videos.setdefault(item["video"], {"references": {}, "answers": {}})
            texts["references"][item["id"]] = [caption(item["reference"])]
            texts["answers"][item["id"]] = [caption(item["answer"] or "")]
    return sets
