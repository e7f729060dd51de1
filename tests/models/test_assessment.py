import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from aqa_pipeline.models.assessment import assess
from aqa_pipeline.models.metrics import srcc
from aqa_pipeline.models.partition import Partition


def figures_of(totals, apparatus, resamples=0, **predicted):
    labels = pd.DataFrame({"total": np.array(totals, float), "apparatus": list(apparatus), "split": "test"})
    labels = labels.assign(clip_id=labels.index.astype(str), d=np.nan, e=np.nan)
    predictions = pd.DataFrame({"ridge": predicted["score"]} | predicted, dtype=float)
    return assess(predictions, Partition(labels, None, 0), "test", {"0"}, resamples)


def test_srcc_equals_scipys_with_ties_and_is_undefined_where_it_says_nothing():
    first, second = np.random.default_rng(0).integers(5, size=(2, 30))
    assert srcc(first, second) == pytest.approx(spearmanr(first, second)[0])
    assert np.isnan(srcc(np.ones(30), second)) and np.isnan(srcc(first[:2], second[:2]))


def test_figures_worked_out_on_paper():
    figures = figures_of([1, 2, 3, 10, 12, 14, 18, np.nan], "AAABBBBB", score=[1, 3, 2, 10, 14, 12, 18, 99])
    model = figures["model"]
    assert model["srcc_by_apparatus"] == {"A": 0.5, "B": 0.8}
    assert model["srcc"] == pytest.approx(math.tanh((math.atanh(0.5) + math.atanh(0.8)) / 2), abs=1e-6)
    assert model["mse"] == pytest.approx(10 / 7, abs=1e-6)
    assert model["relative_l2"] == pytest.approx((2 / 2**2 + 8 / 8**2) / 7, abs=1e-6)
    assert model["pair_accuracy"] == pytest.approx(7 / 9, abs=1e-6)
    assert (figures["pairs"], figures["pairs_with_training_clip"]) == (9, 2)


def test_a_constant_prediction_gets_half_the_pairs_and_no_srcc():
    model = figures_of([1, 2, 3], "AAA", 100, score=[5, 5, 5])["model"]
    assert (model["pair_accuracy"], model["srcc"], model["intervals"]["srcc"]) == (0.5, None, None)


def test_intervals_hold_the_figure_and_narrow_with_more_clips():
    widths = []
    for count in (25, 400):
        totals, noise = np.random.default_rng(0).normal(size=(2, count))
        model = figures_of(totals, "A" * count, 200, score=totals + noise)["model"]
        assert all(low < model[key] < high for key, (low, high) in model["intervals"].items())
        assert model["intervals_of_lead_over_ridge"]["srcc"] == [0, 0]
        widths.append(np.ptp(model["intervals"]["pair_accuracy"]))
    assert widths[0] > 2 * widths[1]


def test_a_true_sigma_covers_what_it_claims():
    means, noise = np.random.default_rng(0).normal(size=(2, 600))
    figures = figures_of(means + noise / 2, "A" * 600, score=means, sigma=0.5, points=means, points_sigma=0.5)
    sigma = figures["model"]["sigma"]
    assert (sigma["coverage_68"], sigma["coverage_95"]) == pytest.approx((0.68, 0.95), abs=0.04)
    assert sigma["pair_confidence"] == pytest.approx(figures["model"]["pair_accuracy"], abs=0.02)
