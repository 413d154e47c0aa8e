"""Two formats from the ATIS camera's makers: Event Stream (.es), and the bare records of N-MNIST and N-Caltech101."""

import struct
from pathlib import Path

import numpy as np

from event_sama.processing.readers import kernels
from event_sama.processing.readers.binary import BinaryDecoder

N_MNIST_SIDE = 34
_EVENT_STREAM_HEADER = struct.Struct("<12xB2xBHH")  # major version, kind of events, width, height
_DVS, _ATIS = 1, 2


def open_event_stream(path: Path, head: bytes) -> BinaryDecoder:
    if len(head) < _EVENT_STREAM_HEADER.size:
        raise ValueError("this Event Stream file ends within its header")
    version, kind, width, height = _EVENT_STREAM_HEADER.unpack_from(head)
    if version != 2 or kind not in (_DVS, _ATIS):
        raise ValueError(f"Event Stream {version}, type {kind}, cannot be read; version 2 with DVS or ATIS events can")
    flag_bits = 1 if kind == _DVS else 2
    decoder = BinaryDecoder("Event Stream", path, _EVENT_STREAM_HEADER.size, "u1", kernels.event_stream, flag_bits)
    decoder.size, decoder.origin_at_bottom = (width, height), True
    return decoder


def open_bin(path: Path, head: bytes) -> BinaryDecoder | None:
    """Any bytes decode as these records, so give None unless they look like events: on the sensor, and in order."""
    records = np.frombuffer(head, ("u1", 5), len(head) // 5).astype(np.int64)
    markers = np.cumsum(records[:, 1] == 240)
    t = (markers << 13) + ((records[:, 2] & 0x7F) << 16 | records[:, 3] << 8 | records[:, 4])
    pixels = records[:, 1] != 240
    records, steps = records[pixels], np.diff(t[pixels])
    if not records.any() or np.count_nonzero(records[:, 1] > 240) + np.count_nonzero(steps < 0) > 0.02 * len(records):
        return None
    if path.suffix.lower() != ".bin" and np.count_nonzero(steps > 0) < max(100, len(steps) // 4):
        return None
    digit = len(head) == path.stat().st_size and records[:, :2].max() < N_MNIST_SIDE
    decoder = BinaryDecoder("N-MNIST bin" if digit else "N-Caltech101 bin", path, 0, ("u1", 5), kernels.atis_bin)
    if digit:
        decoder.size, decoder.size_source = (N_MNIST_SIDE, N_MNIST_SIDE), "data set"
    return decoder
