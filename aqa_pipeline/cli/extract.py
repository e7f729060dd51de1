"""The command that turns video into features."""

from pathlib import Path
from typing import Any, get_args

import click
from click.core import ParameterSource

import aqa_pipeline
from aqa_pipeline.cli.options import PATH, executor_options, manifest_option
from aqa_pipeline.cli.printing import finish
from aqa_pipeline.extractors.backbones import BACKBONES
from aqa_pipeline.extractors.settings import Crop, Decoder, Precision


def _choice(words: Any) -> click.Choice:
    return click.Choice(get_args(words), case_sensitive=False)


@click.command()
@click.argument("videos", nargs=-1, type=PATH)
@click.option("-o", "--output", type=PATH, help="The HDF5 file to write VIDEOS' features to.")
@manifest_option
@click.option(
    "--backbone",
    metavar="NAME",
    help=f"{', '.join(BACKBONES)}, torchvision:NAME, timm:NAME, hf:REPO, or one that a package installs. "
    "[default: swin3d_b]",
)
@click.option("--weights", type=PATH, help="A checkpoint file. [default: the backbone's pretrained weights]")
@click.option(
    "--precision",
    type=_choice(Precision),
    help="auto keeps the precision first chosen, or else takes the fastest accurate one. [default: auto]",
)
@click.option("--device", help="cpu, cuda, cuda:N or mps. [default: a GPU if there is one]")
@click.option("--decoder", type=_choice(Decoder), help="The library that reads video. [default: pyav]")
@click.option(
    "--fps",
    metavar="auto|native|RATE",
    help="auto takes every second frame of 50 and 60 fps video, native every frame. [default: auto]",
)
@click.option("--crop", type=_choice(Crop), help="gdlt squeezes the central 300 x 224 pixels. [default: center]")
@click.option("--segment-frames", type=int, help="Frames in a segment. [default: 32]")
@click.option("--segment-stride", type=int, help="Frames from one segment's start to the next. [default: its length]")
@click.option("--flip/--no-flip", default=None, help="Also keep the features of the mirror image, for training.")
@click.option(
    "--recipe-version",
    type=int,
    help="1 makes features as release 0.1 did. [default: that of the stored features, or else 2]",
)
@click.option("--clear-unused", is_flag=True, help="Afterwards, delete the stored clips that the output does not use.")
@executor_options
@click.pass_context
def extract(
    context: click.Context, videos: tuple[Path, ...], output: Path | None, manifest: Path, **options: Any
) -> None:
    """Compute features for each segment of the manifest's clips, or of whole VIDEOS.

    Finished clips are kept, so it is safe to stop and start again. Options are written into the manifest's
    `extract` section.
    """
    if not videos and not output:
        finish(aqa_pipeline.extract(manifest, **options))
    elif videos and output and context.get_parameter_source("manifest") is ParameterSource.DEFAULT:
        finish(aqa_pipeline.extract_videos(videos, output, **options))
    else:
        raise click.UsageError("Give either VIDEOS and -o FILE.h5, or a manifest with -m.")


COMMANDS: list[click.Command] = [extract]
