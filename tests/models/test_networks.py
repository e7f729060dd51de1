from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from aqa_pipeline.models.clips import Clips
from aqa_pipeline.models.finegrade.network import decode_segments, pseudo_actionness
from aqa_pipeline.models.finegrade.task import steps_covered
from aqa_pipeline.models.partition import Event
from aqa_pipeline.models.registry import MODELS, resolve_settings
from aqa_pipeline.models.runs import scorer_class
from aqa_pipeline.models.scorer import Shape
from tests.models.made_datasets import SMALL, WIDTH, made_clips

ABLATIONS = {name: {"full": {}, **MODELS[name].ablations} for name in ("finegrade", "harp")}
EVERY_VARIANT = [
    pytest.param(model, changes, id=f"{model} {name}")
    for model in ABLATIONS
    for name, changes in ABLATIONS[model].items()
]


def network_and_batcher(model, changes):
    labels, made = made_clips(8, lengths=(1, 20))
    clips = Clips(labels, {clip.clip_id: clip.features for clip in made}.__getitem__)
    torch.manual_seed(0)
    own = {"width": 32, "threshold": 0.5} if model == "finegrade" else {"width": 32}
    shape = Shape(WIDTH, [Event("BB", "artistic"), Event("VT", "diving")])
    scorer = scorer_class(model)(resolve_settings(model, None, SMALL, own, changes), shape)
    return scorer.networks[0], scorer.batcher(clips, torch.device("cpu"))


@pytest.mark.parametrize(("model", "changes"), EVERY_VARIANT)
def test_padding_changes_no_prediction(model, changes):
    network, batcher = network_and_batcher(model, changes)
    batch = batcher.batch(np.arange(8))
    with torch.no_grad():
        together = network.eval()(replace(batch, features=batch.features.masked_fill(~batch.mask[..., None], 1e3)))
        alone = [network(batcher.batch(np.array([row]))) for row in range(8)]
    assert together["score"].std() > 1e-4
    for name in {"score", "d", "e", "sigma"} & together.keys():
        assert torch.allclose(together[name], torch.cat([outputs[name] for outputs in alone]), atol=1e-5)


@pytest.mark.parametrize("changes", ABLATIONS["harp"].values(), ids=ABLATIONS["harp"])
def test_each_harp_ablation_changes_the_loss_and_trains_every_layer(changes):
    losses = []
    for own in ({}, changes):
        network, batcher = network_and_batcher("harp", own)
        losses.append(network.loss(network(batcher.batch(np.arange(4))), torch.tensor([[0, 1], [2, 3]])))
    assert bool(losses[0] != losses[1]) == bool(changes)
    losses[1].backward()
    untouched = {name.split(".")[0] for name, parameter in network.named_parameters() if parameter.grad is None}
    assert untouched <= {"loss"}  # scalars of a term that is off


def test_the_rule_holds_in_points_whatever_the_units():
    network, batcher = network_and_batcher("finegrade", {})
    network.offsets.uniform_(1, 30)
    network.scales.uniform_(0.1, 9)
    outputs = network(batcher.batch(np.arange(8)))
    assert outputs["score"][1::2].equal((outputs["d"] + outputs["e"])[1::2])
    assert outputs["score"][::2].equal((outputs["d"] * outputs["e"])[::2])


def test_the_event_changes_finegrades_score():
    network, batcher = network_and_batcher("finegrade", {})
    batch = batcher.batch(np.arange(8))
    assert (network.eval()(batch)["score"] != network(replace(batch, events=1 - batch.events))["score"]).all()


def test_harp_samples_only_in_training():
    network, batcher = network_and_batcher("harp", {})
    batch = batcher.batch(np.arange(8))
    assert (network(batch)["sample"] != network(batch)["sample"]).all()
    assert network.eval()(batch)["score"].equal(network(batch)["score"])


@given(st.lists(st.integers(0, 8), min_size=1, max_size=20), st.integers(1, 4), st.integers(1, 3))
def test_decoding_equals_a_plain_loop(eighths, most, shortest):
    runs = [list(steps) for active, steps in groupby(range(len(eighths)), lambda step: eighths[step] >= 4) if active]
    runs = sorted(
        (run for run in runs if len(run) >= shortest), key=lambda run: -sum(eighths[step] for step in run) / len(run)
    )
    curve, mask = torch.tensor([[*eighths, 8, 8]]) / 8, torch.tensor([[True] * len(eighths) + [False] * 2])
    segments = decode_segments(curve, mask, *torch.tensor([[most], [0.5], [shortest]]))[0]
    assert [steps.nonzero()[:, 0].tolist() for steps in segments if steps.any()] == (
        runs[:most] or [list(range(len(eighths)))]
    )


@pytest.mark.parametrize(("length", "expected"), [(10, "0111001110"), (3, "010"), (2, "11"), (1, "1")])
def test_pseudo_segments(length, expected):
    found = pseudo_actionness((torch.arange(length)[None] + 0.5) / length, torch.tensor([length]), torch.tensor([2]))
    assert "".join(str(int(value)) for value in found[0]) == expected


def test_an_element_shorter_than_a_step_still_has_one_and_one_outside_has_none():
    times = np.arange(4)[:, None] + np.array([0.0, 1.0])
    covered = steps_covered(np.array([[0.4, 2.2], [3.0, 3.2], [7.0, 9.0]]), times)
    assert covered.astype(int).tolist() == [[1, 1, 0, 0], [0, 0, 0, 1], [0, 0, 0, 0]]


@pytest.mark.parametrize("scatter", [False, True])
def test_a_crop_keeps_each_segments_place(scatter):
    batcher = network_and_batcher("harp", {})[1]
    batch = batcher.batch(np.arange(8), batcher.crops(np.arange(8), 5, scatter, np.random.default_rng(0)))
    for row in range(8):
        steps = batch.steps[row][batch.mask[row]]
        assert len(steps) == min(5, batch.lengths[row]) and (steps.diff() > 0).all()
        assert batch.features[row][batch.mask[row]].equal(batcher.clips.features(row)[steps])
