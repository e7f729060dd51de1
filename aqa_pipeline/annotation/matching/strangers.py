"""Captions that name somebody who is not in the book, and so speak against the clues for somebody who is."""

from collections import Counter
from collections.abc import Iterable, Iterator

from rapidfuzz.fuzz import partial_ratio

from aqa_pipeline.annotation.matching.captions import Caption
from aqa_pipeline.annotation.matching.case import ENOUGH, Case, Clue, clock
from aqa_pipeline.annotation.matching.marks import confirms, unexplained
from aqa_pipeline.annotation.matching.roster import Athlete
from aqa_pipeline.annotation.names import name_key, name_words

_MOST_CLIPS = 4  # two vaults and the clips beside them
_SOME_LIKENESS = 70


def titles_in(cases: Iterable[Case]) -> set[str]:
    """What looks like a name but is shown with clip after clip, such as 'USA Gymnastics Championships'."""
    shown = Counter(key for case in cases for key in {name_key(caption.stranger) for caption in case.captions})
    return {key for key, clips in shown.items() if clips > _MOST_CLIPS}


def stranger_clues(case: Case, athlete: Athlete | None, titles: set[str]) -> Iterator[Clue]:
    """`athlete` is the one whom the other clues point to."""
    scores = case.on_apparatus(athlete) if athlete else []
    is_named = any(clue.kind == "name" and clue.weight > ENOUGH for clue in case.clues)
    is_scored = any(confirms(marks, score) for marks in map(case.marks_after, case.captions) for score in scores)
    if is_named or (is_scored and (case.has("bib") or case.clip.bib or case.clip.athlete)):
        return
    for caption in case.captions:
        if not caption.stranger or name_key(caption.stranger) in titles or _may_be_misread(caption.stranger, athlete):
            continue
        marks = [mark for mark in case.marks_after(caption) if case.soon_after(mark.line.first)]
        if _introduces(caption, case) or unexplained(marks, scores, scores):
            words = f"the caption '{caption.text:.80}' at {clock(caption.first)} names nobody in the book"
            yield Clue("stranger", (), ENOUGH, words, caption.stranger_row[0].picture)


def _introduces(caption: Caption, case: Case) -> bool:
    """A sign or a logo stays up, and a name with marks may be the athlete's before."""
    window = case.window
    comes_up = max(window.previous_end, window.start - 2) <= caption.first < case.late
    return comes_up and caption.last < window.end - 0.5 and all(mark.occasion for mark in caption.marks)


def _may_be_misread(shown: str, athlete: Athlete | None) -> bool:
    if not athlete:
        return False
    letters, hers = "".join(name_words(shown)), name_words(athlete.name)
    return not hers or any(len(word) > 3 and partial_ratio(word, letters) >= _SOME_LIKENESS for word in hers)
