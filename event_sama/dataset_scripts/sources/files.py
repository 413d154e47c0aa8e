"""Opening annotation files, and turning the names inside them into paths."""

import json
import pickle
import posixpath
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_ESCAPES = re.compile(r"^[/\\]|^[A-Za-z]:|(^|[/\\])\.\.([/\\]|$)|\0")  # a root, a drive, a step up, or a NUL


class _DataUnpickler(pickle.Unpickler):
    """Builds containers, strings and numbers, and can call nothing from outside this class."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("_codecs", "encode"):  # how protocols 0 to 2 spell bytes
            return lambda text, _: text.encode("latin-1")
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}, and only plain data is accepted")


def load(path: Path) -> Any:
    """The content of a JSON file or of a pickle of plain data."""
    with path.open("rb") as file:
        try:
            return json.load(file) if path.suffix == ".json" else _DataUnpickler(file, encoding="latin-1").load()
        except (ValueError, EOFError, pickle.UnpicklingError) as error:
            raise ValueError(f"cannot read {path}: {error}") from error


def inside(*parts: str) -> str:
    """Join names taken from an annotation into a relative path, refusing any that would leave its folder."""
    for part in parts:
        if _ESCAPES.search(part):
            raise ValueError(f"the name {part!r} leads out of the source's folder")
    return posixpath.normpath(posixpath.join(*parts).replace("\\", "/"))


def first_existing(root: Path, paths: Iterable[str]) -> str:
    """The first of the relative paths that exists; failing that the first, so that it is reported as missing."""
    candidates = [inside(path) for path in paths]
    return next((path for path in candidates if (root / path).exists()), candidates[0])
