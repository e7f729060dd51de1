import pytest

from aqa_pipeline.annotation.captions.parser import captions_in
from aqa_pipeline.annotation.ocr.readings import Line


def panel(*rows, top=0.8):
    return [Line(text, 0.99, 1, 3, 0.1, top + 0.06 * n, 0.9, top + 0.06 * n + 0.05) for n, text in enumerate(rows)]


@pytest.mark.parametrize(
    ("rows", "caption"),
    [
        (["PRK 719 HONG Un Jong"], ("HONG Un Jong", "", False)),
        (["LEE Sunisa (USA)", "Uneven Bars"], ("LEE Sunisa", "UB", False)),
        (["HONG Un Jong", "Qualification Score: 15.533"], ("HONG Un Jong", "", False)),
        (["HONG Un Jong Rk. 1"], ("HONG Un Jong", "", False)),
        (["CHN SUI Lu"], ("SUI Lu", "", False)),
        (["FAN Yi Lin"], ("FAN Yi Lin", "", False)),
        (["Céline van Gerner NED Vault", "D 5.400 E 8.900 14.300"], ("Céline van Gerner", "VT", True)),
        (["GER P. HAUSDING/S.KLEIN", "ROUND 2 DIFFICULTY 2.0 PIKE POSITION"], ("P. HAUSDING / S. KLEIN", "", False)),
        (["Marta", "VARGA"], ("Marta VARGA", "", False)),
    ],
)
def test_a_caption_names_its_athlete(rows, caption):
    assert [(found.name, found.apparatus, found.has_score) for found in captions_in(panel(*rows))] == [caption]


@pytest.mark.parametrize(
    "rows",
    [
        ["NEXT: VARGA Marta HUN"],
        ["Leader", "VARGA Marta 15.100"],
        ["1 VARGA Marta 15.100", "2 NOVAK Hana 14.900"],
        ["Women's Vault Final"],
        ["World Championships Glasgow"],
        ["Sparda-Bank"],
        ["HONG U"],
    ],
)
def test_other_text_names_nobody(rows):
    assert not any(caption.name and caption.is_alone for caption in captions_in(panel(*rows)))


def test_words_high_in_the_picture_need_more_than_capitals():
    assert captions_in(panel("NASTIA LIUKIN", top=0.3)) == []
    assert captions_in(panel("NASTIA LIUKIN USA", top=0.1))[0].name == "NASTIA LIUKIN"
