"""Events in memory, and the interface that they share with recordings on disk."""

from collections.abc import Iterable, Iterator
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray


@runtime_checkable
class EventSource(Protocol):
    """Anything that gives events by time window. Windows are half-open: `start_us <= t < end_us`."""

    @property
    def width(self) -> int: ...

    @property
    def height(self) -> int: ...

    @property
    def start_us(self) -> int:
        """When the recording starts, on its own clock; no event is earlier."""

    @property
    def end_us(self) -> int:
        """When the recording ends; every event is earlier."""

    def chunks(self, start_us: int | None = None, end_us: int | None = None) -> Iterator["EventStream"]:
        """The window's events in time order, in pieces of bounded size."""

    def window(self, start_us: int | None = None, end_us: int | None = None) -> "EventStream":
        """The window's events in one piece."""


class EventStream:
    """Events sorted by time: `t` (int64 µs), `x` and `y` (uint16, origin top left) and `p` (bool, True = ON)."""

    def __init__(self, t: ArrayLike, x: ArrayLike, y: ArrayLike, p: ArrayLike, width: int, height: int) -> None:
        self.t: NDArray[np.int64] = np.ascontiguousarray(t, np.int64)
        self.x: NDArray[np.uint16] = np.ascontiguousarray(x, np.uint16)
        self.y: NDArray[np.uint16] = np.ascontiguousarray(y, np.uint16)
        self.p: NDArray[np.bool_] = np.ascontiguousarray(p, np.bool_)
        self.width, self.height = width, height

    @classmethod
    def trusted(cls, t: NDArray, x: NDArray, y: NDArray, p: NDArray, width: int, height: int) -> "EventStream":
        """A stream over arrays known to be sorted, in range and of the right types: nothing is checked."""
        return cls(t, x, y, p, width, height)

    @classmethod
    def concatenate(cls, pieces: Iterable["EventStream"], width: int, height: int) -> "EventStream":
        """Join pieces that follow one another in time."""
        streams = [cls([], [], [], [], width, height), *pieces]
        t, x, y, p = (np.concatenate([getattr(stream, field) for stream in streams]) for field in "txyp")
        return cls.trusted(t, x, y, p, width, height)

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, key: slice | NDArray[np.bool_]) -> "EventStream":
        return self.trusted(self.t[key], self.x[key], self.y[key], self.p[key], self.width, self.height)

    @property
    def start_us(self) -> int:
        return int(self.t[0]) if len(self) else 0

    @property
    def end_us(self) -> int:
        return int(self.t[-1]) + 1 if len(self) else 0

    def window(self, start_us: int | None = None, end_us: int | None = None) -> "EventStream":
        first = None if start_us is None else np.searchsorted(self.t, start_us)
        last = None if end_us is None else np.searchsorted(self.t, end_us)
        return self[first:last]

    def chunks(self, start_us: int | None = None, end_us: int | None = None) -> Iterator["EventStream"]:
        yield self.window(start_us, end_us)
