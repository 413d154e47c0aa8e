"""The starter on its real backbones, which are downloaded."""

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from event_sama.modeling_event_sama.starter import assemble_starter
from event_sama.processing.prompts import Turn

pytestmark = pytest.mark.slow


def test_the_assembled_backbones_still_see_and_take_the_overlay(tmp_path, shared):
    bias = torch.linspace(-1, 1, 256).half()
    save_file({"seg_projection.2.bias": bias}, tmp_path / "parts.safetensors")
    model, processor = assemble_starter(tmp_path / "parts.safetensors")
    assert torch.equal(model.seg_projection[2].bias, bias.float())

    photo = np.array(Image.open(shared / "data/clips/train/JPEGImages/bear/00000.jpg"))
    item = processor.prepare(processor.feature_extractor.from_images([photo]), [Turn("What is in the picture?")])
    assert "bear" in processor.decode(model.generate(**processor.collate([item]), max_new_tokens=8)[0, -8:])
