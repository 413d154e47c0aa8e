"""The Event-SAMA authors' DeepSpeed checkpoints, which hold the trained parts only and lie over SAMA."""

import math
import re
from pathlib import Path

import torch

from event_sama.modeling_event_sama.importers.files import Location, Tensors, only_tensors, read_pickle

MODEL_STATES = "mp_rank_00_model_states.pt"

# Stripped of their prefixes these would overwrite the trained tensors of the same names.
_UNTRAINED_COPY = re.compile(r"mllm\.model\.(grounding_encoder\.|text_hidden_fcs\.|[^.]*Qformer)")
_SECOND_NAME = "mllm.event_adapter."
# Parts that every run trains. The base's version must not fill a gap in one of them.
_TRAINED = re.compile(r"vision_model\.embeddings\.patch_embedding\.|mlp1\.|text_hidden_fcs\.|[^.]*Qformer")
_DECODER = "grounding_encoder.sam2_model.sam_mask_decoder."


def find_model_states(checkpoint: Location) -> Path | None:
    """The model-states file if `checkpoint` is one, or an `iter_N.pth` folder that holds one."""
    path = Path(checkpoint)
    path = path if path.name == MODEL_STATES else path / MODEL_STATES
    return path if path.is_file() else None


def read_overlay(path: Path) -> tuple[Tensors, dict[str, str]]:
    """The trained tensors under the names of the Hugging Face export, and the dropped names with their reasons."""
    states = read_pickle(path)
    tensors = only_tensors(states.get("module") if isinstance(states, dict) else None, path)
    groups = states.get("param_shapes") or []
    names = dict.fromkeys([*tensors, *(name for group in groups for name in group)])
    dropped = {name: "a copy that was never trained" for name in names if _UNTRAINED_COPY.match(name)}
    dropped |= {name: "a second name of the adapter" for name in names if name.startswith(_SECOND_NAME)}
    if unsaved := [name for name in names if name not in tensors and name not in dropped]:
        tensors |= _from_optimiser(path.parent, groups, unsaved)
    kept = {re.sub(r"^mllm\.(model\.)?", "", name): tensors[name] for name in names if name not in dropped}
    return kept, dropped


def lay_over(base: Tensors, overlay: Tensors) -> Tensors:
    """The whole model: the overlay, and from the base whatever was frozen."""
    trained_decoder = any(name.startswith(_DECODER) for name in overlay)
    replaced = {name for name in base if _TRAINED.match(name) or (trained_decoder and name.startswith(_DECODER))}
    return {name: tensor for name, tensor in base.items() if name not in replaced} | overlay


def _from_optimiser(folder: Path, groups: list[dict[str, torch.Size]], names: list[str]) -> Tensors:
    """Trained tensors that only the ZeRO-2 shards hold, as the unfrozen ViT layers of one ablation.

    Each parameter group is flattened, in the order of `groups`, and cut into one piece per rank.
    """
    paths = sorted(folder.glob("*zero_pp_rank_*_optim_states.pt"), key=_rank)
    shards = [read_pickle(path)["optimizer_state_dict"] for path in paths]
    if not shards or len(shards) != max(shards[0]["partition_count"]):
        raise ValueError(
            f"{len(names)} trained tensors, such as {names[0]}, are stored only in the optimiser's shards, "
            f"and {folder} does not have all of them: it has {len(shards)} *_optim_states.pt files"
        )
    tensors = {}
    for index, shapes in enumerate(groups):
        flat = torch.cat([shard["single_partition_of_fp32_groups"][index].detach() for shard in shards])
        sizes = [math.prod(shape) for shape in shapes.values()]
        if not 0 <= len(flat) - sum(sizes) < 2 * len(shards):  # DeepSpeed pads to a multiple of twice the ranks
            raise ValueError(f"the optimiser's shards in {folder} do not belong to its {MODEL_STATES}")
        for (name, shape), values in zip(shapes.items(), flat[: sum(sizes)].split(sizes), strict=True):
            if name in names:
                tensors[name] = values.view(shape).clone()
    return tensors


def _rank(path: Path) -> int:
    return int(path.name.split("zero_pp_rank_")[1].split("_")[0])
