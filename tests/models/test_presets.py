import pytest

from aqa_pipeline import AqaError
from aqa_pipeline.models.loop import learning_rate
from aqa_pipeline.models.registry import MODELS, resolve_settings, suggested_command

NO_AIDS = {
    "second_order": 0,
    "standardise": False,
    "crop_segments": 0,
    "weight_average": 0,
    "ensemble": 1,
    "covariance_weight": 0,
}


def holds(settings, **expected):
    assert {key: getattr(settings, key) for key in expected} == expected


def test_finegym_aqa_is_as_published():
    settings = resolve_settings("finegrade", "finegym-aqa")
    holds(settings, layers=2, width=384, heads=4, max_segments=6, threshold=0.4, min_length=1, **NO_AIDS)
    holds(settings, total_weight=1, d_weight=0.5, e_weight=0.1, rank_weight=0, epochs=60, batch_size=32)
    holds(settings, weight_decay=3e-4, learning_rate=6e-5, final_learning_rate=1e-5)


def test_rg_is_as_published():
    settings = resolve_settings("finegrade", "rg")
    holds(settings, layers=2, width=320, heads=8, normalise_scores=True, mixed_precision=True, **NO_AIDS)
    holds(settings, total_weight=0.6, d_weight=0.2, e_weight=0.9, rank_weight=0.05, epochs=80, batch_size=24)
    holds(settings, weight_decay=0, learning_rate=2e-5, final_learning_rate=5e-6, warmup_epochs=3, gradient_clip=1.5)
    found = [tuple(settings.segmenting(code).model_dump().values()) for code in ("BALL", "CLUBS", "HOOP", "RIBBON")]
    assert found == [(8, 0.4, 3, 4), (12, 0.45, 1, 12), (8, 0.4, 2, 6), (6, 0.55, 2, 12)]


@pytest.mark.parametrize("preset", ["best", "epic-skills", "coffeecraft"])
def test_harp_is_as_released(preset):
    settings = resolve_settings("harp", preset)
    holds(settings, queries=13, layers=2, width=256, heads=16, dropout=0.2, subspaces=(8, 4, 2, 1), **NO_AIDS)
    holds(settings, learning_rate=1e-4, final_learning_rate=5e-5, warmup_epochs=3, weight_decay=1e-5)
    holds(settings, batch_size=16, epochs=200, feature_noise=0.01, seed=42)


@pytest.mark.parametrize(("model", "preset"), [(model, preset) for model in MODELS for preset in MODELS[model].presets])
def test_stored_settings_give_themselves_back(model, preset):
    settings = resolve_settings(model, preset)
    assert resolve_settings(model, None, settings.model_dump(mode="json")) == settings
    assert "blend" not in settings.title(model)


def test_the_suggested_preset_suits_the_size():
    assert suggested_command("my data.h5", 300, True).endswith("finegrade 'my data.h5' -o runs/finegrade --preset fisv")
    assert suggested_command("d.h5", 3000, False).endswith("harp d.h5 -o runs/harp --preset best")


def test_help_lists_every_model_and_preset(cli):
    words = cli("train", "--help").output.replace("-\n", "-").split()
    assert all(f"{name}:" in words for name in MODELS) and "coffeecraft," in words


def test_later_changes_win_and_may_be_typed(tmp_path):
    (tmp_path / "mine.yaml").write_text("epochs: 5\ndropout: 0,3\nvariant: Direct_T\nthreshold: 0.2\n")
    typed = {"epochs": "7", "by_apparatus.ball.threshold": "0.6", "by_apparatus.vault.min_length": "2"}
    settings = resolve_settings("finegrade", "RG", tmp_path / "mine.yaml", typed, {"epochs": None})
    holds(settings, epochs=7, dropout=0.3, variant="direct-t")
    holds(settings.segmenting("BALL"), threshold=0.6, max_segments=8, min_length=3)
    holds(settings.segmenting("VT"), threshold=0.2, min_length=2)
    assert resolve_settings("harp", None, {"subspaces": "[4, 2, 1]"}).subspaces == (4, 2, 1)


@pytest.mark.parametrize(
    ("model", "preset", "changes", "message"),
    [
        ("harp", "rg", {}, "best, epic-skills"),
        ("hrap", None, {}, "Did you mean 'harp'"),
        ("harp", None, {"epoch": 1}, "Did you mean 'epochs'"),
        ("harp", None, {"epochs": 0}, "epochs"),
        ("harp", None, {"subspaces": "9,3,1"}, "divide width"),
        ("finegrade", None, {"heads": 5}, "multiple"),
        ("finegrade", None, {"learning_rate": float("nan")}, "learning_rate"),
    ],
)
def test_bad_settings_are_named(model, preset, changes, message):
    with pytest.raises(AqaError, match=message):
        resolve_settings(model, preset, changes)


def test_the_rate_warms_up_and_then_follows_a_cosine():
    rates = [learning_rate(resolve_settings("finegrade", "rg"), done) for done in (1.5, 3, 41.5, 80)]
    assert rates == pytest.approx([1e-5, 2e-5, 1.25e-5, 5e-6])
