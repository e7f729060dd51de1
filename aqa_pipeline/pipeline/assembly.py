"""The work of `build`: labels, splits, pairs and elements around a project's features."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NoReturn

from aqa_pipeline.annotation.review.outcome import LeftOut, ReviewedLabel, Settled
from aqa_pipeline.base import scoring
from aqa_pipeline.base.clip_lists import finegym_clip_id, parse_routine, read_finegym
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.names import name_key
from aqa_pipeline.base.records import Alignment, Clip, Score, nearest_round
from aqa_pipeline.base.report import Report, counted
from aqa_pipeline.dataset.elements import ElementSources, read_difficulty_table
from aqa_pipeline.dataset.formats.finegym import role_of
from aqa_pipeline.dataset.formats.label_tables import parse_all, read_label_table, require_columns
from aqa_pipeline.dataset.hdf5 import Contents, FeatureFile, Recipe
from aqa_pipeline.dataset.pairs import clips_in, pairs_from_scores, splits_of_clips, usable_pairs, with_splits
from aqa_pipeline.dataset.recipes import recipe_differences
from aqa_pipeline.dataset.schema import Element, Findings, Label, Pair, Placed
from aqa_pipeline.dataset.splits import find_duplicates, keep_splits, read_official_split
from aqa_pipeline.dataset.summary import describe, left_out_sentences, reason_counts
from aqa_pipeline.extractors.video.hashes import same_pictures
from aqa_pipeline.pipeline.footage import picture_hashes
from aqa_pipeline.pipeline.manifest import Video
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.rebuild import step_to_fetch
from aqa_pipeline.pipeline.stages.build import BUILD, annotation_files, element_files, splits_csv
from aqa_pipeline.pipeline.stages.review import settled

OUTDATED_NAME = "dataset.outdated.h5"

_FROM_SCORE = (*scoring.VALUES, "score_id", "country", "source", "page", "box", "code", "marks", "parts", "elements")
_YOUTUBE_ID = r"[A-Za-z0-9_-]{10}[AEIMQUYcgkosw048]"  # the last character holds four bits
_WORDS = r"((?:[A-Z]?[a-z]+|[A-Z]+)\d*|\d+)([-_]((?:[A-Z]?[a-z]+|[A-Z]+)\d*|\d+))+|[A-Z]?[a-z]+(19|20)\d\d"


def assemble(project: Project, unreviewed: bool) -> tuple[Contents, Report]:
    """Write dataset.h5."""
    findings = Findings()
    with FeatureFile(project.features_h5) as features:
        extracted = set(features.clip_ids())
        if project.manifest.published:
            contents = _rebuilt(project, extracted, features.recipe, findings)
        else:
            contents = _contents(project, unreviewed, extracted, features.recipe, findings)
        contents.attributes["project"] = Path(
            os.path.relpath(project.manifest_path.resolve(), project.output.resolve())
        ).as_posix()
        contents.write(project.dataset_h5, map(features.clip, contents.labels["clip_id"]))
    project.dataset_h5.with_name(OUTDATED_NAME).unlink(missing_ok=True)
    return contents, _report(project, contents, findings)


def training_needs(contents: Contents) -> tuple[int, bool]:
    """How many clips there are to train on, and whether they have scores."""
    labels = contents.labels
    return int((labels["split"] != "test").sum()), bool(labels["total"].notna().any())


def has_present_labels(project: Project, contents: Contents) -> bool:
    """Whether the review, as it stands, gives the dataset's clips the times and scores that they have there."""
    if project.manifest.pairs_alone:
        return True
    stored = contents.rows(Label)
    present = labels_of(project, settled(project), not all(label.reviewed for label in stored), Findings())
    columns = {"clip_id", "athlete", "start", "end", *scoring.VALUES}
    values = [label.model_dump(include=columns) for label in present]
    return all(label.model_dump(include=columns) in values for label in stored)


