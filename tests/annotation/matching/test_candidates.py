"""What an annotator is offered for a clip that shows nothing."""

from aqa_pipeline.annotation.matching.proposals import running_orders, start_lists_in
from aqa_pipeline.annotation.roster import Roster
from tests.annotation.matching.meet import bib, clip, match, score, vault

NAMES = ["ALDER Ada", "BIRCH Bea", "CEDAR Cleo", "MAPLE Mia", "ROWAN Rae", "WILLOW Wen", "HAZEL Hana", "LARCH Lea"]
FINAL = [score(name[:3].lower(), str(200 + 37 * n), name, 5, 9 - n / 10) for n, name in enumerate(NAMES)]


def first_candidate(*order, **options):
    """Of the one clip that has None for its athlete's place in the book."""
    clips = [clip(100 * turn, **({} if n is None else {"bib": FINAL[n].bib})) for turn, n in enumerate(order)]
    row = match(*clips, book=FINAL, **options)[order.index(None)]
    assert row.status == "unmatched"
    assert len(row.runners_up.split()) <= 3
    return row.runners_up.split()[0]


def test_the_score_that_is_left_over():
    assert first_candidate(3, 0, 7, None, 1, 6, 2, 4) == "wil"


def test_the_books_order_either_way_round():
    assert first_candidate(2, 3, 4, None) == "wil"
    assert first_candidate(7, 6, 5, None) == "row"


def test_the_start_list_that_fits_the_video():
    lists = [[f"{n} {NAMES[n]} CAN 3 MAY 2001" for n in order] for order in ((2, 0, 7, 4, 1), (4, 1, 7, 5, 0))]
    assert first_candidate(4, 1, 7, None, start_lists=lists) == "wil"


def test_her_other_vault():
    assert match(vault(20, bib("412")), vault(100))[1].runners_up.split()[0] == "ana-v2"


def test_a_real_start_list(real_data):
    pages = start_lists_in(real_data / "books" / "olympics-2024-wag-aa-final-startlist.pdf")
    roster = Roster([score(name, "", name, 5, 9) for name in ("BILES Simone", "LEE Sunisa", "D'AMATO Alice")])
    assert [athlete.name for athlete in running_orders(pages, roster)[0]] == [
        "LEE Sunisa",
        "BILES Simone",
        "D'AMATO Alice",
    ]


def test_a_file_that_is_no_pdf_has_no_start_list(tmp_path):
    (tmp_path / "book.pdf").write_text("<html>Start list</html>")
    assert start_lists_in(tmp_path / "book.pdf") == []
