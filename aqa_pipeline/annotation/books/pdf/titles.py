"""What the lines above a table say of it: apparatus, round and kind of report."""

import re
from dataclasses import dataclass, replace
from itertools import compress

from aqa_pipeline.annotation.books.pdf.headers import EVENTS, ROUNDS
from aqa_pipeline.annotation.books.pdf.panels import Panel
from aqa_pipeline.annotation.books.pdf.vocabulary import APPARATUS, EITHER_BARS, MEETS, TITLES, known_share, tokens_of
from aqa_pipeline.annotation.books.pdf.words import Line, Word, phrases_of

_AGE_GROUPS = {"senior", "junior", "youth", "espoir"}
_DAY = re.compile(r"\b(?:day|jour|tag|dia|dag) (\d)\b(?![./-]\d)", re.IGNORECASE)
_AGES = re.compile(r"\b(?:U|under )(1\d|2[013])\b|results - (1\d-1\d)\b", re.IGNORECASE)
_LEVEL = re.compile(r"/ SR\b", re.IGNORECASE)  # seniors, not still rings
_NUMBERED_DAY = re.compile(r"(#\d) = .*\bday (\d)", re.IGNORECASE)
_MOST_LINES = 14


@dataclass(frozen=True)
class Title:
    apparatus: str = ""
    round: str = ""  # qualification, final or apparatus_final
    event: str = ""  # team or all_around
    discipline: str = ""
    age_group: str = ""
    day: int | None = None
    rhythmic: bool = False
    revised: bool = False
    no_routines: bool = False
    days_by_heading: tuple[tuple[str, int], ...] = ()

    @property
    def names_a_table(self) -> bool:
        return bool(self.apparatus or self.round or self.event)


def title_of(panel: Panel) -> Title:
    """The line nearest the table wins. A page's title holds for its later tables, unless it names the first."""
    lines = _title_lines(panel.title)
    lines = [line for line in _title_lines(panel.page_title) if _holds_for_page(line, panel)] + lines
    days_by_heading = tuple((key[1], int(key[2])) for line in lines if (key := _NUMBERED_DAY.match(line.text)))
    lines = _of_one_table([line for line in reversed(lines) if not _NUMBERED_DAY.match(line.text)])
    said = [_said_by(line) for line in lines]
    ages = [meanings & _AGE_GROUPS or _ages_in(line) for meanings, line in zip(said, lines, strict=True)]
    apparatus = [_apparatus_in(line) for line in lines]
    return Title(
        apparatus=_nearest(apparatus),
        round=_round_in(_without_remarks(lines, said, apparatus)),
        event=_nearest([meanings & EVENTS for meanings in said]),
        discipline=_nearest([meanings & {"women", "men"} for meanings in said]),
        age_group=_nearest(ages),
        day=next((int(day[1]) for line in lines if (day := _DAY.search(line.text))), None),
        rhythmic=any("rhythmic" in meanings for meanings in said),
        revised=any("revised" in meanings for meanings in said),
        no_routines=_has_no_routines(said),
        days_by_heading=days_by_heading,
    )


def as_sequel(title: Title, before: Title, lines: list[Line]) -> Title:
    """Below 'Floor Final: Juniors', a table that is called only 'Seniors' is a floor final too."""
    said = [(getattr(title, name), getattr(before, name)) for name in ("round", "discipline", "age_group")]
    varies = any(ours and theirs and ours != theirs for ours, theirs in said)
    if title.apparatus or title.event or not varies or any(known_share(line.words, TITLES) < 1 for line in lines):
        return title
    return replace(title, apparatus=before.apparatus, round=title.round or before.round)


def legend_apparatus(legend: list[Line]) -> list[str]:
    """The apparatus that a legend names beside their icons, in its order; sorted, if a grid leaves that open."""
    by_line = [
        [
            term.meaning
            for phrase in phrases_of(line.words)
            if len(phrase) <= 6 or known_share(phrase, APPARATUS) >= 0.5
            for term in APPARATUS.terms(phrase)
        ]
        for line in legend
    ]
    found = list(dict.fromkeys(code for codes in by_line for code in codes))
    return sorted(found) if 1 < max((len(set(codes)) for codes in by_line), default=0) < len(found) else found