def labels_of(project: Project, review: Settled, unreviewed: bool, findings: Findings) -> list[Label]:
    """The label that each clip has earned. Why a clip or a judged pair has none goes into `findings`."""
    for (left, right), why in review.pairs_left_out.items():
        findings.leave_out(why.code, why.reason, source=f"{left} and {right}")
    clips, urls = project.clips(), {video.path: video_url(video) for video in project.manifest.videos}
    if project.manifest.pairs_alone:
        return [_label(clip, urls, vars(clip)) for clip in clips]
    proposals = {alignment.clip_id: alignment for alignment in project.alignments()}
    chosen = review.labels | (_automatic_matches(project, review, proposals) if unreviewed else {})
    uses = Counter(choice.score.score_id for choice in chosen.values())
    labels = []
    for clip in clips:
        choice, proposal = chosen.get(clip.clip_id), proposals.get(clip.clip_id)
        if choice is None:
            findings.leave_out(*_why_none(clip.clip_id, review, proposal), clip.clip_id, clip.video)
        elif fault := _fault_in(choice.score, uses[choice.score.score_id]):
            findings.leave_out(*fault, clip.clip_id, clip.video)
        else:
            labels.append(_label(clip, urls, _score_cells(clip, choice, proposal)).with_total())
    return labels


def video_url(video: Video) -> str:
    """The manifest's `url`, or the one that a YouTube id implies. Words such as beam_finals are no id."""
    if video.url:
        return video.url
    named = re.findall(rf"\[({_YOUTUBE_ID})]", f"{video.video_id} {Path(video.path).name}")
    from_finegym = (video.clips or "").lower().endswith(".json")
    if re.fullmatch(_YOUTUBE_ID, video.video_id) and (from_finegym or not re.fullmatch(_WORDS, video.video_id)):
        named.append(video.video_id)
    return f"https://www.youtube.com/watch?v={named[-1]}" if named else ""


def _contents(project: Project, unreviewed: bool, extracted: set[str], recipe: Recipe, findings: Findings) -> Contents:
    manifest, settings, review = project.manifest, project.manifest.build, settled(project)
    labels = _with_features(labels_of(project, review, unreviewed, findings), extracted, findings)
    at_ingest = [reject for reject in project.rejects() if reject.step == "ingest" and reject.clip_id]
    listed = {label.clip_id for label in labels} | {reject.clip_id for reject in at_ingest + findings.rejects}
    pairs = usable_pairs(_listed_pairs(project, review, listed, findings), labels, listed, findings)
    if not labels or (manifest.pairs_alone and not pairs):
        _refuse_to_build(project, findings)
    elements = _elements(project, labels, listed, findings)
    present = {label.clip_id for label in labels}
    hashes = picture_hashes(project, [clip for clip in project.clips() if clip.clip_id in present])
    labels = [label.model_copy(update={"picture_hashes": hashes.get(label.clip_id, "")}) for label in labels]
    labels = _split(project, labels, pairs, listed, findings)
    left_out = reason_counts(reject for reject in findings.rejects if reject.clip_id)
    attributes = {
        "name": manifest.name,
        "min_gap": f"{settings.min_gap:g}",
        "left_out": json.dumps(left_out | ({"not ingested": len(at_ingest)} if at_ingest else {})),
        "review": json.dumps(asdict(review.figures)),
        **_how_extracted(project),
    }
    contents = Contents.of_rows(labels, with_splits(pairs, labels, findings), elements, recipe, attributes)
    if not pairs:
        per_clip, seed = settings.pairs_per_clip, abs(settings.seed)
        sample = pairs_from_scores(contents.labels, settings.min_gap, per_clip=per_clip, seed=seed)
        contents.pairs = sample.assign(origin="scores")
    return contents


