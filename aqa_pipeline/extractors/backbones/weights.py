"""Fetching and reading checkpoints. No code in a checkpoint is ever run, and no weight is left at random."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import file_lock
from aqa_pipeline.extractors.backbones.catalogue import BACKBONES

Tensors = dict[str, torch.Tensor]

# The original repository's training code stores its best accuracy beside the weights, as a NumPy number.
_NUMPY_NUMBERS: list[Any] = [
    *((np.float64().__reduce__()[0], f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")),
    np.dtype,
    np.dtypes.Float64DType,
]


class WrongWeights(Exception):
    """The tensors are not those of the backbone."""


def default_weights(backbone: str) -> Path:
    """The backbone's pretrained checkpoint, from torchvision's or Hugging Face's own cache if it is there."""
    name, _, revision = BACKBONES[backbone].default_weights.partition("@")
    source = name if revision else _torchvision_url(name)
    try:
        return _from_hugging_face(source, revision) if revision else _from_url(source)
    except Exception as error:  # the two clients share no base class for their errors
        raise AqaError(
            f"The weights of {backbone} could not be downloaded from {source} ({_brief(error)}). "
            "Download them elsewhere and name the file with --weights, or choose another --backbone."
        ) from error


def read_checkpoint(path: Path) -> Tensors:
    """The tensors of a PyTorch or safetensors file, without the wrappers that training frameworks add."""
    try:
        if path.suffix.lower() == ".safetensors":
            content: Any = load_file(path)
        else:
            with torch.serialization.safe_globals(_NUMPY_NUMBERS):
                content = torch.load(path, map_location="cpu", weights_only=True)
        for wrapper in ("state_dict", "model"):
            content = content.get(wrapper, content)
        return {
            re.sub(r"^(module\.|backbone\.)+", "", name): tensor
            for name, tensor in content.items()
            if isinstance(tensor, torch.Tensor)
        }
    except Exception as error:  # unpickling a damaged file can raise anything
        raise AqaError(
            f"{path}: not a checkpoint of plain tensors ({type(error).__name__}). It may be cut off, or hold Python "
            "objects, which are never loaded. Download it again, or save only its state_dict."
        ) from error


def check_shapes(tensors: Tensors, shapes: Mapping[str, tuple[int, ...]]) -> None:
    for name, shape in shapes.items():
        if name not in tensors:
            raise WrongWeights(f"it has no {name}")
        if tensors[name].shape != shape:
            raise WrongWeights(f"its {name} has the shape {tuple(tensors[name].shape)}, not {tuple(shape)}")


def _torchvision_url(name: str) -> str:
    from torchvision.models import get_weight  # takes seconds to import

    return get_weight(name).url


def _from_url(url: str) -> Path:
    path = Path(torch.hub.get_dir()) / "checkpoints" / url.rpartition("/")[2]
    if not path.is_file():
        path.parent.mkdir(parents=True, exist_ok=True)
        with file_lock(path.with_suffix(".lock")):  # one worker downloads for all
            if not path.is_file():
                torch.hub.download_url_to_file(url, str(path), hash_prefix=path.stem.rpartition("-")[2])
    return path


def _from_hugging_face(repository: str, revision: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # hf_hub_download calls home for its telemetry even when the file is cached, so the cache is asked first.
    cached = try_to_load_from_cache(repository, "model.safetensors", revision=revision)
    return Path(
        cached if isinstance(cached, str) else hf_hub_download(repository, "model.safetensors", revision=revision)
    )


def _brief(error: Exception) -> str:
    return str(error).partition("\n")[0][:160] or type(error).__name__
