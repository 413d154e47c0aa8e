"""What each difference between the `paper` and the `sensor` recipe is worth, on the pairs benchmark.

    python benchmarks/recipes.py DATA PAIRS OUT [--every N] [--only ARM ...]

DATA is the starter's training corpus and PAIRS a folder in the MeViS layout. Every arm trains the same heat head for
the same steps on the same scenes, 235 of the starter's, and leaves SAM2 as it is. Run it again to resume.
"""

import argparse
from pathlib import Path
from typing import Any

from scores import clips_of, report, score_clip

from event_sama.pipeline import load_pipeline
from event_sama.training.recipe import Recipe, load_recipe
from event_sama.training.run import train

SCENES = {"stills": 200, "clips": 35}
STEPS = 600
PAPER_INPUT = {
    "config": {"stem_picture": False},
    "feature_extractor": {
        "picture": "pseudo_rgb",
        "window_us": 10_000,
        "remove_hot_pixels": False,
        "motion_size": None,
    },
}
PAPER_PROTOCOL = {"num_shown": 5, "shown": "first", "masks_at": "keyframes"}
# Each arm's events, and how its recipe differs from the starter's. Each adds one thing to the one before.
ARMS: dict[str, tuple[str, dict[str, Any]]] = {
    "paper": ("paper", PAPER_INPUT),
    "events": ("sensor", PAPER_INPUT),
    "renderer": ("sensor", {"feature_extractor": {"motion_size": None}}),
    "motion": ("sensor", {}),
}


def recipe_of(arm: str, data: Path, out: Path) -> Recipe:
    events, changes = ARMS[arm]
    starter = load_recipe("starter", [f"corpus={data}", f"output_dir={out / arm}"])
    render, heat, *_ = starter.stages
    entries = [entry for entry in heat.mix if entry.scenes in SCENES]
    mix = [entry.model_copy(update={"count": SCENES[entry.scenes], "events": events}) for entry in entries]
    heat = heat.model_copy(update={"mix": mix, "steps": STEPS})
    return starter.model_copy(update=changes | {"stages": [heat] if changes is PAPER_INPUT else [render, heat]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in "data", "pairs", "out":
        parser.add_argument(name, type=Path)
    parser.add_argument("--every", type=int, default=1, help="score every Nth frame")
    parser.add_argument("--only", nargs="+", choices=ARMS, default=list(ARMS))
    args = parser.parse_args()
    for arm in args.only:
        segment, (events, changes) = load_pipeline(train(recipe_of(arm, args.data, args.out))), ARMS[arm]
        segment.model.config.heat_floor = None  # it was chosen for the starter, and would empty a weaker arm's masks
        protocol = PAPER_PROTOCOL if changes is PAPER_INPUT else {}
        clips = clips_of(args.pairs, args.out / f"pairs-{events}", args.every, events)
        report(arm, [item for clip in clips for item in score_clip(segment, *clip, **protocol)])


if __name__ == "__main__":
    main()
