"""SAMA-Bench's scores of a grounded answer, and its text for caption scorers."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from transformers import pipeline

PHRASE_MODEL = "google-bert/bert-base-uncased"

Embed = Callable[[Sequence[str]], NDArray]  # phrases to unit vectors


class PhraseEmbedder:
    """The mean of BERT's last layer over all of a phrase's tokens, at unit length. Loads the model at first use."""

    def __init__(self, name: str = PHRASE_MODEL) -> None:
        self.name = name

    @cached_property
    def _extractor(self) -> Any:
        return pipeline("feature-extraction", self.name, device="cpu", dtype="float32")

    def __call__(self, phrases: Sequence[str]) -> NDArray:
        vectors = np.array([np.mean(self._extractor(phrase, truncation=True)[0], axis=0) for phrase in phrases])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def phrases(answer: str) -> list[str]:
    return [phrase.strip().lower() for phrase in re.findall("<p>(.*?)</p>", answer, re.DOTALL)]


def caption(answer: str) -> str:
    """An answer as the benchmark hands it to caption scorers."""
    words = re.sub(r"</?p>|\[SEG\]|<\|(?:im_)?end\|>", "", answer).split()
    return " ".join(words[:300])[:2000]


def mean_iou(ious: NDArray) -> float:
    """The mean over the pairs that overlap, given each predicted track's IoU with each true one; 0 with no pair."""
    matched = [ious[pair] for pair in _best_pairs(ious) if ious[pair] > 0]
    return float(np.mean(matched)) if matched else 0.0


def recall_counts(ious: NDArray, answer: str, reference: str, embed: Embed) -> tuple[int, int]:
    """The matched phrases and the true ones; none of either if the answer lacks masks or phrases."""
    predicted, true = phrases(answer), phrases(reference)
    if not (len(ious) and predicted and true):
        return 0, 0
    # The benchmark reads one cell from both matrices, although the IoUs are (predicted, true) and these the reverse.
    similarities = embed(true) @ embed(predicted).T
    matches = 0
    for pair in _best_pairs(ious[: len(true), : len(predicted)]):
        if ious[pair] < 0.5 or similarities[pair] < 0.5:
            break
        matches += 1
    return matches, len(true)


def _best_pairs(ious: NDArray) -> list[tuple[int, int]]:
    """Rows paired with columns, the highest remaining value first."""
    remaining, pairs = ious.astype(float), []
    for _ in range(min(ious.shape)):
        row, column = divmod(int(remaining.argmax()), ious.shape[1])
        pairs.append((row, column))
        remaining[row] = remaining[:, column] = -1
    return pairs
