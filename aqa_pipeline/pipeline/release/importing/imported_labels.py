"""Which of other people's labels can be trusted, and their splits."""

from collections.abc import Sequence

from aqa_pipeline.base.arithmetic import TOLERANCE
from aqa_pipeline.base.report import counted
from aqa_pipeline.pipeline.release.formats.label_files import LabelFiles, joined
from aqa_pipeline.pipeline.release.pairs import clips_in, splits_of_clips
from aqa_pipeline.pipeline.release.rows import SCORE_PARTS, Findings, Label, Pair
from aqa_pipeline.pipeline.release.settings import SplitRule
from aqa_pipeline.pipeline.release.splits import draw_splits, split_warnings

# Lists such as RG's round each part to two decimals, so their sums can be out by a hundredth.
_TOLERANCE_AT_TWO_DECIMALS = 0.0105


def checked_labels(files: LabelFiles, apparatus: str, keep_mismatches: bool, findings: Findings) -> list[Label]:
    """A label for each clip that the files score, split or pair."""
    by_id = joined(files.labels, findings)
    paired = clips_in(item.row for item in files.pairs)
    scored = any(item.row.has_score for item in by_id.values())
    labels = []
    for clip_id, item in by_id.items():
        label = item.row.model_copy(update={"score_status": score_status(item.row)})
        if label.score_status == "mismatch" and not keep_mismatches:
            findings.fail(
                f"{item.place}: D + E - penalty + bonus is not its total. Correct it, or pass --keep-mismatches.",
                clip_id,
            )
        elif label.score_status == "no_score" or (scored and not (label.has_score or label.split or clip_id in paired)):
            findings.leave_out("it has no score", clip_id, item.place)
        else:
            labels.append(label.with_total())
    if short := sum(label.penalty is None and (_excess(label) or 0) < -_tolerance(label) for label in labels):
        findings.warnings.append(
            f"The total of {counted(short, 'clip')} is under D + E with no penalty given, so it is unchecked."
        )
    named = by_id.keys() | {reject.clip_id for reject in findings.rejects}
    labels += [Label(clip_id=clip_id) for clip_id in sorted(paired - named)]
    return [label.model_copy(update={"apparatus": label.apparatus or apparatus}) for label in labels]


def score_status(label: Label) -> str | None:
    """The status that the label states, unless its numbers do not add up; else what its numbers show."""
    excess = _excess(label)
    if excess is not None and abs(excess) > _tolerance(label) and label.score_status != "no_score":
        could_be_a_penalty = label.penalty is None and excess < 0
        return "partial" if could_be_a_penalty and label.score_status != "mismatch" else "mismatch"
    if label.score_status or not label.has_score:
        return label.score_status
    return "partial" if excess is None else "verified"


def split_labels(labels: Sequence[Label], pairs: Sequence[Pair], rule: SplitRule, findings: Findings) -> list[Label]:
    """Splits that the files give are kept as they are, and none is drawn beside them."""
    splits = splits_of_clips(pairs) | {label.clip_id: label.split for label in labels if label.split}
    paired = clips_in(pairs)
    wanting = [
        label for label in labels if label.clip_id not in splits and (label.has_score or label.clip_id in paired)
    ]
    if not splits:
        splits = draw_splits(wanting, rule)
        findings.warnings.append(f"The labels give no split, so one was drawn: {rule.in_words()}.")
        findings.warnings += split_warnings([label.in_split(splits[label.clip_id]) for label in wanting], rule)
    else:
        if wanting:
            findings.warnings.append(
                f"No split is given for {counted(len(wanting), 'clip')}, such as '{wanting[0].clip_id}'."
            )
        if rule.model_fields_set:
            findings.warnings.append("The labels give splits, so the options for drawing them are not used.")
    return [label.in_split(splits.get(label.clip_id, "")) for label in labels]


def _excess(label: Label) -> float | None:
    """By how much the total exceeds what its parts make."""
    parts = label.model_copy(update={"total": None}).with_total().total
    return None if parts is None or label.total is None else label.total - parts


def _tolerance(label: Label) -> float:
    values = (getattr(label, part) or 0 for part in SCORE_PARTS)
    return _TOLERANCE_AT_TWO_DECIMALS if all(round(value, 2) == value for value in values) else TOLERANCE
