"""The commands, with the stages before them."""

import pytest

from tests.pipeline.review.meet import Meet


@pytest.fixture
def latte(tmp_path):
    """Three clips, and neither results nor pairs."""
    meet = Meet(tmp_path)
    meet.add_media()
    (tmp_path / "list.csv").write_text("clip_id,start,end\na,0,3\nb,3,6\nc,6,9\n")
    videos = {"path": "final.mp4", "clips": "list.csv"}
    meet.without_book(apparatus="LATTE_ART", competitions=[{"id": "cafe", "videos": videos}]).save()
    return meet


def test_merge_exits_with_1_for_a_refused_row_and_says_what_is_next(latte, cli):
    def merge():
        return cli("review", "merge", "-m", latte.folder)

    assert "3 pairs for each annotator" in cli("review", "sheets", "-m", latte.folder).output
    one, *others = [row["clip_id"] for row in latte.rows("first")]
    latte.both(one, "accept")
    result = merge()
    assert (result.exit_code, "first.csv, row 2: verdict 'accept'" in result.output) == (1, True)
    latte.type("first", one, verdict="left")
    latte.type("second", one, verdict="right")
    for pair in others:
        latte.both(pair, "left")
    result = merge()
    assert (result.exit_code, "Next: the adjudicator" in result.output) == (0, True)
    latte.type("conflicts", one, resolution="first")
    assert "Next: aqa-pipeline build" in merge().output


def test_a_sheet_without_its_columns_is_unusable_input(latte, cli):
    cli("review", "sheets", "-m", latte.folder)
    latte.path("first").write_text("clip_id,verdict\na,left\n")
    result = cli("review", "merge", "-m", latte.folder)
    assert (result.exit_code, "no column named fingerprint" in result.output) == (2, True)
