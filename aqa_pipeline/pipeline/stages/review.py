"""`review sheets` and `review merge`, and what the review has settled for `build`, `run` and `status`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from aqa_pipeline.annotation.review import format_1
from aqa_pipeline.annotation.review.answers import ADJUDICATOR
from aqa_pipeline.annotation.review.corrections import Roster
from aqa_pipeline.annotation.review.entries import Entry, Review
from aqa_pipeline.annotation.review.outcome import Agreement, Figures, Settled, settle
from aqa_pipeline.annotation.review.questions import Agenda
from aqa_pipeline.annotation.review.record import Record
from aqa_pipeline.annotation.review.sheets import Sheet, problem_in_sheet
from aqa_pipeline.base.cache import JsonCache, code_digest
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import PathLike, file_lock, value_sha256
from aqa_pipeline.base.records import grouped
from aqa_pipeline.base.report import Reject, Report, counted
from aqa_pipeline.pipeline.footage import picture_hashes
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.stages.ingest import INGEST

_RECORD = "record.jsonl"
_PAIRS_PER_CLIP = 4
_SPREADSHEETS = {".csv", ".tsv", ".xlsx", ".xls", ".xlsm", ".ods", ".numbers"}
_CODE = ("annotation/review", "base/scoring", "base/names.py", "pipeline/stages/review.py")


@dataclass(frozen=True)
class Progress:
    agreement: Agreement
    complete: bool  # nothing waits for a person
    decided: int
    begun: bool
    digest: str  # changes only with what is settled
    sheets_behind: bool  # a sheet is missing, or lacks an answer that the record has


def review_sheets(
    manifest: PathLike = MANIFEST_NAME,
    *,
    annotators: str | Sequence[str] | None = None,
    second_look: str | None = None,
    audit_share: float | None = None,
) -> Report:
    """Run the stages before the review, then write each annotator's sheet with every answer that she has given.

    Options are written into the manifest's `review` section.
    """
    names = [name.strip() for name in annotators.split(",")] if isinstance(annotators, str) else annotators
    project = Project.open(manifest).with_options(
        "review", annotators=names and list(names), second_look=second_look, audit_share=audit_share
    )
    with project.options_written() as written:
        earlier = run_earlier_stages(replace(project, options={}))
        report = write_sheets(project)
    report.details += written
    report.earlier = [earlier]
    return report


def review_merge(manifest: PathLike = MANIFEST_NAME) -> Report:
    """Take in the saved sheets, write the annotators' conflicts with the resolutions so far, and report progress."""
    project = Project.open(manifest)
    earlier = [run_earlier_stages(project)]
    if not _is_begun(project):
        earlier.append(write_sheets(project))
    report = merge_sheets(project)
    report.earlier = earlier
    return report


def run_earlier_stages(project: Project) -> Report:
    if project.manifest.published:
        raise AqaError(
            f"{project.manifest_path}: this project rebuilds a published dataset, whose labels are taken as they are. "
            f"There is nothing to review; go on with: {project.command('run')}"
        )
    if project.manifest.pairs_alone:
        return INGEST.run(project)
    from aqa_pipeline.pipeline.stages.align import ALIGN

    return ALIGN.run(project)


def renew_review(project: Project) -> list[Report]:
    """For `run`: the sheets and, once the review has begun, the conflicts."""
    before, begun = project.digests.of_many(_files(project)), _is_begun(project)
    sheets, merge = write_sheets(project), merge_sheets(project)
    sheets.up_to_date = merge.up_to_date = before == project.digests.of_many(_files(project))
    if not begun:
        return [sheets]
    sheets.details, sheets.warnings = [], [line for line in sheets.warnings if line not in merge.warnings]
    return [sheets, merge]


