"""Named settings, and how a preset, a file and single values add up to a run's settings."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from aqa_pipeline.base.apparatus import apparatus_code
from aqa_pipeline.base.errors import AqaError, describe_invalid, suggest
from aqa_pipeline.base.files import PathLike
from aqa_pipeline.base.values import keyword
from aqa_pipeline.base.yaml_text import read_yaml
from aqa_pipeline.models.settings import SETTINGS, ModelSettings

Changes = Mapping[str, Any]

_RG = {
    "width": 320,
    "heads": 8,
    "by_apparatus": {
        "BALL": {"uniform_segments": 4, "max_segments": 8, "threshold": 0.40, "min_length": 3},
        "CLUBS": {"uniform_segments": 12, "max_segments": 12, "threshold": 0.45, "min_length": 1},
        "HOOP": {"uniform_segments": 6, "max_segments": 8, "threshold": 0.40, "min_length": 2},
        "RIBBON": {"uniform_segments": 12, "max_segments": 6, "threshold": 0.55, "min_length": 2},
    },
    "total_weight": 0.6,
    "d_weight": 0.2,
    "e_weight": 0.9,
    "rank_weight": 0.05,
    "normalise_scores": True,
    "mixed_precision": True,
    "learning_rate": 2e-5,
    "final_learning_rate": 5e-6,
    "weight_decay": 0,
    "warmup_epochs": 3,
    "gradient_clip": 1.5,
    "batch_size": 24,
    "epochs": 80,
}
# Ours, chosen by cross-validation on Fis-V's training clips.
_FISV = {
    "width": 128,
    "heads": 4,
    "layers": 1,
    "epochs": 40,
    "learning_rate": 1e-3,
    "final_learning_rate": 1e-5,
    "warmup_epochs": 3,
    "weight_decay": 0.05,
    "gradient_clip": 1.0,
    "feature_noise": 0,
    "standardise": True,
    "crop_segments": 8,
    "scatter_crops": True,
    "weight_average": 0.98,
    "covariance_weight": 0.85,
}

# Each model's first preset is its default. HARP's authors give one set of values for their three datasets.
PRESETS: dict[str, dict[str, Changes]] = {
    "finegrade": {"finegym-aqa": {}, "rg": _RG, "fisv": _FISV | {"normalise_scores": True, "e_weight": 0.5}},
    "harp": {"best": {}, "epic-skills": {}, "coffeecraft": {}, "fisv": _FISV},
}


def preset_name(model: str, preset: str | None) -> str:
    if model not in PRESETS:
        raise AqaError(f"There is no model '{model}'. {suggest(model, PRESETS)}")
    name = keyword(preset).replace("_", "-") if preset else next(iter(PRESETS[model]))
    if name not in PRESETS[model]:
        raise AqaError(f"{model} has no preset '{preset}'. Use one of: {', '.join(PRESETS[model])}.")
    return name


def resolve_settings(model: str, preset: str | None, *changes: Changes | PathLike | None) -> ModelSettings:
    """The preset under each mapping or YAML file in turn. A key may be dotted, and a value of None changes nothing."""
    name = preset_name(model, preset)
    values: dict[str, Any] = {}
    for change in (PRESETS[model][name], *changes):
        if change is not None:
            _merge(values, change if isinstance(change, Mapping) else read_yaml(Path(change)))
    try:
        return SETTINGS[model].model_validate(values)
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
