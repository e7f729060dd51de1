"""The backbones on offer, and where their default weights are. Importing this does not load torch."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from aqa_pipeline.extractors.sampling import SEGMENT_FRAMES

if TYPE_CHECKING:
    from torch import Tensor

# Like `map`, and free to run the calls on several cores.
Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


class Network(Protocol):
    def __call__(self, segments: "Tensor", spread: Spread = map) -> "Tensor":
        """(B, frames, 224, 224, 3) uint8 to (B, C) float32."""
        ...


@dataclass(frozen=True)
class BackboneEntry:
    builder: str  # 'module:function', from (backbone, tensors, device, precision) to a Network
    default_weights: str  # torchvision's name for them, or 'repository@revision' on Hugging Face
    frames_used: int = SEGMENT_FRAMES
    has_int8: bool = False
    half_by_default: bool = False  # in bf16, ResNet-18 on plain footage fell just short of the cosine that we promise


def _swin(weights: str) -> BackboneEntry:
    return BackboneEntry(
        "aqa_pipeline.extractors.backbones.swin:VideoSwin", weights, has_int8=True, half_by_default=True
    )


def _per_frame(repository: str) -> BackboneEntry:
    return BackboneEntry("aqa_pipeline.extractors.backbones.frames:FrameNetwork", repository, frames_used=4)


BACKBONES = {
    "swin3d_b": _swin("Swin3D_B_Weights.KINETICS400_IMAGENET22K_V1"),
    "swin3d_s": _swin("Swin3D_S_Weights.KINETICS400_V1"),
    "swin3d_t": _swin("Swin3D_T_Weights.KINETICS400_V1"),
    "resnet18": _per_frame("timm/resnet18.a1_in1k@491b427b45c94c7fb0e78b5474cc919aff584bbf"),
    "dinov2_small": _per_frame("facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056"),
}
