"""The command with real networks, from the file's pixels on."""

from pathlib import Path

import av
import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from aqa_pipeline.extractors.backbones.weights import default_weights, read_checkpoint
from tests.extractors.made_checkpoints import swin_state, torchvision_input
from tests.extractors.made_videos import write_video
from tests.pipeline.extraction.stand_in import read_features

OUT = Path("out.h5")


def decoded(path):
    with av.open(path) as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


@pytest.fixture
def video():
    coarse = np.random.default_rng(0).integers(0, 256, (34, 6, 8, 3), np.uint8)
    return write_video("v.mp4", coarse.repeat(20, 1).repeat(20, 2))


def test_swin_b_on_a_kinetics_clip(cli, real_data):
    video = real_data / "video" / "abseiling.mp4"
    save_file(swin_state("swin3d_b"), "swin.safetensors")
    assert cli("extract", video, "-o", OUT, "--weights", "swin.safetensors").exit_code == 0
    features = np.array(read_features(OUT)["abseiling"])
    assert features.shape == (len(decoded(video)) // 32, 1024)
    assert len(np.unique(features, axis=0)) == len(features)


def test_resnet18_is_timms_mean_over_four_frames_in_fp32_on_any_cpu(cli, video, monkeypatch):
    monkeypatch.setattr("aqa_pipeline.extractors.model.fastest_precision", lambda device: "bf16")
    assert cli("extract", video, "-o", OUT, "--backbone", "resnet18").exit_code == 0
    model = timm.create_model("resnet18").eval()
    model.load_state_dict(read_checkpoint(default_weights("resnet18")))
    model.reset_classifier(0)
    expected = model(torchvision_input(decoded(video)[[5, 13, 21, 29]])[0].transpose(0, 1)).detach().mean(0)
    np.testing.assert_allclose(read_features(OUT)["v"][0], expected, atol=1e-3)


def test_dinov2_takes_the_hubs_weights(cli, video):
    assert cli("extract", video, "-o", OUT, "--backbone", "dinov2_small").exit_code == 0
    features = torch.tensor(read_features(OUT)["v"])
    assert features.shape == (1, 384)
    assert features.std() > 1