def write_sheets(project: Project) -> Report:
    picture_hashes(project, project.clips())  # by which a video that replaces one of these can be known
    with _opened(project) as (review, sheets):
        theirs = [sheets[who] for who in review.annotators]
        entries = {sheet: review.entries(sheet.who) for sheet in theirs}
        warnings = [*_unusable(theirs), *(line for sheet in theirs for line in _write(review, sheet, entries[sheet]))]
    for sheet, asked in entries.items():
        if sheet.xlsx.is_file() and (missing := sum(one.item_id not in sheet.places[sheet.xlsx] for one in asked)):
            warnings.append(
                f"{sheet.xlsx} lacks {counted(missing, 'new or changed row')}. Its answers are now in "
                f"{sheet.csv.name}: go on there, or save that as XLSX again."
            )
    counts = [len(asked) for asked in entries.values()]
    asked_of = f"for {theirs[0].who}" + "".join(f", {counts[1]:,} for {sheet.who}" for sheet in theirs[1:])
    report = Report(
        f"review sheets: {counted(counts[0], _item_noun(project))} "
        + ("for each annotator" if counts == counts[:1] * 2 else asked_of),
        outputs=[sheet.csv for sheet in theirs],
        details=[_progress_line(review, sheet.who, asked) for sheet, asked in entries.items()],
        warnings=[*warnings, *_unread_files(project)],
        next_step=f"each annotator fills in 'verdict' in their sheet, or in {project.command('review serve')}; "
        f"then {project.command('review merge')}",
    )
    if not project.manifest.pairs_alone and not any(meet.results for meet in project.manifest.competitions):
        report.details.append(
            "There are no result books, so the sheets ask for scores read off the screen. "
            "To compare clips in pairs instead, put 'review: {pairs_per_clip: 4}' in the manifest."
        )
    return report


def merge_sheets(project: Project) -> Report:
    """The annotators' sheets are only read, so they may stay open in a spreadsheet."""
    with _opened(project) as (review, sheets):
        warnings = list(_unusable(list(sheets.values())))
        entries = {sheet: review.entries(who) for who, sheet in sheets.items()}
        if conflicts := sheets.get(ADJUDICATOR):
            warnings += _write(review, conflicts, entries[conflicts])
    result, (rejects, doubts) = settle(review), _findings(review, entries)
    figures = result.figures
    summary = f"review merge: {figures.decided} of {counted(figures.agreement.items, _item_noun(project))} reviewed"
    details = [_progress_line(review, who, entries[sheets[who]]) for who in review.annotators]
    if ADJUDICATOR in sheets:
        summary += f"; {counted(figures.agreement.open_conflicts, 'open conflict')}"
        details += _describe(figures)
    return Report(
        summary,
        outputs=[sheet.csv for who, sheet in sheets.items() if who == ADJUDICATOR],
        details=details,
        warnings=[*warnings, *doubts, *_unread_files(project)],
        rejects=rejects,
        next_step=_next_step(project, review, result, entries),
    )


def settled(project: Project) -> Settled:
    """What the review has settled, with all that has been saved in the sheets by now."""
    with _opened(project) as (review, _):
        return _settled(project, review)


def review_progress(project: Project) -> Progress:
    """How far the review has come. It is kept until a file changes, so that `status` and `run` need not read them."""
    cache, (record, *saved) = JsonCache(project.cache / "progress"), _files(project)
    pairs = [project.path(project.manifest.pairs)] if project.manifest.pairs else []
    inputs = [code_digest(*_CODE), *project.digests.of_many([*agenda_sources(project), *pairs, *saved])]
    kept = cache.get("review") or {}
    if kept.get("inputs") != [*inputs, project.digest(record)]:
        with _opened(project) as (review, sheets):
            result = _settled(project, review)
            figures = replace(result.figures, seconds={}, timed={})
            progress = Progress(
                result.agreement,
                result.complete,
                figures.decided,
                _is_begun(project),
                value_sha256([repr(replace(result, figures=figures, awaiting=set())), sorted(result.awaiting)]),
                any(sheet.is_behind(review.entries(who)) for who, sheet in sheets.items()),
            )
            kept = {
                "inputs": [*inputs, project.digest(record)],
                "progress": asdict(progress),
            }  # the record may have grown
        cache.put("review", kept)
    return Progress(**kept["progress"] | {"agreement": Agreement(**kept["progress"]["agreement"])})


def migrate_review(project: Project) -> None:
    """Put the answers of format 1 in the record, while the tables that they were given for are still there."""
    if _is_begun(project):
        with _opened(project):
            pass


