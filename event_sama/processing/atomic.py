"""Writing that leaves either the whole result or nothing."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_path(destination: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path at which to make a file or folder, and rename it to `destination` if the block succeeds.

    A file replaces an existing one. A folder replaces only an empty folder.
    """
    destination = Path(destination).absolute()
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".partial-") as scratch:
        path = Path(scratch, destination.name)
        yield path
        path.replace(destination)
