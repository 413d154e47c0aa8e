"""A GPU against the CPU."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from source_trees import mevis
from tiny import FAMILIES, save_tiny, tiny_events

from event_sama.dataset_scripts.manifest import write_manifest
from event_sama.pipeline import load_pipeline

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("prompt_every", [1, 3])
@pytest.mark.parametrize(("dtype", "agreement"), [("float32", 0.99), ("bfloat16", 0.8)])
def test_a_gpu_gives_the_masks_of_the_cpu(family, prompt_every, dtype, agreement, tmp_path):
    pipelines = load_pipeline(save_tiny(tmp_path, family), "cpu"), load_pipeline(tmp_path, "cuda", dtype)
    cpu, gpu = (segment(tiny_events(), "it", prompt_every=prompt_every)["masks"][:] for segment in pipelines)
    assert cpu.any() and (cpu == gpu).mean() > agreement


@pytest.mark.parametrize("launch", ["one-gpu", "fsdp"])
def test_the_launch_files_train(launch, tmp_path):
    mevis(tmp_path / "mevis")
    write_manifest("mevis", tmp_path / "mevis", tmp_path / "corpus-paper", recipe="paper")
    before = load_file(save_tiny(tmp_path / "sama-4b-paper", "sama") / "model.safetensors")
    count = 1 if launch == "one-gpu" else min(torch.cuda.device_count(), 2)
    config = Path(__file__).parents[1] / "launch" / f"{launch}.yaml"
    command = ["accelerate.commands.launch", f"--config_file={config}", f"--num_processes={count}", "-m", "event_sama"]
    options = ["steps=3", "batch_size=2", "micro_batch_size=1", "workers=0", "learning_rate=0.05", "output_dir=run"]
    subprocess.run([sys.executable, "-m", *command, "train", "ablation-mevis-only", *options], cwd=tmp_path, check=True)
    after = load_file(tmp_path / "run/model/model.safetensors")
    assert (after["adapter.fc2.weight"].float() - before["adapter.fc2.weight"]).abs().max() > 0.01
