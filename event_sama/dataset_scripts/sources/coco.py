"""Sets in COCO's own form, whose objects are named by their class or by a referring expression."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

from event_sama.dataset_scripts.schema import Media, expression_turn
from event_sama.dataset_scripts.sources.files import inside
from event_sama.dataset_scripts.sources.scan import Item, Scan
from event_sama.dataset_scripts.sources.tracks import Tracks


def grouped(records: Iterable[dict[str, Any]], key: str) -> dict[str, list[dict[str, Any]]]:
    """Records by the value of one field, as text, since files mix 7 and "7"."""
    groups = defaultdict(list)
    for record in records:
        groups[str(record[key])].append(record)
    return dict(groups)


def annotated(
    scan: Scan, media: Iterable[dict[str, Any]], annotations: Iterable[dict[str, Any]], key: str
) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
    """Each image or video with the annotations whose `key` is its id. What has no partner is reported."""
    groups = grouped(annotations, key)
    for record in media:
        if str(record["id"]) in groups:
            yield record, groups.pop(str(record["id"]))
        else:
            scan.note("excluded", record["id"], "has no annotations")
    for id in groups:
        scan.note("broken", id, f"annotations have this {key}, but it is not listed")


def read_coco(scan: Scan) -> Iterator[Item]:
    files = {"train": "instances.json"}
    if not (scan.root / "instances.json").exists():
        paths = sorted(scan.root.glob("annotations/instances_*.json"))
        files = {path.stem.removeprefix("instances_"): f"annotations/{path.name}" for path in paths}
    for split, file in files.items():
        if not scan.wants(split):
            continue
        data = scan.load(file)
        folder = scan.locate("JPEGImages", split, f"images/{split}", "images", ".")
        classes = {category["id"]: category["name"] for category in data["categories"]}
        for image, annotations in annotated(scan, data["images"], data["annotations"], "image_id"):
            with scan.item(image["id"]):
                tracks = Tracks(1, (image["height"], image["width"]))
                turns = []
                for id, objects in grouped(annotations, "category_id").items():
                    target = [tracks.add_still(annotation["segmentation"]) for annotation in objects]
                    if any(tracks.tracks[index][0] for index in target):
                        turns.append(expression_turn(id, classes[objects[0]["category_id"]], target, "class"))
                    else:
                        scan.note("excluded", f"{image['id']}/{id}", "the class has no mask in this image")
                media = Media(inside(folder, image["file_name"]), "image", "coco")
                yield scan.sample(image["id"], split, media, turns, tracks)


def read_lvvis(scan: Scan) -> Iterator[Item]:
    for split in "train", "val":
        if not (scan.has(f"{split}_instances.json") and scan.wants(split)):
            continue
        data = scan.load(f"{split}_instances.json")
        classes = {category["id"]: category["name"].replace("_", " ") for category in data["categories"]}
        for video, objects in annotated(scan, data["videos"], data["annotations"], "video_id"):
            with scan.item(video["id"]):
                files = [PurePosixPath(inside(name)) for name in video["file_names"]]
                name = files[0].parent
                folder = scan.locate(f"{split}/JPEGImages/{name}", f"{split}/{name}")
                media = scan.frames(folder, [file.name for file in files], "lvvis")
                tracks, turns = Tracks(len(files)), []
                for record in objects:
                    with scan.item(f"{name}/{record['id']}"):
                        track = tracks.add(record["id"], record["segmentations"])
                        turns.append(expression_turn(record["id"], classes[record["category_id"]], [track], "class"))
                yield scan.sample(name, split, media, turns, tracks)


def read_refcoco(scan: Scan, refs_file: str) -> Iterator[Item]:
    """Gives the training split, and the others only when they are asked for by name."""
    splits = grouped(scan.load(refs_file), "split")
    data = scan.load("instances.json")
    outlines = {annotation["id"]: annotation["segmentation"] for annotation in data["annotations"]}
    images = {str(image["id"]): image for image in data["images"]}
    folder = scan.locate("train2014", "coco2014/train2014", "images/train2014", ".")
    for split, refs in splits.items():
        if not (scan.wants(split) and (scan.splits or split == "train")):
            continue
        for id, objects in grouped(refs, "image_id").items():
            with scan.item(id):
                tracks, turns = Tracks(1, (images[id]["height"], images[id]["width"])), []
                for ref in objects:
                    for number, sentence in enumerate(ref["sentences"]):
                        with scan.item(f"{id}/{ref['ref_id']}_{number}"):
                            track = tracks.add(ref["ann_id"], [outlines[ref["ann_id"]]])
                            turns.append(expression_turn(f"{ref['ref_id']}_{number}", sentence["raw"], [track]))
                media = Media(inside(folder, images[id]["file_name"]), "image", "coco")
                yield scan.sample(id, split, media, turns, tracks)
