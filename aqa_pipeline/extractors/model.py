"""A backbone with its weights on a device, checked against fp32 before it runs at a lower precision."""

from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import file_sha256
from aqa_pipeline.extractors.backbones.catalogue import BACKBONES, Network
from aqa_pipeline.extractors.backbones.weights import WrongWeights, default_weights, read_checkpoint
from aqa_pipeline.extractors.checkpoint_notes import recall, remember
from aqa_pipeline.extractors.devices import arithmetic_dtype, choose_device, fastest_precision
from aqa_pipeline.extractors.features import running
from aqa_pipeline.extractors.recipe import FeatureRecipe
from aqa_pipeline.extractors.settings import existing_checkpoint

_LEAST_COSINE = {"bf16": 0.9995, "fp16": 0.9995, "int8": 0.999}


class Model:
    def __init__(self, request: FeatureRecipe, weights: Path | None, device: str) -> None:
        """Settles what the request leaves open. `weights` of None are the backbone's default ones."""
        self.device = choose_device(device)
        backbone, precision = BACKBONES[request.backbone], request.precision
        if precision == "auto":
            precision = fastest_precision(self.device) if backbone.half_by_default else "fp32"
        if precision == "int8" and not (backbone.has_int8 and self.device.type == "cpu"):
            raise AqaError("int8 is for Video Swin on a CPU. Add --device cpu, or choose another --precision.")
        self._weights = existing_checkpoint(weights) or default_weights(request.backbone)
        self._sha256 = _checked_sha256(self._weights, request.weights_sha256)
        self.recipe = replace(request, weights_sha256=self._sha256, precision=precision)
        arithmetic = str(arithmetic_dtype(self.device, precision)).removeprefix("torch.")
        self._cosine_note = f"cosine-{precision}-{self.device.type}-{arithmetic}"
        self.cosine: float | None = recall(self._sha256, self._cosine_note)
        self._network: Network | None = None

    @property
    def needs_trial(self) -> bool:
        return self.recipe.precision != "fp32" and self.cosine is None

    def network(self) -> Network:
        self._network = self._network or self._build(self.recipe.precision)
        return self._network

    def try_precision(self, segment: np.ndarray) -> None:
        """Pretrained weights can have outliers that a lower precision cannot hold."""
        exact = self._features(self._build("fp32"), segment)  # freed before the other is built
        reduced = self._features(self.network(), segment)
        cosine = float(exact @ reduced / (np.linalg.norm(exact) * np.linalg.norm(reduced)))
        least = _LEAST_COSINE[self.recipe.precision]
        if not cosine >= least:
            raise AqaError(
                f"{self._weights}: in {self.recipe.precision} these weights give features with a cosine of only "
                f"{cosine:.5f} to fp32's, where {least} is the least accepted. Use --precision fp32."
            )
        self.cosine = round(cosine, 7)
        remember(self._sha256, self._cosine_note, self.cosine)

    def _features(self, network: Network, segment: np.ndarray) -> np.ndarray:
        with running(network, self.device) as runner:
            return runner.submit(segment[None]).result()[0].astype(np.float64)

    def _build(self, precision: str) -> Network:
        backbone = self.recipe.backbone
        builder = resolve_name(BACKBONES[backbone].builder)
        try:
            network = builder(backbone, read_checkpoint(self._weights), self.device, precision)
        except WrongWeights as error:
            raise AqaError(
                f"{self._weights}: not a checkpoint of {backbone}: {error}. Name the --backbone that it was made for."
            ) from error
        remember(self._sha256, "path", str(self._weights))
        return network


def _checked_sha256(weights: Path, expected: str | None) -> str:
    found = file_sha256(weights)
    if expected not in (None, found):
        raise AqaError(
            f"{weights}: these are other weights than the features were made with (SHA-256 {found:.12}, not "
            f"{expected:.12}). Name that checkpoint with --weights."
        )
    return found
