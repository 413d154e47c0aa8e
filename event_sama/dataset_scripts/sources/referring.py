"""Referring video sets that list their expressions in a meta_expressions file."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from event_sama.dataset_scripts.schema import Media, expression_turn
from event_sama.dataset_scripts.sources.files import inside
from event_sama.dataset_scripts.sources.scan import Item, Scan
from event_sama.dataset_scripts.sources.tracks import Tracks

MEVIS_META = ("meta_expressions.json", "meta_expressions_v2.json")

# From an expression's id and record to the masks of its objects, by key; None if they are withheld.
Masks = Callable[[str, dict[str, Any]], dict[str, Sequence[Any]] | None]


def _video(
    scan: Scan,
    split: str,
    name: str,
    media: Media,
    expressions: dict[str, Any],
    masks: Masks,
    category: Callable[[str, dict[str, Any]], str | None] = lambda *_: None,
) -> Item:
    tracks, turns = Tracks(len(media.frames)), []
    for id, record in expressions.items():
        with scan.item(f"{name}/{id}"):
            objects = masks(id, record)
            target = None if objects is None else [tracks.add(*entry) for entry in objects.items()]
            turns.append(expression_turn(inside(id), record["exp"], target, category(id, record)))
    return scan.sample(name, split, media, turns, tracks)


def _by_anno_id(mask_dict: dict[str, Any] | None) -> Masks:
    return lambda _, record: None if mask_dict is None else {str(id): mask_dict[str(id)] for id in record["anno_id"]}


def read_mevis(scan: Scan) -> Iterator[Item]:
    if any((scan.root / name).exists() for name in MEVIS_META):
        folders = {re.sub(r"\W", "_", scan.root.resolve().name): "."}
    else:
        folders = {folder.name: folder.name for folder in sorted(scan.root.iterdir())}
    for split, folder in folders.items():
        meta = [f"{folder}/{name}" for name in MEVIS_META]
        if not scan.wants(split, *meta):
            continue
        withheld = split in ("valid", "test") and not (scan.root / folder / "mask_dict.json").exists()
        masks = _by_anno_id(None if withheld else scan.load(f"{folder}/mask_dict.json"))
        for name, video in scan.load(*meta)["videos"].items():
            with scan.item(name):
                media = scan.frames(inside(folder, "JPEGImages", name), video["frames"], "mevis")
                yield _video(scan, split, name, media, video["expressions"], masks)
