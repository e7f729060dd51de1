import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from aqa_pipeline import AqaError, fisher_mean, mse, pair_accuracy, relative_l2, srcc
from aqa_pipeline.models.assessment import assess, describe_figures
from aqa_pipeline.models.partition import Partition, label_table


def figures_of(totals, apparatus, resamples=0, rule="other", **predicted):
    labels = pd.DataFrame({"total": np.array(totals, float), "apparatus": list(apparatus), "split": "test"})
    labels = label_table(labels.assign(clip_id=labels.index.astype(str), rule=rule))
    predictions = pd.DataFrame({"ridge": predicted["score"], "d": np.nan} | predicted, dtype=float)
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
        assert all(low < model[key] < high for key, (low, high) in filter(all, model["intervals"].items()))
        assert model["intervals_of_lead_over_ridge"]["srcc"] == [0, 0]
        widths.append(np.ptp(model["intervals"]["pair_accuracy"]))
    assert widths[0] > 2 * widths[1]


def test_a_true_sigma_covers_what_it_claims():
    means, noise = np.random.default_rng(0).normal(size=(2, 600))
    figures = figures_of(means + noise / 2, "A" * 600, score=means, sigma=0.5, points=means, points_sigma=0.5)
    sigma = figures["model"]["sigma"]
    assert (sigma["coverage_68"], sigma["coverage_95"]) == pytest.approx((0.68, 0.95), abs=0.04)
    assert sigma["pair_confidence"] == pytest.approx(figures["model"]["pair_accuracy"], abs=0.02)


def test_the_public_measures_are_those_of_a_run():
    totals, noise = np.random.default_rng(0).integers(9, size=(2, 40)).astype(float)
    scores, totals[3] = totals + noise, np.nan
    model = figures_of(totals, "A" * 40, score=scores)["model"]
    for measure in (srcc, mse, relative_l2, pair_accuracy):
        assert measure(list(scores), totals) == pytest.approx(model[measure.__name__], abs=1e-6)
    assert pair_accuracy([1, 3, 2], [1, 2, 2.5], min_gap=1) == 1
    assert fisher_mean([0.5, np.nan, 0.5]) == pytest.approx(0.5)
    with pytest.raises(AqaError, match="for each clip"):
        mse(scores[:, None], totals)


@pytest.mark.parametrize("apparatus", ["A", "AAAAA", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"])
def test_a_handful_of_clips_of_each_apparatus_gives_no_interval(apparatus):
    totals = np.arange(len(apparatus))
    figures = figures_of(totals, apparatus, 50, score=totals**2 + 1)
    assert not any(figures["model"]["intervals"].values())
    assert "95%" not in "".join(describe_figures("test", figures, "harp"))


def test_totals_of_two_rules_meet_in_no_figure():
    """The model is wrong within each rule, and would look right if they were ranked together."""
    rules = ["artistic-10"] * 3 + ["artistic"] * 3
    figures = figures_of([9.7, 9.8, 9.9, 14, 15, 16], "V" * 6, rule=rules, score=[9.9, 9.8, 9.7, 16, 15, 14])
    model = figures["model"]
    assert model["srcc_by_apparatus"] == {"V (artistic)": -1, "V (artistic-10)": -1}
    assert (figures["pairs"], model["pair_accuracy"], model["mse"]) == (6, 0, None)
    assert model["mse_by_apparatus"]["V (artistic)"] == pytest.approx(8 / 3, abs=1e-6)
