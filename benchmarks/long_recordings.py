"""Peak memory and CPU time of the commands on a 720p recording, and on one ten times as long.

    python benchmarks/long_recordings.py [--events N] [COMMAND ...]

`segment` runs a tiny random model, so that the recording's share is not hidden behind the weights. "window" writes a
2 GB file in our format and times a read of 10 ms from it. Needs Linux, and 3 GB in the temporary folder.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from synthetic import HEIGHT, WIDTH, repeated, scene, write_camera_file

from event_sama.processing.readers import read_events
from event_sama.processing.storage import write_events

TESTS = Path(__file__).parents[1] / "tests"

# A child's own figure would start at this process's peak, so the child reports it from /proc.
MEASURED = """
import re, sys, time
from event_sama.cli import main
assert main(sys.argv[1:]) == 0
print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024, time.process_time())
"""


def measure(*arguments):
    """Peak MB and CPU seconds of one command."""
    run = subprocess.run([sys.executable, "-c", MEASURED, *map(str, arguments)], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return tuple(map(float, run.stdout.split()[-2:]))


def commands(names, events, folder):
    options = {
        "info": [],
        "render": ["--out", folder / "out" / "video.mp4"],
        "segment": ["the car", "--model", folder / "tiny", "--out", folder / "out"],
    }
    if "segment" in names:
        code = f"import tiny; tiny.save_tiny({str(folder / 'tiny')!r})"
        subprocess.run([sys.executable, "-c", code], env={**os.environ, "PYTHONPATH": str(TESTS)}, check=True)
    clip, path, results = scene(), folder / "recording.raw", {name: [] for name in names}
    for count in events // 10, events:
        write_camera_file(path, "evt3", repeated(clip, count))
        for name in names:
            results[name].append(measure(name, path, *options[name]))
            shutil.rmtree(folder / "out", ignore_errors=True)
    path.unlink()
    for name, ((short_mb, short_s), (long_mb, long_s)) in results.items():
        print(
            f"{name:8}{events // 10:,} -> {events:,} events: {short_mb:.0f} -> {long_mb:.0f} MB "
            f"({long_mb / short_mb - 1:+.1%}), {short_s:.1f} -> {long_s:.1f} s ({long_s / short_s:.1f}x)"
        )


def window(path):
    clip = scene()
    write_events(path, [clip], WIDTH, HEIGHT)
    copies = 2 * 10**9 // path.stat().st_size + 1
    write_events(path, repeated(clip, copies * len(clip)), WIDTH, HEIGHT)
    seconds = []
    for copy in range(0, copies, copies // 10):
        start = time.process_time()
        events = read_events(path, copy * clip.end_us, copy * clip.end_us + 10_000)
        seconds.append(time.process_time() - start)
    size = path.stat().st_size / 1e9
    print(f"opening {size:.1f} GB and reading 10 ms ({len(events):,} events): at most {1000 * max(seconds):.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", default=["info", "render", "segment", "window"])
    parser.add_argument("--events", type=int, default=500_000_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if names := [name for name in args.commands if name != "window"]:
            commands(names, args.events, Path(scratch))
        if "window" in args.commands:
            window(Path(scratch, "events.h5"))
