"""Video Swin weights for tests and benchmarks, and torchvision's model as the reference."""

import torch

from aqa_pipeline.extractors.backbones.swin import SIZES, tensor_shapes


def swin_state(backbone, seed=0):
    """Unlike a fresh model's, its biases and position tables are far from zero and its attention far from even."""
    generator = torch.Generator().manual_seed(seed)
    state = {}
    for name, shape in tensor_shapes(SIZES[backbone]).items():
        noise = torch.rand(shape, generator=generator).sub_(0.5).mul_(12**0.5)
        if name.endswith("table"):
            state[name] = noise
        elif len(shape) > 1:
            state[name] = noise.mul_(noise[0].numel() ** -0.5)
        else:
            state[name] = noise.mul_(0.2).add_(name.endswith("weight"))
    return state


def torchvision_swin(backbone, state):
    """Without its head, so it gives the pooled features."""
    from unittest.mock import patch

    from torchvision.models import get_model

    with patch("torch.nn.init.trunc_normal_"), patch("torch.nn.init.kaiming_uniform_"):  # slow, and overwritten
        model = get_model(backbone).eval().requires_grad_(False)
    model.head = torch.nn.Identity()
    model.load_state_dict(dict(model.named_buffers()) | state)
    return model


def torchvision_input(frames):
    """(T, H, W, 3) uint8 through torchvision's own preset, as a batch of one."""
    from torchvision.models.video import Swin3D_B_Weights

    return Swin3D_B_Weights.DEFAULT.transforms()(torch.as_tensor(frames).permute(0, 3, 1, 2).contiguous())[None]
