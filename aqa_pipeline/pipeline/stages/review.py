"""`review sheets` and `review merge`, and what the review has settled for `build`, `run` and `status`."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from aqa_pipeline.annotation.review.matches import MATCH_FORM, MatchQuestion, match_questions
from aqa_pipeline.annotation.review.outcome import Agreement, Outcome, conflict_form, decide, find_conflicts
from aqa_pipeline.annotation.review.pairs import PAIR_FORM, PairQuestion, grown_pairs
from aqa_pipeline.annotation.review.questions import Editions, Form
from aqa_pipeline.annotation.review.sheets import Sheet, SheetFile, fingerprint_in, read_sheet
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import PathLike, file_lock, read_json, value_sha256, write_json
from aqa_pipeline.base.records import Clip, Score
from aqa_pipeline.base.report import Reject, Report, counted
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.stages.ingest import INGEST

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


@dataclass(frozen=True)
class Standing:
    sheets: dict[str, Sheet]  # by annotator
    resolutions: Sheet
    outcome: Outcome


def annotator_files(project: Project) -> list[SheetFile]:
    return [SheetFile(project.review_folder, name) for name in project.manifest.review.annotators]


def conflicts_file(project: Project) -> SheetFile:
    return SheetFile(project.review_folder, "conflicts")


def review_lock(project: Project) -> AbstractContextManager[None]:
    """Held by whoever reads a sheet in order to write it again."""
    return file_lock(project.cache / "review.lock")


def read_standing(project: Project, agenda: Agenda, *, write_conflicts: bool = False) -> Standing:
    sheets = {
        file.name: read_sheet(agenda.form, agenda.questions, file.read(agenda.form).rows)
        for file in annotator_files(project)
    }
    form, file = conflict_form(agenda.form, project.manifest.review.annotators), conflicts_file(project)
    conflicts, contents = find_conflicts(sheets), file.read(form)
    if write_conflicts:
        resolutions = file.renew(form, conflicts, agenda.editions.current, contents)
    else:
        resolutions = read_sheet(form, conflicts, contents.rows)
    return Standing(sheets, resolutions, decide(sheets, resolutions))


@dataclass(frozen=True)
class ReviewedLabel:
    score: Score
    approved_by: tuple[str, ...]
    corrected: bool


@dataclass
class Settled:
    labels: dict[str, ReviewedLabel] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # with the reason
    awaiting: set[str] = field(default_factory=set)  # left out, but nobody has rejected, corrected or disputed them
    pairs: list[tuple[str, str]] = field(default_factory=list)  # the better clip, then the worse
    agreement: Agreement = field(default_factory=Agreement)
    complete: bool = False  # nothing waits for a person


def review_files(project: Project) -> list[Path]:
    """Every file that `settled` reads people's answers from, whether it exists yet or not."""
    files = [*annotator_files(project), conflicts_file(project)]
    return [agenda_file(project), *(path for file in files for path in file.sources)]


def settled(project: Project) -> Settled:
    agenda = load_agenda(project)
    standing = read_standing(project, agenda)
    outcome = standing.outcome
    result = Settled(agreement=outcome.agreement, complete=bool(agenda.questions) and not outcome.undecided)
    given = {decision.answer.score.score_id for decision in outcome.decisions.values() if decision.answer.score}
    for question in agenda.questions:
        if isinstance(question, MatchQuestion):
            _settle_match(result, question, outcome, score_is_taken=question.alignment.score_id in given)
        elif pair := _ranked(question, outcome):
            result.pairs.append(pair)
    if _has_all_its_pairs(project, standing):
        result.agreement, result.complete = Agreement(), True
    return result


def _settle_match(result: Settled, question: MatchQuestion, outcome: Outcome, *, score_is_taken: bool) -> None:
    clip_id = question.item_id
    if (decision := outcome.decisions.get(clip_id)) is None:
        result.left_out[clip_id] = outcome.undecided[clip_id]
        if clip_id in outcome.undisputed and score_is_taken:
            result.left_out[clip_id] = "the review gave its proposed score to another clip"
        elif clip_id in outcome.undisputed:
            result.awaiting.add(clip_id)
    elif score := decision.answer.score:
        result.labels[clip_id] = ReviewedLabel(score, decision.approved_by, decision.answer.verdict == "correct")
    else:
        result.left_out[clip_id] = "rejected in review"


