"""Where each of our tensors lies in a published SAMA, Sa2VA or Event-SAMA checkpoint."""

import re
from collections.abc import Callable

import torch
from torch import Tensor

from event_sama.modeling_event_sama.importers.files import Tensors

STEM = "vision_model.embeddings.patch_embedding."
ADAPTER = "mlp1.1.fc1.weight"

Rules = list[tuple[str, str | Callable[[re.Match[str]], str]]]

_VISION: Rules = [
    ("cls_token", "class_embedding"),
    ("position_embeddings", "position_embedding"),
    (r"\.layer\.", ".layers."),
    ("lambda_", "ls"),
    ("layernorm_before", "norm1"),
    ("layernorm_after", "norm2"),
    (r"attention\.projection_layer", "attn.proj"),
    (r"attention\.[qkv]_proj", "attn.qkv"),
]
_PROJECTOR: Rules = [("layer_norm", "0"), ("linear_1", "1"), ("linear_2", "3")]
_AGGREGATOR: Rules = [
    ("^spatial_projection", "vlm2spatial_Qformer_proj"),
    ("^spatial_norm", "spatial_Qformer_ln"),
    ("_queries$", "_Qformer_query_tokens"),
    (r"^(spatial|temporal)\.", r"\1_Qformer.bert."),
    (r"\.layernorm\.", ".embeddings.LayerNorm."),
    (r"attention\.attention", "attention.self"),
    ("^(word|position)_", r"temporal_Qformer.bert.embeddings.\1_"),
    ("^context_projection", "Qformer_temp_proj"),
    ("^context_(.)[a-z]+", r"Qformer_temp_attn_\1"),
    ("^summary_projection", "Qformer_final_proj"),
    (r"^language_regions\.(\w+)", r"\1"),
    (r"^question_regions\.(\w+)", r"\1_st"),
    ("^appearance", "Qformer_mask_pooling_proj"),
    (r"^outline(_st|)\.(\d)", lambda match: f"Qformer_mask_proj{match[1]}.layers.{int(match[2]) // 2}"),
]
_SEGMENTER: Rules = [
    (r"^vision_encoder\.backbone", "image_encoder.trunk"),
    (r"^vision_encoder\.(neck\.convs\.\d)", r"image_encoder.\1.conv"),
    (r"patch_embed\.projection", "patch_embed.proj"),
    (r".*\.positional_embedding$", "prompt_encoder.pe_layer.positional_encoding_gaussian_matrix"),
    ("^(prompt_encoder|mask_decoder)", r"sam_\1"),
    (r"\.point_embed\.", ".point_embeddings.{}."),
    (r"mask_embed\.conv(\d)", lambda match: f"mask_downscaling.{3 * int(match[1]) - 3}"),
    (r"mask_embed\.layer_norm(\d)", lambda match: f"mask_downscaling.{3 * int(match[1]) - 2}"),
    (r"upscale_conv(\d)", lambda match: f"output_upscaling.{3 * int(match[1]) - 3}"),
    ("upscale_layer_norm", "output_upscaling.1"),
    (r"downsampler\.layers\.(\d)\.conv", lambda match: f"downsampler.encoder.{3 * int(match[1])}"),
    (r"downsampler\.layers\.(\d)\.layer_norm", lambda match: f"downsampler.encoder.{3 * int(match[1]) + 1}"),
    ("final_conv", "encoder.12"),
    ("layer_norm", "norm"),
    # The published MLPs number their two or three layers; ours are proj_in, layers.0 if there are three, and proj_out.
    (r"(mlps\.\d|_head|pointer_proj)\.layers\.0", r"\1.layers.1"),
    (r"mlp\.proj_out", "mlp.layers.1"),
    ("proj_out", "layers.2"),
    ("proj_in", "layers.0"),
    (r"\.(o_proj|projection)\.", ".out_proj."),
    ("feature_projection", "pix_feat_proj"),
    ("memory_fuser", "fuser"),
    (r"\.scale$", ".g_weight"),
    ("(d|p)(?:epth|oint)wise_conv", r"\1wconv"),
    ("memory_temporal_positional_encoding", "maskmem_tpos_enc"),
    ("no_memory_positional_encoding", "no_mem_pos_enc"),
    ("no_memory_embedding", "no_mem_embed"),
    ("object_pointer", "obj_ptr"),
]
_UNUSED = {
    r"Qformer\.bert\.embeddings\.position_ids$": "a constant that is rebuilt",
    r"^spatial_Qformer\.bert\.(embeddings\.\w+_embeddings|encoder\.layer\.\d+\.(intermediate|output)\.)": (
        "a text layer of the spatial Q-Former, which reads no text"
    ),
}


def published_names(name: str, has_adapter: bool) -> list[str]:
    """The published tensors that ours is made from: one, or four for SAM2's point embeddings."""
    module, rest = name.split(".", 1)
    modules: dict[str, tuple[str, Rules]] = {
        "stem": (STEM, [(r"^\w+\.", "")]),
        "vision_tower": ("vision_model.", _VISION),
        "projector": ("mlp1.0." if has_adapter else "mlp1.", _PROJECTOR),
        "adapter": ("mlp1.1.", []),
        "aggregator": ("", _AGGREGATOR),
        "language_model": ("language_model.", []),
        "seg_projection": ("text_hidden_fcs.", []),
        "segmenter": ("grounding_encoder.sam2_model.", _SEGMENTER),
    }
    prefix, rules = modules[module]
    for pattern, replacement in rules:
        rest = re.sub(pattern, replacement, rest)
    return [prefix + rest.format(index) for index in range(4 if "{}" in rest else 1)]


def rename(published: Tensors, shapes: dict[str, torch.Size]) -> tuple[Tensors, dict[str, str]]:
    """The tensors that `shapes` asks for, and the published names left unused with their reasons.

    Raises:
        ValueError: naming every published tensor that is missing, unknown or of the wrong shape.
    """
    sources = {name: published_names(name, ADAPTER in published) for name in shapes}
    needed = dict.fromkeys(source for names in sources.values() for source in names)
    spare = [name for name in published if name not in needed]
    dropped = {name: reason for name in spare for pattern, reason in _UNUSED.items() if re.search(pattern, name)}
    _refuse(
        missing=[name for name in needed if name not in published],
        unknown=[name for name in spare if name not in dropped],
    )
    tensors = {name: _assemble(name, [published[source] for source in names]) for name, names in sources.items()}
    _refuse(
        misshapen=[
            f"{sources[name][0]} (gives {list(tensors[name].shape)}, not {list(shape)})"
            for name, shape in shapes.items()
            if tensors[name].shape != shape
        ]
    )
    return tensors, dropped


def _assemble(name: str, parts: list[Tensor]) -> Tensor:
    if fused := re.fullmatch(r"vision_tower\..*\.([qkv])_proj\.\w+", name):
        return parts[0].tensor_split(3)["qkv".index(fused[1])]
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def _refuse(**faults: list[str]) -> None:
    found = [f"{len(names)} {kind}: {', '.join(names)}" for kind, names in faults.items() if names]
    if found:
        raise ValueError(f"The checkpoint's tensors do not fit its model. {'; '.join(found)}")
