"""Every model by name, and how a preset, a file and single values add up to a run's settings."""

from collections.abc import Callable, Mapping
from pathlib import Path
from shlex import quote
from typing import Any

from pydantic import ValidationError

from aqa_pipeline.base.apparatus import apparatus_code
from aqa_pipeline.base.errors import AqaError, describe_invalid, suggest
from aqa_pipeline.base.files import PathLike
from aqa_pipeline.base.values import keyword
from aqa_pipeline.base.yaml_text import read_yaml
from aqa_pipeline.models.finegrade import FINEGRADE
from aqa_pipeline.models.harp import HARP
from aqa_pipeline.models.settings import Changes, CovarianceSettings, Model, RunSettings

MODELS = {
    "finegrade": FINEGRADE,
    "harp": HARP,
    "covariance": Model(
        summary="ridge regression on how features vary within a clip; ours, for few clips",
        scorer="aqa_pipeline.models.scorer:CovarianceScorer",
        settings=CovarianceSettings,
        learns_from="either",
        search={"covariance_width": "64|128|192|256", "covariance_power": "0.25..1", "covariance_whitening": "0..0.5"},
        ablations={
            "one-view": {"covariance_views": False},
            "no-prototypes": {"covariance_prototypes": 0},
            "no-competitions": {"covariance_competitions": 0},
            "no-root": {"covariance_power": 1},
        },
    ),
    "ridge": Model(
        summary="ridge regression on a clip's mean feature; the baseline",
        scorer="aqa_pipeline.models.scorer:RidgeScorer",
        settings=RunSettings,
        learns_from="either",
    ),
}
PLOT_FORMATS = ("png", "pdf", "svg")
_CLIPS_FOR_PUBLISHED_PRESETS = 2000


def model_named(name: str) -> Model:
    if name not in MODELS:
        raise AqaError(f"There is no model '{name}'. {suggest(name, MODELS)}")
    return MODELS[name]


def suggested_command(dataset: str, clips: int, has_scores: bool) -> str:
    """The `train` command that suits a dataset with so many training clips."""
    model = "finegrade" if has_scores else "harp"
    preset = "fisv" if clips < _CLIPS_FOR_PUBLISHED_PRESETS else preset_name(model, None)
    return f"aqa-pipeline train {model} {quote(dataset)} -o runs/{model} --preset {preset}"


def preset_name(model: str, preset: str | None) -> str:
    presets = model_named(model).presets
    name = keyword(preset).replace("_", "-") if preset else next(iter(presets))
    if name not in presets:
        raise AqaError(f"{model} has no preset '{preset}'. Use one of: {', '.join(presets)}.")
    return name


def resolve_settings(model: str, preset: str | None, *changes: Changes | PathLike | None) -> RunSettings:
    """The preset under each mapping or YAML file in turn. A key may be dotted, and a value of None changes nothing."""
    name = preset_name(model, preset)
    values: dict[str, Any] = {}
    for change in (MODELS[model].presets[name], *changes):
        if change is not None:
            _merge(values, change if isinstance(change, Mapping) else read_yaml(Path(change)))
    try:
        return MODELS[model].settings.model_validate(values)
    except ValidationError as error:
        files = "".join(f"{change}: " for change in changes if not isinstance(change, Mapping | None))
        raise AqaError(f"{files}{model} settings: {describe_invalid(error)}") from error


def _merge(values: dict[str, Any], changes: Changes, spell: Callable[[str], str] = keyword) -> None:
    for dotted, value in changes.items():
        first, _, rest = dotted.partition(".")
        key = spell(first)
        if rest or isinstance(value, Mapping):
            if not isinstance(values.get(key), dict):
                values[key] = {}
            _merge(values[key], {rest: value} if rest else value, apparatus_code if key == "by_apparatus" else keyword)
        elif value is not None:
            values[key] = value
