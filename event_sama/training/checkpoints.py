"""A stage's checkpoint: what is trained, the optimiser and the position, in one file that is replaced atomically."""

from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from torch import nn
from torch.distributed.checkpoint.state_dict import (
    StateDictOptions,
    get_state_dict,
    set_model_state_dict,
    set_optimizer_state_dict,
)

from event_sama.processing.atomic import atomic_path
from event_sama.processing.versions import check_version

FORMAT_VERSION = 1
WHOLE = StateDictOptions(full_state_dict=True, cpu_offload=True, ignore_frozen_params=True, strict=False)


def save_checkpoint(
    path: Path, module: nn.Module, optimizer: torch.optim.Optimizer, progress: dict[str, Any], accelerator: Accelerator
) -> None:
    """Every process must call this, since sharded weights are gathered."""
    weights, moments = get_state_dict(module, optimizer, options=WHOLE)
    if accelerator.is_main_process:
        if not all(torch.as_tensor(tensor).isfinite().all() for tensor in weights.values()):
            raise ValueError(f"the weights are no longer finite; {path} keeps the last good ones")
        with atomic_path(path) as temporary:
            torch.save(
                {"format_version": FORMAT_VERSION, "weights": weights, "moments": moments, **progress}, temporary
            )
    accelerator.wait_for_everyone()


def read_checkpoint(path: Path) -> dict[str, Any]:
    checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    check_version(path, checkpoint["format_version"], FORMAT_VERSION)
    return checkpoint


def resume(path: Path, settings: dict[str, Any], module: nn.Module, optimizer: torch.optim.Optimizer) -> int:
    """Restore a checkpoint that was trained with these settings, and return its step."""
    checkpoint = read_checkpoint(path)
    if changed := [key for key, value in checkpoint["settings"].items() if value != settings.get(key)]:
        raise ValueError(f"{path} was trained with another {', '.join(changed)}; choose a new output_dir")
    set_optimizer_state_dict(module, optimizer, checkpoint["moments"], options=WHOLE)
    set_model_state_dict(module, checkpoint["weights"], options=WHOLE)
    return checkpoint["step"]
