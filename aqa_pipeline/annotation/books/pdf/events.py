"""What diving and skating books share: an event's title, and names printed beside or above the numbers."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import dropwhile, pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

from aqa_pipeline.annotation.books.pdf.vocabulary import HEADINGS, NAMES, TITLES, Vocabulary, club_likeness, known_share
from aqa_pipeline.annotation.books.pdf.words import Line, Page, Word, overlap, phrases_of, span_of, text_of
from aqa_pipeline.annotation.books.reading import Printed
from aqa_pipeline.base.records import grouped
from aqa_pipeline.base.scoring import rule_named

_SECTIONS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
BOARDS, SEGMENTS, ROUNDS, COLUMNS = (
    Vocabulary(_SECTIONS[name]) for name in ("boards", "segments", "rounds", "headings")
)
OTHER_SPORTS = Vocabulary(_SECTIONS["other_sports"])
_DISCIPLINES = Vocabulary(_SECTIONS["disciplines"])

RANK = re.compile(r"[=T]?\d{1,3}[.=T]?")
_COUNTRY = re.compile(r"\(?([A-Z]{3})\)?")
_FLAG = re.compile(r"[Qq]|.*:")  # qualified, or a label such as 'Diver:'
_AFTER_A_NAME = re.compile(r"[(\[]|[-–—]+$|\d")  # a year of birth, a club, a score
_BETWEEN_PARTNERS = re.compile(r"\s*[/&+]\s*| (?:and|et|und) ")
_RANK_AND_INITIAL = re.compile(r"\d+\.? M\.? [A-Z]")
_OF_AN_EVENT = {"women", "men", "mixed", "pairs", "junior", "senior", "qualification", "semifinal", "final", "round"}
_TITLE_LINES = 4  # on either side of the line that names the event


class Event(NamedTuple):
    apparatus: str = ""
    stage: str | None = None
    discipline: str | None = None
    age_group: str | None = None
    round: int | None = None  # where a table lists one round alone
    revised: bool = False
    text: str = ""  # its title without digits, which tells two events of one kind apart


class Entry(NamedTuple):
    """What a table prints of an entrant besides her scores."""

    cell: list[list[Word]]  # the words that may name her, line by line
    above: list[Line]  # the lines since the scores before hers


class Entrant(NamedTuple):
    """An athlete, or two."""

    name: str = ""
    country: str = ""
    words: Sequence[Word] = ()
    doubt: str = ""


def event_after(lines: Sequence[Line], kinds: Vocabulary, before: Event) -> Event:
    """The event that follows these lines. A title names a board or a segment; a subtitle changes what it names."""
    lines = [line for line in lines if not any(word.decimals > 1 for word in line.words)]
    naming = [index for index, line in enumerate(lines) if _names_event(line, kinds)]
    naming = [
        index for index in naming if index >= naming[-1] - _TITLE_LINES and lines[index].page == lines[naming[-1]].page
    ]
    telling = [lines[index] for index in naming]
    telling += [line for line in reversed(lines[naming[-1] if naming else 0 :]) if _is_subtitle(line)]
    if naming:
        near = range(max(0, naming[0] - _TITLE_LINES), min(len(lines), naming[-1] + _TITLE_LINES + 1))
        # The nearest line that tells is believed: the meet's own name may hold 'Final' or 'Junior'.
        nearest = (lines[index] for index in sorted(near, key=lambda index: min(abs(index - at) for at in naming)))
        on_page = (line for line in nearest if line.page == lines[naming[0]].page)
        telling += [line for line in on_page if not (is_heading(line) or _is_entry(line))]
        text = " ".join(word.text for index in naming for word in lines[index].words if word.text.isalpha())
        codes = {meaning for index in naming for meaning in _said_in(lines[index], kinds) if meaning.isupper()}
        code = (
            "TEAM_DIVING" if "TEAM_DIVING" in codes else codes.pop() if len(codes) == 1 and codes != {"OTHER"} else ""
        )
        synchro = code.endswith("M") and any("synchro" in _said_in(line, kinds) for line in telling)
        title = Event(f"{code}_SYNCHRO" if synchro else code, text=text)
        before = before if (before.apparatus, before.text) == (title.apparatus, text) else title  # atop each page
    said = [_said_in(line, ROUNDS, _DISCIPLINES, TITLES) for line in telling]

    def first(*choices: str) -> str | None:
        return next((choice for meanings in said for choice in choices if choice in meanings), None)

    rounds = (
        int(after.text)
        for line in telling
        for word, after in pairwise(line.words)
        if after.text.isdecimal() and "round" in ROUNDS.meanings([word])
    )
    return before._replace(
        stage=first("dive_off", "semifinal", "qualification", "final") or before.stage,
        discipline=first("mixed", "pairs", "women", "men") or before.discipline,
        age_group=first("junior", "youth", "espoir", "senior") or before.age_group,
        round=next(rounds, before.round),
        revised=bool(first("revised")) or (before.revised and not naming),
    )


def is_title(line: Line, kinds: Vocabulary) -> bool:
    return _names_event(line, kinds) or _is_subtitle(line)


def _names_event(line: Line, kinds: Vocabulary) -> bool:
    """Not '3 M. SMITH', 'Ada TOWER (CAN)' or a legend's 'Qualified for Free Skating'."""
    if not any(map(str.isupper, _said_in(line, kinds))):
        return False
    others = _said_in(line, ROUNDS, _DISCIPLINES, TITLES)
    like_a_name = _is_entry(line) or _RANK_AND_INITIAL.match(line.text) or len(line.words) == 2
    return "remark" not in others and (not like_a_name or bool(others & _OF_AN_EVENT) or _is_all(line, kinds, ROUNDS))


