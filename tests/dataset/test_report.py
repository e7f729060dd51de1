import csv
import json
import re
from html import unescape

from aqa_pipeline import export_dataset
from aqa_pipeline.dataset.hdf5 import table_of
from aqa_pipeline.dataset.schema import Label
from aqa_pipeline.dataset.summary import review_sentences
from tests.dataset.made import labels, table, write_csv, write_npy
from tests.pipeline.review.meet import ANA, BEA, CHO_1, EVA, clip, matched


def page_of(meet):
    return (meet.folder / "work" / "report.html").read_text(encoding="utf-8")


def text_of(page):
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", page)).split())


def test_before_any_stage_has_run(cli, tmp_path):
    (tmp_path / "data_manifest.yaml").write_text("name: new\ncompetitions: [{id: a, videos: a.mp4}]")
    assert cli("report", "-m", tmp_path).exit_code == 0
    assert "Ingested not run yet" in text_of((tmp_path / "work" / "report.html").read_text())
    assert not (tmp_path / "work" / "clips.csv").exists()


def test_the_funnel_agreement_splits_and_rejects(meet):
    meet.sheets()
    meet.both("ana", "accept")
    meet.both("bea", "accept")
    meet.both("who", "reject")
    meet.run("report")
    assert "These are the scores matched so far" in text_of(page_of(meet))
    assert re.search(r"review: 3 left out.* 1 rejected in review.* who rejected in review", text_of(page_of(meet)))
    meet.build()  # it renews the page
    text = text_of(page_of(meet))
    assert "Ingested 5 With features 5 With a score 3 3 matched automatically, 0 by annotators Approved 2" in text
    assert re.search(r"written 20\d\d-\d\d-\d\d", text)
    assert "In the dataset 2" in text
    assert "Seen by first, second: 2 labels" in text
    assert "Total : n = 2, mean 14.47" in text
    assert "Agreed 3 (100.0%) Open conflicts 0 Cohen's kappa 1.000" in text
    assert "Test athletes also in training: 0 of 1" in text
    assert "who rejected in review" in text
    assert "may be old" not in text

    meet.type("first", "ana", verdict="reject")
    assert "may be old: build" in meet.run("report").output


def test_users_text_stays_text_and_nothing_is_loaded(meet):
    markup = '<img src="x.png">'
    meet.manifest["name"] = markup
    meet.clips.append(clip(markup, 50))
    meet.build("--unreviewed")
    meet.run("report")
    assert "<img" not in page_of(meet)
    assert text_of(page_of(meet)).count(markup) == 3
    assert not re.search(r"<script|https?:|url\(", page_of(meet))
    assert "may be old" not in page_of(meet)


def test_an_imported_dataset_has_a_report(cli, tmp_path):
    pairs = write_csv(tmp_path / "p.csv", ["better", "worse", "split"], ["a", "b", "train"], ["a", "c", "test"])
    cli("import", write_npy(tmp_path, "abc"), pairs, "-o", tmp_path / "d.h5")
    cli("report", "--dataset", tmp_path / "d.h5")
    assert "test pairs that include a training clip: 1 of 1" in text_of((tmp_path / "report.html").read_text())