def _rebuilt(project: Project, extracted: set[str], recipe: Recipe, findings: Findings) -> Contents:
    """The published tables, as far as their clips were found, with the times that those have in the copies."""
    published = Contents.read(project.path(project.manifest.published or ""))
    times = {clip.clip_id: {"start": clip.start, "end": clip.end} for clip in project.clips()}
    found = [label.model_copy(update=times[label.clip_id]) for label in published.rows(Label) if label.clip_id in times]
    if not (labels := _with_features(found, extracted, findings)):
        _refuse_to_build(project, findings)
    present = {label.clip_id for label in labels}
    if differences := recipe_differences(recipe, published.recipe):
        findings.warnings.append(f"These features are not made like the published ones: {'; '.join(differences)}.")
    if project.manifest.build.model_fields_set:
        findings.warnings.append("The published splits and pairs are kept, so the `build` settings are not used.")
    sizes = json.dumps(Counter(published.labels["split"]))
    return Contents.of_rows(
        labels,
        [pair for pair in published.rows(Pair) if {pair.better, pair.worse} <= present],
        [element for element in published.rows(Element) if element.clip_id in present],
        recipe,
        {"published_clips": sizes} | published.attributes | _how_extracted(project),
    )


def _how_extracted(project: Project) -> dict[str, str]:
    """What a rebuild must know beside the recipe."""
    settings = project.manifest.extract
    return {"weights": Path(settings.weights or "").name, "mirrored": "yes" if settings.flip else ""}


def _with_features(labels: Sequence[Label], extracted: Collection[str], findings: Findings) -> list[Label]:
    """`extract` is up to date here, so features.h5 holds features of the clips' present videos and times, or none."""
    for label in labels:
        if label.clip_id not in extracted:
            findings.leave_out("no_features", "extract gave it no features", label.clip_id)
    return [label for label in labels if label.clip_id in extracted]


def _automatic_matches(project: Project, review: Settled, proposals: dict[str, Alignment]) -> dict[str, ReviewedLabel]:
    scores = {score.score_id: score for score in project.scores()}
    return {
        clip_id: ReviewedLabel(scores[proposal.score_id], (), False, ())
        for clip_id, proposal in proposals.items()
        if clip_id in review.awaiting and proposal.status == "matched" and proposal.score_id in scores
    }


def _why_none(clip_id: str, review: Settled, proposal: Alignment | None) -> tuple[str, str]:
    """A reject's code and reason."""
    why = review.left_out.get(clip_id, LeftOut("open", "not reviewed yet"))
    if proposal and proposal.status in ("ambiguous", "unmatched") and clip_id in review.awaiting:
        return proposal.status, f"{proposal.status}, and {why.reason}: {proposal.reason}".removesuffix(": ")
    return why.code, why.reason


def _fault_in(score: Score, uses: int) -> tuple[str, str] | None:
    where = f"{score.athlete} in {score.source}" + (f", page {score.page}" if score.page else "")
    rule = scoring.rule_of(score)
    if score.status == "no_score" or (score.total is None and rule.worked_out(score) is None):
        return "no_score", f"its row has no score, and nobody has entered one: {where}"
    if cause := rule.why_impossible(score):
        return "impossible_score", f"{where}: {cause}"
    if score.status == "mismatch" or (score.status == "verified" and rule.status(score, listed=True) == "mismatch"):
        return "mismatch", f"its row is a mismatch that nobody has corrected: {where}"
    return ("score_taken", f"its score is given to another clip too: {where}") if uses > 1 else None


def _label(clip: Clip, urls: Mapping[str, str], cells: Mapping[str, object]) -> Label:
    place = {column: getattr(clip, column) for column in ("clip_id", "competition", "video_id", "start", "end")}
    video = {"video_file": Path(clip.video).name, "url": urls.get(clip.video), "footage_id": clip.footage}
    return Label.model_validate({key: value for key, value in {**cells, **place, **video}.items() if value is not None})


