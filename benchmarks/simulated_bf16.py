"""bf16's rounding on a CPU that has no instructions for it."""

from contextlib import contextmanager
from unittest.mock import patch

import torch

from aqa_pipeline.extractors import devices
from aqa_pipeline.extractors.backbones import fused, swin_layers


@contextmanager
def simulated_bf16():
    """All tensors have the types that they have with bf16 instructions; only the products are taken in fp32."""
    addmm, baddbmm, bmm = torch.addmm, torch.baddbmm, torch.bmm

    def in_fp32(product, *terms, **factors):
        return product(*(term.float() for term in terms), **factors).to(terms[0].dtype)

    with (
        patch.object(devices, "_cpu_has_bf16", lambda: True),
        patch.object(fused, "AVAILABLE", False),
        patch.object(swin_layers, "PackedLinear", swin_layers.PlainLinear),
        patch("torch.addmm", lambda *terms: in_fp32(addmm, *terms)),
        patch("torch.bmm", lambda *terms, out: out.copy_(in_fp32(bmm, *terms))),
        patch("torch.Tensor.baddbmm_", lambda *terms, **factors: terms[0].copy_(in_fp32(baddbmm, *terms, **factors))),
    ):
        yield