def _ranked(question: PairQuestion, outcome: Outcome) -> tuple[str, str] | None:
    decision = outcome.decisions.get(question.item_id)
    return question.ranked(decision.answer) if decision else None


def _has_all_its_pairs(project: Project, standing: Standing) -> bool:
    """Whether the project brings a list of pairs, and nobody has asked for more or begun to make them."""
    manifest = project.manifest
    if not manifest.pairs_alone or not manifest.pairs or manifest.review.pairs_per_clip:
        return False
    path = project.path(manifest.pairs)
    listed = path.is_file() and len(path.read_bytes().strip().splitlines()) > 1
    return listed and not any(entry.standing for sheet in standing.sheets.values() for entry in sheet.entries.values())


_VERSION = 1  # raise it when the same files would settle something else


@dataclass(frozen=True)
class Progress:
    agreement: Agreement
    complete: bool  # nothing waits for a person


def review_progress(project: Project) -> Progress:
    manifest, store = project.manifest, project.cache / "review_progress.json"
    files = [project.clips_csv, project.scores_csv, project.alignments_csv, *review_files(project)]
    files += [project.path(manifest.pairs)] if manifest.pairs else []
    inputs = value_sha256(
        [_VERSION, manifest.pairs_alone, manifest.review.model_dump(), project.digests.of_many(files)]
    )
    kept = read_json(store) if store.is_file() else {}
    if kept.get("inputs") != inputs:
        result = settled(project)
        kept = {"inputs": inputs, "agreement": asdict(result.agreement), "complete": result.complete}
        write_json(store, kept)
    return Progress(Agreement(**kept["agreement"]), kept["complete"])


_SPREADSHEETS = {".csv", ".tsv", ".xlsx", ".xls", ".xlsm", ".ods", ".numbers"}


def review_sheets(manifest: PathLike = MANIFEST_NAME) -> Report:
    """Write each annotator's sheet, keeping every answer that is in it."""
    project = Project.open(manifest)
    earlier = run_earlier_stages(project)
    report = write_sheets(project)
    report.earlier = [earlier]
    return report


def run_earlier_stages(project: Project) -> Report:
    if project.manifest.pairs_alone:
        return INGEST.run(project)
    from aqa_pipeline.pipeline.stages.align import ALIGN

    return ALIGN.run(project)


def write_sheets(project: Project) -> Report:
    with review_lock(project):
        agenda = load_agenda(project)
        contents = {file: file.read(agenda.form) for file in annotator_files(project)}
        agenda.save(project)
        sheets = {
            file: file.renew(agenda.form, agenda.questions, agenda.editions.current, typed)
            for file, typed in contents.items()
        }
    report = Report(
        f"review sheets: {counted(len(agenda.questions), item_noun(project))} for each annotator",
        outputs=[file.csv for file in sheets],
        details=[progress_line(file.name, sheet) for file, sheet in sheets.items()],
        warnings=list(unread_files(project)),
        next_step=f"each annotator fills in 'verdict' in their sheet, or in {project.command('review serve')}; "
        f"then {project.command('review merge')}",
    )
    asked = {question.fingerprint for question in agenda.questions}
    for file, typed in contents.items():
        if typed.workbook and (missing := asked - {fingerprint_in(row) for row in typed.workbook}):
            report.warnings.append(
                f"{file.xlsx} lacks {counted(len(missing), 'new or changed row')}. Its answers are now in "
                f"{file.csv.name}: go on there, or save that as XLSX again."
            )
    if not project.manifest.pairs_alone and not any(meet.results for meet in project.manifest.competitions):
        report.details.append(
            "There are no result books, so the sheets ask for scores read off the screen. "
            "To compare clips in pairs instead, put 'review: {pairs_per_clip: 4}' in the manifest."
        )
    return report


def item_noun(project: Project) -> str:
    return "pair" if project.manifest.pairs_alone else "clip"


def progress_line(name: str, sheet: Sheet) -> str:
    others = {"stale": sheet.count("stale"), "refused": sheet.count("refused")}
    others["kept for what is no longer under review"] = len(sheet.strays)
    answered = f"{name}: {sheet.count('answered')} of {len(sheet.entries)} answered"
    return ", ".join([answered, *(f"{count} {state}" for state, count in others.items() if count)])


