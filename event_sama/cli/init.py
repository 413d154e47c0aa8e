"""Write a checkpoint folder from the starter, SAMA, Sa2VA or the authors' Event-SAMA."""

import argparse
from pathlib import Path

from event_sama.processing.outputs import new_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")
    parser.add_argument("--base", metavar="NAME", help="a Hub name or a folder to import (default: the starter)")
    parser.add_argument("--recipe", metavar="R", help="what the imported model reads: sensor, paper or rgb")
    parser.add_argument("--onto", metavar="NAME", help="the SAMA that a DeepSpeed checkpoint was trained from")


def run(args: argparse.Namespace) -> None:
    if args.base is None and (args.onto or args.recipe not in (None, "sensor")):
        raise ValueError("the starter was trained with the sensor recipe; --onto and other recipes need a --base")
    with new_folder(args.folder) as folder:
        if args.base is None:
            from event_sama.modeling_event_sama.starter import save_starter

            save_starter(folder)
        else:
            from event_sama.modeling_event_sama.importers import import_checkpoint

            print(import_checkpoint(args.base, folder, args.recipe, args.onto))
    print(f"Wrote {args.folder}")
