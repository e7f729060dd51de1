"""A recipe says how features were made. These compare and name the recipes that files store."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # it loads h5py and pandas
    from aqa_pipeline.dataset.hdf5 import Recipe

_INTERCHANGEABLE_PRECISIONS = ("fp32", "bf16", "fp16")


def recipe_differences(first: Recipe, second: Recipe) -> list[str]:
    """Why a model trained on one recipe's features cannot score the other's; empty if it can."""
    if isinstance(first, str) or isinstance(second, str):
        return [] if first == second else [f"recipe: {describe_recipe(first)} against {describe_recipe(second)}"]
    ours, theirs = _flattened(first), _flattened(second)
    if ours.get("precision") in _INTERCHANGEABLE_PRECISIONS and theirs.get("precision") in _INTERCHANGEABLE_PRECISIONS:
        theirs["precision"] = ours["precision"]
    return [
        f"{key}: {_shown(ours.get(key))} against {_shown(theirs.get(key))}"
        for key in sorted(ours.keys() | theirs.keys())
        if ours.get(key) != theirs.get(key)
    ]


def describe_recipe(recipe: Recipe) -> str:
    """Such as 'swin3d_b, weights 7c6ae6fa, bf16, center crop, 25 fps, pyav'."""
    if isinstance(recipe, str):
        return recipe
    values = _flattened(recipe)
    length, fps = values.get("preprocessing.segment_frames", 32), values.get("fps")
    values |= {
        "length": length != 32 and length,
        "fps": f"{fps:g}" if isinstance(fps, float | int) else fps or ("fps" in values and "native"),
        "version": values.get("version") != 2 and values.get("version"),
    }
    phrases = {
        "backbone": "{}",
        "weights_sha256": "weights {!s:.8}",
        "precision": "{}",
        "preprocessing.crop": "{} crop",
        "fps": "{} fps",
        "length": "segments of {} frames",
        "preprocessing.segment_stride": "stride {}",
        "decoder": "{}",
        "version": "recipe version {}",
    }
    return ", ".join(phrase.format(values[key]) for key, phrase in phrases.items() if values.get(key))


def _flattened(recipe: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in recipe.items():
        values |= _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return values


def _shown(value: object) -> str:
    return "none" if value is None else json.dumps(value).strip('"')[:24]
