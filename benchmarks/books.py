"""How well and how fast real result books are read.

python -m benchmarks.books                  all real books: right rows, each miss, and the targets
python -m benchmarks.books --only misread   or books, or sports
python -m benchmarks.books --made           made-up books in other layouts
python -m benchmarks.books --speed          the 420-page book against a bare pdfplumber pass
"""

import csv
import resource
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import click
import pdfplumber

import aqa_pipeline
from aqa_pipeline.base.names import name_similarity
from aqa_pipeline.base.records import Score
from aqa_pipeline.base.scoring import parse_elements, parse_marks, rule_named
from aqa_pipeline.base.tables import read_records
from aqa_pipeline.base.values import bib_key
from benchmarks.data import real_data
from benchmarks.layouts.books import LAYOUTS, make_book, verdicts

LONG_BOOK = "R9XUGR-VlTg.pdf"
TARGETS = {"public": 0.99, "model-labelled, text": 0.97, "model-labelled, scans": 0.85}
MADE_SEEDS = range(700, 705)  # the reader was developed on lower ones
TOLERANCE = rule_named("artistic").tolerance
Truth = dict[str, str]


def read_table(path: Path, delimiter: str = ",") -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def parse(book: Path) -> list[Score]:
    with tempfile.TemporaryDirectory() as folder:
        aqa_pipeline.parse_books(book, Path(folder, "scores.csv"), workers=0)
        return read_records(Path(folder, "scores.csv"), Score)


def same_numbers(truth: Truth, score: Score) -> bool:
    """One public table leaves the bonus out of its totals."""

    def same(text: str, *values: float | None) -> bool:
        return not text or any(abs(float(text) - (value or 0)) <= TOLERANCE for value in values)

    without_bonus = (score.total or 0) - (score.bonus or 0)
    return same(truth["d"], score.d) and same(truth["e"], score.e) and same(truth["total"], score.total, without_bonus)


def judge(truth: Truth, scores: list[Score]) -> str:
    """'right', 'unnamed' (right, but the apparatus is left empty), 'missed', or 'wrong' (though verified)."""
    apparatus = truth["apparatus"].replace("UE", "UB")  # as one public table spells it
    own = [score for score in scores if name_similarity(truth["name"], score.athlete) >= 0.8]
    alike = [score for score in own if same_numbers(truth, score)]
    alike = [s for s in alike if not (s.bib and truth["bib"]) or bib_key(s.bib) == bib_key(truth["bib"])]
    if any(score.apparatus == apparatus for score in alike):
        return "right"
    if any(not score.apparatus for score in alike):
        return "unnamed"
    in_its_place = [score for score in own if score.apparatus == apparatus]
    elsewhere = [score for score in scores if same_numbers(truth, score)]
    return "wrong" if any(score.status == "verified" for score in in_its_place + elsewhere) else "missed"


def measure_reach(data: Path, names: tuple[str, ...]) -> None:
    sources = {Path(row["file"]).name: row for row in read_table(data / "SOURCES.tsv", "\t")}
    truths = defaultdict(list)
    for truth in read_table(data / "books" / "truth.csv"):
        truths[truth["file"]].append(truth)
    by_layout, by_group, statuses, quoted = defaultdict(Counter), defaultdict(Counter), Counter(), 0
    for book in sorted((data / "books").glob("*.pdf")):
        if book.name == LONG_BOOK or (names and book.name not in names):
            continue
        scores = parse(book)
        statuses.update(score.status for score in scores)
        quoted += len(scores) if "startlist" in book.name or "tiebreak" in book.name else 0
        kind = "scans" if any("OCR" in score.note for score in scores) else "text"
        for truth in truths[book.name]:
            verdict = judge(truth, scores)
            by_layout[sources[book.name]["layout"]][verdict] += 1
            by_group[f"model-labelled, {kind}" if truth["labels"] == "model-labelled" else "public"][verdict] += 1
            if verdict != "right":
                print(f"{verdict}: {book.name}", *(truth[key] for key in ("name", "apparatus", "d", "e", "total")))
    print(f"\n{'':58} rows  right  with unnamed")
    for name, counts in [*sorted(by_layout.items()), *sorted(by_group.items())]:
        right, with_unnamed = (n / counts.total() for n in (counts["right"], counts["right"] + counts["unnamed"]))
        target = f"  target {TARGETS[name]:.0%}" if name in TARGETS else ""
        print(f"{name[:57]:57} {counts.total():5} {right:6.1%} {with_unnamed:8.1%}{target}")
    print(f"\nVerified and wrong: {sum(counts['wrong'] for counts in by_group.values())} (target 0)")
    print(f"Rows from start lists and tie-break reports: {quoted} (target 0)")
    print(f"All rows: {dict(statuses)}")


