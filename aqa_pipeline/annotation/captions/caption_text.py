"""Telling a name from the other text on screen, with no roster to go by."""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from aqa_pipeline.annotation.captions import vocabulary as words
from aqa_pipeline.annotation.captions.marks import Panel, marks_in, panels_of, text_of
from aqa_pipeline.annotation.ocr.readings import Line
from aqa_pipeline.base.apparatus import KNOWN, apparatus_code

# A list, since LEE, LIU and KIM have the same form.
_COUNTRY = re.compile(
    "AIN|ALB|ALG|AND|ANG|ARG|ARM|ARU|AUS|AUT|AZE|BAN|BAR|BEL|BER|BIH|BLR|BOL|BRA|BUL|CAN|CAY|CHI|CHN|CMR|COL|CPV|CRC|"
    "CRO|CUB|CYP|CZE|DEN|DOM|ECU|EGY|ENG|ESA|ESP|EST|FIN|FRA|GBR|GEO|GER|GRE|GUA|HAI|HKG|HON|HUN|INA|IND|IRI|IRL|IRQ|"
    "ISL|ISR|ITA|JAM|JOR|JPN|KAZ|KGZ|KOR|KSA|KUW|LAT|LBN|LIE|LTU|LUX|MAR|MAS|MDA|MEX|MGL|MLT|MNE|MON|NAM|NED|NGR|NIR|"
    "NOR|NZL|PAN|PAR|PER|PHI|POL|POR|PRK|PUR|QAT|RGF|ROC|ROM|ROU|RSA|RUS|SCO|SEN|SGP|SIN|SLO|SMR|SRB|SRI|SUI|SVK|SWE|"
    "SYR|THA|TPE|TTO|TUN|TUR|UKR|URU|USA|UZB|VEN|VIE|WAL"
)
_TOKEN = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)*\.?|\d+|[|:/]")
_RUN_TOGETHER = re.compile(r"(?<=[A-Z]{2})(?=[A-Z][a-z])|(?<=[a-z]{2})(?=[A-Z]{2})")
_PARTICLES = {"da", "de", "del", "della", "den", "der", "di", "dos", "du", "la", "le", "van", "von"}
_NO_PERSON = re.compile(r"champion|gymnasti|olympi|federation|official|\b(?:cup|games|world|sports?|bank|arena|tv)\b")
_LEAST_CONFIDENCE = 0.8
_LOWER_THIRD = 0.62  # of the height


class Caption(NamedTuple):
    athlete: str
    apparatus: str
    has_score: bool  # of a routine just done, not of the qualification


def captions_in(lines: Sequence[Line]) -> list[Caption]:
    """Panels that name one athlete: no tables, nobody 'next' or 'leading', and no advertising."""
    captions, set_aside = [], set()
    for panel in panels_of(lines):
        text, names = words.plain(text_of(line for row in panel for line in row)), _names_in(panel)
        if len(names) > 1 or words.TABLE.search(text) or words.SOMEONE_ELSE.search(text):
            set_aside.update(names)  # a table that builds up row by row begins as one name
        elif names:
            has_score = any(not mark.occasion for mark in marks_in(panel))
            captions.append(Caption(names[0], _apparatus_in(text), has_score))
    return [caption for caption in captions if caption.athlete not in set_aside]


def _names_in(panel: Panel) -> list[str]:
    rows = [[line for line in row if line.confidence >= _LEAST_CONFIDENCE] for row in panel]
    tokens = [_TOKEN.findall(_RUN_TOGETHER.sub(" ", text_of(row))) for row in rows]
    has_country = any(_COUNTRY.fullmatch(token) for row in tokens for token in row)
    is_low = panel[0][0].top > _LOWER_THIRD
    runs = [_without_country(list(run)) for row in tokens for fits, run in groupby(row, _fits_a_name) if fits]
    runs = [run for run in runs if run]
    # The given name may stand above the family name.
    names = [run for run in runs if len(run) > 1] or [a + b for a, b in pairwise(runs) if len(runs) == 2]
    return [
        " ".join(name)
        for name in names
        if _could_be_a_person(name) and (has_country or is_low or _has_family_name_in_capitals(name))
    ]


def _fits_a_name(token: str) -> bool:
    is_word = token[0].isalpha() and (not token[0].islower() or token in _PARTICLES)
    return is_word and not words.NOT_A_NAME.fullmatch(words.plain(token).rstrip("."))


def _without_country(run: list[str]) -> list[str]:
    """Only one: in 'CHN SUI Lu', SUI is her name."""
    if _COUNTRY.fullmatch(run[-1]):
        return run[:-1]
    return run[1:] if _COUNTRY.fullmatch(run[0]) else run


def _could_be_a_person(name: list[str]) -> bool:
    is_whole = len(name[-1]) > 1  # a caption that slides in shows 'HONG U' first
    return (
        is_whole and len(name) <= 5 and max(map(len, name)) > 2 and not _NO_PERSON.search(words.plain(" ".join(name)))
    )


def _has_family_name_in_capitals(name: list[str]) -> bool:
    return any(word.isupper() and len(word) > 2 for word in name) and any(word.istitle() for word in name)


def _apparatus_in(text: str) -> str:
    single = re.findall("[a-z]+", text)
    pairs = {apparatus_code(" ".join(pair)) for pair in pairwise(single)} & set(KNOWN)
    codes = pairs or {apparatus_code(word) for word in single} & set(KNOWN)
    return codes.pop() if len(codes) == 1 else ""