def unread_files(project: Project) -> Iterator[str]:
    """A warning for each spreadsheet in the review folder that may hold answers, and is nobody's sheet."""
    files = [*annotator_files(project), conflicts_file(project)]
    read = [path for file in files for path in (file.csv, file.xlsx) if path.is_file()]
    for path in sorted(project.review_folder.glob("[!.~]*")):
        if path.suffix.lower() in _SPREADSHEETS and not any(map(path.samefile, read)):
            names = ", ".join(file.name for file in files)
            yield f"{path} is not read. If it has answers, save it as CSV or XLSX under one of the names {names}."


def review_merge(manifest: PathLike = MANIFEST_NAME) -> Report:
    """Compare the two sheets and write the conflicts, keeping the resolutions already made."""
    project = Project.open(manifest)
    earlier = [run_earlier_stages(project)]
    if not any(file.csv.is_file() or file.xlsx.is_file() for file in annotator_files(project)):
        earlier.append(write_sheets(project))
    report = merge_sheets(project)
    report.earlier = earlier
    return report


def merge_sheets(project: Project) -> Report:
    """The annotators' sheets are only read, so they may stay open in a spreadsheet."""
    with review_lock(project):
        agenda = load_agenda(project)
        agenda.save(project)
        standing = read_standing(project, agenda, write_conflicts=True)
    agreement = standing.outcome.agreement
    return Report(
        f"review merge: {len(standing.outcome.decisions)} of {counted(agreement.items, item_noun(project))} reviewed; "
        f"{counted(agreement.open_conflicts, 'open conflict')}",
        outputs=[conflicts_file(project).csv],
        details=[*(progress_line(name, sheet) for name, sheet in standing.sheets.items()), _describe(agreement)],
        warnings=[*_warnings(standing), *unread_files(project)],
        rejects=list(_refusals(standing)),
        next_step=_next_step(project, standing),
    )


def _describe(agreement: Agreement) -> str:
    if not agreement.answered_by_both:
        return "No agreement figures yet: nothing has been answered by both."
    kappa = "undefined, as all verdicts are the same" if agreement.kappa is None else f"{agreement.kappa:.3f}"
    share = agreement.agreed / agreement.answered_by_both
    return f"Agreement: {agreement.agreed} of {agreement.answered_by_both} ({share:.1%}); Cohen's kappa {kappa}"


def _refusals(standing: Standing) -> Iterator[Reject]:
    for sheet in (*standing.sheets.values(), standing.resolutions):
        for item_id, entry in sheet.entries.items():
            if entry.problem:
                row = entry.standing[0]
                yield Reject(clip_id=item_id, source=row.source, reason=f"{row.place}: {entry.problem}", failed=True)
    for item_id, problem in standing.outcome.shared.items():
        deciding = [standing.resolutions] if item_id in standing.resolutions.entries else standing.sheets.values()
        places = " and ".join(sheet.entries[item_id].standing[0].place for sheet in deciding)
        yield Reject(clip_id=item_id, reason=f"{places}: {problem}", failed=True)


def _warnings(standing: Standing) -> Iterator[str]:
    for sheet in (*standing.sheets.values(), standing.resolutions):
        for item_id, entry in sheet.entries.items():
            if entry.stale and not entry.standing:
                row, reason = entry.stale[0]
                yield f"{row.place}: the answer for {item_id} is stale and does not count: {reason}."
            elif entry.standing and not entry.answer and not entry.problem:
                yield f"{entry.standing[0].place}: {item_id} has a correction, but its {sheet.form.verdict} is empty."
    for sheet in standing.sheets.values():
        for row in sheet.strays:
            if row.cells.get("state") != "gone":
                yield f"{row.place}: '{row.cells['clip_id']:.80}' is not under review; the row does not count."


def _next_step(project: Project, standing: Standing) -> str:
    merge, sheets = project.command("review merge"), standing.sheets.values()
    entries = [entry for sheet in sheets for entry in sheet.entries.values()]
    if any(_refusals(standing)):
        return f"mend the refused rows, then {merge}"
    if any(not entry.rows or (entry.stale and not entry.standing) for entry in entries):
        return f"{project.command('review sheets')}, to ask what is new or stale"
    if standing.outcome.agreement.open_conflicts:
        return f"the adjudicator fills in 'resolution' in {conflicts_file(project).csv}, then {merge}"
    if standing.outcome.undecided:
        return f"the annotators finish their sheets, then {merge}; or take what is reviewed: {project.command('build')}"
    return project.command("build")
