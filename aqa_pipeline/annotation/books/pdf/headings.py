"""What a panel's title says of it, and what its headings and labels call each number."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, pairwise

from aqa_pipeline.annotation.books.pdf.panels import EVENTS, ROUNDS, Panel, is_prose
from aqa_pipeline.annotation.books.pdf.vocabulary import (
    APPARATUS,
    DAYS,
    EITHER_BARS,
    HEADINGS,
    LEVELS,
    LINKS,
    MEETS,
    SPORTS,
    TITLES,
    Term,
    known_share,
    tokens_of,
)
from aqa_pipeline.annotation.books.pdf.words import (
    COUNTRY_CODE,
    Line,
    Span,
    Spanning,
    Word,
    aligned,
    by_column,
    overlap,
    phrases_of,
    span_of,
)
from aqa_pipeline.base.records import grouped

_AGE_GROUPS = {"senior", "junior", "youth", "espoir"}
_DAY = re.compile(r"\b(?:day|jour|tag|dia|dag) (\d)\b(?![./-]\d)", re.IGNORECASE)
_AGES = re.compile(r"\b(?:U|under )(1\d|2[013])\b|results - (1\d-1\d)\b", re.IGNORECASE)
_LEVEL = re.compile(r"/ SR\b", re.IGNORECASE)  # seniors, not still rings
_NUMBERED_DAY = re.compile(r"(#\d) = .*\bday (\d)", re.IGNORECASE)
_MOST_LINES = 14
TWO_ROUNDS = "two_rounds"
_VALUES = {"d", "e", "penalty", "bonus", "total"}
_LABELS = {*_VALUES, "a", "b", "diff", "artistry", "db", "da", "d1", "d2", "rank", "all_around"}
_OF_TEXT = {"name", "club", "team", "country"}
_JUDGE = re.compile(r"([ADEJej]?)([1-9])")


@dataclass(frozen=True)
class Title:
    apparatus: str = ""
    round: str = ""  # qualification, final, apparatus_final, or TWO_ROUNDS
    event: str = ""  # team or all_around
    discipline: str = ""
    age_group: str = ""
    day: int | None = None
    sports: frozenset[str] = frozenset()  # with a rule or without
    groups: bool = False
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
        sports=next((named for line in lines if (named := sports_in(line))), frozenset()),
        groups=any("groups" in meanings for meanings in said),
        revised=any("revised" in meanings for meanings in said),
        no_routines=_has_no_routines(said),
        days_by_heading=days_by_heading,
    )


def sports_in(line: Line) -> frozenset[str]:
    """A 'Trampoline Club' may hold a meet in any sport, and 'Rg' among headings is a rank."""
    ruled_out = {"club", "rank"} if len(HEADINGS.terms(line.words)) > 2 else {"club"}
    phrases = (phrase for phrase in phrases_of(line.words) if not HEADINGS.meanings(phrase) & ruled_out)
    return frozenset(sport for phrase in phrases for sport in SPORTS.meanings(phrase))


def as_sequel(title: Title, before: Title, lines: list[Line]) -> Title:
    """Below 'Floor Final: Juniors', a table that is called only 'Seniors' is a floor final too."""
    said = [(getattr(title, name), getattr(before, name)) for name in ("round", "discipline", "age_group")]
    varies = any(ours and theirs and ours != theirs for ours, theirs in said)
    if title.apparatus or title.event or not varies or any(known_share(line.words, TITLES) < 1 for line in lines):
        return title
    return replace(title, apparatus=before.apparatus, round=title.round or before.round)


def legend_apparatus(legend: list[Line]) -> list[str]:
    """The apparatus that a legend names beside their icons, in its order; sorted, if a grid leaves that open."""

    def named(line: Line) -> list[str]:
        entries = (each for each in phrases_of(line.words) if len(each) <= 6 or known_share(each, APPARATUS) >= 0.5)
        return [term.meaning for entry in entries for term in APPARATUS.terms(entry)]

    by_line = list(map(named, legend))
    found = list(dict.fromkeys(code for codes in by_line for code in codes))
    return sorted(found) if 1 < max((len(set(codes)) for codes in by_line), default=0) < len(found) else found


def _title_lines(lines: list[Line]) -> list[Line]:
    """Without prose; and where a title follows prose, without what came before."""
    start = max((index + 1 for index, line in enumerate(lines) if is_prose(line)), default=0)
    if not any(_apparatus_in(line) or _said_by(line) & EVENTS for line in lines[start:]):
        start = 0
    return [line for line in lines[start:] if not is_prose(line) and not _is_tabular(line)][-_MOST_LINES:]


def _is_tabular(line: Line) -> bool:
    """OCR may leave wide gaps between a title's words too."""
    return len(phrases_of(line.words)) > 4 and not ("results" in _said_by(line) and len(_apparatus_in(line)) == 1)


