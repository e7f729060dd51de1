from hypothesis import given
from hypothesis import strategies as st

from aqa_pipeline.annotation.score_ids import score_id_for
from aqa_pipeline.base.records import Score

ROUTINE = {"competition": "cup", "stage": "qualification", "athlete": "ALDER Zoë", "apparatus": "VT"}


def id_with(**changes):
    return score_id_for(Score(**ROUTINE | changes))


def test_ids_are_those_of_the_first_release():
    """People's answers are stored under them. If this fails, mend the code, not the test."""
    assert [id_with(), id_with(athlete="岑雨"), id_with(athlete="", bib="055"), id_with(clip_id="v_E_1")] == [
        "s24dfa7626713b6e",
        "s5a8e42ecc5de7bc",
        "s00a5935b26cd97a",
        "s6a74c6f304bd3f6",
    ]


def test_values_pages_and_spelling_play_no_part():
    assert id_with(d=5, e=9, total=14, page=3, source="b.pdf", bib="7", athlete="zoe  Alder,", attempt=1) == id_with()


def test_each_part_of_the_identity_does():
    changes = {"competition": "x", "stage": "aa_final", "day": 2, "discipline": "men", "age_group": "junior"}
    changes |= {"athlete": "ALDER Zoa", "apparatus": "FX", "attempt": 2, "clip_id": "c"}
    assert len({id_with(), *(id_with(**{field: value}) for field, value in changes.items())}) == len(changes) + 1


@given(st.text(st.characters(min_codepoint=0x4E00, max_codepoint=0x9FA5), min_size=1), st.sampled_from("雨宇羽"))
def test_chinese_names_that_sound_alike_stay_apart(name, last):
    assert len({id_with(athlete=name + last), id_with(athlete=name + "玉"), id_with(athlete=name)}) == 3