def _is_subtitle(line: Line) -> bool:
    """'Preliminary', 'Junior Men', 'Round 3'."""
    vocabularies = (ROUNDS, _DISCIPLINES, TITLES)
    return len(line.words) < 5 and bool(_said_in(line, *vocabularies) & _OF_AN_EVENT) and _is_all(line, *vocabularies)


def _said_in(line: Line, *vocabularies: Vocabulary) -> set[str]:
    return {meaning for words in vocabularies for meaning in words.meanings(_closed_up(line))}


def _is_all(line: Line, *vocabularies: Vocabulary) -> bool:
    return known_share(_closed_up(line), *vocabularies) == 1


def _closed_up(line: Line) -> list[Word]:
    """In a scan, the spaces of a large title are as wide as the gaps between columns."""
    return [replace(word, left=0, right=0) for word in line.words]


def running_lines(pages: Sequence[Page]) -> set[Line]:
    """Heads and feet of pages: the same words at the same height on two. A winner's name may be that too."""
    lines = (line for page in pages for line in page.lines if not any(word.decimals for word in line.words[:-1]))
    alike = grouped(lines, lambda line: (round(line.y), *(word.text for word in line.words if word.text.isalpha())))
    return {line for same in alike.values() if len(same) > 1 for line in same if not _is_entry(line)}


def _is_entry(line: Line) -> bool:
    return is_ranked(line.words) or any(re.fullmatch(r"\([A-Z]{3}\)", word.text) for word in line.words)


def is_ranked(words: Sequence[Word]) -> bool:
    return bool(words and RANK.fullmatch(words[0].text))


def is_heading(line: Line) -> bool:
    """Whether most of a line's words are headings of columns."""
    known = {word for words in (HEADINGS, COLUMNS) for term in words.terms(line.words) for word in term.words}
    spelt = [word for word in line.words if sum(map(str.isalpha, word.text)) > 1]
    judges = sum(bool(re.fullmatch(r"[A-Z]\d\d?", word.text)) for word in line.words)
    return judges >= 3 or 2 * sum(word in known for word in spelt) > len(spelt)


def headings_over(lines: Sequence[Line]) -> list[Word]:
    """The words of the last run of headings among these lines."""
    run: list[Line] = []
    for line in reversed(lines):
        if run and run[-1].y - line.y > 2 * line.size:
            break
        if is_heading(line) and not any(word.is_score for word in line.words):
            run.append(line)
    return [word for line in run for word in line.words]


