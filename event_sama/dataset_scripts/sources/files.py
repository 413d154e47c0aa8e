"""Opening annotation files, and turning the names inside them into paths."""

import json
import pickle
from collections.abc import Iterable
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, NoReturn


class _DataUnpickler(pickle.Unpickler):
    """Builds containers, strings and numbers, and can call nothing from outside this class."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("_codecs", "encode"):  # how protocols 0 to 2 spell bytes
            return lambda text, _: text.encode("latin-1")
        self.refuse(f"{module}.{name}")

    def refuse(self, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it asks to run {name}, and only plain data is accepted")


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
        path = PureWindowsPath(part)  # knows both separators, and drives
        if path.anchor or ".." in path.parts or "\0" in part:
            raise ValueError(f"the name {part!r} leads out of the source's folder")
    return str(PurePosixPath(*(part.replace("\\", "/") for part in parts)))


def first_existing(root: Path, paths: Iterable[str]) -> str:
    """The first of the relative paths that exists; failing that the first, so that it is reported as missing."""
    candidates = [inside(path) for path in paths]
    return next((path for path in candidates if (root / path).exists()), candidates[0])