def _score_cells(clip: Clip, choice: ReviewedLabel, proposal: Alignment | None) -> dict[str, object]:
    score = choice.score
    evidence = proposal.reason if proposal else ""
    return {
        **{column: getattr(score, column) for column in (*_FROM_SCORE, "athlete", "bib")},
        # A dataset is shared, and the folders of its author's machine are nobody's business.
        "source": Path(score.source).name if Path(score.source).is_absolute() else score.source,
        **{column: getattr(score, column) or getattr(clip, column) for column in ("apparatus", "attempt")},
        **nearest_round(score, clip),
        "rule": scoring.rule_of(score).name,
        "score_status": score.status,
        "reviewed": bool(choice.approved_by),
        "approved_by": ", ".join(choice.approved_by),
        "seen_by": ", ".join(choice.seen_by),
        "corrected": choice.corrected,
        "evidence": f"Corrected in review. The proposal was: {evidence}" if choice.corrected else evidence,
        "evidence_images": proposal.evidence if proposal else "",
    }


def _elements(project: Project, labels: Sequence[Label], listed_clips: set[str], findings: Findings) -> list[Element]:
    """`listed_clips` are the ids in all clip lists, whether the clips have labels or not."""
    by_id = {label.clip_id: label for label in labels}
    sources = ElementSources()
    for path in annotation_files(project):
        try:
            _add_segments(path, by_id, sources, findings)
        except AqaError:
            continue  # the stage that reads it as clips or as results has reported it
    for path in element_files(project):
        if role := role_of(path):
            sources.finegym_files[role].append(path)
        elif path.suffix.lower() == ".json":
            _add_segments(path, by_id, sources, findings)
        else:
            rows = read_label_table(path, listed_clips, findings)
            require_columns(rows, "clip_id", "start", "end")
            sources.add_rows(rows, listed_clips, findings)
    name = project.manifest.build.difficulty_values
    table = read_difficulty_table(project.path(name)) if name else {}
    return sources.elements_of(labels, table, findings)


def _add_segments(path: Path, labels: Mapping[str, Label], sources: ElementSources, findings: Findings) -> None:
    for video_id, entries in read_finegym(path).items():
        for key, entry in entries.items():
            if label := labels.get(finegym_clip_id(video_id, key)):
                place = f"{path}, {video_id}/{key}"
                try:
                    sources.add_segments(label.clip_id, parse_routine(entry, place), place, label.start)
                except AqaError as error:
                    findings.fail("bad_element", error)


def _listed_pairs(project: Project, review: Settled, listed: set[str], findings: Findings) -> list[Placed[Pair]]:
    pairs: list[Placed[Pair]] = []
    if name := project.manifest.pairs:
        path = project.path(name)
        if path.is_file():
            rows = read_label_table(path, listed, findings) if path.stat().st_size else []
            require_columns(rows, "better", "worse")
            pairs = parse_all(rows, Pair, findings)
        elif not (project.manifest.pairs_alone and review.pairs):
            findings.warnings.append(f"{name}, the manifest's `pairs`, does not exist.")
    made = (Pair(better=better, worse=worse, origin="annotators") for better, worse in review.pairs)
    return pairs + [Placed(pair, "the annotators' sheets") for pair in made]


def _split(
    project: Project,
    labels: Sequence[Label],
    pairs: Sequence[Pair],
    listed: Collection[str],
    findings: Findings,
) -> list[Label]:
    settings = project.manifest.build
    official = read_official_split([project.path(name) for name in settings.official_split], listed)
    given = splits_of_clips(pairs) | official
    paired = clips_in(pairs)
    # A clip in no pair has nothing to split yet, and one in pairs of several splits belongs to none.
    wanting = [
        label for label in labels if (label.has_score or label.clip_id in paired) and given.get(label.clip_id) != ""
    ]
    if official and (unnamed := [label.clip_id for label in wanting if label.clip_id not in given]):
        findings.warnings.append(
            f"The official split does not name {counted(len(unnamed), 'clip')}, such as '{unnamed[0]}'. "
            "Each has a drawn split, so the test set may not be the official one."
        )
    duplicates = find_duplicates(labels, _same_footage(labels))
    splits = official | keep_splits(splits_csv(project), wanting, given, settings, duplicates, findings)
    return [label.in_split(splits.get(label.clip_id, "")) for label in labels]


