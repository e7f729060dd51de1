import pytest
from hypothesis import given
from hypothesis import strategies as st

from aqa_pipeline.base.names import name_key, name_similarity


def test_keys_never_change_because_stored_ids_are_made_from_them():
    assert name_key("BILES, Simoné") == name_key("simone  biles") == "biles simone"
    assert name_key("O’Neill-Smith Zoë") == "oneill smith zoe"
    assert name_key("王 妍") == "王妍" != name_key("王燕")


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("HONG Un Jong", "Unjong Hong"),
        ("MUSTAFINA Aliya", "Aliia Mustafina"),
        ("Алия Мустафина", "MUSTAFINA Aliya"),
        ("ALEKSANDRAHADDAD", "HADDAD Alexandra"),
        ("MÜLLER Jörg", "Joerg Mueller"),
        ("KHORKOVA Yevgeniya", "Evgenia Horkova"),
        ("MORENO MEDINA Alexa Citlali", "Alexa Moreno"),
        ("STEINGRUBER Giulia", "Giulia STEINGRU"),
    ],
)
def test_one_athlete(a, b):
    assert name_similarity(a, b) >= 0.8


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("WANG Yan", "WANG Yuan"),
        ("WANG Yan", "WANG Yang"),
        ("AVERINA Dina", "AVERINA Arina"),
        ("GADIROVA Jessica", "GADIROVA Jennifer"),
        ("R. DOWNIE", "DOWNIE Elissa"),
        ("A. B.", "Ana Bell"),
        ("", "WANG Yan"),
    ],
)
def test_two_athletes(a, b):
    assert name_similarity(a, b) < 0.5


@given(st.text("abjy Éü'-王", max_size=14), st.text("abjy Éü'-王", max_size=14))
def test_similarity_is_bounded_and_symmetric(a, b):
    assert 0 <= name_similarity(a, b) == pytest.approx(name_similarity(b, a))
    assert name_similarity(a, b) <= 1