def entrants_of(entries: Sequence[Entry], kinds: Vocabulary, partners: bool) -> list[Entrant]:
    """Who each entry of a table is."""
    countries = _country_words([line for entry in entries for line in entry.cell])
    phrased = [list(filter(None, (_phrases(line, countries) for line in entry.cell))) for entry in entries]
    after_commas = [lines[0][0][len(_before_a_comma(lines[0][0])) :] for lines in phrased if lines]
    if 3 * sum("club" in NAMES.meanings(text) for text in after_commas) >= len(phrased):
        phrased = [[[_before_a_comma(line[0])] for line in lines] for lines in phrased]
    elif _clubs_come_first(phrased, headings_over(entries[0].above)):
        phrased = [list(filter(None, [lines[0][1:], *lines[1:]])) or lines if lines else [] for lines in phrased]
    # Where names are single words, the given name has a column of its own.
    firsts = [lines[0] for lines in phrased if lines]
    columns = 2 if 2 * sum(len(phrases[0]) == 1 and len(phrases) > 1 for phrases in firsts) > len(firsts) else 1
    edge = max((phrases[0][-1].right for phrases in firsts), default=0)
    entrants = []
    for (lines, _), found, doubt in zip(entries, phrased, _doubts_about(entries, kinds), strict=True):
        rows = [
            [word for phrase in phrases[:columns] for word in phrase]
            for phrases in found
            if phrases[0][0].left < found[0][0][-1].right  # a club may wrap too
        ]
        codes = [word.text.strip("()") for line in lines for word in line if word in countries]
        name = _pair(rows) if partners else _single(rows, edge)
        entrants.append(Entrant(name, codes[0] if codes else "", [word for line in lines for word in line], doubt))
    paired = sum(" / " in entrant.name for entrant in entrants) > len(entrants) / 2
    lone = "the partner's name may be missing"
    return [each._replace(doubt=lone) if paired and " / " not in each.name else each for each in entrants]


def checked(row: Printed, entrant: Entrant) -> Printed:
    """The row with its status. It is verified only if the book also says whose it is."""
    rule = rule_named(row.rule)
    row = row.model_copy(update={"status": rule.status(row)})
    if row.status == "mismatch":
        return row.noted(rule.why_mismatch(row).rstrip("."))
    if entrant.doubt or not row.athlete:
        return row.doubted(entrant.doubt or "no name was found beside it")
    return row


def has_letters(word: Word) -> bool:
    return any(map(str.isalpha, word.text)) and not word.no_score and not RANK.fullmatch(word.text)


def _clubs_come_first(phrased: list[list[list[list[Word]]]], headings: list[Word]) -> bool:
    """Whether each entry's first text is her club or country, and the next her name."""
    pairs = [texts[:2] for lines in phrased if len(texts := [text for line in lines for text in line]) > 1]
    if 2 * len(pairs) <= len(phrased):
        return False
    firsts, seconds = zip(*pairs, strict=True)
    over = [HEADINGS.meanings(w for w in headings if overlap(w, span_of(text)) > 0) for text in pairs[0]]
    if "name" in over[0] | over[1]:
        return "name" not in over[0]
    return all(len(text) > 1 for text in seconds) and club_likeness(firsts) > club_likeness(seconds) + 0.3


def _doubts_about(entries: Sequence[Entry], kinds: Vocabulary) -> Iterator[str]:
    """Ranks that begin again are another event's. If its title is not understood, the last one need not hold."""
    doubt, highest = "", 0
    for cell, above in entries:
        rank = next((int(words[0].text.strip("=T.")) for words in cell if is_ranked(words)), highest)
        if rank == 1 < highest:
            titled = any(is_title(line, kinds) for line in above)
            doubt = "" if titled else "the ranks begin again under no known title, so the event may be another"
        highest = rank
        yield doubt


