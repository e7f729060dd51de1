"""`predict`: a run's scores for new videos, or for features that are already extracted."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from shlex import quote

import pandas as pd

from aqa_pipeline.base.apparatus import apparatus_code
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import PathLike, one_or_many
from aqa_pipeline.base.report import Reject, Report, counted
from aqa_pipeline.dataset.hdf5 import EXTERNAL_RECIPE, ClipFeatures, Contents, FeatureFile
from aqa_pipeline.models.assessment import describe_prediction
from aqa_pipeline.models.clips import Clips
from aqa_pipeline.models.loop import training_device
from aqa_pipeline.models.partition import Event, rule_named
from aqa_pipeline.models.runs import Run, check_output, scorer_class, write_predictions

_MOST_PRINTED = 50


def predict(
    run: PathLike,
    inputs: PathLike | Iterable[PathLike],
    *,
    apparatus: str | None = None,
    rule: str | None = None,
    output: PathLike | None = None,
    weights: PathLike | None = None,
    device: str | None = None,
) -> Report:
    """Score videos, each one routine, or the clips of one features.h5. `output` is a CSV file for the scores.

    `rule` is needed only where the run knows the apparatus under several scoring rules.
    """
    opened, processor = Run.open(run), training_device(device)
    paths = [Path(path) for path in one_or_many(inputs)]
    target = check_output(output, ".csv", [opened]) if output else None
    scorer = opened.scorer()
    with ExitStack() as stack:
        if any(path.suffix.lower() in {".h5", ".hdf5"} for path in paths):
            if len(paths) > 1:
                raise AqaError("Give one features.h5, or videos; not several files of features, nor both kinds.")
            clips = _stored_clips(opened, stack.enter_context(FeatureFile(paths[0])), apparatus, rule)
        else:
            clips = video_clips(opened, paths, apparatus, rule, weights, device)[0]
        predictions = scorer.predict(clips, scorer.scorable(clips), processor)
    report = Report(
        f"predict: {opened.title} scored {counted(len(predictions), 'clip')}",
        details=[
            f"{clips.ids[row]}: {describe_prediction(predictions.loc[row], clips.table['rule'][row])}"
            for row in predictions.index[:_MOST_PRINTED]
        ],
        warnings=clips.warnings + scorer.warnings_about(clips),
        rejects=clips.rejects,
    )
    if len(predictions) > _MOST_PRINTED:
        report.details.append(f"and {len(predictions) - _MOST_PRINTED:,} more{'' if target else '; -o CSV keeps all'}")
    if opened.record.recipe == EXTERNAL_RECIPE:
        report.warnings.append("Imported features record no recipe, so nothing shows that these were made alike.")
    if target:
        write_predictions(target, clips, "", predictions)
        report.outputs.append(target)
    report.next_step = f"aqa-pipeline explain {quote(str(run))} VIDEO shows what a score rests on"
    return report


def video_clips(
    run: Run,
    videos: Sequence[Path],
    apparatus: str | None,
    rule: str | None,
    weights: PathLike | None,
    device: str | None,
) -> tuple[Clips, Mapping[str, ClipFeatures]]:
    """The videos through the run's recipe; each is a clip named by its file's stem."""
    if run.record.recipe == EXTERNAL_RECIPE:
        raise AqaError(
            f"{run.folder}: it was trained on imported features, so it has no recipe for videos. Make their features "
            "as those were made, `import` them, and give that file."
        )
    event = _event(run, apparatus, rule)
    # Only videos need the decoders and backbones, which are slow to import.
    from aqa_pipeline.pipeline.extraction import features_with_recipe

    results = list(features_with_recipe(videos, run.record.recipe, weights=weights, device=device))
    found = {result.clip_id: result for result in results if isinstance(result, ClipFeatures)}
    labels = pd.DataFrame({"clip_id": list(found), **event._asdict()})
    clips = Clips(labels, lambda clip_id: found[clip_id].features, run.record.feature_width)
    clips.rejects += [result.model_copy(update={"failed": True}) for result in results if isinstance(result, Reject)]
    return clips, found


def _stored_clips(run: Run, file: FeatureFile, apparatus: str | None, rule: str | None) -> Clips:
    """A dataset says itself what apparatus and rule each clip is of."""
    run.check_recipe(file)
    if file.has_labels:
        labels = Contents.read(file.path).labels[["clip_id", "apparatus", "rule"]]
    else:
        labels = pd.DataFrame({"clip_id": file.clip_ids(), "apparatus": "", "rule": ""}, dtype=object)
    if apparatus or rule or (labels["apparatus"] == "").all():
        for column, value in _event(run, apparatus, rule)._asdict().items():
            if value or column == "apparatus":
                labels = labels[labels[column].isin([value, ""]) | (value == "")].assign(**{column: value})
    clips = Clips(labels, file.features)
    run.check_features(file, clips)
    return clips


def _event(run: Run, apparatus: str | None, rule: str | None) -> Event:
    """The one of the run's events that the user means."""
    events = run.record.shape.events
    known = sorted({event.apparatus for event in events})
    code = known[0] if known == [""] or (not apparatus and len(known) == 1) else apparatus_code(apparatus or "")
    if code not in known:
        if not apparatus and not scorer_class(run.record.model).needs_event and run.scorer().readout is None:
            return Event("", "")
        cause = f"it was not trained on '{apparatus}'" if apparatus else "it scores each apparatus in its own way"
        raise AqaError(f"{run.folder}: {cause}. Give --apparatus one of: {', '.join(filter(None, known))}.")
    rules = [event.rule for event in events if event.apparatus == code]
    fitting = [name for name in rules if not rule or name in ("", rule_named(rule).name)]
    if len(fitting) != 1:
        cause = f"it was not trained on the rule '{rule}'" if rule else "it knows this apparatus under several rules"
        raise AqaError(f"{run.folder}: {cause}. Give --rule one of: {', '.join(filter(None, rules))}.")
    return Event(code, fitting[0])
