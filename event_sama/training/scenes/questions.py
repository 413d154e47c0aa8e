"""What can be asked of a scene: by class, number and side, riders with their mounts, and what is not there."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from event_sama.dataset_scripts.schema import Turn, dialogue_turn, expression_turn
from event_sama.training.scenes.scene import Thing
from event_sama.training.scenes.vocabulary import (
    RIDDEN,
    WORDS,
    describe,
    describe_ride,
    group_of,
    labels_of,
    prominence,
    variants,
)

EXPRESSIONS = 64
ABSENT_SHARE = 0.2
MIN_AREA = 0.002  # of the scene, for a thing to be asked for


# How often it is asked, its wording by variant, the number of variants, and the things meant.
Question = tuple[float, Callable[[int], str], int, list[int]]


def ask(things: list[Thing], rng: np.random.Generator) -> list[Turn]:
    """Expressions with the things that they mean, then questions whose answers have no mask."""
    present = list(_present(things))
    absent = list(_absent(things))
    drawn = []
    for _ in range(EXPRESSIONS):
        questions = absent if not present or rng.random() < ABSENT_SHARE else present
        weights = np.array([weight for weight, *_ in questions])
        _, wording, wordings, meant = questions[rng.choice(len(questions), p=weights / weights.sum())]
        drawn.append((wording(int(rng.integers(wordings))), meant))
    turns = [expression_turn(id, sentence, meant) for id, (sentence, meant) in enumerate(drawn)]
    for sentence, meant in drawn[: EXPRESSIONS // 2]:
        question, answer = WORDS["talk"][rng.integers(len(WORDS["talk"]))]
        answer = answer.format(sentence) if meant else "I cannot tell."
        turns.append(dialogue_turn(len(turns), question.format(sentence), answer, category="description"))
    return turns


def _present(things: list[Thing]) -> Iterator[Question]:
    areas = [thing.masks.mean() for thing in things]
    classes: dict[str, list[int]] = {}
    for index in np.argsort(areas)[::-1].tolist():
        thing = things[index]
        if areas[index] < MIN_AREA:
            break
        if thing.sentences:
            yield 2, thing.sentences.__getitem__, len(thing.sentences), [index]
        if mounts := [label for label in labels_of(" ".join(thing.sentences)) if label in RIDDEN]:
            yield 3, partial(describe_ride, mounts[0]), variants(mounts[0]), [index]
            continue
        riders = [i for i, other in enumerate(things) if other.label == "person" and other.touches(thing)]
        if thing.label in RIDDEN and riders:
            yield 3, partial(describe_ride, thing.label), variants(thing.label), [index, *riders]
        general = {"animal": "animal", "bird": "animal", "vehicle": "vehicle"}.get(group_of(thing.label))
        for label in filter(None, [thing.label, general, "one" if group_of(thing.label) != "thing" else None]):
            classes.setdefault(label, []).append(index)

    for label, members in classes.items():
        weight = 0.3 if label in WORDS["general"] else max(prominence(label), 3 * (label == "person"))
        weight *= min(1, areas[members[0]] / 0.01)
        rivals = [index for index in members if areas[index] > 0.3 * areas[members[0]]]
        few = variants(label) // 4
        yield weight / len(rivals), partial(describe, label), variants(label), rivals
        if len(rivals) > 1:
            yield 0.4 * weight, partial(describe, label, plural=True), few, members
        places = sorted((np.nonzero(things[i].masks)[2].mean() / things[i].masks.shape[2], i) for i in rivals)
        for side, (place, index), (beside, _) in [
            ("left", places[0], [*places, (0.5, 0)][1]),
            ("right", places[-1], [(0.5, 0), *places][-2]),
        ]:
            if (beside - place if side == "left" else place - beside) > 0.15:
                share = 0.5 if len(rivals) > 1 else 0.04 * weight
                yield share, partial(describe, label, side=side), few, [index]


def _absent(things: list[Thing]) -> Iterator[Question]:
    """A class that resembles one that is there is seldom asked for: there is too little data to tell them apart."""
    named = {label for thing in things for label in [thing.label, *labels_of(" ".join(thing.sentences))]}
    groups = {group_of(label) for label in named}
    for label in WORDS["classes"]:
        if label not in named:
            weight = prominence(label) * (15 if label == "person" else 0.15 if group_of(label) in groups else 1)
            yield weight, partial(describe, label), variants(label), []
            if label in RIDDEN:
                yield weight / 2, partial(describe_ride, label), variants(label), []
