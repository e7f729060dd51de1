import pytest
from hypothesis import given
from hypothesis import strategies as st

from aqa_pipeline.base.values import bib_key, parse_number, parse_seconds


@pytest.mark.parametrize(
    ("text", "number"),
    [("14,766", 14.766), ("−0.3", -0.3), (" 5 ", 5), ("1,234.5", 1234.5), ("1.234,5", 1234.5), ("1 234,5", 1234.5)],
)
def test_numbers_as_people_type_them(text, number):
    assert parse_number(text) == number


@pytest.mark.parametrize("text", ["", "nan", "inf", "1e999", "1_0", "1.2.3", "5 1", "NA"])
def test_what_is_no_number_is_refused(text):
    with pytest.raises(ValueError, match="not a number"):
        parse_number(text)


@given(st.integers(0, 10 * 3600 * 1000), st.sampled_from(".,"))
def test_every_spelling_of_a_time_means_the_same(milliseconds, mark):
    whole, fraction = divmod(milliseconds, 1000)
    spellings = [
        f"{whole}",
        f"{whole // 60}:{whole % 60:02}",
        f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}",
    ]
    assert {parse_seconds(f"{spelling}{mark}{fraction:03}") for spelling in spellings} == {milliseconds / 1000}


@pytest.mark.parametrize("text", ["1:75", "1:61:00", "00:01:02:12", "1:", "-1:30", "soon"])
def test_what_is_no_time_is_refused(text):
    with pytest.raises(ValueError, match="not a time"):
        parse_seconds(text)


def test_bibs_survive_a_spreadsheet():
    assert bib_key("007") == bib_key("7") == bib_key("7.0") != bib_key("70")
