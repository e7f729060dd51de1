"""What a backbone is, and finding one by its name. Importing this does not load torch."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self

from aqa_pipeline.base.errors import AqaError, suggest

if TYPE_CHECKING:
    import torch

ENTRY_POINTS = "aqa_pipeline.backbones"
BACKBONES = {
    "swin3d_b": f"{__name__}.swin:Swin",
    "swin3d_s": f"{__name__}.swin:Swin",
    "swin3d_t": f"{__name__}.swin:Swin",
    "i3d": f"{__name__}.i3d:I3d",
    "resnet18": f"{__name__}.libraries:FourFrames",
    "dinov2_small": f"{__name__}.libraries:FourFrames",
}
_LIBRARIES = {"torchvision": "Torchvision", "timm": "Timm", "hf": "HuggingFace"}
_LARGEST_SIDE = 4096

# Like `map`, and free to run the calls on several cores.
Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


@dataclass(frozen=True)
class Preprocessing:
    """How frames become a network's input: resized, cropped in the middle, scaled to 0..1 and normalised.

    The defaults are torchvision's preset for Video Swin. With `antialias`, frames are resized as Pillow does it.
    """

    resize: int | tuple[int, int] = 256  # the short side, or height and width
    size: int = 224  # of the square crop
    interpolation: Literal["bilinear", "bicubic"] = "bilinear"
    antialias: bool = False
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    frames: int | None = None  # how many of a segment's frames are taken, evenly spaced; None: all
    crop_rounds_down: bool = False  # an odd margin is halved as in transformers; otherwise as in torchvision

    def __post_init__(self) -> None:
        for name in ("resize", "mean", "std"):  # lists cannot be hashed
            if not isinstance(value := getattr(self, name), int):
                object.__setattr__(self, name, tuple(value))
        sides = [self.resize] if isinstance(self.resize, int) else self.resize
        if not (0 < self.size <= min(sides) <= max(sides) <= _LARGEST_SIDE and 0 < (self.frames or 1) <= _LARGEST_SIDE):
            raise ValueError(
                f"a crop of {self.size} from {self.resize} pixels, of {self.frames} frames, is not possible"
            )
        if (self.interpolation, self.antialias) not in {("bilinear", False), ("bilinear", True), ("bicubic", True)}:
            raise ValueError(f"resizing is bilinear, or bicubic with antialias, and not {self.interpolation}")
        if len(self.mean) != 3 or len(self.std) != 3:
            raise ValueError("mean and std take a number each for red, green and blue")

    def for_crop(self, crop: str) -> Self:
        """GDLT's extractor resizes with Pillow."""
        return replace(self, antialias=True) if crop == "gdlt" else self


class Network(Protocol):
    def __call__(self, segments: torch.Tensor, spread: Spread = map) -> torch.Tensor:
        """(B, frames, size, size, 3) uint8 to (B, C) float32."""
        ...


class Backbone:
    """A network that turns a segment into features.

    For one of your own, subclass this and name the class in the entry point group `aqa_pipeline.backbones`.
    """

    preprocessing = Preprocessing()
    frame_by_frame = False  # the module takes images, and a segment's features are the mean over its frames
    half_precision = False  # whether `precision: auto` tries bf16 or fp16
    has_int8 = False

    def __init__(self, name: str) -> None:
        self.name = name

    def default_weights(self) -> Path:
        """The checkpoint to use where `weights` names none, downloaded if need be."""
        raise MissingWeights(f"{self.name} has no default weights. Get a checkpoint")

    def module(self, weights: dict[str, torch.Tensor]) -> torch.nn.Module:
        """The network with these weights: from normalised (B, 3, frames, size, size) to (B, C).

        With `frame_by_frame`, it takes (B, 3, size, size).
        """
        raise NotImplementedError(f"{type(self).__name__} defines no module()")

    def network(
        self, weights: dict[str, torch.Tensor], steps: Preprocessing, device: torch.device, precision: str
    ) -> Network:
        """The module, ready for raw pixels."""
        from aqa_pipeline.extractors.backbones.libraries import ModuleNetwork

        return ModuleNetwork(self.module(weights), self.frame_by_frame, steps, device, precision)


class MissingWeights(AqaError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}, and name the file as `extract.weights` in the manifest, or with --weights.")


def backbone_name(text: str) -> str:
    """The name as it is recorded. Raises ValueError if no such backbone can be meant."""
    library, _, model = (part.strip() for part in text.partition(":"))
    if library.lower() in _LIBRARIES and model and model.isprintable():
        return f"{library.lower()}:{model}"
    spellings = {name.replace("_", ""): name for name in BACKBONES}
    if name := spellings.get(re.sub(r"[\s_-]", "", text.lower())):
        return name
    installed = sorted(entry_points(group=ENTRY_POINTS).names)
    if text in installed:
        return text
    choices = [*BACKBONES, *installed, "torchvision:NAME", "timm:NAME", "hf:REPO"]
    raise ValueError(f"'{text:.40}' is not known, nor installed by a package. {suggest(text.casefold(), choices)}")


def find_backbone(name: str) -> Backbone:
    """This loads torch, and for `hf:` the repository's settings."""
    library, _, model = name.partition(":")
    try:
        if name in BACKBONES:
            return resolve_name(BACKBONES[name])(name)
        if library in _LIBRARIES:
            return resolve_name(f"{__name__}.libraries:{_LIBRARIES[library]}")(model)
        kind = entry_points(group=ENTRY_POINTS)[name].load()
        if not (isinstance(kind, type) and issubclass(kind, Backbone)):
            raise TypeError("its entry point must name a subclass of aqa_pipeline.Backbone")
        return kind(name)
    except AqaError:
        raise
    except Exception as error:  # other people's code
        raise AqaError(f"The backbone {name} cannot be used: {brief(error)}. Choose another --backbone.") from error


def brief(error: Exception) -> str:
    return " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
