"""`evaluate`: the figures of runs and of anybody's predictions, their means over seeds, comparisons and tables."""

import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from shlex import quote

import numpy as np
import pandas as pd
import torch

from aqa_pipeline.base.errors import AqaError, suggest
from aqa_pipeline.base.files import PathLike, one_or_many, write_bytes, write_json
from aqa_pipeline.base.report import Reject, Report, counted
from aqa_pipeline.base.tables import read_rows, write_rows
from aqa_pipeline.base.values import parse_number
from aqa_pipeline.models.assessment import (
    MEASURES,
    RESAMPLES,
    Figures,
    Judge,
    assess,
    describe_figures,
    intervals,
    plain,
    shown,
    shown_interval,
)
from aqa_pipeline.models.clips import Data, open_data
from aqa_pipeline.models.loop import Checkpoint, training_device
from aqa_pipeline.models.partition import SPLITS, Partition
from aqa_pipeline.models.runs import EVALUATION, RECORD, Run, check_output
from aqa_pipeline.models.scorer import CovarianceScorer
from aqa_pipeline.models.settings import CovarianceSettings

_NUMBER_COLUMNS = ("score", "d", "e", "points", "points_sigma")
_HEADINGS = dict.fromkeys(("prediction", "predicted", "pred", "predicted_score"), "score") | {
    "id": "clip_id",
    "clip": "clip_id",
}
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}


@dataclass(frozen=True)
class Entry:
    """One run, or one file of predictions, on one split."""

    name: str  # entries that are alike go by the first one's
    model: str
    likeness: str  # the same for entries that may be averaged
    identity: Figures  # run, title, seed, fold and dataset_sha256
    partition: Partition
    predictions: pd.DataFrame  # by row
    figures: Figures

    @property
    def test(self) -> tuple[str, int | None]:
        return self.identity["dataset_sha256"], self.identity["fold"]


def evaluate(
    runs: PathLike | Iterable[PathLike] = (),
    *,
    predictions: PathLike | Iterable[PathLike] = (),
    dataset: PathLike | None = None,
    split: str = "test",
    fold: int | None = None,
    device: str | None = None,
    output: PathLike | None = None,
    table: PathLike | None = None,
) -> Report:
    """Measure runs, and CSV files of any model's `predictions` (columns clip_id and score), beside the baselines.

    A run is measured on a split of its own dataset and fold, or of those given; a folder of runs stands for them all.
    Runs that differ only in seed or data get a mean and a spread, and others are compared with the first by a paired
    bootstrap. The figures go to the JSON file `output`, and to `table`, a .csv, .md or .tex file.
    """
    given, files = [Path(run) for run in one_or_many(runs)], [Path(path) for path in one_or_many(predictions)]
    folders = {folder.resolve(): folder for path in given for folder in _runs_in(path)}
    opened, processor = [Run.open(folder) for folder in folders.values()], training_device(device)
    if not opened and not files:
        raise AqaError("Name at least one run's folder, or a CSV file with --predictions.")
    if not opened and dataset is None:
        raise AqaError("Predictions need the true scores. Name the dataset.h5 with --dataset.")
    if split not in SPLITS:
        raise AqaError(f"There is no split '{split}'. {suggest(split, SPLITS)}")
    usual = given[0] / EVALUATION if given else files[0].with_suffix(f".{EVALUATION}")
    target = check_output(output, ".json", opened) if output else usual
    table_path = check_table(table, opened) if table else None
    if table_path and table_path.resolve() in [path.resolve() for path in files]:
        raise AqaError(f"{table}: this holds the predictions. Name another table.")
    counts = [counted(len(each), noun) for each, noun in ((opened, "run"), (files, "file")) if each]
    report, entries = Report(f"evaluate: {' and '.join(counts)} on the {split} split"), []
    with ExitStack() as stack:
        data = None

        def data_at(path: Path) -> Data:
            nonlocal data
            if data is None or data.file.path != path:
                stack.close()  # one dataset's features in memory at a time
                data = stack.enter_context(open_data(path))
                report.rejects += data.clips.rejects
            return data

        for run in opened:
            own_fold = run.record.fold if fold is None else fold
            entries.append(measure_run(run, data_at(run.dataset(dataset)), split, own_fold, processor, report))
        if files:
            path, own_fold = Path(dataset or opened[0].dataset(None)), entries[0].test[1] if entries else fold
            entries += _measure_files(files, data_at(path), split, own_fold, report)
    for entry in entries:
        heading = f"{entry.identity['run']}: {entry.identity['title']}"
        report.details += [heading, *describe_figures(split, entry.figures, entry.model)]
    summarise(entries, split, target, table_path, report)
    report.next_step = f"aqa-pipeline explain {quote(str(opened[0].folder))}" if opened else ""
    return report


