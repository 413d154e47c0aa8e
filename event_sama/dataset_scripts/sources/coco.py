"""Sets in COCO's own form, whose objects are named by their class or by a referring expression."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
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