def _of_one_table(nearest_first: list[Line]) -> list[Line]:
    """Without lines on another apparatus, such as the titles of tables that have no scores."""
    named = [_apparatus_in(line) for line in nearest_first]
    telling = (
        codes for codes, line in zip(named, nearest_first, strict=True) if codes or "all_around" in _said_by(line)
    )
    ours = next(telling, set())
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
    if "qualification" in rounds:
        return "qualification" if len(rounds) == 1 else TWO_ROUNDS
    return "apparatus_final" if rounds and any("apparatus_final" in each for each in said) else min(rounds, default="")


def _said_by(line: Line) -> set[str]:
    terms = TITLES.terms(line.words)
    said = {term.meaning for term in terms}
    rounds = [term for term in terms if term.meaning in ROUNDS]
    if len(rounds) > 1 and rounds[0].meaning == "qualification":  # 'Qualification for the apparatus finals'
        linked = any(rounds[0].left < link.left < rounds[1].left for link in LINKS.terms(line.words))
        said -= ROUNDS - {"qualification"} if linked else set()
    if terms and terms[0].meaning == "example" and (line.text.isalpha() or re.match(r"[\w ]{,12}(:| \d\b)", line.text)):
        said.add("no_routines")
    if tokens_of(line.text)[:2] in (("final", "results"), ("final", "result")) and not APPARATUS.terms(line.words):
        said.discard("final")  # as opposed to provisional ones
    return said


def _ages_in(line: Line) -> set[str]:
    ages = {f"u{age[1]}" if age[1] else age[2].replace("-", "_") for age in _AGES.finditer(line.text)}
    return ages or ({"senior"} if _LEVEL.search(line.text) else set())


def _apparatus_in(line: Line) -> set[str]:
    every = (term for phrase in phrases_of(line.words) if _reads_as_title(phrase) for term in APPARATUS.terms(phrase))
    terms = [term for term in every if term.words[0].text != term.meaning.lower()]  # OCR makes a 'bb' of an icon
    found = {term.meaning for term in terms if term.words[0].text.upper() != "SR" or not _LEVEL.search(line.text)}
    return found - {EITHER_BARS} or found


def _reads_as_title(phrase: list[Word]) -> bool:
    """'Ball State University' and 'Costa del Sol Arena' name no apparatus."""
    names_a_meet = "name" in MEETS.meanings(phrase) and not TITLES.terms(phrase)
    return known_share(phrase, APPARATUS, TITLES, SPORTS, LEVELS) >= (0.6 if names_a_meet else 0.4) or any(
        len(term.words) > 1 or tokens_of(term.words[0].text)[-1] == "vault" for term in APPARATUS.terms(phrase)
    )