def answered_footage(project: Project) -> set[tuple[str, float, float]]:
    """The footage, start and end of every clip that somebody has given an answer on."""
    with _opened(project) as (review, _):
        keys = {statement.question for _, word in review.record.words.values() for statement in word.statements}
    clips = (clip for key in keys for clip in review.record.questions[key]["clips"] if "video_sha256" in clip)
    return {(clip.get("footage_id") or clip["video_sha256"], clip["start"], clip["end"]) for clip in clips}


def review_lock(project: Project) -> AbstractContextManager[None]:
    """Held by whoever adds to the record."""
    return file_lock(project.cache / "review.lock")


def agenda_sources(project: Project) -> list[Path]:
    """The files that decide what is asked."""
    return [project.manifest_path, project.clips_csv, project.scores_csv, project.alignments_csv]


def load_review(project: Project) -> tuple[Review, dict[str, Sheet]]:
    """The record read against the project, and each person's sheet, not read yet. The caller holds the lock."""
    record, manifest = Record(project.review_folder / _RECORD), project.manifest
    record.read()
    agenda = Agenda(project.clips() if project.clips_csv.is_file() else [], record)
    if manifest.pairs_alone:
        unrecorded = format_1.asked_pairs(record, project.review_folder)
        agenda.ask_pairs(manifest.review.pairs_per_clip or _PAIRS_PER_CLIP, manifest.review.seed, unrecorded)
    else:
        alignments = project.alignments() if project.alignments_csv.is_file() else []
        books = grouped(project.scores() if project.scores_csv.is_file() else [], lambda score: score.competition)
        with_books = {competition.id for competition in manifest.competitions if competition.results}
        rosters = {
            name: Roster(books.get(name, ()), project.sport_of(name), manifest.apparatus, has_book=name in with_books)
            for name in {clip.competition for clip in agenda.clips.values()}
        }
        agenda.ask_matches(alignments, rosters)
    review = Review(agenda, manifest.review)
    format_1.complete(review, project.review_folder)
    return review, {who: Sheet(project.review_folder, who) for who in review.people}


@contextmanager
def _opened(project: Project) -> Iterator[tuple[Review, dict[str, Sheet]]]:
    with review_lock(project):
        review, sheets = load_review(project)
        for sheet in sheets.values():
            try:
                sheet.take(review, sheet.csv)
                sheet.take(review, sheet.xlsx)
            except PermissionError as error:
                raise AqaError(f"{error}. If a spreadsheet has that file open, close it and try again.") from error
        yield review, sheets


def _settled(project: Project, review: Review) -> Settled:
    if _has_all_its_pairs(project) and not any(word.statements for _, word in review.record.words.values()):
        return Settled(complete=True)
    return settle(review)


def _write(review: Review, sheet: Sheet, entries: Sequence[Entry]) -> list[str]:
    try:
        sheet.write(sheet.contents(review, entries))
    except PermissionError:
        return [f"{sheet.csv} is locked, so it is not up to date. No answer is lost: close it, and run this again."]
    return []


def _files(project: Project) -> list[Path]:
    """The record, then every file that people may save answers in."""
    folder = project.review_folder
    sheets = [Sheet(folder, who) for who in (*project.manifest.review.annotators, ADJUDICATOR)]
    return [folder / _RECORD, *(path for sheet in sheets for path in (sheet.csv, sheet.xlsx))]


def _is_begun(project: Project) -> bool:
    return any(path.is_file() for path in _files(project))


def _has_all_its_pairs(project: Project) -> bool:
    """Whether the project brings a list of pairs, and nobody has asked for more."""
    manifest = project.manifest
    if not manifest.pairs_alone or not manifest.pairs or manifest.review.pairs_per_clip:
        return False
    path = project.path(manifest.pairs)
    return path.is_file() and len(path.read_bytes().strip().splitlines()) > 1


def _item_noun(project: Project) -> str:
    return "pair" if project.manifest.pairs_alone else "clip"


def _progress_line(review: Review, who: str, entries: Sequence[Entry]) -> str:
    states = Counter[str](entry.state for entry in entries)
    others = {"stale": states["stale"], "refused": states["refused"], "with two answers": states["clash"]}
    others["kept for what is no longer under review"] = sum(1 for _ in review.gone(who))
    answered = f"{who}: {states['answered']} of {len(entries)} answered"
    return ", ".join([answered, *(f"{count} {state}" for state, count in others.items() if count)])


