from dataclasses import replace

import pytest

from aqa_pipeline.base.files import value_sha256
from aqa_pipeline.dataset.recipes import describe_recipe, recipe_differences
from aqa_pipeline.extractors.recipe import FeatureRecipe
from aqa_pipeline.extractors.tasks import Span

RECIPE = FeatureRecipe("swin3d_b", "ab" * 32, "fp32", "center", None, "pyav")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, []),
        ({"precision": "bf16"}, []),
        ({"precision": "fp16"}, []),
        ({"precision": "int8"}, ["precision: fp32 against int8"]),
        ({"crop": "gdlt", "fps": 25.0}, ["fps: none against 25.0", "preprocessing.crop: center against gdlt"]),
        ({"decoder": "decord"}, ["decoder: pyav against decord"]),
    ],
)
def test_differences(change, expected):
    assert recipe_differences(RECIPE.as_json(), replace(RECIPE, **change).as_json()) == expected


def test_imported_features_suit_only_imported_features():
    assert recipe_differences("external", "external") == []
    assert recipe_differences("external", RECIPE.as_json()) == [f"recipe: external against {RECIPE}"]


def test_description():
    described = describe_recipe(replace(RECIPE, fps=25.0).as_json())
    assert described == "swin3d_b, weights abababab, fp32, center crop, 25 fps, pyav"


def test_the_names_of_stored_features_never_change():
    assert value_sha256(RECIPE.as_json())[:16] == "5a6a2423fd57954f"
    assert Span("cd" * 32, 1, 2.5).key == "5456e6990399af2237fed2650eea2a9f"
