"""`event-sama --help` against importing transformers' AutoModel and pipeline: the best wall time of several runs."""

import subprocess
import sys
import time

OURS, THEIRS = ["-m", "event_sama", "--help"], ["-c", "from transformers import AutoModel, pipeline"]


def seconds(arguments: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    ours, theirs = map(min, zip(*[(seconds(OURS), seconds(THEIRS)) for _ in range(3)], strict=True))
    print(f"--help {ours:.2f} s against {theirs:.2f} s: {ours / theirs:.2f} times the time")
