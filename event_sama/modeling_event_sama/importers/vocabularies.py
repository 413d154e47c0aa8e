"""The language model's tokenizer, and the vocabulary of the aggregator's questions."""

import logging
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers.pre_tokenizers import ByteLevel
from transformers import Qwen2Tokenizer

BERT = "google-bert/bert-base-uncased"  # Apache-2.0
BERT_REVISION = "86b5e0934494bd15c9632b12f734a8a67f723594"

_TEST_VOCABULARY = 1024  # no trained language model has so few tokens
_MARKERS = "<|endoftext|> <|im_end|> <img> </img> <IMG_CONTEXT> [SEG] <vp> </vp> <p> </p> <|im_start|>"
_RESERVED = 16

logger = logging.getLogger(__name__)


def load_tokenizer(folder: Path, vocab_size: int) -> Qwen2Tokenizer:
    """The checkpoint's tokenizer. A model that is clearly for tests may lack one, and gets `byte_tokenizer`."""
    if (folder / "tokenizer.json").exists() or all((folder / name).exists() for name in ("vocab.json", "merges.txt")):
        tokenizer = Qwen2Tokenizer.from_pretrained(folder)  # AutoTokenizer would offer to run the checkpoint's code
    elif vocab_size <= _TEST_VOCABULARY:
        logger.warning("%s has no tokenizer and only %d tokens: it gets one token for each byte", folder, vocab_size)
        tokenizer = byte_tokenizer(vocab_size)
    else:
        raise FileNotFoundError(
            f"{folder} has no tokenizer: copy tokenizer.json and tokenizer_config.json from the published model into it"
        )
    if len(tokenizer) > vocab_size:
        raise ValueError(f"its tokenizer has {len(tokenizer)} tokens, but its language model only {vocab_size}")
    return tokenizer


def byte_tokenizer(vocab_size: int) -> Qwen2Tokenizer:
    """A tokenizer for random weights: as many single bytes as fit, ASCII first, and markers in the last 16 ids."""
    alphabet = sorted(ByteLevel.alphabet(), key=lambda symbol: (not (symbol.isascii() or symbol in "ĠĊ"), symbol))
    words = [*alphabet, *(f"unused{index}" for index in range(vocab_size))][: vocab_size - _RESERVED]
    markers = _MARKERS.split()
    vocabulary = {word: index for index, word in enumerate(words + markers)}
    tokenizer = Qwen2Tokenizer(vocab=vocabulary, merges=[], eos_token="<|im_end|>")
    tokenizer.add_tokens(markers, special_tokens=True)
    return tokenizer


def bert_vocabulary() -> list[str]:
    """BERT's words in the order of their ids. SAMA's checkpoints rely on them but do not hold them."""
    return Path(hf_hub_download(BERT, "vocab.txt", revision=BERT_REVISION)).read_text("utf-8").splitlines()
