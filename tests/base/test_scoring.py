import random
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from reportlab.pdfgen.canvas import Canvas

from aqa_pipeline.annotation.books.sources import read_table
from aqa_pipeline.base import scoring
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.records import Score
from aqa_pipeline.base.scoring import Values, infer_rules, rule_named, rule_of, rules
from tests.processes import run_python


def row(**fields):
    return SimpleNamespace(**Values()._asdict() | fields)


@pytest.mark.parametrize(
    ("rule", "fields", "status"),
    [
        ("artistic", {"d": 5.8, "e": 7.966, "penalty": 0.1, "total": 13.666}, "verified"),
        ("artistic", {"d": 5.8, "e": 7.966, "total": 13.666}, "mismatch"),
        ("artistic", {"d": 1.1, "e": 5.0, "penalty": 8, "total": 0}, "verified"),
        ("artistic", {"d": 5800, "e": 7866, "total": 13666}, "mismatch"),
        ("artistic", {"total": 13.666}, "partial"),
        ("artistic", {"d": 0, "e": 0, "total": 0}, "no_score"),
        ("artistic-10", {"d": 10, "total": 9.775}, "partial"),
        ("rhythmic", {"d": 9.3, "e": 14.8, "total": 24.1, "parts": "DB=5.1 DA=4.2 A=7.5 E=7.3"}, "verified"),
        ("rhythmic", {"d": 9.3, "e": 14.8, "total": 24.1, "parts": "DB=5.1 DA=4.3"}, "mismatch"),
        ("rhythmic-2005", {"d": 9.15, "e": 9.325, "total": 18.475, "parts": "D=8.9 A=9.4 E=9.325"}, "verified"),
        ("diving", {"d": 3.4, "e": 24, "total": 81.6, "marks": "8.5 8 7.5 8 8 8 7.5"}, "verified"),
        ("diving", {"d": 3.4, "e": 24, "total": 81.6, "marks": "8.5 8.5 8.5 8 8"}, "mismatch"),
        ("diving", {"d": 3.8, "e": 23.4, "total": 88.92, "marks": "6.5 7 7 8.5 8 8 7.5 8 8 8 8"}, "verified"),
        ("diving", {"d": 3.0, "e": 0, "total": 0, "marks": "0 0 0 0 0"}, "verified"),
        (
            "skating",
            {"d": 12.7, "e": 22.44, "penalty": 1, "total": 34.14, "elements": "3Lz 7.3 .4; 3Lo 5 0"},
            "verified",
        ),
        ("skating", {"d": 12.7, "e": 22.44, "total": 35.14, "elements": "3Lz 7.3 0.4"}, "mismatch"),
        ("other", {"total": -1500}, "partial"),
    ],
)
def test_status(rule, fields, status):
    assert rule_named(rule).status(row(**fields)) == status


def test_a_published_list_may_round_and_leave_out_penalties():
    rule = rule_named("rhythmic-2013")
    assert rule.status(Values(d=8.33, e=7.33, total=15.67), listed=True) == "verified"
    assert rule.status(Values(d=8.3, e=7.3, total=15.3), listed=True) == "partial"
    assert rule.status(Values(d=8.3, e=7.3, total=15.9), listed=True) == "mismatch"
    assert rule.status(Values(total=0), listed=True) == "partial"


@pytest.mark.parametrize(
    ("rule", "fields", "cause"),
    [
        ("artistic", {"total": 13666}, "reads 13.666 as 13666"),
        ("artistic", {"total": 13, "d": 666}, "decimal comma may have split"),
        ("artistic", {"total": 81.6}, "name the right sport"),
        ("artistic", {"total": -3}, "from 0 to 22"),
        ("diving", {"d": 3.45}, "in steps of 0.1"),
        ("diving", {"marks": "8 85 8"}, "a mark is 85"),
        ("diving", {"bonus": 1}, "no bonus in diving"),
    ],
)
def test_impossible_values_name_their_cause(rule, fields, cause):
    assert cause in rule_named(rule).why_impossible(row(**fields))


def test_any_possible_parts_verify_their_own_total_and_no_other():
    chance = random.Random(0)
    for rule in rules().values():
        if rule.operation == "printed" or rule.name == "other":
            continue
        for _ in range(50):
            d, e = (round(chance.uniform(1, 0.9 * part.most), 1) for part in (rule.d, rule.e))
            score = Values(d, e, penalty=0.5, total=rule.combine(d, e, 0.5))
            assert rule.status(score) == "verified"
            assert rule.status(score._replace(total=score.total + 0.02)) == "mismatch"


def test_arrays_combine_like_numbers():
    assert rule_named("diving").combine(np.array([2.0, 3.0]), np.array([20.0, 10.0]), 1).tolist() == [39, 29]