def differences(truth: Truth, score: Score) -> list[str]:
    """The columns of a row of misread/expected.csv or sports/truth.csv that a score gets wrong."""
    ours = {
        **score.model_dump(),
        "name": score.athlete,
        "marks": parse_marks(score.marks),
        "elements": len(parse_elements(score.elements)),
    }

    def same(column: str, text: str) -> bool:
        if column == "marks":
            return ours[column] == parse_marks(text)
        if column in ("d", "e", "penalty", "total", "elements"):
            return abs(float(text or 0) - (ours[column] or 0)) <= TOLERANCE
        return str(ours[column] or "") == text

    # sports/truth.csv leaves out a dive's e, which no book prints, and expected.csv the bibs that are licences.
    compared = {key: text for key, text in truth.items() if key != "file" and (text or key not in ("e", "bib"))}
    return [column for column, text in compared.items() if not same(column, text)]


def judge_listed(truths: list[Truth], scores: list[Score]) -> Counter[str]:
    """How many rows are 'right', 'missed', or 'wrong' though the nearest score is verified."""
    found: Counter[str] = Counter()
    for truth in truths:
        nearest = min(scores, key=lambda score: len(differences(truth, score)), default=None)
        wrong = differences(truth, nearest) if nearest else ["all"]
        found["right" if not wrong else "wrong" if nearest and nearest.status == "verified" else "missed"] += 1
        if wrong:
            print(f"{truth['file']}, page {truth['page']}: {truth['name']} {truth['total']} differs in", *wrong)
    return found


def measure_misread(folder: Path) -> None:
    truths, found, whole = read_table(folder / "expected.csv"), Counter[str](), 0
    books = read_table(folder / "faults.tsv", "\t")
    for book in books:
        scores = [score for score in parse(folder / book["file"]) if score.status != "no_score"]
        own = judge_listed([truth for truth in truths if truth["file"] == book["file"]], scores)
        own["wrong"] += max(0, sum(score.status == "verified" for score in scores) - int(book["routines"]))
        found += own
        whole += len(scores) == int(book["routines"]) and own["right"] == own.total()
        print(f"{book['file']:36} {len(scores):3} of {book['routines']:>3}", dict(Counter(s.status for s in scores)))
    print(f"\nmisread: {whole} of {len(books)} books in full; {found['right'] / len(truths):.1%} of {len(truths)} rows")
    print(f"right (target 99%), {found['wrong']} verified and wrong (target 0)\n")


def measure_sports(folder: Path) -> None:
    truths, found, statuses, unruled = read_table(folder / "truth.csv"), Counter[str](), Counter[str](), 0
    for book in sorted(folder.glob("*/*.pdf")):
        scores = parse(book)
        found += judge_listed([truth for truth in truths if folder / truth["file"] == book], scores)
        statuses.update(score.status for score in scores if score.status != "no_score")
        unruled += len(scores) if book.parent.name not in ("diving", "skating") else 0
        print(f"{book.name:36} {dict(Counter(score.status for score in scores))}")
    print(f"\nsports: {found['right'] / len(truths):.1%} of {len(truths)} rows right (target 99%), ", end="")
    print(f"{found['wrong']} verified and wrong (target 0)")
    print(f"{statuses['verified'] / statuses.total():.2%} of {statuses.total()} dives and programmes verified", end="")
    print(f" (target 99.5%); {unruled} rows of sports without a rule (target 0)\n")


def measure_made_books(names: tuple[str, ...]) -> None:
    in_all: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        book = Path(folder, "book.pdf")
        for name in names or LAYOUTS:
            found: Counter[str] = Counter()
            for seed in MADE_SEEDS:
                answers = make_book(book, LAYOUTS[name], f"{name} {seed}")
                found.update(verdict for verdict, _ in verdicts(answers, parse(book)))
            in_all += found
            if found.keys() - {"right"}:
                print(f"{name:40} {dict(found)}")
    routines = in_all["right"] + in_all["missed"]
    print(f"\n{len(names or LAYOUTS)} layouts, {routines} routines, {in_all['right'] / routines:.1%} right")
    print(f"Other rows: {in_all['wrong']} verified and wrong (target 0), {in_all['doubted']} not verified")


def measure_speed(book: Path) -> None:
    start = time.process_time()
    statuses = Counter(score.status for score in parse(book))
    ours, megabytes = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"parse-results: {ours:.1f} CPU seconds, {megabytes:.0f} MB at most (target 600), {dict(statuses)}", flush=True
    )
    start = time.process_time()
    with pdfplumber.open(book) as pdf:
        for page in pdf.pages:
            page.extract_words()
            page.close()
    bare = time.process_time() - start
    print(f"bare extract_words: {bare:.1f} s; ratio {ours / bare:.2f} (target 1 at most)")


@click.command(help=__doc__)
@click.argument("books", nargs=-1)
@click.option("--only", type=click.Choice(["misread", "sports", "books"]))
@click.option("--made", is_flag=True)
@click.option("--speed", is_flag=True)
def main(books: tuple[str, ...], only: str | None, made: bool, speed: bool) -> None:
    if made:
        measure_made_books(books)
    elif speed:
        measure_speed(real_data() / "books" / LONG_BOOK)
    else:
        for name, measure in (("misread", measure_misread), ("sports", measure_sports)):
            if only == name or not (only or books):
                measure(real_data() / name)
        if only in (None, "books"):
            measure_reach(real_data(), books)


if __name__ == "__main__":
    main()
