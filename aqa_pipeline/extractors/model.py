"""A backbone with its weights on a device, tried against fp32 on the CPU's pixels before it takes any faster way."""

import logging
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import file_sha256
from aqa_pipeline.extractors.backbones import Network, brief, find_backbone
from aqa_pipeline.extractors.backbones.weights import read_checkpoint
from aqa_pipeline.extractors.devices import (
    arithmetic_dtype,
    choose_device,
    fastest_precision,
    is_gpu,
    is_out_of_memory,
)
from aqa_pipeline.extractors.features import Footage, Runner, on_cpu, on_gpu, segments_of
from aqa_pipeline.extractors.preprocessing import Cropper, DeviceCropper
from aqa_pipeline.extractors.recipe import FeatureRecipe
from aqa_pipeline.extractors.settings import existing_checkpoint
from aqa_pipeline.extractors.store import recall, remember

_LEAST_COSINE = {"bf16": 0.9995, "fp16": 0.9995, "int8": 0.999}
_LEAST_GPU_COSINE = 0.9999  # for what is chosen for the user there

_log = logging.getLogger(__name__)


class Model:
    def __init__(self, request: FeatureRecipe, weights: Path | None, device: str) -> None:
        """Settles what the request leaves open. `weights` of None are the backbone's default ones."""
        self.device = choose_device(device)
        self._backbone = backbone = find_backbone(request.backbone)
        self._may_choose_precision, precision = request.precision == "auto", request.precision
        if precision == "auto":
            precision = fastest_precision(self.device) if backbone.half_precision else "fp32"
        if precision == "int8" and not (backbone.has_int8 and self.device.type == "cpu"):
            raise AqaError("int8 is for Video Swin on a CPU. Add --device cpu, or choose another --precision.")
        self._weights = existing_checkpoint(weights) or Path(backbone.default_weights())
        self._sha256 = _checked_sha256(self._weights, request.weights_sha256)
        self.recipe = replace(request, weights_sha256=self._sha256, precision=precision)
        self.recipe = self.recipe.with_preprocessing(backbone.preprocessing)
        self.steps = self.recipe.preprocessing or backbone.preprocessing
        self._cpu_cropper = Cropper(request.crop, self.steps)
        self._device_cropper = DeviceCropper(request.crop, self.steps, self.device) if is_gpu(self.device) else None
        self._cropper_tried = self._device_cropper is None
        self._warnings: list[str] = []
        self._network: Network | None = None
        self.cosine: float | None = None  # to fp32, once a lower precision has passed its trial
        if cosine := recall(self._cosine_key()):
            self._judge_precision(cosine)
        _log.info("%s on %s, from %s", self.recipe, self.device, self._weights)

    @property
    def cropper(self) -> Cropper:
        return self._device_cropper or self._cpu_cropper

    @property
    def needs_trial(self) -> bool:
        return self._precision_is_untried or not self._cropper_tried

    @property
    def warnings(self) -> list[str]:
        if self._device_cropper and (cause := self._device_cropper.why_given_up):
            slower = f"Frames are cropped on the CPU, which is slower, as that failed on {self.device.type}: {cause}"
            return [*self._warnings, slower]
        return self._warnings

    def network(self) -> Network:
        self._network = self._network or self._build(self.recipe.precision)
        return self._network

    def running(self, network: Network) -> AbstractContextManager[Runner]:
        return on_gpu(network, self.device) if is_gpu(self.device) else on_cpu(network)

    def try_on(self, footage: Footage) -> None:
        """Take the middle segment, as ends may be black, from the file to its features in the plain and the fast way.

        Pretrained weights can have outliers that a lower precision cannot hold, and a GPU may have faults of its own.
        """
        middle = replace(footage, frame_indices=footage.frame_indices[[len(footage.frame_indices) // 2]])
        segments = []
        with suppress(AqaError):  # the clip fails again later, and is reported there
            croppers = [self._cpu_cropper] if self._cropper_tried else [self._cpu_cropper, self.cropper]
            segments = [next(segments_of(middle, cropper)) for cropper in croppers]
        if not segments:
            return
        exact = None
        if self._precision_is_untried:
            exact = self._features(self._build("fp32"), segments[0])  # freed before the other is built
            cosine = round(_cosine(exact, self._features(self.network(), segments[0])), 7)
            self._judge_precision(cosine)
            if self.cosine:
                remember(self._cosine_key(), cosine)
        if self._device_cropper and not self._cropper_tried:
            plain, fast = (self._features(self.network(), segment) for segment in segments)
            exact = plain if exact is None else exact
            cosine = _cosine(exact, fast)
            _log.info("Cropped on %s, a trial segment has a cosine of %.7f", self.device, cosine)
            if not cosine >= min(_LEAST_GPU_COSINE, _cosine(exact, plain) - 1e-6):
                self._device_cropper.give_up(f"a trial segment's features have a cosine of only {cosine:.5f}")
            self._cropper_tried = True

    @property
    def _precision_is_untried(self) -> bool:
        return self.recipe.precision != "fp32" and self.cosine is None

    def _judge_precision(self, cosine: float) -> None:
        precision = self.recipe.precision
        least = _LEAST_GPU_COSINE if self._may_choose_precision and is_gpu(self.device) else _LEAST_COSINE[precision]
        if cosine >= least:
            self.cosine = cosine
            return
        finding = (
            f"{self._weights}: in {precision} these weights give features with a cosine of only {cosine:.5f} to "
            f"fp32's, where {least} is the least accepted."
        )
        if not self._may_choose_precision:
            raise AqaError(f"{finding} Use --precision fp32.")
        self._warnings.append(f"{finding} So fp32 is used.")
        self.recipe, self._network = replace(self.recipe, precision="fp32"), None

    def _cosine_key(self) -> object:
        arithmetic = arithmetic_dtype(self.device, self.recipe.precision)
        return ["cosine", self.recipe.as_json(), self.device.type, str(arithmetic), torch.__version__]

    def _features(self, network: Network, segment: torch.Tensor) -> np.ndarray:
        with self.running(network) as runner:
            return runner.submit([segment]).result()[0].astype(np.float64)

    def _build(self, precision: str) -> Network:
        tensors = read_checkpoint(self._weights)
        try:
            network = self._backbone.network(tensors, self.steps, self.device, precision)
        except AqaError:
            raise
        except Exception as error:  # libraries have many ways to say that weights do not fit
            if is_out_of_memory(error):
                raise AqaError(f"{self.device} has no room for the weights. Free some, or use --device cpu.") from error
            raise AqaError(
                f"{self._weights}: not a checkpoint of {self.recipe.backbone}: {brief(error)}. Name the --backbone "
                "that it was made for."
            ) from error
        remember(["path", self._sha256], str(self._weights))
        return network


def _cosine(first: np.ndarray, second: np.ndarray) -> float:
    with np.errstate(invalid="ignore"):
        return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second)))


def _checked_sha256(weights: Path, expected: str | None) -> str:
    found = file_sha256(weights)
    if expected not in (None, found):
        raise AqaError(
            f"{weights}: these are other weights than the features were made with (SHA-256 {found:.12}, not "
            f"{expected:.12}). Name that checkpoint with --weights."
        )
    return found