class Headings:
    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self.numbers = [word for line in panel.body for word in line.words if word.is_score]
        self._spans = {Span(round(word.left), round(word.right)) for word in self.numbers}
        terms = [term for line in panel.header for term in self._header_terms(line)]
        labels = _labels_of(panel.body)
        meant = _settle_letters(Counter(term.meaning for term in terms + labels), {term.meaning for term in labels})
        self.terms = [replace(term, meaning=meant.get(term.meaning, term.meaning)) for term in terms]
        self.labels = [replace(term, meaning=meant.get(term.meaning, term.meaning)) for term in labels]
        self._labels_by_line = grouped(self.labels, lambda term: term.y)
        self.meanings = {term.meaning for term in self.terms + self.labels}
        self.apparatus = [term for line in panel.header for term in APPARATUS.terms(line.words)]
        self.days = [term for line in panel.header for term in DAYS.terms(line.words)]
        self._above: dict[Span, tuple[str, ...]] = {}
        self._roles: dict[Word, tuple[str, ...]] = {}
        scored = (word for line in panel.body if line.holds_scores for word in line.words)
        self._columns = list(by_column(word for word in scored if word.is_score or word.text.isdecimal()))
        self._spread_headings()
        self._take_whole_scores()

    def named(self, *meanings: str) -> list[Term]:
        return [term for term in self.terms if term.meaning in meanings]

    def nearest(self, span: Span) -> Term | None:
        """The heading of a column of text or of whole numbers."""
        near = [term for term in self.terms if overlap(term, span) > -0.8 * term.words[0].size]
        telling = [term for term in near if term.meaning not in ("other", "apparatus") and overlap(term, span) > 0]
        return max(telling or near, key=lambda term: overlap(term, span), default=None)

    def has_word_over(self, span: Span) -> bool:
        """Known or not."""
        return any(overlap(word, span) > 0 for line in self._panel.header for word in line.words)

    def roles(self, number: Word) -> tuple[str, ...]:
        """In reading order, so ('d', 'e') says that D comes first."""
        if number not in self._roles:
            self._roles[number] = self.label(number) or self.above(number)
        return self._roles[number]

    def spelt(self, text: str) -> list[Word]:
        """The headings that read so, whatever the vocabulary makes of them."""
        return [word for line in self._panel.header for word in line.words if word.text.casefold() == text.casefold()]

    def is_stacked(self, one: Word, other: Word) -> bool:
        """Whether two numbers in one column have each a label, or share two headings, as parts of one cell do."""
        return self.label(one) != self.label(other) or len(self.roles(one)) > 1

    def label(self, number: Word) -> tuple[str, ...]:
        to_the_left = [term for term in self._labels_by_line.get(number.y, ()) if term.left < number.left]
        nearest = tuple(term.meaning for term in to_the_left if to_the_left[-1].left - term.right < number.size)
        # An athlete's 'Total:' may share its line with a routine that stands under headings.
        return () if nearest == ("total",) and self.above(number) in (("d",), ("e",)) else nearest

    def above(self, number: Spanning) -> tuple[str, ...]:
        span = Span(round(number.left), round(number.right))
        if span not in self._above:
            self._above[span] = tuple(term.meaning for term in self._terms_over(span))
        return self._above[span]

    def _spread_headings(self) -> None:
        """Headings that are set left over numbers that are set right touch few of them, and may be nearer the next.

        Where that explains more columns than the reverse does, each heading reaches to its column.
        """
        header = [word for line in self._panel.header for word in line.words]
        loose = [column for column in self._columns if not any(overlap(word, column) > 0 for word in header)]
        for line in self._panel.header if loose else ():
            terms = [term for term in self.terms + self.apparatus if term.y == line.y]
            unknown = set(line.words).difference(*(term.words for term in terms))
            heads = {span_of([term]) for term in terms} | {span_of([word]) for word in unknown}
            bare = {head for head in heads if not any(aligned(head, column) for column in self._columns)}
            before = {max((head for head in heads if head < column), default=None): column for column in loose[::-1]}
            after = {min((head for head in heads if head > column), default=None) for column in loose}
            for term in terms if len(bare & before.keys()) > max(1, len(bare & after)) else ():
                if (head := Span(term.left, term.right)) in bare & before.keys() and term.meaning not in _OF_TEXT:
                    term.right = before[head].right

    def _take_whole_scores(self) -> None:
        """A spreadsheet prints 8.0 as '8'."""
        scored = {number.y for number in self.numbers}
        heads = [term for term in self.terms if term.meaning in _VALUES] + self.apparatus
        for word in (word for line in self._panel.body if line.y in scored for word in line.words):
            if word.text.isdecimal() and len(word.text) < 3 and any(overlap(t, word) > -2 * word.size for t in heads):
                roles = set(self.above(word))
                in_column = roles in ({"penalty"}, {"d"}) or any(aligned(word, span) for span in self._spans)
                # Under an apparatus alone, it is a rank if the cell has other lines.
                if in_column and not self.label(word) and (roles <= _VALUES if roles else self._is_plain_grid):
                    word.value = float(word.text)
        self.numbers = [word for line in self._panel.body for word in line.words if word.is_score]

    @cached_property
    def _is_plain_grid(self) -> bool:
        scored = [line for line in self._panel.body if line.holds_scores]
        return not self.meanings & {"d", "e"} and all(sum(map(str.isalpha, line.text)) > 3 for line in scored)

    def _terms_over(self, span: Span) -> list[Term]:
        if over := [term for term in self.terms if self._heads(term, span)]:
            return over
        # A heading that is set left over numbers that are set right may touch none of them.
        loose = [term for term in self.terms if not any(overlap(term, other) > 0 for other in self._spans)]
        loose = [term for term in loose if not any(aligned(term, column) for column in self._columns)]
        if any(overlap(term, span) > 0 for term in self.apparatus):  # the 'Pos' beside 'Floor' has a column of its own
            loose = [term for term in loose if term.meaning not in ("rank", "bib")]
        nearest = max(loose, key=lambda term: overlap(term, span), default=None)
        if nearest is None or overlap(nearest, span) < -2.5 * nearest.words[0].size:
            return []
        return [term for term in loose if overlap(term, nearest) > 0]

    def _heads(self, term: Term, span: Span) -> bool:
        """Whether the heading stands over this column, and does not merely graze it from over the next."""
        shared = overlap(term, span)
        if shared >= 0.4 * min(term.right - term.left, span.right - span.left):
            return True
        return shared > 0 and not any(
            overlap(term, other) > shared and overlap(other, span) <= 0 for other in self._spans
        )

    def _header_terms(self, line: Line) -> list[Term]:
        """'D Score' is one heading, unless each word has a column of its own."""
        judges = _judges_in(line)
        terms = [Term("judge", (word,), None, word.left, word.right) for word in judges]
        initials = _initials_of_apparatus(line)
        for term in HEADINGS.terms(word for word in line.words if word not in judges and word not in initials):
            under = [[span for span in self._spans if overlap(word, span) > 0] for word in term.words]
            apart = len(under) == 2 and any(overlap(a, b) < 0 for a in under[0] for b in under[1])
            terms += [part for word in term.words for part in HEADINGS.terms([word])] if apart else [term]
        return sorted(terms, key=lambda term: term.left)


