"""Commands that train models and use them."""

from pathlib import Path
from typing import Any

import click

import aqa_pipeline
from aqa_pipeline.cli.options import PATH, Command, assignments, finish
from aqa_pipeline.models.registry import MODELS, PLOT_FORMATS


def _numbers(_: click.Context, option: click.Parameter, text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(word) for word in text.replace(",", " ").split()]
    except ValueError as error:
        raise click.BadParameter(f"write it as 1,2,3, not '{text}'.") from error


_MODELS = "\b\nModels:\n" + "\n".join(f"  {name}: {model.summary}" for name, model in MODELS.items())
_PRESETS = " ".join(f"For {name}: {', '.join(own.presets)}." for name, own in MODELS.items() if len(own.presets) > 1)

_seed = click.option("--seed", type=int, help="Seeds the weights, the batches and the validation clips. [default: 42]")
_overwrite = click.option("--overwrite", is_flag=True, help="Replace the runs that are in the folder.")
_plot_format = click.option(
    "--plot-format", type=click.Choice(PLOT_FORMATS, False), default="png", show_default=True, help="Of the plots."
)
_rule = click.option("--rule", help="The videos' scoring rule, if the run knows their apparatus under several.")
_device = click.option("--device", help="auto, cpu, cuda or cuda:N. [default: auto]")
_dataset = click.option("--dataset", type=PATH, help="A dataset.h5. [default: the one trained on]")
_weights = click.option("--weights", type=PATH, help="The backbone's checkpoint, if it has moved since `extract`.")
_apparatus = click.option("--apparatus", help="The videos' apparatus. [default: the run's, if it knows only one]")


def _training_options(command: Command) -> Command:
    decorators = (
        click.argument("model", type=click.Choice(list(MODELS), case_sensitive=False)),
        click.argument("dataset", type=PATH),
        click.option("-o", "--output", type=PATH, required=True, help="The folder to write."),
        click.option("--preset", help=f"{_PRESETS} [default: the first]"),
        click.option("--epochs", type=int, help="How long to train a network. [default: the preset's]"),
        _device,
        click.option("--fold", type=int, help="Which fold, where the dataset's pairs come in several."),
        click.option("--settings", "settings_file", type=PATH, help="A YAML or JSON file that changes the preset."),
        click.option(
            "--set",
            "settings",
            multiple=True,
            metavar="KEY=VALUE",
            callback=assignments,
            help="Change one setting, such as variant=direct-t; may be repeated. docs/training.md lists them.",
        ),
    )
    for decorator in reversed(decorators):
        command = decorator(command)
    return command


@click.command(epilog=_MODELS)
@_training_options
@_seed
@click.option("--seeds", metavar="1,2,3", callback=_numbers, help="A run for each seed, and their mean and spread.")
@_plot_format
@_overwrite
def train(**options: Any) -> None:
    """Train a model on a dataset.h5.

    The folder gets the weights, settings, metrics, predictions and plots. The same command resumes a stopped run.
    """
    finish(aqa_pipeline.train(**options))


@click.command(epilog=_MODELS)
@_training_options
@click.option("--seeds", metavar="1,2,3", default="1,2,3", show_default=True, callback=_numbers, help="For each row.")
@click.option("--table", type=PATH, help="The .csv, .md or .tex file to write. [default: ablations.md in the folder]")
@_plot_format
@_overwrite
def ablate(**options: Any) -> None:
    """Train a model with each of its parts taken out, and write the table.

    The rows are the ablations of the model's paper. The same command goes on where it was stopped.
    """
    finish(aqa_pipeline.ablate(**options))


@click.command(epilog=_MODELS)
@_training_options
@_seed
@click.option("--trials", type=click.IntRange(min=1), default=20, show_default=True, help="How many trials in all.")
@click.option(
    "--search",
    multiple=True,
    metavar="KEY=VALUES",
    callback=assignments,
    help="Search a setting over LOW..HIGH or A|B|C, in place of the usual ones; may be repeated.",
)
def tune(**options: Any) -> None:
    """Search for the settings that do best on validation clips.

    The same command resumes a stopped search, and a higher --trials extends a finished one.
    """
    finish(aqa_pipeline.tune(**options))


@click.command()
@click.argument("runs", nargs=-1, type=PATH, metavar="[RUN]...")
@click.option(
    "--predictions", type=PATH, multiple=True, help="Any model's scores: a CSV with clip_id and score; may be repeated."
)
@click.option("--table", type=PATH, help="Also write the figures as a .csv, .md or .tex table.")
@_dataset
@click.option(
    "--split", type=click.Choice(["test", "val", "train"]), default="test", show_default=True, help="Which clips."
)
@click.option("--fold", type=int, help="Which fold's pairs. [default: each run's own]")
@_device
@click.option("-o", "--output", type=PATH, help="The JSON file to write. [default: in the first run, or by the CSV]")
def evaluate(runs: tuple[Path, ...], dataset: Path | None, **options: Any) -> None:
    """Measure runs or anybody's predictions, with baselines beside them.

    A RUN may be a folder of runs. Runs that differ only in seed or fold give a mean and a spread, and different models
    are compared with the first by a paired bootstrap. A dataset.h5 may follow the runs.
    """
    if dataset is None and len(runs) > 1 and runs[-1].is_file():
        runs, dataset = runs[:-1], runs[-1]
    finish(aqa_pipeline.evaluate(runs, dataset=dataset, **options))


@click.command()
@click.argument("run", type=PATH)
@click.argument("inputs", nargs=-1, required=True, type=PATH, metavar="VIDEO...")
@_apparatus
@_rule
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
@_rule
@_weights
@_device
@_plot_format
@click.option("-o", "--output", type=PATH, help="The folder for the pictures. [default: explain in the run]")
def explain(inputs: tuple[str, ...], clips: tuple[str, ...], **options: Any) -> None:
    """Draw where a run looks and what it sees there.

    With no clip or video named, it draws test clips from the lowest score to the highest.
    """
    finish(aqa_pipeline.explain(inputs=inputs + clips, **options))


COMMANDS: list[click.Command] = [train, ablate, tune, evaluate, predict, explain]