def _runs_in(folder: Path) -> list[Path]:
    """A run, or those up to two levels below a folder. The whole model of `ablate` comes first."""
    records = [*folder.glob(RECORD)] or [*folder.glob(f"*/{RECORD}"), *folder.glob(f"*/*/{RECORD}")]
    return sorted((path.parent for path in records), key=lambda run: (run.parent.name != "full", run)) or [folder]


def measure_run(run: Run, data: Data, split: str, fold: int | None, device: torch.device, report: Report) -> Entry:
    partition, predictions = run.applied_to(data, fold, device)
    report.warnings += partition.warnings
    stored, same_data = run.predictions(), data.sha256 == run.record.dataset_sha256
    seen = set(stored["clip_id"][stored["split"].isin(["train", "val"])])
    figures = assess(predictions, partition, split, seen, RESAMPLES)
    if same_data and fold != run.record.fold:
        report.warnings.append(f"{run.folder} was not trained on fold {fold}, so it may have seen these very pairs.")
    elif partition.listed_pairs is None and (count := figures.get("clips_seen_in_training")):
        report.warnings.append(f"{run.folder} was trained on {count:,} of these test clips, which flatters it.")
    folder = run.folder.resolve()
    name = (folder.parent if re.fullmatch(r"seed-\d+", folder.name) else folder).name
    rules = sorted(set(partition.labels["rule"]) - {""})
    likeness = f"{run.record.model} {rules} {run.settings.model_dump_json(exclude={'seed'})}"
    identity = {"run": str(run.folder), "title": run.title, "seed": run.settings.seed, "fold": fold}
    return Entry(
        name, run.record.model, likeness, identity | {"dataset_sha256": data.sha256}, partition, predictions, figures
    )


def _measure_files(files: Sequence[Path], data: Data, split: str, fold: int | None, report: Report) -> list[Entry]:
    """Beside ridge and covariance, which are fitted here. Files named NAME-seed-N are one model's."""
    settings, partition = CovarianceSettings(), data.partition("either", fold)
    lent = partition.with_validation(settings)
    partition = lent if split == "val" else partition
    tables = [_read_predictions(path, data, partition, split, report) for path in files]
    baselines = pd.DataFrame({"ridge": np.nan}, range(len(data.clips)))
    if len(partition.rows("train")):
        scorer = CovarianceScorer(settings, CovarianceScorer.shape_for(data, lent.without_test_labels(), settings))
        baselines = scorer.fit(data, lent, torch.device("cpu"), Checkpoint(None)).predictions
        baselines = baselines.rename(columns={"score": "covariance", "d": "covariance_d", "e": "covariance_e"})
    seen, entries = set(data.clips.ids[partition.rows("train", "val")]), []
    report.warnings += partition.warnings
    for path, own in zip(files, tables, strict=True):
        name, predictions = re.sub(r"[-_ ]?seed[-_ ]?\d+$", "", path.stem) or path.stem, own.join(baselines)
        figures = assess(predictions, partition, split, seen, RESAMPLES)
        identity = {"run": str(path), "title": "predictions", "seed": None, "fold": fold, "dataset_sha256": data.sha256}
        entries.append(Entry(name, "predictions", str(path.parent / name), identity, partition, predictions, figures))
    return entries


def _read_predictions(path: Path, data: Data, partition: Partition, split: str, report: Report) -> pd.DataFrame:
    """By row. A clip of the split that has no score fails, since leaving clips out can flatter a model."""
    found: dict[str, dict[str, float]] = {}
    for row in read_rows(path, ("clip_id", "score"), _HEADINGS):
        if row.surplus:
            raise AqaError(f"{row.place}: there are more cells than headings. Write decimals with a point.")
        if (clip_id := row.cells["clip_id"]) in found:
            raise AqaError(f"{row.place}: the clip {clip_id} has a second row. Give each clip one score.")
        texts = {key: text for key in _NUMBER_COLUMNS if (text := row.cells.get(key, "")).lower() not in ("", "nan")}
        try:
            found[clip_id] = {key: parse_number(text) for key, text in texts.items()}
        except ValueError as error:
            raise AqaError(f"{row.place}: {error}. Mend it there.") from error
    table = pd.DataFrame(list(found.values()), data.clips.rows_of(found), dtype=float)
    if len(unknown := np.array(list(found))[table.index < 0]):
        report.warnings.append(
            f"{path}: the dataset lacks {counted(len(unknown), 'clip')} of it, such as {unknown[0]}."
        )
    table = table[(table.index >= 0) & table.reindex(columns=["score"])["score"].notna()]
    wanted = partition.rows_judged(split)
    if not len(scored := np.intersect1d(wanted, table.index)):
        raise AqaError(
            f"{path}: it scores none of the {len(wanted):,} {split} clips of {data.file.path}. Check the ids."
        )
    reason = f"{path} has no score for it, so the figures leave it out. Score every {split} clip."
    report.rejects += [
        Reject(clip_id=name, reason=reason, failed=True) for name in data.clips.ids[np.setdiff1d(wanted, scored)]
    ]
    if "points" in table:
        return table
    # Errors in points would mean nothing for a score that only ranks, or that was left as a z-score.
    totals = partition.labels.loc[scored].assign(score=table["score"]).dropna(subset="total").groupby("rule")
    low, high = totals["total"].min(), totals["total"].max()
    if totals["score"].median().between(2 * low - high, 2 * high - low).all():
        return table.assign(points=table["score"])
    report.warnings.append(f"{path}: its scores are far from the true totals, so only their order is measured.")
    return table.assign(points=np.nan)


