"""Train a model from a recipe.

Run it again to resume. For several GPUs: accelerate launch --config_file CONFIG -m event_sama train RECIPE.
"""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", metavar="RECIPE", help="a YAML file, or a shipped recipe such as finetune or paper")
    parser.add_argument("overrides", metavar="OPTION=VALUE", nargs="*", help="in place of the recipe's value")


def run(args: argparse.Namespace) -> None:
    from event_sama.training.recipe import load_recipe

    recipe = load_recipe(args.recipe, args.overrides)  # before the slow imports, so that a typo shows at once

    from event_sama.training.run import train

    print(f"The trained model is in {train(recipe)}")
