"""Tell a recording's format from its content."""

import h5py

from ..storage import StoredEvents


def decoder_for_file(path, options):
    with h5py.File(path, "r") as file:
        return StoredEvents(file)


def decoder_for_memory(source, options):
    raise ValueError("not an event recording")
