"""How alike the features of one dive are when it is delivered in other ways, in both versions of the recipe.

The copies are made by the ffmpeg command, which needs its zscale filter. The dive's frames are taken as 50 a second,
so that the two fields of an interlaced frame show different moments.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import aqa_pipeline
from aqa_pipeline.dataset.hdf5 import FeatureFile
from benchmarks.data import real_data

HALVED = r"select=not(mod(n\,2))"


def hdr(transfer: str, white_nits: int) -> tuple[str, ...]:
    scale = f"zscale=min=170m:pin=709:tin=709:rin=tv:m=2020_ncl:p=2020:t={transfer}:r=tv:npl={white_nits}"
    tags = ("-colorspace", "bt2020nc", "-color_primaries", "bt2020", "-color_trc", transfer)
    return f"{HALVED},{scale},format=yuv420p10le", *tags


COPIES = {
    "original": (HALVED,),
    "encoded again": (HALVED, "-crf", "18"),
    "50 fps": ("null", "-r", "50"),
    "interlaced": ("tinterlace=interleave_top,setfield=tff", "-flags", "+ildct+ilme"),
    "HLG, white at 203 nits": hdr("arib-std-b67", 203),
    "PQ, white at 203 nits": hdr("smpte2084", 203),
    "HLG, white at 100 nits": hdr("arib-std-b67", 100),
    "PQ, white at 100 nits": hdr("smpte2084", 100),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backbone", default="resnet18")
    parser.add_argument("--weights", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        videos = [Path(scratch, f"{name}.mp4") for name in COPIES]
        source = ["ffmpeg", "-v", "error", "-r", "50", "-i", real_data() / "video" / "testdive5.mp4", "-an"]
        for video, (filters, *words) in zip(videos, COPIES.values(), strict=True):
            encoding = ["-r", "25", "-crf", "12", "-preset", "veryfast", *words]
            subprocess.run([*source, "-vf", f"trim=end_frame=128,{filters}", *encoding, video], check=True)
        cells = {name: [] for name in COPIES}
        for version in (1, 2):
            output = Path(scratch, f"{version}.h5")
            aqa_pipeline.extract_videos(videos, output, **vars(options), recipe_version=version, workers=0)
            with FeatureFile(output) as file:
                for name, found in cells.items():
                    found.append(likeness(file.features("original"), file.features(name)))
    print(f"{options.backbone}: least cosine of a segment to the original's\n")
    print("| Copy | Version 1 | Version 2 |\n|---|---|---|")
    for name in list(cells)[1:]:
        print(f"| {name} | {' | '.join(cells[name])} |")


def likeness(original: np.ndarray, copy: np.ndarray) -> str:
    if len(copy) != len(original):
        return f"{len(copy)} segments, not {len(original)}"
    return f"{((original * copy).sum(1) / np.linalg.norm(original, axis=1) / np.linalg.norm(copy, axis=1)).min():.3f}"


if __name__ == "__main__":
    main()