def _title_lines(lines: list[Line]) -> list[Line]:
    """Without prose; and where a title follows prose, without what came before."""
    start = max((index + 1 for index, line in enumerate(lines) if _is_prose(line)), default=0)
    if not any(_apparatus_in(line) or _said_by(line) & EVENTS for line in lines[start:]):
        start = 0
    return [line for line in lines[start:] if not _is_prose(line) and not _is_tabular(line)][-_MOST_LINES:]


def _is_tabular(line: Line) -> bool:
    """OCR may leave wide gaps between a title's words too."""
    return len(phrases_of(line.words)) > 4 and not ("results" in _said_by(line) and len(_apparatus_in(line)) == 1)


def _of_one_table(nearest_first: list[Line]) -> list[Line]:
    """Without lines on another apparatus, such as the titles of tables that have no scores."""
    named = [_apparatus_in(line) for line in nearest_first]
    ours = next(
        (codes for codes, line in zip(named, nearest_first, strict=True) if codes or "all_around" in _said_by(line)),
        set(),
    )
    return [line for line, codes in zip(nearest_first, named, strict=True) if codes <= ours]


def _holds_for_page(line: Line, panel: Panel) -> bool:
    said = _said_by(line)
    return not (_apparatus_in(line) or said & EVENTS or ("no_routines" in said and panel.new_columns))


def _has_no_routines(said: list[set[str]]) -> bool:
    """Whether the title says so, and no full title of results, such as 'Team Final Results', stands nearer."""
    for meanings in said:
        if "no_routines" in meanings:
            return True
        if "results" in meanings and meanings & ROUNDS:
            break
    return False


def _nearest(said: list[set[str]]) -> str:
    """A line that names two, as a meet for men and women does, says nothing."""
    return next((min(meanings) for meanings in said if len(meanings) == 1), "")


def _without_remarks(lines: list[Line], said: list[set[str]], apparatus: list[set[str]]) -> list[set[str]]:
    """Under 'Floor Final', the remark 'Winner earns qualification points' names no round."""
    if not any(meanings & ROUNDS and codes for meanings, codes in zip(said, apparatus, strict=True)):
        return said
    known = (
        codes or known_share(line.words, TITLES, APPARATUS) > 0.3 for line, codes in zip(lines, apparatus, strict=True)
    )
    return list(compress(said, known))


def _round_in(said: list[set[str]]) -> str:
    rounds = next((found for meanings in said if (found := meanings & ROUNDS)), set())
    if "qualification" in rounds:  # 'Qualification for the apparatus finals'
        return "qualification"
    return (
        "apparatus_final"
        if rounds and any("apparatus_final" in meanings for meanings in said)
        else min(rounds, default="")
    )


def _said_by(line: Line) -> set[str]:
    said = TITLES.meanings(line.words)
    if tokens_of(line.text)[:2] in (("final", "results"), ("final", "result")) and not APPARATUS.terms(line.words):
        said.discard("final")  # as opposed to provisional ones
    return said


def _ages_in(line: Line) -> set[str]:
    ages = {f"u{age[1]}" if age[1] else age[2].replace("-", "_") for age in _AGES.finditer(line.text)}
    return ages or ({"senior"} if _LEVEL.search(line.text) else set())


def _apparatus_in(line: Line) -> set[str]:
    phrases = [phrase for phrase in phrases_of(line.words) if _reads_as_title(phrase)]
    # OCR makes a stray 'bb' of an icon.
    terms = [
        term for phrase in phrases for term in APPARATUS.terms(phrase) if term.words[0].text != term.meaning.lower()
    ]
    found = {term.meaning for term in terms if term.words[0].text.upper() != "SR" or not _LEVEL.search(line.text)}
    return found - {EITHER_BARS} or found


def _reads_as_title(phrase: list[Word]) -> bool:
    """'Ball State University' and 'Costa del Sol Arena' name no apparatus."""
    names_a_meet = MEETS.terms(phrase) and not TITLES.terms(phrase)
    return known_share(phrase, APPARATUS, TITLES) >= (0.6 if names_a_meet else 0.4) or any(
        len(term.words) > 1 or tokens_of(term.words[0].text)[-1] == "vault" for term in APPARATUS.terms(phrase)
    )


def _is_prose(line: Line) -> bool:
    return sum(word.text.islower() and word.text.isascii() for word in line.words) > 5 and "/" not in line.text
