"""How close each precision is to torchvision's fp32, on real footage and with trained weights.

Trained weights have outliers that generated ones lack. By default these are an ImageNet Swin's, repeated over time as
at the start of Video Swin's own training. A CPU without bf16 instructions simulates bf16's rounding.
"""

import argparse
import re
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from aqa_pipeline.extractors.backbones.swin import PATCH, SIZES, VideoSwin, swin_tensors
from aqa_pipeline.extractors.backbones.swin_layers import WINDOW
from aqa_pipeline.extractors.backbones.weights import Tensors, read_checkpoint
from aqa_pipeline.extractors.devices import fastest_precision
from aqa_pipeline.extractors.features import on_cpu
from aqa_pipeline.extractors.preprocessing import resize_and_crop
from aqa_pipeline.extractors.video.reader import open_video
from benchmarks.data import real_data
from benchmarks.made_checkpoints import torchvision_input, torchvision_swin
from benchmarks.simulated_bf16 import simulated_bf16

CPU = torch.device("cpu")
IMAGE_MODELS = {
    "swin3d_t": "microsoft/swin-tiny-patch4-window7-224",
    "swin3d_b": "microsoft/swin-base-patch4-window7-224",
}
RENAMED = {
    r"^swin\.(encoder\.)?": "",
    r"embeddings\.patch_embeddings\.projection": "patch_embed.proj",
    r"embeddings\.norm": "patch_embed.norm",
    r"attention\.self": "attn",
    r"attention\.output\.dense": "attn.proj",
    r"intermediate\.dense": "mlp.fc1",
    r"output\.dense": "mlp.fc2",
    "layernorm_before": "norm1",
    "layernorm_after": "norm2",
    "layernorm": "norm",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backbone", choices=IMAGE_MODELS, default="swin3d_b")
    parser.add_argument("--weights", type=Path, help="a Video Swin checkpoint, in place of the ImageNet weights")
    parser.add_argument("--videos", type=Path, nargs="+", help="default: the real excerpts")
    options = parser.parse_args()
    checkpoint = read_checkpoint(options.weights) if options.weights else inflated(IMAGE_MODELS[options.backbone])
    tensors = swin_tensors(checkpoint, SIZES[options.backbone])
    state = {name: tensor for name, tensor in tensors.items() if not re.search("classifier|head|_index", name)}
    videos = options.videos or sorted((real_data() / "video").iterdir())
    clips = [frames for video in videos if (frames := middle_frames(video)) is not None]
    stock = torchvision_swin(options.backbone, state)
    exact = np.stack([stock(torchvision_input(frames))[0].numpy() for frames in clips]).astype(np.float64)
    print(f"{options.backbone}, a segment of each of {len(clips)} videos\n")
    print("| Precision | Greatest relative error | Least cosine |\n|---|---|---|")
    for precision in ("fp32", "bf16", "int8"):
        simulated = precision == "bf16" and fastest_precision(CPU) != "bf16"
        with simulated_bf16() if simulated else nullcontext():
            found = features(VideoSwin(options.backbone, dict(state), CPU, precision), clips)
        lengths = np.linalg.norm(exact, axis=1)
        error = np.linalg.norm(found - exact, axis=1) / lengths
        cosine = (found * exact).sum(1) / np.linalg.norm(found, axis=1) / lengths
        print(f"| {precision}{', simulated' * simulated} | {error.max():.1e} | {cosine.min():.6f} |", flush=True)


def inflated(repository: str) -> Tensors:
    """A Hugging Face image Swin, under the names of Video Swin's original repository."""
    tensors = {}
    for name, tensor in load_file(hf_hub_download(repository, "model.safetensors")).items():
        for pattern, replacement in RENAMED.items():
            name = re.sub(pattern, replacement, name)
        tensors[name] = tensor.repeat(2 * WINDOW[0] - 1, 1) if name.endswith("bias_table") else tensor
    for name in [name for name in tensors if ".query." in name]:
        parts = [tensors.pop(name.replace("query", part)) for part in ("query", "key", "value")]
        tensors[name.replace("query", "qkv")] = torch.cat(parts)
    patch = tensors["patch_embed.proj.weight"]
    return tensors | {"patch_embed.proj.weight": torch.stack([patch / PATCH[0]] * PATCH[0], dim=2)}


def middle_frames(video: Path) -> np.ndarray | None:
    with open_video(video) as reader:
        first = (len(reader.frame_times) - 32) // 2
        return None if first < 0 else np.stack([frame.pixels for frame in reader.frames_at(range(first, first + 32))])


def features(network: VideoSwin, clips: list[np.ndarray]) -> np.ndarray:
    segments = [np.stack([resize_and_crop(frame, "center") for frame in frames]) for frames in clips]
    with on_cpu(network) as runner:
        futures = [runner.submit([torch.from_numpy(segment)]) for segment in segments]
        return np.concatenate([future.result() for future in futures]).astype(np.float64)


if __name__ == "__main__":
    main()
