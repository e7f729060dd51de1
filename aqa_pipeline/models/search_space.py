"""What `tune` searches over."""

from collections.abc import Mapping

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from aqa_pipeline.base.errors import AqaError, suggest
from aqa_pipeline.base.values import parse_number, parse_whole_number
from aqa_pipeline.models.settings import ModelSettings

_BOTH = {
    "learning_rate": "1e-5..3e-3",
    "weight_decay": "1e-5..0.3",
    "dropout": "0..0.5",
    "standardise": "false|true",
    "crop_segments": "0|4|8|16|32",
    "weight_average": "0|0.98",
}
USUAL = {
    "finegrade": _BOTH | {"d_weight": "0..1", "e_weight": "0..1", "rank_weight": "0..0.5", "threshold": "0.3..0.6"},
    "harp": _BOTH | {"score_margin": "0.25..2", "mvp_margin": "0.25..2", "feature_noise": "0.01..1"},
}
_FIXED = ("seed", "validation_share")  # they choose the validation clips, which trials must share


def distributions(search: Mapping[str, str], settings: ModelSettings) -> dict[str, BaseDistribution]:
    """From 'A|B|C' or 'LOW..HIGH'. A range of more than a factor of ten is searched by its logarithm."""
    found: dict[str, BaseDistribution] = {}
    allowed = [key for key in type(settings).model_fields if key not in _FIXED]
    for key, text in search.items():
        if key.partition(".")[0] not in allowed:
            raise AqaError(f"--search: '{key}' is not a setting that can be searched. {suggest(key, allowed)}")
        if ".." not in text:
            found[key] = CategoricalDistribution([choice.strip() for choice in text.split("|")])
            continue
        try:
            found[key] = _range(text, whole=type(getattr(settings, key.rpartition(".")[2], 0.0)) is int)
        except ValueError as error:
            raise AqaError(f"--search {key}={text}: {error}. Write LOW..HIGH, or A|B|C.") from error
    return found


def extremes(distribution: BaseDistribution) -> tuple[object, ...]:
    """The values to check before a search starts."""
    if isinstance(distribution, CategoricalDistribution):
        return tuple(distribution.choices)
    assert isinstance(distribution, IntDistribution | FloatDistribution)
    return distribution.low, distribution.high


def _range(text: str, whole: bool) -> BaseDistribution:
    ends = text.split("..", 1)
    low, high = map(parse_number, ends)
    log = 0 < 10 * low < high
    if whole:
        return IntDistribution(parse_whole_number(ends[0]), parse_whole_number(ends[1]), log=log)
    return FloatDistribution(low, high, log=log)
