"""Matching one competition's clips to its scores, from their readings."""

from collections.abc import Mapping, Sequence

from aqa_pipeline.annotation.matching.assignment import assign
from aqa_pipeline.annotation.matching.book_check import check_book
from aqa_pipeline.annotation.matching.caption_names import NameFinder
from aqa_pipeline.annotation.matching.captions import captions_of
from aqa_pipeline.annotation.matching.case import Case
from aqa_pipeline.annotation.matching.footage import Window
from aqa_pipeline.annotation.matching.identity import identify
from aqa_pipeline.annotation.matching.narrowing import narrow
from aqa_pipeline.annotation.matching.proposals import proposal_for, tied_proposal
from aqa_pipeline.annotation.matching.readings import Reading
from aqa_pipeline.annotation.matching.roster import Roster
from aqa_pipeline.base.grouping import grouped
from aqa_pipeline.base.records import Alignment, Clip, Score


class Matcher:
    def __init__(self, scores: Sequence[Score]) -> None:
        self._has_scores = bool(scores)
        self._roster = Roster(scores)
        self._finder = NameFinder(self._roster)
        self._tied = grouped((score for score in scores if score.clip_id), lambda score: score.clip_id)

    def evidence_in(self, clip: Clip, window: Window, reading: Reading) -> float:
        """How surely the picture alone names an athlete: 0 for not at all, and from 1 up for enough."""
        case = self._case(clip.model_copy(update={"bib": "", "athlete": ""}), window, reading)
        identify([case], self._roster)
        return case.weight if case.athlete else 0.0

    def match(
        self, clips: Sequence[Clip], windows: Mapping[str, Window], readings: Mapping[str, Reading]
    ) -> tuple[list[Alignment], list[str]]:
        """A proposal for each clip, in no set order, and warnings. `windows` and `readings` are by clip id."""
        untied = [clip for clip in clips if clip.clip_id not in self._tied]
        untied.sort(key=lambda clip: (clip.start, clip.end, clip.clip_id))
        cases = [self._case(clip, windows[clip.clip_id], readings.get(clip.clip_id, Reading())) for clip in untied]
        for in_video in grouped(cases, lambda case: case.clip.video).values():
            identify(in_video, self._roster)
        for case in cases:
            narrow(case)
            if not self._has_scores:
                case.findings = ["the competition has no scores to match"]
            if case.clip.clip_id not in readings:
                case.findings.append("the video could not be read (see rejects.csv)")
        assign(cases)
        warnings = check_book(cases) + [
            f"{case.clip.clip_id}: what the clip list gives was used, but {case.contradiction}."
            for case in cases
            if case.contradiction
        ]
        tied = [tied_proposal(clip, self._tied[clip.clip_id]) for clip in clips if clip.clip_id in self._tied]
        return [proposal_for(case, self._has_scores) for case in cases] + tied, warnings

    def _case(self, clip: Clip, window: Window, reading: Reading) -> Case:
        # The clip list may have gained a neighbour since the reading was made.
        lines = [line for line in reading.lines if line.last >= window.opens and line.first <= window.closes]
        return Case(clip, window, reading, captions_of(lines, self._finder))
