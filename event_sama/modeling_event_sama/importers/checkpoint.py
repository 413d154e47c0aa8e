"""One import from start to end: read, convert, and write a shard at a time."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import split_state_dict_into_shards_factory
from safetensors.torch import save_file

from event_sama.modeling_event_sama.card import write_hub_files
from event_sama.modeling_event_sama.importers import conversion, deepspeed
from event_sama.modeling_event_sama.importers.backbones import check_supported
from event_sama.modeling_event_sama.importers.files import Location, Tensors, fetch, read_json, read_weights
from event_sama.modeling_event_sama.importers.vocabularies import load_tokenizer
from event_sama.processing.atomic import atomic_path
from event_sama.processing.outputs import check_unused

AUTHORS_BASE = "Sunye2311/SAMA_4B"
SHARD_BYTES = 10**9


@dataclass(frozen=True)
class ImportReport:
    """What an import did. `dropped` gives the reason for each published tensor that was left out."""

    recipe: str
    values: int
    dropped: dict[str, str]

    def __str__(self) -> str:
        lines = [f"Imported {self.values / 1e6:,.1f} M weights with the recipe {self.recipe}."]
        for reason in dict.fromkeys(self.dropped.values()):
            lines += [f"Dropped, as {reason}:", *(f"  {name}" for name, why in self.dropped.items() if why == reason)]
        return "\n".join(lines)


def import_checkpoint(
    base: Location, out: Location, recipe: str | None = None, onto: Location | None = None
) -> ImportReport:
    """Write a complete checkpoint folder at `out`, or nothing. No code of `base` is run.

    Args:
        base: SAMA, Sa2VA or the authors' export of Event-SAMA, as a folder or a name on the Hub, or one of the
            authors' DeepSpeed folders.
        out: A folder that is empty or does not exist.
        recipe: "sensor", "paper" or "rgb". By default "paper" for the authors' weights and "sensor" for the others.
        onto: For a DeepSpeed folder, the model that it was trained from. By default SAMA-4B.
    """
    if recipe is not None and recipe not in conversion.RECIPES:
        raise ValueError(f"the recipe must be one of {', '.join(conversion.RECIPES)}, not {recipe!r}")
    check_unused(out)
    try:
        return _import(base, out, recipe, onto)
    except ValueError as error:
        raise ValueError(f"cannot import {base}: {error}") from error


def _import(base: Location, out: Location, recipe_name: str | None, onto: Location | None) -> ImportReport:
    folder, published, tensors, dropped = _read(base, onto)
    trained_on_events = conversion.reads_events(tensors)
    recipe_name = recipe_name or ("paper" if trained_on_events else "sensor")
    if trained_on_events and recipe_name != "paper":
        raise ValueError(f"its stem reads polarity frames only, so its recipe is paper, not {recipe_name}")
    recipe = conversion.RECIPES[recipe_name]

    tokenizer = load_tokenizer(folder, published["llm_config"]["vocab_size"])
    config = conversion.make_config(published, tensors, tokenizer, recipe)
    state, unused = conversion.convert_weights(tensors, config)
    processor = conversion.make_processor(published, config, tokenizer, recipe)
    report = ImportReport(recipe_name, sum(tensor.numel() for tensor in state.values()), dropped | unused)
    del tensors  # from here on a published file stays mapped only while `state` has tensors in it

    with atomic_path(out) as scratch:
        for part in config, conversion.make_generation_config(tokenizer, recipe), processor:
            part.save_pretrained(scratch)
        write_hub_files(scratch, config)
        write_shards(state, scratch, SHARD_BYTES)
    return report


def _read(base: Location, onto: Location | None) -> tuple[Path, dict[str, Any], Tensors, dict[str, str]]:
    """The folder with the tokenizer, its config, all tensors by their published names, and what was dropped."""
    if states := deepspeed.find_model_states(base):
        overlay, dropped = deepspeed.read_overlay(states)
        folder, published, tensors, _ = _read(onto or AUTHORS_BASE, None)
        return folder, published, deepspeed.lay_over(tensors, overlay), dropped
    if onto is not None:
        raise ValueError(f"it has no {deepspeed.MODEL_STATES}, and only a DeepSpeed checkpoint goes onto another")
    folder = fetch(base, "*.json", "merges.txt")
    if not (folder / "config.json").exists():
        raise FileNotFoundError(f"{base} has neither a config.json nor DeepSpeed's {deepspeed.MODEL_STATES}")
    published = read_json(folder / "config.json")
    check_supported(published)  # before the weights are downloaded
    return folder, published, read_weights(base), {}


def write_shards(state: Tensors, folder: Path, shard_bytes: int) -> None:
    """Save `state` as transformers does, emptying it on the way so that only one shard is copied at a time."""
    split = split_state_dict_into_shards_factory(
        state,
        get_storage_size=lambda tensor: tensor.nbytes,
        filename_pattern="model{suffix}.safetensors",
        max_shard_size=shard_bytes,
    )
    for file, names in split.filename_to_tensors.items():
        save_file(
            {name: state.pop(name).detach().contiguous().clone() for name in names}, folder / file, {"format": "pt"}
        )
    if split.is_sharded:
        index = {"metadata": split.metadata, "weight_map": split.tensor_to_filename}
        (folder / "model.safetensors.index.json").write_text(json.dumps(index, indent=2))
