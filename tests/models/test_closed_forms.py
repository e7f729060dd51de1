import numpy as np
import pytest
import torch

from aqa_pipeline.models.baselines import CovarianceRegression, Ridge, matrix_power_of_moments
from aqa_pipeline.models.harp.task import ListedPairs, ScoredPairs
from aqa_pipeline.models.partition import ratings
from aqa_pipeline.models.settings import CovarianceSettings


def ridge_by_the_book(inputs, targets, penalty):
    centred = inputs - inputs.mean(0)
    weights = np.linalg.solve(centred.T @ centred + penalty * np.eye(inputs.shape[1]), centred.T @ targets)
    return lambda new: (new - inputs.mean(0)) @ weights + targets.mean()


@pytest.mark.parametrize("shape", [(30, 5), (12, 40)])
def test_ridge_takes_the_penalty_with_the_least_leave_one_out_error(shape):
    random = np.random.default_rng(0)
    inputs, new = random.normal(size=shape), random.normal(size=(4, shape[1]))
    target = inputs[:, 0] + random.normal(size=len(inputs))

    def left_out_error(penalty):
        fits = (
            ridge_by_the_book(np.delete(inputs, row, 0), np.delete(target, row), penalty) for row in range(len(inputs))
        )
        return sum((fit(inputs[row]) - target[row]) ** 2 for row, fit in enumerate(fits))

    best = min(np.logspace(-3, 2, 21) * inputs.var(0).sum(), key=left_out_error)
    ridge, one_known = Ridge(1, shape[1]), np.where(np.arange(len(target)) == 2, 7.0, np.nan)
    ridge.fit(0, torch.tensor(inputs).float(), np.stack([target, one_known, target * np.nan], axis=1))
    found = ridge(0, torch.tensor(new).float()).numpy()
    assert found[:, 0] == pytest.approx(ridge_by_the_book(inputs, target, best)(new), abs=1e-4)
    assert (found[:, 1] == 7).all() and np.isnan(found[:, 2]).all()


@pytest.mark.parametrize("length", [1, 4, 30])
def test_the_root_of_the_moments_squares_to_them(length):
    segments = torch.randn(length, 6, generator=torch.Generator().manual_seed(0))
    root = matrix_power_of_moments(segments, 0.5)
    assert torch.allclose(root @ root, segments.T @ segments / length, atol=1e-4)


def test_ratings_follow_a_chain_of_pairs():
    found = ratings(np.array([[2, 0], [0, 3]]), 4)
    assert found[2] > found[0] > found[3] and np.isnan(found[1])


def test_a_batch_trains_every_listed_pair_among_its_clips_and_no_other():
    listed = {(better, worse) for better in range(75) for worse in range(better) if (better + worse) % 4}
    pairs = ListedPairs(np.array(sorted(listed)), 75)
    batches = pairs.epoch(16, np.random.default_rng(0))
    for rows in batches:
        assert len(rows) == len(set(rows)) <= 32
        assert set(map(tuple, rows[pairs.among(rows)])) == {pair for pair in listed if set(pair) <= set(rows)}
    assert sum(map(len, batches)) * 5 < 2 * len(listed) <= 2 * sum(len(pairs.among(rows)) for rows in batches)


def test_pairs_that_share_no_clip_each_come_once():
    pairs = ListedPairs(np.arange(80).reshape(-1, 2), 80)
    assert sorted(np.concatenate(pairs.epoch(16, np.random.default_rng(0)))) == list(range(80))


def test_scored_pairs_stay_within_an_apparatus_and_keep_the_gap():
    totals, apparatus = np.array([14.3, 14.2, 14.25, np.nan, 1, 2, 5]), np.array([*"AAAABBC"], object)
    pairs = ScoredPairs(np.arange(7), totals, apparatus, 0.1)
    found = [rows[pairs.among(rows)].tolist() for rows in pairs.epoch(16, np.random.default_rng(0))]
    assert sorted(found) == [[[0, 1]], [[5, 4]]]


def test_a_mirrored_copy_does_not_give_its_clip_away_when_the_penalty_is_chosen():
    random = np.random.default_rng(0)
    inputs, noise = torch.tensor(random.normal(size=(20, 60))).float(), random.normal(size=(20, 3))
    alone, doubled = Ridge(1, 60), Ridge(1, 60)
    alone.fit(0, inputs, noise)
    doubled.fit(0, inputs.repeat(2, 1), np.tile(noise, (2, 1)), originals=20)
    assert torch.allclose(alone.weights, doubled.weights, atol=1e-4)


@pytest.mark.parametrize(("signal", "weight"), [(0.4, 0), (2, 1)])
def test_covariance_takes_a_clips_mean_only_for_a_large_gain(signal, weight):
    random = np.random.default_rng(0)
    views = torch.tensor(random.normal(size=(300, 8)), dtype=torch.float32)
    scores = signal * views[:, 0].numpy() + random.normal(size=300)
    model = CovarianceRegression(CovarianceSettings(covariance_prototypes=0), features=4, events=1)
    assert model._weight_of_mean(views, scores) == weight