def summarise(entries: Sequence[Entry], split: str, target: Path, table: Path | None, report: Report) -> None:
    """Average the entries that are alike, compare the rest with the first, and write the figures."""
    alike: dict[str, list[Entry]] = {}
    for entry in entries:
        alike.setdefault(entry.likeness, []).append(entry)
    groups = list(alike.values())
    names = [group[0].name for group in groups]
    names = [
        group[0].identity["run"] if names.count(name) > 1 else name for name, group in zip(names, groups, strict=True)
    ]
    means = [_means(name, group) for name, group in zip(names, groups, strict=True)]
    for mean in (mean for mean in means if len(mean["runs"]) > 1 or not report.details or len(entries) > len(groups)):
        report.details += _describe_means(mean)
    comparisons = []
    for name, group in zip(names[1:], groups[1:], strict=True):
        if leads := _paired_bootstrap(group, groups[0], split):
            comparisons.append({"of": name, "over": names[0], "leads": leads})
            report.details.append(f"{name} minus {names[0]}, on the same resamples of the clips:")
            report.details += [
                f"  {MEASURES[key]} {shown(key, lead['lead'])}{shown_interval(key, lead['interval'])}"
                + ("" if lead["p"] is None else f", p = {lead['p']:.3f}")
                for key, lead in leads.items()
            ]
        else:
            report.warnings.append(f"{name} and {names[0]} were measured on different clips, so they are not compared.")
    results = [{"model": entry.model, **entry.identity, split: entry.figures} for entry in entries]
    over_runs = [mean for mean in means if len(mean["runs"]) > 1]
    write_json(target, {"split": split, "runs": results, "over_runs": over_runs, "comparisons": comparisons})
    report.outputs.append(target)
    if table:
        _write_table(table, _table_rows(means, groups), comparisons)
        report.outputs.append(table)


def _means(name: str, group: Sequence[Entry]) -> Figures:
    """The mean and standard deviation of each measure, for the model and for each baseline."""
    summary: Figures = {
        "name": name,
        "title": group[0].identity["title"],
        "runs": [each.identity["run"] for each in group],
    }
    for entrant in (
        "model",
        "ridge",
        *["covariance"] * ("covariance" in group[0].figures and group[0].model == "predictions"),
    ):
        values = pd.DataFrame([each.figures[entrant] for each in group]).reindex(columns=list(MEASURES)).astype(float)
        summary[entrant] = plain(
            {key: {"mean": own.mean(skipna=False), "sd": own.std(skipna=False)} for key, own in values.items()}
        )
    return summary


def _spread(measure: str, figure: Figures, sign: str = "+/-") -> str:
    if figure["mean"] is None:
        return ""
    return shown(measure, figure["mean"]) + ("" if figure["sd"] is None else f" {sign} {shown(measure, figure['sd'])}")


def _describe_means(summary: Figures) -> list[str]:
    count = counted(len(summary["runs"]), "run")
    return [f"{summary['name']}: {summary['title']}, mean and standard deviation of {count}"] + [
        f"  {name} {_spread(key, summary['model'][key])}; ridge {_spread(key, summary['ridge'][key]) or 'undefined'}"
        for key, name in MEASURES.items()
        if summary["model"][key]["mean"] is not None
    ]