def test_rows_without_a_rule_are_judged_with_their_neighbours():
    rows = [
        row(competition="ncaa", apparatus="BB", total=9.775),
        row(competition="worlds", apparatus="BB", total=9.775),
        row(competition="worlds", apparatus="FX", total=15.1),
        row(competition="club", apparatus="BB", d=1.5, e=7, total=8.5),
        row(competition="2019", apparatus="HOOP", d=12, e=8, total=20),
        row(competition="2023", apparatus="HOOP", d=12, e=16, total=28),
        row(apparatus="3M", total=80),
        row(apparatus="LATTE_ART", total=80),
        row(apparatus="BB", total=9, rule="artistic"),
    ]
    assert infer_rules(rows) == [
        *["artistic-10", "artistic", "artistic", "artistic"],
        *["rhythmic-2013", "rhythmic", "diving", "other", "artistic"],
    ]


def test_college_totals_are_told_from_elite_scores_in_one_list():
    elite = [row(d=6, e=9.1, total=15.1), row(d=2, total=9.5)]
    college = [row(total=9.775), row(d=10, total=9.9), row(total=9.2)]
    assert infer_rules(elite + college) == ["artistic"] * 2 + ["artistic-10"] * 3
    assert infer_rules(elite + college[:1]) == ["artistic"] * 3


def test_rows_without_an_apparatus():
    assert infer_rules([row(total=85), row(total=9), row(total=60)]) == ["other"] * 3
    assert infer_rules([row(apparatus="SKATING", total=85)]) == ["skating"]
    assert infer_rules([row(d=3.4, e=24, total=81.6)]) == ["diving"]
    assert infer_rules([row(total=85)], "Figure Skating") == ["skating"]
    assert infer_rules([row(total=13666), row(total=12933)]) == ["artistic"] * 2
    assert rule_of(row(total=14)).name == "artistic"


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(AqaError, match="Did you mean 'diving'"):
        scoring.sport_named("divng")
    assert rule_named("Artistic 10").name == "artistic-10"


READ_WITH_ANOTHER_SPORT = """
import pathlib, sys
from aqa_pipeline.base import scoring
scoring.FOLDER = pathlib.Path(sys.argv[1])
from aqa_pipeline.annotation.books.sources import BookTask, read_book
*_, reading = read_book(BookTask(scoring.FOLDER / "book.pdf"))
print(*(f"{row.rule} {row.apparatus} {row.e} {row.parts} {row.status}" for row in reading.rows), sep="\\n")
"""


def test_the_manuals_new_sport_is_only_a_data_file(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "scoring.md").read_text()
    shutil.copytree(scoring.FOLDER, tmp_path, dirs_exist_ok=True)
    (tmp_path / "trampoline.toml").write_text(manual.split("```toml")[1].split("```")[0])
    canvas = Canvas(str(tmp_path / "book.pdf"))
    canvas.drawString(40, 800, "Individual Trampoline, Women")
    lines = [
        ["Name", "D", "E", "T", "H", "Total"],
        ["ALDER Ada", "15.200", "16.400", "16.105", "9.400", "57.105"],
        ["BIRCH Bea", "14.100", "15.800", "15.700", "9.100", "54.700"],
    ]
    for down, line in enumerate(lines):
        for x, text in zip((40, 200, 270, 340, 410, 480), line, strict=True):
            canvas.drawString(x, 760 - 20 * down, text)
    canvas.save()
    assert run_python("-c", READ_WITH_ANOTHER_SPORT, tmp_path).stdout.splitlines() == [
        "trampoline TRA 41.905 E=16.4 T=16.105 H=9.4 verified",
        "trampoline TRA 40.6 E=15.8 T=15.7 H=9.1 verified",
    ]


def test_a_table_of_dives_as_people_type_it(tmp_path):
    (tmp_path / "book.csv").write_text(
        "Diver;Attempt;Dive;DD;Marks;Total\n"
        "Ada;1;407C;3,4;8,5 8 7,5 8 8;81,6\nAda;2;107B;3,1;8.5, 8, 7.5, 8, 8;74,5\nAda;3;307C;35;;84\n"
    )
    reading = read_table(tmp_path / "book.csv", "diving")
    assert [(row.code, row.marks, row.e, row.status) for row in reading.rows] == [
        ("407C", "8.5 8.0 7.5 8.0 8.0", 24, "verified"),
        ("107B", "8.5 8.0 7.5 8.0 8.0", 24, "mismatch"),
    ]
    assert [failure[:15] for failure in reading.failures] == ["row 4: d is 35,"]


def test_a_corrected_number_overrules_the_printed_details():
    dive = Score(rule="diving", d=3.4, e=24, total=81.6, marks="8 8 8")
    assert scoring.corrected(dive, {"d": 3.0, "total": 72}).marks == "8.0 8.0 8.0"
    changed = scoring.corrected(dive, {"e": 25, "total": 85})
    assert (changed.marks, scoring.status_of(changed)) == ("", "verified")


def test_a_table_headed_tes_and_pcs_is_of_skating(tmp_path):
    (tmp_path / "book.csv").write_text("Skater,TSS,TES,PCS,Deductions\nAda,47.54,26.10,22.44,-1.00\n")
    (score,) = read_table(tmp_path / "book.csv").rows
    assert (score.rule, score.penalty, score.status) == ("skating", 1, "verified")