def test_against_lists_real_differences_only(meet):
    ours = {"v_same": BEA, "v_score": ANA, "v_name": CHO_1, "v_ours": EVA}
    meet.clips = [clip(clip_id, 2 * index) for index, clip_id in enumerate(ours)]
    meet.alignments = [matched(clip_id, score) for clip_id, score in ours.items()]

    def routine(name, number, diff, execution, nd, total):
        score = {"diff": diff, "execution": execution, "nd": nd, "total": total}
        return {"event": 1, "timestamps": [[0, 2]], "name": name, "number": number, "score": score}

    theirs = {
        "same": routine("ROUX Bea", "012", 5.4, 8.733, -0.1, 14.033),
        "score": routine("Ana Lima", 7, 5.8, 9.2, 0, 15.0),
        "name": routine("Kim Smith", 31, 6.0, 9.2, None, 15.2),
        "theirs": routine("X", 1, 1, 1, 0, 2),
    }
    (meet.folder / "aqa.json").write_text(json.dumps({"v": theirs}))
    output = meet.run("report", "--against", meet.folder / "aqa.json").output
    assert "differ for 2 of the 3 clips that both score; scored only by us: 1; only there: 1" in output
    assert "v_score: e 9.1 against 9.2; total 14.9 against 15" in output
    assert "v_name athlete CHO Min Ji Kim Smith" in text_of(page_of(meet))
    with (meet.folder / "work" / "differences.csv").open() as file:
        assert [row["column"] for row in csv.DictReader(file)] == ["athlete", "e", "total"]


def test_totals_of_two_rules_meet_in_no_pair_mean_or_histogram(big_meet):
    for number in range(0, 40, 8):
        college = {"rule": "artistic-10", "d": None, "e": None, "total": 9.5 + number / 100, "status": "partial"}
        big_meet.revise(big_meet.scores[number], **college)
    big_meet.build("--unreviewed", "--test-share", "0", "--min-gap", "0.05")
    rule, pairs = labels(big_meet.dataset).rule, table(big_meet.dataset, "pairs")
    assert rule[pairs.better].tolist() == rule[pairs.worse].tolist()
    assert (rule[pairs.better] == "artistic-10").sum() == 10
    big_meet.run("report")
    assert re.findall(r"n = 5, mean ([\d.]+)", text_of(page_of(big_meet))) == ["5.00", "7.74", "12.74", "9.66"]
    export_dataset(big_meet.dataset, big_meet.folder / "out", format="huggingface")
    assert "| artistic-10 | VT | 5 | 9.5 | 9.66 | 9.82 |" in (big_meet.folder / "out" / "README.md").read_text()


def test_the_funnel_never_widens(meet):
    meet.alignments = [row.model_copy(update={"status": "unmatched", "score_id": ""}) for row in meet.alignments]
    meet.sheets()
    meet.both("ana", "correct", correct_athlete="Ana Lima")
    summary = meet.run("report").output.splitlines()[0]
    assert summary.endswith("5 listed, 5 ingested, 5 with features, 1 with a score, 1 approved")


def test_dataset_card_and_report_say_who_saw_the_labels_and_what_the_audit_bounds(big_meet):
    big_meet.manifest["review"] = {"second_look": "doubtful", "audit_share": 0.5}
    sure = {"confirmed_by": "name score", "shown_score": "agrees"}
    big_meet.alignments = [row.model_copy(update=sure) for row in big_meet.alignments]
    for name in ("first", "second"):
        big_meet.sheets()
        big_meet.write(name, [row | {"verdict": "accept"} for row in big_meet.rows(name)])
    audited = len(big_meet.rows("second"))
    big_meet.build()
    assert labels(big_meet.dataset).seen_by.value_counts().to_dict() == {
        "first": 40 - audited,
        "first, second": audited,
    }
    export_dataset(big_meet.dataset, big_meet.folder / "out", format="huggingface")
    big_meet.cli("report", "--dataset", big_meet.dataset)
    for text in (text_of(page_of(big_meet)), (big_meet.folder / "out" / "README.md").read_text()):
        assert f"Seen by first: {40 - audited} labels" in text
        assert f"at most {1 - 0.05 ** (1 / audited):.1%}" in text
        assert "a name on screen: 40 of 40 right" in text


def test_the_time_on_the_page_is_given_in_all_and_for_an_answer():
    figures = {"seconds": {"a": 5400, "b": 3600}, "timed": {"a": 1000, "b": 500}}
    assert review_sentences(table_of(Label, []), figures) == [
        "Time on the review page: 2.5 hours for 1,500 answers, 6.0 s each"
    ]
