"""What the speed benchmarks share."""

import resource
import time
from collections.abc import Callable
from typing import Any

import torch

from event_sama.pipeline import EventSegmentationPipeline


def clock() -> float:
    """CPU seconds, or wall time once a GPU is in use."""
    if not torch.cuda.is_initialized():
        return time.process_time()
    torch.cuda.synchronize()
    return time.perf_counter()


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start, result = clock(), work()
    return clock() - start, result


def peak_memory() -> str:
    on_gpu = f" and {torch.cuda.max_memory_allocated() / 1e9:.1f} GB on the GPU" if torch.cuda.is_initialized() else ""
    return f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.1f} GB{on_gpu}"


def steer(segment: EventSegmentationPipeline) -> None:
    """Make every answer "[SEG]." and every object present, so that the work does not depend on the weights."""
    processor = segment.processor
    role, answer = processor.text_encoder(processor.format.assistant)[-2:], processor.encode_answer("[SEG].")
    segment.model.generation_config.sequence_bias = [[role + answer[: n + 1], 1e4] for n in range(len(answer))]
    segment.model.config.heat_floor = None
