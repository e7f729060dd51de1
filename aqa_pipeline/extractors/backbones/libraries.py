"""Backbones from torchvision, timm and transformers, each with the preprocessing that its library publishes.

Each library takes seconds to import, so it is imported where it is used.
"""

import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from aqa_pipeline.base.errors import AqaError, import_extra, suggest
from aqa_pipeline.extractors.backbones import Backbone, Preprocessing, Spread, brief
from aqa_pipeline.extractors.backbones.weights import (
    Tensors,
    WrongWeights,
    from_hub,
    from_torchvision,
    load_into,
    weights_from_hub,
    without_prefix,
)
from aqa_pipeline.extractors.devices import arithmetic_dtype
from aqa_pipeline.extractors.preprocessing import resize_and_crop

_CPU_FRAMES = 4  # what a core gets at a time of an image network's work
_FOUR_FRAMES = {
    "resnet18": "timm/resnet18.a1_in1k@491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "dinov2_small": "facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056",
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


class ModuleNetwork:
    """Any backbone's module as a Network."""

    def __init__(
        self, module: nn.Module, frame_by_frame: bool, steps: Preprocessing, device: torch.device, precision: str
    ) -> None:
        self._module = module.eval().requires_grad_(False).float().to(device)
        self._frame_by_frame = frame_by_frame
        self._mean, self._std = (torch.tensor(values, device=device) * 255 for values in (steps.mean, steps.std))
        self._arithmetic = arithmetic_dtype(device, precision)

    def __call__(self, segments: Tensor, spread: Spread = map) -> Tensor:
        if not self._frame_by_frame:
            return torch.cat(list(spread(self._features, [segments])))
        frames = segments.flatten(0, 1)
        features = torch.cat(list(spread(self._features, frames.split(_CPU_FRAMES) if frames.is_cpu else [frames])))
        return features.unflatten(0, segments.shape[:2]).mean(1)

    def _features(self, pixels: Tensor) -> Tensor:
        inputs = ((pixels - self._mean) / self._std).movedim(-1, 1)
        half = self._arithmetic != torch.float32
        with torch.no_grad(), torch.autocast(inputs.device.type, self._arithmetic if half else None, enabled=half):
            features = self._module(inputs)
        if not isinstance(features, Tensor) or features.ndim != 2 or len(features) != len(inputs):
            found = tuple(features.shape) if isinstance(features, Tensor) else type(features).__name__
            raise ValueError(f"for inputs of {tuple(inputs.shape)} its module gives {found}, and not a row for each")
        return features.float()


class FourFrames(Backbone):
    """Two small image networks, for trying the pipeline quickly."""

    preprocessing = Preprocessing(frames=4)
    frame_by_frame = True

    def default_weights(self) -> Path:
        return weights_from_hub(_FOUR_FRAMES[self.name])

    def module(self, weights: Tensors) -> nn.Module:
        import timm

        if self.name == "resnet18":
            model = timm.create_model("resnet18", num_classes=0)
        else:
            model = timm.create_model("vit_small_patch14_dinov2", num_classes=0, img_size=self.preprocessing.size)
            weights = _dinov2_for_timm(weights)
        return load_into(model, weights).to(memory_format=torch.channels_last)


class Torchvision(Backbone):
    """A video model, up to its classifier."""

    def __init__(self, name: str) -> None:
        from torchvision import models

        super().__init__(name)
        if name.lower() not in (known := models.list_models(models.video)):
            raise AqaError(f"torchvision has no video model '{name}'. {suggest(name.lower(), known)}")
        self._weights = models.get_model_weights(name).DEFAULT
        preset = self._weights.transforms()
        self.preprocessing = Preprocessing(
            preset.resize_size[0] if len(preset.resize_size) == 1 else preset.resize_size,
            preset.crop_size[0],
            mean=preset.mean,
            std=preset.std,
            # Only MViT has position embeddings for one length.
            frames=self._weights.meta["min_temporal_size"] if name.lower().startswith("mvit") else None,
        )

    def default_weights(self) -> Path:
        return from_torchvision(self._weights.url)

    def module(self, weights: Tensors) -> nn.Module:
        return load_into(headless_torchvision(self.name), weights)


def headless_torchvision(name: str) -> nn.Module:
    from torchvision.models import get_model

    model = get_model(name)
    setattr(model, next(head for head in ("fc", "head", "classifier") if hasattr(model, head)), nn.Identity())
    return model


class Timm(Backbone):
    """An image model, up to its classifier."""

    frame_by_frame = True

    def __init__(self, name: str) -> None:
        import timm

        super().__init__(name.removeprefix("timm/"))
        try:
            self._config = timm.get_pretrained_cfg(self.name, allow_unregistered=False)
        except RuntimeError:
            nearest = get_close_matches(self.name, [*timm.list_models(), *timm.list_pretrained()], 1)
            advice = f"Did you mean '{nearest[0]}'?" if nearest else "timm.list_pretrained() lists them."
            raise AqaError(f"timm has no model '{name}'. {advice}") from None
        config: Any = self._config
        channels, size, width = config.input_size
        if (channels, width) != (3, size) or config.crop_mode == "border":
            raise ValueError("it does not take a square crop of an RGB picture")
        side = int(size / config.crop_pct)
        resize = (side, side) if config.crop_mode == "squash" else side
        self.preprocessing = Preprocessing(resize, size, config.interpolation, True, config.mean, config.std)

    def default_weights(self) -> Path:
        repository = self._config and self._config.hf_hub_id
        return weights_from_hub(repository) if repository else super().default_weights()

    def module(self, weights: Tensors) -> nn.Module:
        import timm

        model = timm.create_model(self.name, num_classes=0)
        # Some of timm's own checkpoints have older names, which each family's module knows.
        renamed = getattr(inspect.getmodule(model), "checkpoint_filter_fn", lambda weights, model: weights)
        return load_into(model, renamed(weights, model))


class HuggingFace(Backbone):
    """A video or image encoder of transformers, from a repository or a folder. Its own code is never run."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._library = library = import_extra("transformers", "hf")
        try:
            config = from_hub(name, "config.json")
            processor = from_hub(name, "preprocessor_config.json", "video_preprocessor_config.json")
        except Exception as error:  # the hub's errors share no base class
            raise AqaError(
                f"hf:{name}: its settings cannot be had ({brief(error)}). Check the name, or download the repository "
                "elsewhere and give its folder: `extract.backbone` in the manifest, or --backbone, takes hf:FOLDER."
            ) from error
        with _quiet(library):
            self._config = library.AutoConfig.from_pretrained(config.parent, trust_remote_code=False)
            loader = library.AutoVideoProcessor if processor.name.startswith("video") else library.AutoImageProcessor
            steps = _preprocessing_of(loader.from_pretrained(processor.parent, trust_remote_code=False))
        frames = getattr(self._config, "num_frames", None) or getattr(self._config, "frames_per_clip", None)
        self.frame_by_frame = not frames
        self.preprocessing = replace(steps, frames=frames)

    def default_weights(self) -> Path:
        return weights_from_hub(self.name)

    def module(self, weights: Tensors) -> nn.Module:
        kind = self._library.MODEL_MAPPING[type(self._config)]
        with _quiet(self._library):
            model, report = kind.from_pretrained(
                None,
                config=self._config,
                state_dict=weights,
                dtype=torch.float32,
                ignore_mismatched_sizes=True,
                output_loading_info=True,
            )
        # A classifier's checkpoint often has no pooler, which is then not used.
        missing = sorted({*report["missing_keys"], *(entry[0] for entry in report["mismatched_keys"])})
        if wrong := [name for name in missing if not name.startswith("pooler.")]:
            raise WrongWeights(f"its {wrong[0]} is missing or has another shape")
        parts = {name.partition(".")[0] for name in model.state_dict()}
        for name in sorted(report["unexpected_keys"]):
            if name.endswith(".weight") and name.removeprefix(f"{model.base_model_prefix}.").partition(".")[0] in parts:
                raise WrongWeights(f"it is a larger network, with {name}")
        return _Encoder(model, pooled=not missing)


class _Encoder(nn.Module):
    """The model's pooled output, or else the mean of its last tokens."""

    def __init__(self, model: nn.Module, pooled: bool) -> None:
        super().__init__()
        self.model, self._pooled = model, pooled

    def forward(self, inputs: Tensor) -> Tensor:
        output = self.model(inputs.transpose(1, 2) if inputs.ndim == 5 else inputs)
        if self._pooled and output.get("pooler_output") is not None:
            return output.pooler_output.flatten(1)
        hidden = output.last_hidden_state
        return hidden.mean(1) if hidden.ndim == 3 else hidden.flatten(2).mean(2)


def _preprocessing_of(processor: Any) -> Preprocessing:
    """Processors read their settings each in its own way, so what they seem to say is checked on a picture."""

    def processed(pixels: np.ndarray) -> np.ndarray:
        values = next(iter(processor([pixels], return_tensors="pt").values()))
        return values.reshape(-1, *values.shape[-3:])[0].permute(1, 2, 0).double().numpy()

    black, white = (processed(np.full((64, 96, 3), level, np.uint8)) for level in (0, 255))
    std = 1 / (white - black).mean((0, 1))
    mean, size, sizes = -black.mean((0, 1)) * std, len(black), dict(processor.size)
    side = sizes.get("shortest_edge")
    resizes = [side, int(side / (getattr(processor, "crop_pct", None) or 1)), (side, side)] if side else []
    candidates = [
        Preprocessing(
            resize,
            size,
            "bicubic" if processor.resample == 3 else "bilinear",
            antialias=True,
            mean=mean.round(5).tolist(),
            std=std.round(5).tolist(),
            crop_rounds_down=rounds_down,
        )
        for resize in resizes or [(sizes["height"], sizes["width"])]
        for rounds_down in (True, False)
    ]
    random = np.random.default_rng(0)
    for width in range(640, 648, 2):  # some of these leave an odd margin
        pixels = random.integers(0, 256, (45, width // 2, 3), np.uint8).repeat(8, 0).repeat(2, 1)
        expected = (processed(pixels) * std + mean) * 255
        candidates = [
            steps
            for steps in candidates
            if black.shape[1] == size and np.abs(resize_and_crop(pixels, "center", steps) - expected).mean() < 1
        ]
    if not candidates:
        raise ValueError(f"its {type(processor).__name__} does more than resize, crop and normalise")
    return candidates[0]


@contextmanager
def _quiet(transformers: Any) -> Iterator[None]:
    """It would report the classifier's weights as unused, and draw a progress bar of its own."""
    logging = transformers.logging
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def _dinov2_for_timm(tensors: Tensors) -> Tensors:
    """Takes the names of Hugging Face's transformers as well as timm's own."""
    import timm

    renamed = {}
    for name, tensor in without_prefix(tensors).items():
        for pattern, replacement in _TRANSFORMERS_TO_TIMM.items():
            name = re.sub(pattern, replacement, name)
        renamed[name] = tensor.float()
    for name in [name for name in renamed if ".query." in name]:
        parts = [renamed.pop(name.replace("query", part), None) for part in ("query", "key", "value")]
        renamed[name.replace("query", "qkv")] = torch.cat([part for part in parts if part is not None])
    if "pos_embed" in renamed:
        renamed["pos_embed"] = timm.layers.resample_abs_pos_embed(
            renamed["pos_embed"], [Preprocessing.size // 14] * 2, antialias=False
        )
    return renamed