def _findings(review: Review, entries: dict[Sheet, list[Entry]]) -> tuple[list[Reject], list[str]]:
    """The answers that must be mended, and warnings about others that do not count."""
    rejects, warnings, waiting = [], [], _waiting_for_books(review, entries)
    for sheet, entry in ((sheet, entry) for sheet, asked in entries.items() for entry in asked):
        place, item_id = sheet.place_of(entry), entry.item_id
        if {} in entry.clash:  # she may simply have cleared it
            warnings.append(f"{place}: {item_id} is asked again: {entry.problem}")
        elif entry.refusal:
            reason = f"{place}: {problem_in_sheet(entry)}"
            rejects.append(Reject(clip_id=item_id, source=str(sheet.csv), reason=reason, code=entry.state, failed=True))
        elif entry.state == "stale" and entry.question.clips[0].competition not in waiting:
            warnings.append(f"{place}: the answer for {item_id} is stale and does not count. It {entry.earlier}.")
        elif entry.cells and not entry.answer:
            warnings.append(f"{place}: {item_id} has a correction, but its {sheet.verdict} is empty.")
    for name, count in waiting.items():
        warnings.append(f"{name} has no scores now. Its {counted(count, 'answer')} will count again with its book.")
    return rejects, warnings


def _waiting_for_books(review: Review, entries: dict[Sheet, list[Entry]]) -> Counter[str]:
    """How many answers each competition has whose book is missing."""
    missing = {name for name, roster in review.agenda.rosters.items() if roster.is_missing}
    stale = (entry.question for asked in entries.values() for entry in asked if entry.state == "stale")
    return Counter(name for question in stale if (name := question.clips[0].competition) in missing)


def _describe(figures: Figures) -> Iterator[str]:
    agreement = figures.agreement
    if not agreement.answered_by_both:
        yield "No agreement figures yet: nothing has been answered by both."
        return
    kappa = "undefined, as all verdicts are the same" if agreement.kappa is None else f"{agreement.kappa:.3f}"
    share = agreement.agreed / agreement.answered_by_both
    yield f"Agreement: {agreement.agreed} of {agreement.answered_by_both} ({share:.1%}); Cohen's kappa {kappa}"
    if figures.error_bound is not None:
        yield (
            f"Audit: {counted(figures.audit_errors, 'error')} in {counted(figures.audited, 'clip')}; at most "
            f"{figures.error_bound:.1%} of the labels that one annotator saw are wrong, with 95% confidence"
        )


def _unusable(sheets: Sequence[Sheet]) -> Iterator[str]:
    for sheet in sheets:
        for path, problems in sheet.unusable.items():
            yield from problems[:5]
            if problems[5:]:
                yield f"{path}: nor do {counted(len(problems) - 5, 'more row')}. Sort all columns together."


def _unread_files(project: Project) -> Iterator[str]:
    """A warning for each spreadsheet in the review folder that may hold answers, and is nobody's sheet."""
    read = [path for path in _files(project)[1:] if path.is_file()]
    for path in sorted(project.review_folder.glob("[!.~]*")):
        if path.suffix.lower() in _SPREADSHEETS and not any(map(path.samefile, read)):
            names = ", ".join((*project.manifest.review.annotators, "conflicts"))
            yield f"{path} is not read. If it has answers, save it as CSV or XLSX under one of the names {names}."


def _next_step(project: Project, review: Review, result: Settled, entries: dict[Sheet, list[Entry]]) -> str:
    merge, renew = project.command("review merge"), project.command("review sheets")
    states = {entry.state for asked in entries.values() for entry in asked}
    if waiting := _waiting_for_books(review, entries):
        return f"bring back the book of {', '.join(waiting)}, then {project.command('run')}"
    if "refused" in states:
        return f"mend the refused rows, then {merge}"
    if result.complete:
        return project.command("build")
    if any(sheet.fails_to_ask(entry) for sheet, asked in entries.items() for entry in asked):
        return f"{renew}, to ask what is new, stale or answered twice"
    if result.agreement.open_conflicts:
        return f"the adjudicator fills in 'resolution' in {project.review_folder / 'conflicts.csv'}, then {merge}"
    return f"the annotators finish their sheets, then {merge}; or take what is reviewed: {project.command('build')}"
