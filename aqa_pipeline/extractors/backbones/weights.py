"""Fetching and reading checkpoints. No code in a checkpoint is ever run, and no weight is left at random."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import file_lock
from aqa_pipeline.extractors.backbones import MissingWeights, brief, find_backbone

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
    """The backbone's pretrained checkpoint, from its library's own cache if it is there."""
    return find_backbone(backbone).default_weights()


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
            re.sub(r"^(module\.|_orig_mod\.)+", "", name): tensor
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


def load_into(module: torch.nn.Module, tensors: Tensors) -> torch.nn.Module:
    """Every weight of the module must be there. Those of a head that it lacks are left out."""
    shapes = {name: tensor.shape for name, tensor in module.state_dict().items() if tensor.is_floating_point()}
    tensors = tensors if shapes.keys() <= tensors.keys() else without_prefix(tensors)
    check_shapes(tensors, shapes)
    layers, parts = dict(module.named_modules()), {name.partition(".")[0] for name in shapes}
    for name in tensors:
        if name.endswith(".weight") and name.partition(".")[0] in parts and name.rpartition(".")[0] not in layers:
            raise WrongWeights(f"it is a larger network, with {name}")
    module.load_state_dict({name: tensors[name] for name in shapes}, strict=False)
    return module


def without_prefix(tensors: Tensors) -> Tensors:
    """Moves the tensors to names without the `backbone.` that MMAction2 puts before them."""
    return {re.sub(r"^(module\.|backbone\.)+", "", name): tensors.pop(name) for name in list(tensors)}


def from_torchvision(url: str) -> Path:
    path = Path(torch.hub.get_dir()) / "checkpoints" / url.rpartition("/")[2]
    if not path.is_file():
        with _downloading(url):
            path.parent.mkdir(parents=True, exist_ok=True)
            with file_lock(path.with_suffix(".lock")):  # one worker downloads for all
                if not path.is_file():
                    torch.hub.download_url_to_file(url, str(path), hash_prefix=path.stem.rpartition("-")[2])
    return path


def weights_from_hub(repository: str) -> Path:
    with _downloading(f"{repository} on Hugging Face"):
        return from_hub(repository, "model.safetensors", "pytorch_model.bin")


def from_hub(repository: str, *names: str) -> Path:
    """The first of these files that a folder, or 'repository[@revision]' on Hugging Face, has."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    if Path(repository).is_dir():
        found: list[Any] = [str(path.absolute()) for name in names if (path := Path(repository, name)).is_file()]
    else:
        repository, _, revision = repository.partition("@")
        # hf_hub_download calls home for its telemetry even when the file is cached, so the cache is asked first.
        found = [try_to_load_from_cache(repository, name, revision=revision or None) for name in names]
        for name in names:
            if not any(isinstance(path, str) for path in found):
                with suppress(RemoteEntryNotFoundError):
                    found.append(hf_hub_download(repository, name, revision=revision or None))
    if first := next((path for path in found if isinstance(path, str)), None):
        return Path(first)
    raise FileNotFoundError(f"it has no {' or '.join(names)}")


@contextmanager
def _downloading(source: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the clients share no base class for their errors
        cause = f"The weights could not be downloaded from {source} ({brief(error)}). Download them elsewhere"
        raise MissingWeights(cause) from error
