import re

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from event_sama.training.scenes.photos import head_of
from event_sama.training.scenes.questions import ask
from event_sama.training.scenes.scene import Thing
from event_sama.training.scenes.vocabulary import labels_of


def thing(label, left, side=20, velocity=(0, 0)):
    masks = np.zeros((1, 60, 120), bool)
    masks[0, 20 : 20 + side, left : left + side] = True
    return Thing(label, masks, subject=True, velocity=velocity)


def expressions(things, seed):
    turns = ask(things, np.random.default_rng(seed))
    return [(turn["expression"], sorted(turn["targets"][0])) for turn in turns if turn["expression"]]


@given(st.integers(0, 1000))
def test_sentences_about_two_dogs_are_true(seed):
    dogs = [thing("dog", 5, 30, (3, 0)), thing("dog", 90, 18, (-3, 0))]
    for sentence, meant in expressions(dogs, seed):
        moving = re.search(r"(moving|moves|going|walking|heading|running|driving) (to.* )?(left|right)", sentence)
        if not meant or set(labels_of(sentence)) - {"dog", "face"}:
            assert not meant and "dog" not in labels_of(sentence)
        elif moving:
            assert meant == [int(moving[3] == "left")]
        elif re.search("left|larger|largest|bigger|biggest", sentence):
            assert meant == [0]
        elif re.search("right|smaller|smallest", sentence):
            assert meant == [1]
        elif "dog" in labels_of(sentence):
            assert meant == [0, 1]


def test_a_rider_is_asked_for_with_the_mount_and_alone():
    asked = expressions([thing("person", 20), thing("horse", 40)], 0)
    assert {tuple(meant) for _, meant in asked} == {(), (0,), (1,), (0, 1)}
    assert all(meant == [0, 1] for sentence, meant in asked if labels_of(sentence) == ["person", "horse"])


def test_a_head_is_what_lies_above_the_neck():
    person = np.zeros((200, 100), bool)
    person[10:50, 35:65] = person[50:56, 42:58] = person[56:, 15:85] = True
    assert np.array_equal(head_of(person)[:50], person[:50]) and not head_of(person)[56:].any()
    assert head_of(np.ones((200, 100), bool)) is None


def test_no_form_of_words_proves_that_a_thing_is_there():
    absent = " ".join(text for seed in range(20) for text, meant in expressions([thing("dog", 5)], seed) if not meant)
    assert all(words in absent for words in ("all the", "on the left", "moving right"))
