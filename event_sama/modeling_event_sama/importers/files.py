"""Reading published checkpoints. Tensors are memory-mapped, and nothing in a checkpoint is ever run."""

import json
import os
import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from huggingface_hub import snapshot_download
from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

Tensors = dict[str, Tensor]
Location = str | os.PathLike[str]


def fetch(checkpoint: Location, *patterns: str) -> Path:
    """The folder of a local checkpoint, or of a Hub repository after downloading the files that match."""
    if Path(checkpoint).is_dir():
        return Path(checkpoint)
    if Path(checkpoint).exists():
        raise ValueError(f"{checkpoint} is a file; give the checkpoint's folder")
    try:
        return Path(snapshot_download(str(checkpoint), allow_patterns=list(patterns)))
    except (HFValidationError, RepositoryNotFoundError) as error:
        raise FileNotFoundError(f"{checkpoint} is neither a folder nor a model that you can read on the Hub") from error


def read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from error


def read_weights(checkpoint: Location) -> Tensors:
    """Every tensor of a Hugging Face checkpoint, whole or sharded, in safetensors or else PyTorch's format."""
    for stem, suffix in (("model", "safetensors"), ("pytorch_model", "bin")):
        folder = fetch(checkpoint, f"{stem}*.{suffix}*")
        index = folder / f"{stem}.{suffix}.index.json"
        if index.exists():
            shards = sorted(set(read_json(index)["weight_map"].values()))
            return {name: tensor for shard in shards for name, tensor in _read_shard(folder / shard).items()}
        if (folder / f"{stem}.{suffix}").exists():
            return _read_shard(folder / f"{stem}.{suffix}")
    raise FileNotFoundError(f"{checkpoint} has no model.safetensors or pytorch_model.bin, nor an index of their shards")


def _read_shard(path: Path) -> Tensors:
    if path.suffix != ".safetensors":
        return only_tensors(read_pickle(path), path)
    try:
        return load_file(path)
    except SafetensorError as error:
        raise ValueError(f"{path} is damaged or incomplete: {error}") from error


def only_tensors(state: object, path: Path) -> Tensors:
    """`state`, having checked that it is a state dict."""
    if not isinstance(state, dict) or not all(isinstance(value, Tensor) for value in state.values()):
        raise ValueError(f"{path} does not hold a model's tensors by name")
    return state


def read_pickle(path: Path) -> Any:
    """A file of `torch.save`, with an inert object in place of anything but tensors and plain containers.

    `weights_only=True` would refuse DeepSpeed's files, which also hold objects of DeepSpeed, MMEngine and NumPy.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            if any(name.endswith("constants.pkl") for name in archive.namelist()):  # torch.load would run it
                raise ValueError(f"{path} is a TorchScript program, not a checkpoint")
        module = SimpleNamespace(__name__="inert", Unpickler=_InertUnpickler)
        return torch.load(path, map_location="cpu", pickle_module=module, weights_only=False, mmap=True)
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError) as error:
        raise ValueError(f"{path} is damaged or incomplete: {error}") from error


class _Inert:
    """Accepts whatever a pickle does to an object, and keeps none of it."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        pass

    __call__ = __setstate__ = __setitem__ = append = extend = add = __init__


class _InertUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> object:
        return {
            ("collections", "OrderedDict"): OrderedDict,
            ("torch", "Size"): torch.Size,
            ("torch._utils", "_rebuild_tensor_v2"): torch._utils._rebuild_tensor_v2,
            ("torch._utils", "_rebuild_parameter"): torch._utils._rebuild_parameter,
        }.get((module, name), _Inert)