def _country_words(lines: Sequence[Sequence[Word]]) -> set[Word]:
    """Three capitals are a country in brackets, or in a column of such words. CAO and XIE are surnames."""
    spelt = [word for line in lines for word in line if has_letters(word)]
    codes = [word for word in spelt if _COUNTRY.fullmatch(word.text)]
    if bracketed := {word for word in codes if word.text.startswith("(")}:
        return bracketed
    room = {}
    for line in lines:
        for before, word, after in zip([None, *line], line, [*line[1:], None], strict=False):
            gaps = (word.left - before.right if before else 99, after.left - word.right if after else 99)
            room[word] = min(gaps) / word.size
    best: set[Word] = set()
    for left in {round(word.left): word for word in codes}.values():
        column = [word for word in spelt if abs(word.left - left.left) < word.size / 2]
        found = {word for word in column if _COUNTRY.fullmatch(word.text)}
        apart = max(room[word] for word in found) > 0.45  # more than a space
        if apart and len(found) > 0.7 * len(column) and len(found) > len(best):
            best = found
    return best


def _phrases(line: Sequence[Word], countries: set[Word]) -> list[list[Word]]:
    """A line's runs of words, without ranks, countries and what follows a name."""
    phrases = []
    for phrase in phrases_of(word for word in line if word not in countries):
        words = dropwhile(lambda word: not has_letters(word) or _FLAG.fullmatch(word.text), phrase)
        if name := list(takewhile(lambda word: not _AFTER_A_NAME.match(word.text), words)):
            phrases.append(name)
    return phrases


def _before_a_comma(words: list[Word]) -> list[Word]:
    """The name in 'Ada Alder, Oak Hill'. Only the clubs' words tell that from 'Del Pino, Lucia'."""
    cut = next((index for index, word in enumerate(words) if index and word.text.endswith(",")), 0)
    return [*words[:cut], replace(words[cut], text=words[cut].text[:-1])] if cut else words


def _single(rows: list[list[Word]], edge: float) -> str:
    """A further line is more of the name only if the name lacks a part, or had no room. Else it is a club."""
    words = list(rows[0]) if rows else []
    for row in rows[1:]:
        no_room = len(row) == 1 and words[-1].right + row[0].right - row[0].left > edge
        styled = len({_is_capitals(word) for word in words}) > 1
        if not (_is_whole(words) and not words[-1].text.endswith("-")) or (
            no_room and styled and _same_style(words, row)
        ):
            words += row
    return _text(words)


def _pair(rows: list[list[Word]]) -> str:
    """'A / B', whether the book prints a sign between the two or only a new line."""
    text = _text([word for row in rows for word in row])
    if len(names := [name for name in _BETWEEN_PARTNERS.split(text) if name]) > 1:
        return " / ".join(names)
    halves = [
        ([w for row in rows[:cut] for w in row], [w for row in rows[cut:] for w in row]) for cut in range(1, len(rows))
    ]
    if not halves:
        return text
    first, second = max(
        halves,
        key=lambda two: (_is_whole(two[0]) + _is_whole(two[1]), _surname_first(two[0]) == _surname_first(two[1])),
    )
    return f"{_text(first)} / {_text(second)}"


def _is_whole(words: Sequence[Word]) -> bool:
    """A name has a surname and a given name; capitals mark the surname, if the book uses any."""
    return len(words) > 1 and not all(_is_capitals(word) or word.text.islower() for word in words)


def _surname_first(words: Sequence[Word]) -> bool:
    return _is_capitals(words[0]) or words[0].text.islower() or words[0].text in ("Mc", "Mac")


def _same_style(words: Sequence[Word], row: Sequence[Word]) -> bool:
    return _is_capitals(words[-1]) == _is_capitals(row[0]) and overlap(words[0], row[0]) > 0


def _is_capitals(word: Word) -> bool:
    return 2 * sum(map(str.isupper, word.text)) > sum(map(str.isalpha, word.text)) > 1  # McCORMICK too


def _text(words: Sequence[Word]) -> str:
    return re.sub(r"(?<=\w-) ", "", text_of(words))