def _paired_bootstrap(first: Sequence[Entry], second: Sequence[Entry], split: str) -> Figures:
    """The lead of one group's mean over another's in each measure; nothing unless both met the same tests."""
    tests = {entry.test for entry in first}
    if tests != {entry.test for entry in second}:
        return {}
    leads, samples = [], []
    for test in tests:
        sides = [[entry for entry in group if entry.test == test] for group in (first, second)]
        judges = [Judge(entry.partition, split, entry.predictions.index.to_numpy()) for side in sides for entry in side]
        judge = judges[0]
        if not all(
            np.array_equal(judge.rows, each.rows) and np.array_equal(judge.pairs, each.pairs) for each in judges
        ):
            return {}
        columns = [[judge.entrants(entry.predictions)["model"] for entry in side] for side in sides]
        observed = [np.mean([[judge.figures(own)[key] for key in MEASURES] for own in side], 0) for side in columns]
        drawn = [np.mean([judge.resampled(own, RESAMPLES)[list(MEASURES)] for own in side], 0) for side in columns]
        leads.append(observed[0] - observed[1])
        samples.append(drawn[0] - drawn[1])
    lead, differences = np.mean(leads, 0), pd.DataFrame(np.mean(samples, 0), columns=list(MEASURES))
    bounds, smaller_side = intervals(differences), np.minimum((differences <= 0).sum(), (differences >= 0).sum())
    p_values = (2 * (smaller_side + 1) / (differences.count() + 1)).clip(upper=1)
    return {
        key: plain({"lead": value, "interval": bounds[key], "p": None if bounds[key] is None else p_values[key]})
        for key, value in zip(MEASURES, lead, strict=True)
        if np.isfinite(value)
    }


def check_table(table: PathLike, runs: list[Run]) -> Path:
    if (suffix := Path(table).suffix.lower()) not in (".csv", ".md", ".tex"):
        raise AqaError(f"{table}: a table's name must end in .csv, .md or .tex.")
    return check_output(table, suffix, runs)


def _table_rows(means: Sequence[Figures], groups: Sequence[Sequence[Entry]]) -> list[Figures]:
    """A row for each group, and then the baselines of each test."""
    rows, baselines = [], dict[tuple[str, frozenset], Figures]()
    for mean, group in zip(means, groups, strict=True):
        rows.append({"name": mean["name"], "model": mean["title"], "runs": len(group), **mean["model"]})
        tests = frozenset(entry.test for entry in group)
        for name in mean.keys() & {"ridge", "covariance"} - {each[0].model for each in groups}:
            # A baseline has no seed: it varies only with the test.
            once = list({entry.test: entry for entry in group}.values())
            row = {"name": f"baseline of {mean['name']}", "model": name, "runs": len(once), **_means("", once)[name]}
            baselines.setdefault((name, tests), row)
    if len({tests for _, tests in baselines}) == 1:
        baselines = {key: row | {"name": "baseline"} for key, row in baselines.items()}
    return rows + sorted(baselines.values(), key=lambda row: row["model"])


def _write_table(path: Path, rows: Sequence[Figures], comparisons: Sequence[Figures]) -> None:
    """Each measure, and the lead over the first row in the main one."""
    keys = [key for key in MEASURES if any(row[key]["mean"] is not None for row in rows)]
    leads = {each["of"]: each["leads"] for each in comparisons}
    main = "srcc" if "srcc" in keys else "pair_accuracy"
    if path.suffix.lower() == ".csv":
        records = []
        for row in rows:
            record = {key: row[key] for key in ("name", "model", "runs")}
            record |= {
                f"{key}{suffix}": row[key][part] for key in keys for suffix, part in (("", "mean"), ("_sd", "sd"))
            }
            if leads:
                lead = leads.get(row["name"], {}).get(main, {})
                values = [lead.get("lead"), *(lead.get("interval") or [None, None]), lead.get("p")]
                record |= dict(zip([f"{main}_lead{end}" for end in ("", "_low", "_high", "_p")], values, strict=True))
            records.append(record)
        write_rows(path, list(records[0]), records)
        return
    grid = [["Name", "Model", "Runs", *(MEASURES[key] for key in keys), *[f"lead in {MEASURES[main]}"] * bool(leads)]]
    for row in rows:
        lead = leads.get(row["name"], {}).get(main, {})
        last = shown(main, lead["lead"]) + shown_interval(main, lead["interval"]) if lead else ""
        cells = [_spread(key, row[key], "±") for key in keys]
        grid.append([row["name"], row["model"], str(row["runs"]), *cells, *[last] * bool(leads)])
    write_bytes(path, ("\n".join((_markdown if path.suffix.lower() == ".md" else _latex)(grid)) + "\n").encode())


def _markdown(grid: list[list[str]]) -> list[str]:
    lines = ["| " + " | ".join(re.sub(r"([\\|*_`<\[])", r"\\\1", cell) for cell in row) + " |" for row in grid]
    return [lines[0], "|---|---|" + "--:|" * (len(grid[0]) - 2), *lines[1:]]


def _latex(grid: list[list[str]]) -> list[str]:
    def escaped(cell: str) -> str:
        return re.sub(r"[\\~^±&%$#_{}]", lambda found: _LATEX.get(found[0], f"\\{found[0]}"), cell)

    head, *body = (" & ".join(map(escaped, row)) + r" \\" for row in grid)
    return [
        rf"\begin{{tabular}}{{ll{'r' * (len(grid[0]) - 2)}}}",
        r"\hline",
        head,
        r"\hline",
        *body,
        r"\hline",
        r"\end{tabular}",
    ]
