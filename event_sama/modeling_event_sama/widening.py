"""Fast inference with bf16 weights on a CPU that has no bf16 arithmetic.

There PyTorch multiplies bf16 matrices many times slower than float32 ones, and a 4B model in float32 needs 17 GB.
Widening each layer's operands for the one call keeps the speed of the one and the memory of the other. PyTorch sums
bf16 products in float32 too, so the results differ only by rounding.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from transformers import PreTrainedModel

MIN_ROWS = 32  # with fewer, as when generating, copying a weight costs more than it saves


class Widened(TorchFunctionMode):
    """Runs bf16 convolutions and large linear layers in float32, and returns bf16."""

    def __torch_function__(self, func: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        heavy = func in (F.conv2d, F.conv_transpose2d) or (func is F.linear and args[0].shape[:-1].numel() >= MIN_ROWS)
        if heavy and not kwargs and args[0].dtype == torch.bfloat16:
            return func(*(arg.float() if isinstance(arg, Tensor) else arg for arg in args)).bfloat16()
        return func(*args, **kwargs or {})


def widened(model: PreTrainedModel) -> AbstractContextManager:
    """A context for inference with `model`, which does nothing unless it is in bf16 on such a CPU."""
    slow = model.device.type == "cpu" and model.dtype == torch.bfloat16 and not cpu_has_bf16()
    return Widened() if slow else nullcontext()


def cpu_has_bf16() -> bool:
    """Whether the processor has bf16 arithmetic, which is about twice as fast as float32."""
    return torch.cpu._is_avx512_bf16_supported()
