"""Commands that train models and use them."""

from pathlib import Path
from typing import Any

import click

import aqa_pipeline
from aqa_pipeline.cli.options import PATH, Command
from aqa_pipeline.cli.printing import finish


def _assignments(_: click.Context, option: click.Parameter, words: tuple[str, ...]) -> dict[str, str]:
    if wrong := [word for word in words if "=" not in word]:
        raise click.BadParameter(f"write it as {option.metavar}, not '{wrong[0]}'.")
    return {key.strip(): value.strip() for key, _, value in (word.partition("=") for word in words)}


_device = click.option("--device", help="auto, cpu, cuda or cuda:N. [default: auto]")
_dataset = click.option("--dataset", type=PATH, help="A dataset.h5. [default: the one trained on]")
_weights = click.option("--weights", type=PATH, help="The backbone's checkpoint, if it has moved since `extract`.")
_apparatus = click.option("--apparatus", help="The videos' apparatus. [default: the run's, if it knows only one]")


def _training_options(command: Command) -> Command:
    decorators = (
        click.argument("model", type=click.Choice(["finegrade", "harp"], case_sensitive=False)),
        click.argument("dataset", type=PATH),
        click.option("-o", "--output", type=PATH, required=True, help="The folder to write."),
        click.option(
            "--preset",
            help="For finegrade: finegym-aqa (the default), rg or fisv. "
            "For harp: best (the default), epic-skills, coffeecraft or fisv.",
        ),
        click.option("--seed", type=int, help="Seeds the weights, the batches and the validation clips. [default: 42]"),
        click.option("--epochs", type=int, help="How long to train. [default: the preset's]"),
        _device,
        click.option("--fold", type=int, help="Which fold, where the dataset's pairs come in several."),
        click.option("--settings", "settings_file", type=PATH, help="A YAML or JSON file that changes the preset."),
        click.option(
            "--set",
            "settings",
            multiple=True,
            metavar="KEY=VALUE",
            callback=_assignments,
            help="Change one setting, such as variant=direct-t; may be repeated. docs/training.md lists them.",
        ),
    )
    for decorator in reversed(decorators):
        command = decorator(command)
    return command


@click.command()
@_training_options
@click.option("--overwrite", is_flag=True, help="Replace the run that is in the folder.")
def train(**options: Any) -> None:
    """Train FineGrade or HARP on a dataset.h5.

    The folder gets the weights, settings, metrics, predictions and plots. The same command resumes a stopped run.
    """
    finish(aqa_pipeline.train(**options))


@click.command()
@_training_options
@click.option("--trials", type=click.IntRange(min=1), default=20, show_default=True, help="How many trials in all.")
@click.option(
    "--search",
    multiple=True,
    metavar="KEY=VALUES",
    callback=_assignments,
    help="Search a setting over LOW..HIGH or A|B|C, in place of the usual ones; may be repeated.",
)
def tune(**options: Any) -> None:
    """Search for the settings that do best on validation clips.

    The same command resumes a stopped search, and a higher --trials extends a finished one.
    """
    finish(aqa_pipeline.tune(**options))


@click.command()
@click.argument("runs", nargs=-1, required=True, type=PATH, metavar="RUN...")
@_dataset
@click.option(
    "--split", type=click.Choice(["test", "val", "train"]), default="test", show_default=True, help="Which clips."
)
@click.option("--fold", type=int, help="Which fold's pairs. [default: each run's own]")
@_device
@click.option("-o", "--output", type=PATH, help="The JSON file to write. [default: evaluation.json in the first run]")
def evaluate(runs: tuple[Path, ...], dataset: Path | None, **options: Any) -> None:
    """Measure runs, with ridge regression beside them.

    Several runs, such as one per seed or fold, also give a mean and a spread. A dataset.h5 may follow the runs.
    """
    if dataset is None and len(runs) > 1 and runs[-1].is_file():
        runs, dataset = runs[:-1], runs[-1]
    finish(aqa_pipeline.evaluate(runs, dataset=dataset, **options))


@click.command()
@click.argument("run", type=PATH)
@click.argument("inputs", nargs=-1, required=True, type=PATH, metavar="VIDEO...")
@_apparatus
@_weights
@_device
@click.option("-o", "--output", type=PATH, help="A CSV file for the scores. [default: only print them]")
def predict(**options: Any) -> None:
    """Score videos, each one routine, or the clips of a features.h5.

    Videos go through the recipe that the run was trained on; features of another recipe are refused.
    """
    finish(aqa_pipeline.predict(**options))


@click.command()
@click.argument("run", type=PATH)
@click.argument("inputs", nargs=-1, metavar="[CLIP_ID|VIDEO]...")
@_dataset
@click.option("--clip", "clips", multiple=True, help="A clip of the dataset to draw; may be repeated.")
@click.option("-m", "--manifest", type=PATH, help="The project whose videos give key frames. [default: the dataset's]")
@_apparatus
@_weights
@_device
@click.option("-o", "--output", type=PATH, help="The folder for the pictures. [default: explain in the run]")
def explain(inputs: tuple[str, ...], clips: tuple[str, ...], **options: Any) -> None:
    """Draw where a run looks and what it sees there.

    With no clip or video named, it draws test clips from the lowest score to the highest.
    """
    finish(aqa_pipeline.explain(inputs=inputs + clips, **options))


COMMANDS: list[click.Command] = [train, tune, evaluate, predict, explain]
