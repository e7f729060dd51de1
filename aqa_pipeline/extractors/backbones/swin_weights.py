"""The tensors that make a Video Swin, under torchvision's names."""

import re
from dataclasses import dataclass

from aqa_pipeline.extractors.backbones.weights import Tensors, WrongWeights, check_shapes, without_prefix
from aqa_pipeline.extractors.backbones.windows import TABLE_ROWS

PATCH = (2, 4, 4)
HEAD_WIDTH = 32


@dataclass(frozen=True)
class SwinSize:
    width: int  # of the first stage; each stage doubles it
    depths: tuple[int, ...]
    default_weights: str  # torchvision's name for them


SIZES = {
    "swin3d_t": SwinSize(96, (2, 2, 6, 2), "Swin3D_T_Weights.KINETICS400_V1"),
    "swin3d_s": SwinSize(96, (2, 2, 18, 2), "Swin3D_S_Weights.KINETICS400_V1"),
    "swin3d_b": SwinSize(128, (2, 2, 18, 2), "Swin3D_B_Weights.KINETICS400_IMAGENET22K_V1"),
}


def swin_tensors(checkpoint: Tensors, size: SwinSize) -> Tensors:
    """Moves the tensors out of a checkpoint from torchvision, the original repository or MMAction2."""
    tensors = {_torchvision_name(name): tensor for name, tensor in without_prefix(checkpoint).items()}
    check_shapes(tensors, tensor_shapes(size))
    if f"features.4.{size.depths[2]}.norm1.weight" in tensors:
        raise WrongWeights(f"its third stage has more than {size.depths[2]} blocks")
    return tensors


def tensor_shapes(size: SwinSize) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}

    def add_layer(name: str, *weight_shape: int) -> None:
        shapes.update({f"{name}.weight": weight_shape, f"{name}.bias": weight_shape[:1]})

    add_layer("patch_embed.proj", size.width, 3, *PATCH)
    add_layer("patch_embed.norm", size.width)
    for stage, depth in enumerate(size.depths):
        width = size.width << stage
        if stage:
            add_layer(f"features.{2 * stage - 1}.norm", 2 * width)
            shapes[f"features.{2 * stage - 1}.reduction.weight"] = (width, 2 * width)
        for block in (f"features.{2 * stage}.{index}" for index in range(depth)):
            add_layer(f"{block}.norm1", width)
            add_layer(f"{block}.attn.qkv", 3 * width, width)
            shapes[f"{block}.attn.relative_position_bias_table"] = (TABLE_ROWS, width // HEAD_WIDTH)
            add_layer(f"{block}.attn.proj", width, width)
            add_layer(f"{block}.norm2", width)
            add_layer(f"{block}.mlp.0", 4 * width, width)
            add_layer(f"{block}.mlp.3", width, 4 * width)
    add_layer("norm", width)
    return shapes


def _torchvision_name(name: str) -> str:
    name = re.sub(r"^layers\.(\d)\.blocks", lambda match: f"features.{2 * int(match[1])}", name)
    name = re.sub(r"^layers\.(\d)\.downsample", lambda match: f"features.{2 * int(match[1]) + 1}", name)
    return re.sub(r"^norm3\.", "norm.", name).replace("mlp.fc1", "mlp.0").replace("mlp.fc2", "mlp.3")
