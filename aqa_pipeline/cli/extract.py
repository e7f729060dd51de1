"""The command that turns video into features."""

from pathlib import Path
from typing import Any, get_args

import click
from click.core import ParameterSource

import aqa_pipeline
from aqa_pipeline.cli.options import PATH, executor_options, manifest_option
from aqa_pipeline.cli.printing import finish
from aqa_pipeline.extractors.settings import Backbone, Crop, Decoder, Precision


def _choice(words: Any) -> click.Choice:
    return click.Choice(get_args(words), case_sensitive=False)


@click.command()
@click.argument("videos", nargs=-1, type=PATH)
@click.option("-o", "--output", type=PATH, help="The HDF5 file to write VIDEOS' features to.")
@manifest_option
@click.option("--backbone", type=_choice(Backbone), help="The network. [default: swin3d_b]")
@click.option("--weights", type=PATH, help="A checkpoint file. [default: the backbone's pretrained weights]")
@click.option(
    "--precision",
    type=_choice(Precision),
    help="auto keeps the precision first chosen, or else takes the fastest accurate one. [default: auto]",
)
@click.option("--device", help="cpu, cuda, cuda:N or mps. [default: a GPU if there is one]")
@click.option("--decoder", type=_choice(Decoder), help="The library that reads video. [default: pyav]")
@click.option("--fps", type=float, help="Resample to this frame rate. [default: every frame counts once]")
@click.option("--crop", type=_choice(Crop), help="gdlt squeezes the central 300 x 224 pixels. [default: center]")
@click.option("--clear-unused", is_flag=True, help="Afterwards, delete the stored clips that the output does not use.")
@executor_options
@click.pass_context
def extract(
    context: click.Context, videos: tuple[Path, ...], output: Path | None, manifest: Path, **options: Any
) -> None:
    """Compute features for each 32 frames of the manifest's clips, or of whole VIDEOS.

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