def _same_footage(labels: Sequence[Label]) -> Iterator[tuple[str, str]]:
    """Clips with the same pictures. Those that recur within a video, or for three athletes, prove nothing."""
    twins = defaultdict(list)
    for one, other in same_pictures([(label.start or 0, label.end or 0, label.picture_hashes) for label in labels]):
        twins[one].append(labels[other])
        twins[other].append(labels[one])
    for at, others in twins.items():
        label = labels[at]
        recurs = any(x.footage_id == label.footage_id and abs((x.start or 0) - (label.start or 0)) > 1 for x in others)
        if not recurs and len({name_key(x.athlete) for x in (label, *others)}) < 3:
            yield from ((label.clip_id, other.clip_id) for other in others if other.clip_id > label.clip_id)


def _refuse_to_build(project: Project, findings: Findings) -> NoReturn:
    lines = [*left_out_sentences(findings.rejects), *findings.warnings[:5]]
    lines += [reject.reason for reject in findings.rejects if reject.failed][:5]
    if project.dataset_h5.is_file():  # its labels may be the very ones that no longer hold
        project.dataset_h5.replace(project.dataset_h5.with_name(OUTDATED_NAME))
        lines.append(f"The earlier dataset is now {OUTDATED_NAME}.")
        (project.output / "report.html").unlink(missing_ok=True)
    sheets = project.command("review sheets")
    if project.manifest.published:
        problem, remedy = "none of the published clips is at hand", f"First {step_to_fetch(project)}"
    elif project.manifest.pairs_alone:
        problem = "no usable pair"
        remedy = f"List pairs (better,worse) in the manifest's `pairs` file, or have annotators make them: {sheets}"
    else:
        problem = "no clip has a label yet"
        remedy = f"Review the matches ({sheets}), or take the automatic ones ({project.command('build --unreviewed')})."
    raise AqaError("\n".join([f"There is nothing to build: {problem}.", *(f"  {line}" for line in lines), remedy]))


def _report(project: Project, contents: Contents, findings: Findings) -> Report:
    def relative(message: str) -> str:  # it is stored, and the project may move
        return message.replace(f"{project.manifest_path.parent}{os.sep}", "")

    labels = contents.labels
    at_ingest = sum(reject.step == "ingest" and bool(reject.clip_id) for reject in project.rejects())
    clips_left_out = sum(bool(reject.clip_id) for reject in findings.rejects)
    if project.manifest.published:
        made = f"{len(labels):,} of {counted(len(labels) + at_ingest + clips_left_out, 'published clip')}"
    elif project.manifest.pairs_alone:
        distinct = len(contents.pairs[["better", "worse"]].drop_duplicates())
        made = f"{counted(distinct, 'pair')} among {counted(len(labels), 'clip')}"
    else:
        made = counted(len(labels), "labelled clip")
        if unreviewed := int((~labels["reviewed"]).sum()):
            made += f", {unreviewed:,} of them unreviewed"
            findings.warnings.append("Nobody has checked the unreviewed labels; /labels/reviewed marks them False.")
    return Report(
        f"build: {made}; {counted(clips_left_out, 'clip')} left out",
        outputs=[*BUILD.outputs(project), *([project.rejects_csv] if findings.rejects else [])],
        details=[
            *describe(contents),
            *left_out_sentences(findings.rejects),
            *([f"Left out {at_ingest:,} more before, at ingest"] if at_ingest else []),
        ],
        warnings=[relative(warning) for warning in findings.warnings],
        rejects=[reject.model_copy(update={"reason": relative(reject.reason)}) for reject in findings.rejects],
    )
