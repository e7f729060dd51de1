import re
from pathlib import Path
from urllib.error import URLError

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torchvision.models.video import Swin3D_T_Weights

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import file_sha256
from aqa_pipeline.extractors.backbones.swin import SIZES, swin_tensors, tensor_shapes
from aqa_pipeline.extractors.backbones.weights import default_weights, read_checkpoint
from aqa_pipeline.extractors.model import Model
from aqa_pipeline.extractors.recipe import FeatureRecipe


def hollow_state(backbone):
    """The right shapes in a tiny file; each tensor holds its own number."""
    shapes = tensor_shapes(SIZES[backbone]).items()
    return {name: torch.tensor(float(number)).expand(shape) for number, (name, shape) in enumerate(shapes)}


def original_name(name):
    if stage := re.match(r"features\.(\d)\.", name):
        layer, is_merging = divmod(int(stage[1]), 2)
        name = f"layers.{layer}.{'downsample' if is_merging else 'blocks'}.{name[stage.end() :]}"
    return "backbone." + name.replace("mlp.0", "mlp.fc1").replace("mlp.3", "mlp.fc2")


def load(backbone, weights):
    return Model(FeatureRecipe(backbone, None, "fp32", "center", None, "pyav"), weights, "cpu").network()


@pytest.mark.parametrize("last_norm", ["norm", "norm3"])
def test_checkpoints_of_the_original_repository_and_of_mmaction2_are_read(tmp_path, last_norm):
    state = hollow_state("swin3d_b")
    original = {original_name(re.sub("^norm", last_norm, name)): tensor for name, tensor in state.items()}
    assert "backbone.layers.2.blocks.17.mlp.fc2.bias" in original
    assert "backbone.layers.0.downsample.reduction.weight" in original
    meta = {"epoch": 30, "hook_msgs": {"best_score": np.float64(0.84)}}
    content = {"meta": meta, "state_dict": original | {"cls_head.fc_cls.bias": torch.zeros(600)}}
    torch.save(content, tmp_path / "swin.pth", _use_new_zipfile_serialization=False)
    tensors = swin_tensors(read_checkpoint(tmp_path / "swin.pth"), SIZES["swin3d_b"])
    assert [tensors[name].flatten()[0] for name in state] == list(range(len(state)))


@pytest.mark.parametrize("name", ["w.safetensors", "W.SAFETENSORS"])
def test_safetensors_are_read(tmp_path, name):
    save_file({"module.norm.bias": torch.ones(3)}, tmp_path / name)
    assert read_checkpoint(tmp_path / name)["norm.bias"].tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("made_for", "named", "cause"),
    [
        ("swin3d_t", "swin3d_b", "has the shape"),
        ("swin3d_t", "swin3d_s", "it has no features.4.6"),
        ("swin3d_s", "swin3d_t", "more than 6 blocks"),
        ("swin3d_t", "resnet18", "it has no conv1.weight"),
    ],
)
def test_another_backbones_weights_are_refused(tmp_path, made_for, named, cause):
    torch.save(hollow_state(made_for), tmp_path / "w.pth")
    with pytest.raises(AqaError, match=f"w.pth: not a checkpoint of {named}.*{cause}"):
        load(named, tmp_path / "w.pth")


@pytest.mark.parametrize("name", ["w.pth", "w.safetensors"])
@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>", b"PK\x03\x04 cut off"])
def test_what_is_no_checkpoint_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(AqaError, match=f"{name}: not a checkpoint"):
        read_checkpoint(tmp_path / name)


def test_code_in_a_checkpoint_is_not_run(tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    torch.save({"state_dict": Toucher()}, tmp_path / "w.pth")
    with pytest.raises(AqaError, match="never loaded"):
        read_checkpoint(tmp_path / "w.pth")
    assert not (tmp_path / "touched").exists()


def test_default_weights_are_downloaded_once_and_checked(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    (tmp_path / "w").write_bytes(b"weights")
    served = (tmp_path / "w").rename(tmp_path / f"swin3d_t-{file_sha256(tmp_path / 'w')[:8]}.pth")
    monkeypatch.setattr(Swin3D_T_Weights.KINETICS400_V1.value, "url", served.as_uri())
    served.write_bytes(b"changed")
    with pytest.raises(AqaError, match="invalid hash"):
        default_weights("swin3d_t")
    served.write_bytes(b"weights")
    path = default_weights("swin3d_t")
    served.unlink()
    assert default_weights("swin3d_t") == path == tmp_path / "torch" / "hub" / "checkpoints" / served.name


def test_without_weights_nothing_runs(tmp_path, monkeypatch):
    def offline(*arguments, **options):
        raise URLError("no network")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", offline)
    with pytest.raises(AqaError, match=r"not be downloaded from https://.*no network.*`extract.weights`.*--weights"):
        load("swin3d_b", None)
