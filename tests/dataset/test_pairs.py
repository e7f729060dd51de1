from itertools import chain, combinations, repeat

import pytest

from tests.dataset.made import assert_own_features, labels, rows, write_csv
from tests.pipeline.review.meet import clip


@pytest.fixture
def latte(meet):
    meet.manifest |= {"pairs": "pairs.csv", "competitions": [{"id": "meet", "videos": "final.mp4"}]}
    meet.clips = [clip(name, 2 * index, "LATTE_ART") for index, name in enumerate("abcdefghij")]
    return meet


def listing(latte, heading, *pairs):
    write_csv(latte.folder / "pairs.csv", heading.split(), *(pair.split(" ") for pair in pairs))


def test_split_and_fold_belong_to_a_pair(latte):
    listing(latte, "better worse split fold", "a b train 1", "b c test 1", "d e test 1", "a b test 2", "d e train 2")
    output = latte.build()
    assert rows(latte.dataset, "pairs", "better", "worse", "split", "fold") == [
        ("a", "b", "train", 1),
        ("b", "c", "test", 1),
        ("d", "e", "test", 1),
        ("a", "b", "test", 2),
        ("d", "e", "train", 2),
    ]
    assert "Pairs of fold 1: 1 train, 2 test; test pairs that include a training clip: 1 of 2" in output
    assert labels(latte.dataset).total.isna().all()
    assert labels(latte.dataset).split[["a", "c", "j"]].tolist() == ["", "test", ""]
    assert_own_features(latte.dataset)


def test_without_splits_training_sees_no_test_clip(latte):
    listing(latte, "better worse", *(f"{better} {worse}" for better, worse in combinations("abcdefghij", 2)))
    assert "28 train, 17 test; test pairs that include a training clip: 16 of 17" in latte.build()
    splits = labels(latte.dataset).split
    for better, worse, split in rows(latte.dataset, "pairs", "better", "worse", "split"):
        assert (split == "train") == (splits[better] == splits[worse] == "train")


def test_it_warns_if_no_pair_is_for_training(latte):
    listing(latte, "better worse", "a b")
    assert "No pair is left for training" in latte.build()


def test_a_pair_with_only_a_fold_is_tested_in_it(latte):
    listing(latte, "better worse fold", "a b 1", "c d 2", "a d ")
    latte.build()
    assert set(rows(latte.dataset, "pairs", "better", "worse", "split", "fold")) == {
        ("a", "b", "test", 1),
        ("a", "b", "train", 2),
        ("c", "d", "train", 1),
        ("c", "d", "test", 2),
        ("a", "d", "test", 1),
        ("a", "d", "test", 2),
    }


def test_faulty_pairs_are_listed_and_the_rest_are_kept(latte):
    latte.without_features = {"j"}
    faulty = ["a b train", "b a test", "a ghost train", "c c train", "d e train", "d e test", "a j train", "a c trian"]
    listing(latte, "better worse split", *faulty, "f g train", "f g train", "g h train", "h f train")
    result = latte.run("build")
    assert result.exit_code == 1
    assert rows(latte.dataset, "pairs", "better", "worse") == [("f", "g"), ("g", "h"), ("h", "f")]
    recorded = (latte.folder / "work" / "rejects.csv").read_text()
    for message in (
        "row 2: the pair 'a' better than 'b' contradicts pairs.csv, row 3",
        "row 4: the pair 'a' better than 'ghost' names the unknown clip 'ghost'",
        "row 5: the pair 'c' better than 'c' names one clip twice",
        "row 6: the pair 'd' better than 'e' is in test and train",
        "row 9: split: 'trian' is not known",
    ):
        assert message in result.output
        assert message in recorded
    assert "a pair's clip was left out: 'j'" in recorded
    assert "in a circle, and are kept: f, g, h" in result.output


def test_annotators_can_make_all_the_pairs(latte):
    assert "no usable pair" in latte.run("build").output
    latte.sheets()
    for name in ("first", "second"):
        latte.write(name, [row | {"verdict": "left"} for row in latte.rows(name)])
    latte.build()
    assert rows(latte.dataset, "pairs", "better", "worse") == latte.settled().pairs != []
    assert set(rows(latte.dataset, "pairs", "origin", "split")) == {("annotators", "train"), ("annotators", "test")}


def test_beside_scores_a_pair_list_replaces_pairs_from_scores(meet):
    meet.manifest["pairs"] = "pairs.csv"
    listing(meet, "better worse split", "bea ana test", "ana who train")
    meet.build("--unreviewed")
    assert rows(meet.dataset, "pairs", "better", "worse", "split") == [("bea", "ana", "test")]
    assert set(labels(meet.dataset).split) == {"test"}


def test_pairs_that_are_tied_rejected_or_open_are_accounted_for(latte):
    latte.sheets()
    for name in ("first", "second"):
        verdicts = chain(["tie", "tie", "reject", ""], repeat("left"))
        latte.write(
            name, [row | {"verdict": verdict} for row, verdict in zip(latte.rows(name), verdicts, strict=False)]
        )
    page = latte.folder / "work" / "report.html"
    latte.run("report")
    assert "review: 4 left out" in page.read_text()
    assert "Pairs or elements left out, 2: too close to call" in latte.build()
    assert "build: 4 left out" in page.read_text()
    assert sorted(reject.code for reject in latte.save().rejects()) == ["open", "rejected", "tie", "tie"]
