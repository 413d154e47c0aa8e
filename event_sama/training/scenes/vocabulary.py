"""Sentences about classes, for training. Each follows from a class and a small number: few enough to cache."""

import random
import re
from importlib.resources import files

import yaml

WORDS = yaml.safe_load((files(__package__) / "vocabulary.yaml").read_text())
CLASSES = WORDS["classes"] | WORDS["general"]
COMPARISONS = WORDS["comparisons"]
RIDDEN = set(WORDS["ridden"])
PLURALS = {"person": "people", "man": "men", "woman": "women", "child": "children", "sheep": "sheep", "goose": "geese"}


def group_of(label: str) -> str:
    return CLASSES.get(label, ["thing"])[0]


def names_of(label: str) -> list[str]:
    return CLASSES.get(label, ["thing", label])[1:]


def prominence(label: str) -> float:
    """How much training attends to a class: people, animals and vehicles are what moves before event cameras."""
    return WORDS["groups"][group_of(label)]["prominence"]


def labels_of(sentence: str) -> list[str]:
    """The classes that a sentence names, in its order."""
    found = [
        (match.start(), label)
        for label in WORDS["classes"]
        if (match := re.search(rf"\b({'|'.join(names_of(label))})s?\b", sentence.lower()))
    ]
    return [label for _, label in sorted(found)]


def variants(label: str) -> int:
    """How many sentences a class has."""
    return (8 if group_of(label) == "thing" and label != "one" else 20) * len(names_of(label))


def describe(label: str, variant: int, plural: bool = False, comparison: str = "") -> str:
    """A sentence such as "a small dog running on the grass". Only the noun, number and comparison are true."""
    rng = random.Random(f"{label} {variant} {plural} {comparison}")
    names, group = names_of(label), WORDS["groups"][group_of(label)]
    noun = names[variant % len(names)]
    if plural:
        noun = PLURALS.get(noun, noun + ("es" if noun.endswith(("s", "ch", "x")) else "s"))
    noun = f"{_maybe(rng, WORDS['adjectives'], 0.15 if comparison else 0.4)} {noun}"
    if comparison:
        words = [rng.choice(["the", "the", "the", "a", ""]), rng.choice(COMPARISONS[comparison][2:]).replace("_", noun)]
    else:
        article = rng.choice(["the", "all the", ""] if plural else ["the", "a", "a", ""])
        words = [article, noun, _maybe(rng, group["actions"], 0.55), _maybe(rng, WORDS["places"], 0.4)]
    return " ".join(" ".join(words).split())


def describe_ride(label: str, variant: int) -> str:
    """A sentence for a rider together with what is ridden."""
    rng = random.Random(f"{label} {variant}")
    rider = f"a {rng.choice(WORDS['riders'])} {_maybe(rng, WORDS['groups']['person']['actions'], 0.3)}"
    ride = f"{_maybe(rng, WORDS['adjectives'], 0.4)} {rng.choice(names_of(label))}"
    both = f"a {ride} and {rider}" if rng.random() < 0.2 else f"{rider} {rng.choice(WORDS['riding'])} {ride}"
    return " ".join(f"{both} {_maybe(rng, WORDS['places'], 0.3)}".split())


def _maybe(rng: random.Random, words: list[str], chance: float) -> str:
    return rng.choice(words) if rng.random() < chance else ""
