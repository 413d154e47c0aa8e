"""Reading a file that lists times in microseconds, one a line."""

import os
import re
from pathlib import Path

import numpy as np

NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d{1,2})?")
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,.' _\u00a0\u202f’])\d{3}(\1\d{3})*")
OTHER_UNIT = re.compile(r"(?i)(?<![a-zµμ'’])([mn]?s|(milli|nano)?sec(ond)?s?)(?![a-z])")
SHORTEST_STEP_US = 10


def read_times(path: str | os.PathLike[str]) -> list[int]:
    """The times in the file's order. Empty lines, `#` comments and lines of words above the first time are skipped."""
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text: save it as such, with one time in µs a line") from error
    times: list[float] = []
    heading = ""
    for number, line in enumerate(lines, 1):
        cell = re.sub(r"(?i)\s*[uµμ]s$", "", line.partition("#")[0].strip().strip(",;\"' \t"))
        if not times and re.match(r"[\W_]*[^\W\d_]|[\W_]+$", cell) and cell.lower() not in ("nan", "inf", "n/a", "-"):
            heading = cell
        elif cell:
            times.append(_parse(cell.replace("\u2212", "-"), f"{path}, line {number}"))
    if not times:
        raise ValueError(f"{path} holds no time")
    if OTHER_UNIT.search(heading):
        raise ValueError(f"{path} is headed {heading!r}, but times must be in microseconds")
    steps = np.diff(np.unique(times))
    if np.median(steps) < SHORTEST_STEP_US if len(steps) else times[0] % 1 and abs(times[0]) < 1000:
        raise ValueError(f"the values in {path} look like seconds or frame numbers, but times must be in microseconds")
    return [round(time) for time in times]


def _parse(cell: str, place: str) -> float:
    if grouped := GROUPED.fullmatch(cell):
        if grouped[1] in ",. " and not grouped[2]:
            raise ValueError(f"{place}: {cell!r} can be read in two ways; write whole microseconds with digits alone")
        cell = cell.replace(grouped[1], "")
    if not NUMBER.fullmatch(cell):
        raise ValueError(f"{place}: expected one time in microseconds, such as 41667, but found {cell[:60]!r}")
    return float(cell)
