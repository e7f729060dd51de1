"""parse-results BOOK... -o CSV."""

import pytest

from aqa_pipeline.base.records import Score
from aqa_pipeline.base.tables import read_records
from tests.annotation.books.made_books import FLOOR_FINAL, ONE_CHANGED, brief, write_book


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_book(tmp_path / "floor.pdf", FLOOR_FINAL)


def scores_in(folder):
    return read_records(folder / "out.csv", Score)


def test_bad_books_fail_with_their_cause_and_the_rest_go_on(cli, tmp_path):
    write_book(tmp_path / "locked.pdf", FLOOR_FINAL, encrypt="secret")
    whole = (tmp_path / "floor.pdf").read_bytes()
    (tmp_path / "cut.pdf").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "page.pdf").write_text("<html>Not found</html>")
    (tmp_path / "hollow.pdf").write_text("%PDF-1.4\nnothing\n%%EOF")
    (tmp_path / "old.doc").write_text("")
    causes = {"locked.pdf": "the PDF is encrypted", "cut.pdf": "the PDF is cut off", "page.pdf": "not a PDF"}
    causes |= {"hollow.pdf": "the PDF is damaged", "old.doc": "not a kind", "absent.pdf": "there is no such file"}
    result = cli("parse-results", *causes, "floor.pdf", "-o", "out.csv", "--workers", 2)
    assert result.exit_code == 1
    assert [name for name, cause in causes.items() if f"{name}: {cause}" not in result.output] == []
    assert len(scores_in(tmp_path)) == 4


def test_with_no_readable_book_nothing_is_written(cli, tmp_path):
    assert cli("parse-results", "absent.pdf", "-o", "out.csv").exit_code == 2
    assert not (tmp_path / "out.csv").exists()


def test_apparatus_names_only_what_the_book_does_not(cli, tmp_path):
    write_book(tmp_path / "icon.pdf", FLOOR_FINAL.replace("Floor Exercise", ""))
    assert (
        "nothing names the apparatus of 4 scores on page 1" in cli("parse-results", "icon.pdf", "-o", "out.csv").output
    )
    cli("parse-results", "icon.pdf", "floor.pdf", "-o", "out.csv", "--apparatus", "beam")
    assert brief(scores_in(tmp_path)[::4], "competition apparatus") == ["icon BB", "floor FX"]


def test_two_editions_of_a_book_are_doubted_where_they_differ(cli, tmp_path):
    write_book(tmp_path / "again.pdf", ONE_CHANGED)
    cli("parse-results", "floor.pdf", "again.pdf", "-o", "out.csv")
    assert [score.status for score in scores_in(tmp_path)] == ["verified", "verified", "mismatch", "verified"] * 2
    cli("parse-results", "floor.pdf", "again.pdf", "-o", "out.csv", "--competition", "cup")
    assert [score.status for score in scores_in(tmp_path)] == ["verified", "verified", "mismatch", "verified"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("floor.pdf", "with -o"),
        ("--apparatus BB", "--apparatus goes with BOOK"),
        ("floor.pdf -o out.csv -m x.yaml", "not both"),
        ("floor.pdf -o floor.pdf", "ends in .csv"),
        ("out.csv -o out.csv", "would be overwritten"),
        ("floor.pdf -o out.csv --apparatus hop", "Did you mean 'HOOP'?"),
        ("floor.pdf -o out.csv --pages 3-1", "not a page range"),
        ("floor.pdf -o out.csv --corrections absent.csv", "no such file"),
    ],
)
def test_unusable_arguments(cli, words, message):
    result = cli("parse-results", *words.split())
    assert (result.exit_code, message in result.output) == (2, True)


def test_the_apparatus_given_to_a_table_tells_its_rule(tmp_path, cli):
    (tmp_path / "book.csv").write_text("athlete,total\nALDER Ada,18.5\n")
    cli("parse-results", tmp_path / "book.csv", "-o", tmp_path / "scores.csv", "--apparatus", "platform")
    assert ",diving," in (tmp_path / "scores.csv").read_text()
