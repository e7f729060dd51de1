"""Each expected value is worked out from the equations with `math`."""

import math
from statistics import NormalDist

import pytest
import torch
from torch import tensor

from aqa_pipeline.models.finegrade.task import actionness_loss, ranking_loss, squared_error
from aqa_pipeline.models.harp import HarpSettings
from aqa_pipeline.models.harp.network import HarpLoss, orthogonality_penalty, variance_gate


def dym(gap, margin):
    return max(0, math.tanh(0.5 * gap) + margin - gap)


def mvp(gap, variance):
    ranking = -math.log(NormalDist().cdf(gap / math.sqrt(variance))) + dym(gap, 1.2)
    return ranking / variance + math.log(0.5 + variance)


@pytest.mark.parametrize(
    ("activation", "function"),
    [
        ("tanh", math.tanh),
        ("sigmoid", lambda x: 1 / (1 + math.exp(-x))),
        ("softplus", lambda x: math.log1p(math.exp(x))),
    ],
)
def test_dym(activation, function):
    gaps = [-1.0, 0.0, 0.7, 9.0]
    found = HarpLoss(HarpSettings(margin_activation=activation)).dym(tensor(gaps), 1.25)
    assert found.tolist() == pytest.approx([max(0, function(0.5 * gap) + 1.25 - gap) for gap in gaps], abs=1e-6)


def test_without_dym_the_margin_is_fixed():
    assert HarpLoss(HarpSettings(dym=False)).dym(tensor([0.25, 2.0]), 1.25).tolist() == [1, 0]


def test_mvp():
    found = HarpLoss(HarpSettings()).mvp(tensor([0.6, -1.0]), tensor([0.8, 2.0]))
    assert found.tolist() == pytest.approx([mvp(0.6, 0.8), mvp(-1, 2)], rel=1e-5)


def test_mvp_is_finite_for_a_confident_mistake():
    gap = tensor([-50.0], requires_grad=True)
    loss = HarpLoss(HarpSettings()).mvp(gap, tensor([0.01]))
    loss.backward()
    assert loss.isfinite() and gap.grad.isfinite()


def test_harps_whole_loss_and_its_five_learnt_scalars():
    outputs = {
        "score": tensor([1.0, 0.4]),
        "sigma": tensor([0.6, 0.5]),
        "sample": tensor([1.3, 0.5]),
        "uco_score": tensor([0.9, 0.2], requires_grad=True),
        "subspaces_0": tensor([[[1.0, 0], [1, 1]], [[1, 0], [0, 1]]]),
    }
    harp_loss = HarpLoss(HarpSettings())
    loss = harp_loss(outputs, tensor([[0, 1]]))
    expected = dym(0.8, 1.25) + dym(0.7, 1.25) + dym(0.8 - 0.7, 0.4) + mvp(0.6, 0.61) + (0.5 + 0) / 2
    assert loss.item() == pytest.approx(expected, rel=1e-5)
    loss.backward()
    assert [bool(parameter.grad) for parameter in harp_loss.parameters()] == [True] * 5
    # The contrast term's UCO gap is detached, so only UCO's own term moves it.
    assert outputs["uco_score"].grad[0].item() == pytest.approx(0.5 / math.cosh(0.35) ** 2 - 1, rel=1e-5)


def test_one_subspace_has_no_penalty():
    assert orthogonality_penalty(torch.ones(2, 1, 4)) == 0


def test_variance_gate():
    values = tensor([[1.0, 3.0]])
    assert variance_gate(values, True)[0].tolist() == pytest.approx([1 / (1 + math.exp(-1)), 3 / (1 + math.exp(-1))])
    assert variance_gate(values, False).equal(values)


def test_squared_error_skips_unknown_targets():
    predicted = tensor([1.0, 2.0, 3.0], requires_grad=True)
    loss = squared_error(predicted, tensor([2.0, math.nan, 7.0]), tensor([1.0, 1.0, 2.0]))
    loss.backward()
    assert loss.item() == (1 + 4) / 2
    assert predicted.grad.tolist() == [-1, 0, -1]
    assert squared_error(predicted, torch.full((3,), math.nan), torch.ones(3)) == 0


def test_ranking_loss_compares_within_an_event_and_skips_ties():
    loss = ranking_loss(
        tensor([1.0, 3.0, 0.0, 9.0]), tensor([6.0, 5.0, 5.0, 1.0]), torch.full((4,), 2.0), tensor([0, 0, 0, 1])
    )
    assert loss.item() == pytest.approx((math.log1p(math.exp(1)) + math.log1p(math.exp(-0.5))) / 2)


def test_actionness_loss_skips_padding():
    loss = actionness_loss(tensor([[0.0, 2.0, 99.0]]), tensor([[1.0, 0.0, 0.0]]), tensor([[True, True, False]]))
    assert loss.item() == pytest.approx((math.log(2) + math.log1p(math.exp(2))) / 2)
