from dataclasses import replace

import pytest

from aqa_pipeline.base.files import value_sha256
from aqa_pipeline.dataset.recipes import describe_recipe, recipe_differences
from aqa_pipeline.extractors.backbones import Preprocessing
from aqa_pipeline.extractors.recipe import FeatureRecipe
from aqa_pipeline.extractors.settings import ExtractSettings
from aqa_pipeline.extractors.store import Span

RECIPE = FeatureRecipe("swin3d_b", "ab" * 32, "fp32", "center", None, "pyav").with_preprocessing(Preprocessing())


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
    other = replace(RECIPE, segment_frames=16, segment_stride=8, version=1)
    assert str(other).endswith("native fps, segments of 16 frames, stride 8, pyav, recipe version 1")


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"fps": "native", "crop": "gdlt", "recipe_version": 1},
        {"backbone": "hf:a/B", "fps": 12.5, "segment_frames": 16, "segment_stride": 4, "decoder": "decord"},
    ],
)
def test_a_recipe_comes_back_from_its_json_and_from_its_settings(keys):
    request = FeatureRecipe.requests(ExtractSettings(precision="fp32", **keys), "ab" * 32)[0]
    recipe = request.with_preprocessing(Preprocessing((128, 171), 112, crop_rounds_down=True))
    assert FeatureRecipe.from_json(recipe.as_json()) == recipe
    assert FeatureRecipe.requests(ExtractSettings(**recipe.settings()), "ab" * 32) == [request]


def test_gdlts_crop_antialiases_except_in_a_recipe_of_version_1():
    requests = FeatureRecipe.requests(ExtractSettings(crop="gdlt"), None)
    recipes = [request.with_preprocessing(Preprocessing()) for request in requests]
    assert [(recipe.version, recipe.fps, recipe.preprocessing.antialias) for recipe in recipes] == [
        (2, "auto", True),
        (1, None, False),
    ]


def test_the_names_of_stored_features_never_change():
    assert value_sha256(replace(RECIPE, version=1).as_json())[:16] == "5a6a2423fd57954f"
    assert Span("cd" * 32, 1, 2.5).key == "5456e6990399af2237fed2650eea2a9f"