def _judges_in(line: Line) -> list[Word]:
    """Headings that count up, as 'E1 E2' and '1 2 3' do. Their marks are not the E score."""
    judges: dict[Word, None] = {}
    for a, b in pairwise(line.words):
        first, second = _JUDGE.fullmatch(a.text), _JUDGE.fullmatch(b.text)
        if first and second and first[1] == second[1] and int(second[2]) == int(first[2]) + 1:
            judges |= {a: None, b: None}
    return [] if {word.text for word in judges} in ({"1", "2"}, {"D1", "D2"}) else list(judges)


def _initials_of_apparatus(line: Line) -> set[Word]:
    """'A-Bars' heads no artistry, and 'P Bars' no penalty."""
    return {term.words[0] for term in APPARATUS.terms(line.words) if tokens_of(term.words[0].text)[0] in ("a", "p")}


def _labels_of(body: list[Line]) -> list[Term]:
    """Words such as 'Exec:' or 'D' that stand before numbers. Unlike initials, they form a column."""
    found = [term for line in body for term in _labels_in(line)]
    lines = sum(line.holds_scores for line in body)
    enough = max(min(2, lines // 3), lines // 7)
    # The 'B' of 'Oak Hill B' ends a longer phrase.
    of_labels = {word for term in found for word in term.words}
    pairs = (pair for line in body for pair in pairwise(line.words))
    ends = {b for a, b in pairs if a.text.isalnum() and a not in of_labels and b.left - a.right < 0.7 * a.size}
    alone = [term for term in found if term.words[0] not in ends]
    in_column = [term for term in found if sum(overlap(term, other) > 0 for other in alone) >= max(enough, 1)]
    return [term for term in found if term in in_column or term.words[-1].text.endswith(":")]


def _labels_in(line: Line) -> list[Term]:
    following = dict(pairwise(word for word in line.words if word.text.strip("-—")))  # a dash is an empty cell
    labels: list[Term] = []
    for term in reversed(HEADINGS.terms(line.words)):
        after = following.get(term.words[-1])
        paired = bool(labels) and labels[0].left - term.right < 1.5 * line.size  # the 'D' of 'D / E'
        leads = term.words[-1].text.endswith(":") or paired or (after is not None and after.is_score)
        if term.meaning in _LABELS and leads and not _is_country(term):
            labels.insert(0, term)
    return labels


def _is_country(term: Term) -> bool:
    """FIN is Finland, and 'Fin:' the final score."""
    return term.meaning == "total" and bool(COUNTRY_CODE.fullmatch(term.words[0].text))


def _settle_letters(counts: Counter[str], labelled: set[str]) -> dict[str, str]:
    """What 'A', 'B', 'D1' and 'Diff' mean depends on the words beside them."""
    halves = {"d1": "db", "d2": "da"} if counts["d1"] == counts["d2"] == counts["e"] else {"d1": "d", "d2": "d"}
    if counts["a"] and counts["b"] and not counts["e"]:
        return halves | {"a": "d", "b": "e", "diff": "gap"}
    is_difficulty = "diff" in labelled or (counts["e"] and not counts["d"])
    return halves | {"a": "artistry", "b": "bonus", "diff": "d" if is_difficulty else "gap"}
