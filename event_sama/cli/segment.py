"""Segment what each sentence describes in a recording.

Writes OUT/<index of the text>/<index of the time>.png (0 or 255), result.json and overlay.mp4.
"""

import argparse
from pathlib import Path

from event_sama.cli.model_options import add_footage_arguments, add_model_arguments, load_and_open
from event_sama.processing.outputs import check_unused


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recording", type=Path, help="an event file")
    parser.add_argument("text", nargs="+", help='what to segment, each in quotes: "the car" "the person walking"')
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    add_model_arguments(parser)
    add_footage_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from event_sama.processing.prompts import as_texts

    check_unused(args.out)
    texts = as_texts(args.text)
    segment, clip = load_and_open(args)
    results = segment.write(clip, texts, args.out, recording=str(args.recording), model=args.model or "starter")
    for result in results:
        found = f"found at {result['times_found']} of {len(clip.footage.times_us)} times"
        print(f"{args.out / result['folder']}  {result['text']!r}: {found}; the model answered {result['answer']!r}")
    print(f"{args.out / 'overlay.mp4'}  shows them all")
