"""What is known about one clip while its competition is being matched."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from aqa_pipeline.annotation.captions.marks import Mark
from aqa_pipeline.annotation.captions.parser import Caption
from aqa_pipeline.annotation.captions.vocabulary import REPLAY, WARM_UP, plain
from aqa_pipeline.annotation.ocr.footage import Window
from aqa_pipeline.annotation.ocr.readings import Reading
from aqa_pipeline.annotation.roster import Athlete
from aqa_pipeline.annotation.rounds import fits_round
from aqa_pipeline.base.records import ROUND_FIELDS, Clip, Score

ENOUGH = 1.0  # the weight of clues that names an athlete
HINT = 0.6  # needs a second clue, and does not stand against one that is enough


class Clue(NamedTuple):
    kind: Literal["bib", "name", "result", "stranger"]
    athletes: Sequence[Athlete]  # more than one where it fits several, and none where the book has no such athlete
    weight: float
    words: str
    picture: str


@dataclass(eq=False)
class Case:
    clip: Clip
    window: Window
    reading: Reading
    captions: Sequence[Caption]
    clues: list[Clue] = field(default_factory=list)
    athlete: Athlete | None = None
    weight: float = 0.0
    is_typed: bool = False
    late_results: float = 0.0  # how often this video follows a routine with somebody else's result
    suspects: list[Athlete] = field(default_factory=list)  # other athletes with a clue, best first
    candidates: list[Score] = field(default_factory=list)
    is_confirmed: bool = False  # by marks shown after the routine
    seems_replay: bool = False  # by its length or the pause before it
    misfit: Score | Mark | None = None  # the marks shown belong to this row of another round, or to no row
    findings: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # any of these sends the clip to a person
    contradiction: str = ""  # of what was typed in

    @property
    def score(self) -> Score | None:
        return self.candidates[0] if self.athlete and len(self.candidates) == 1 and not self.doubts else None

    @property
    def late(self) -> float:
        """From here on a caption may be about the finished routine, or the next one."""
        return self.clip.start + 0.6 * self.window.length

    @property
    def is_done_with(self) -> bool:
        """Whether this is beyond doubt its athlete's only routine here, so that no later clip can be hers."""
        return self.athlete is not None and len(self.scores_of(self.athlete)) == 1 and self.has("name")

    @property
    def is_captioned(self) -> bool:
        return self.has("name") or self.has("result")

    def has(self, kind: str) -> bool:
        """Whether a clue of this kind alone would name the athlete."""
        return any(clue.kind == kind and clue.weight >= ENOUGH and self.athlete in clue.athletes for clue in self.clues)

    @cached_property
    def is_no_routine(self) -> bool:
        """Whether the picture says that it is a replay or a warm-up."""
        start, end = self.clip.start, self.clip.end
        return any(
            min(line.last, end) - max(line.first, start) >= (0.5 if abs(line.first - start) < 1 else (end - start) / 2)
            for line in self.reading.lines
            if REPLAY.search(plain(line.text)) or WARM_UP.search(plain(line.text))
        )

    def on_apparatus(self, athlete: Athlete) -> list[Score]:
        wanted = self.clip.apparatus
        return [
            score for score in athlete.scores if not score.clip_id and (not wanted or score.apparatus in (wanted, ""))
        ]

    def scores_of(self, athlete: Athlete) -> list[Score]:
        """Her scores on the clip's apparatus in its round. Rows that name them go before rows that are silent."""
        fitting = [score for score in self.on_apparatus(athlete) if fits_round(score, self.clip)]
        for part in ("apparatus", *ROUND_FIELDS):
            if getattr(self.clip, part):
                fitting = [score for score in fitting if getattr(score, part)] or fitting
        return fitting

    def marks_before(self, caption: Caption) -> list[Mark]:
        return [mark for mark in caption.marks if mark.line.first < self.late]

    def marks_after(self, caption: Caption) -> list[Mark]:
        """Those that came up once the routine was over and before the next, and are not said to be old."""
        clip = self.clip
        over = clip.end - max(1.5, 0.15 * self.window.length)
        old = {
            mark.value
            for other in self.captions
            for mark in self.marks_before(other)
            if other.athletes == caption.athletes and mark.decimals > 1 and mark.part != "d"
        }
        return [
            mark
            for mark in caption.marks
            if self.late <= mark.line.first < self.window.next_start - 0.1
            and mark.line.last >= over
            and mark.occasion in ("", clip.stage)
            and mark.value not in old
        ]

    def soon_after(self, seconds: float) -> bool:
        """Whether a moment is nearer to this clip's end than to the next clip."""
        return seconds - self.clip.end <= self.window.next_start - seconds + 0.5


def clock(seconds: float) -> str:
    """A time as a video player shows it."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}".removeprefix("0:")
