"""Image networks as backbones: a segment's features are the mean over a few of its frames."""

import re

import timm
import torch

from aqa_pipeline.extractors.backbones.catalogue import Spread
from aqa_pipeline.extractors.backbones.weights import Tensors, WrongWeights, check_shapes
from aqa_pipeline.extractors.devices import arithmetic_dtype
from aqa_pipeline.extractors.preprocessing import MEAN, SIZE, STD

_TIMM_MODELS: dict[str, tuple[str, dict]] = {
    "resnet18": ("resnet18", {}),
    "dinov2_small": ("vit_small_patch14_dinov2", {"img_size": SIZE}),
}
_TRANSFORMERS_TO_TIMM = {
    r"^embeddings\.patch_embeddings\.projection": "patch_embed.proj",
    r"^embeddings\.position_embeddings": "pos_embed",
    r"^embeddings\.": "",
    r"^encoder\.layer": "blocks",
    r"^layernorm": "norm",
    r"attention\.output\.dense": "attn.proj",
    r"attention\.attention": "attn",
    r"layer_scale(\d)\.lambda1": r"ls\1.gamma",
}


class FrameNetwork:
    def __init__(self, backbone: str, tensors: Tensors, device: torch.device, precision: str) -> None:
        name, options = _TIMM_MODELS[backbone]
        model = timm.create_model(name, num_classes=0, **options)
        if backbone == "dinov2_small":
            tensors = _dinov2_for_timm(tensors)
        shapes = {name: tensor.shape for name, tensor in model.state_dict().items() if tensor.is_floating_point()}
        check_shapes(tensors, shapes)
        if extra := [name for name in tensors if name.startswith("layer") and name not in model.state_dict()]:
            raise WrongWeights(f"it is a deeper network, with {extra[0]}")
        model.load_state_dict({name: tensors[name] for name in shapes}, strict=False)
        self._model = model.eval().requires_grad_(False).to(device).to(memory_format=torch.channels_last)
        self._mean, self._std = (torch.tensor(values, device=device) * 255 for values in (MEAN, STD))
        self._arithmetic = arithmetic_dtype(device, precision)

    def __call__(self, segments: torch.Tensor, spread: Spread = map) -> torch.Tensor:
        return torch.cat(list(spread(self._pooled, [segments])))

    def _pooled(self, segments: torch.Tensor) -> torch.Tensor:
        frames = ((segments.flatten(0, 1) - self._mean) / self._std).permute(0, 3, 1, 2)
        with torch.autocast(frames.device.type, self._arithmetic, enabled=self._arithmetic != torch.float32):
            features = self._model(frames)
        return features.float().unflatten(0, segments.shape[:2]).mean(1)


def _dinov2_for_timm(tensors: Tensors) -> Tensors:
    """Takes the names of Hugging Face's transformers as well as timm's own."""
    renamed = {}
    for name, tensor in tensors.items():
        for pattern, replacement in _TRANSFORMERS_TO_TIMM.items():
            name = re.sub(pattern, replacement, name)
        renamed[name] = tensor.float()
    for name in [name for name in renamed if ".query." in name]:
        parts = [renamed.get(name.replace("query", part)) for part in ("query", "key", "value")]
        renamed[name.replace("query", "qkv")] = torch.cat([part for part in parts if part is not None])
    if "pos_embed" in renamed:
        renamed["pos_embed"] = timm.layers.resample_abs_pos_embed(
            renamed["pos_embed"], [SIZE // 14] * 2, antialias=False
        )
    return renamed
