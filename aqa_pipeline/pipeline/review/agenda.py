"""What a project's annotators are asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aqa_pipeline.annotation.review.editions import Editions
from aqa_pipeline.annotation.review.matches import MATCH_FORM, MatchQuestion, match_questions
from aqa_pipeline.annotation.review.pairs import PAIR_FORM, PairQuestion, grown_pairs
from aqa_pipeline.annotation.review.questions import Form
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import read_json, write_json
from aqa_pipeline.base.records import Clip
from aqa_pipeline.pipeline.project import Project

_FORMAT_VERSION = 1
_PAIRS_PER_CLIP = 4


@dataclass(frozen=True)
class Agenda:
    form: Form
    clips: Sequence[Clip]
    questions: Sequence[MatchQuestion] | Sequence[PairQuestion]
    editions: Editions
    pairs: Sequence[tuple[str, str]]  # every pair that has ever been asked

    def save(self, project: Project) -> None:
        """Call this before writing any row that carries its edition."""
        asked = {"edition": self.editions.current, "since": self.editions.since, "pairs": self.pairs}
        write_json(agenda_file(project), {"format_version": _FORMAT_VERSION, **asked})


def agenda_file(project: Project) -> Path:
    return project.review_folder / "records" / "asked.json"


def load_agenda(project: Project) -> Agenda:
    asked = _read_asked(agenda_file(project))
    editions = Editions(asked.get("edition", 0), asked.get("since", {}))
    pairs = [(left, right) for left, right in asked.get("pairs", [])]
    clips = project.clips() if project.clips_csv.is_file() else []
    if project.manifest.pairs_alone:
        settings = project.manifest.review
        pairs = grown_pairs(pairs, clips, settings.pairs_per_clip or _PAIRS_PER_CLIP, settings.seed)
        by_id = {clip.clip_id: clip for clip in clips}
        comparisons = [
            PairQuestion(by_id[left], by_id[right]) for left, right in pairs if by_id.keys() >= {left, right}
        ]
        return Agenda(PAIR_FORM, clips, comparisons, editions, pairs)
    alignments = project.alignments() if project.alignments_csv.is_file() else []
    scores = project.scores() if project.scores_csv.is_file() else []
    return Agenda(MATCH_FORM, clips, *match_questions(clips, alignments, scores, editions), pairs)


def _read_asked(path: Path) -> dict[str, Any]:
    asked = read_json(path) if path.is_file() else {}
    if asked.get("format_version", 0) > _FORMAT_VERSION:
        raise AqaError(f"{path}: written by a newer release. Upgrade aqa-pipeline.")
    return asked
