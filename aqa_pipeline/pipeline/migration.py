"""Bringing a project of format version 1 to version 2. Each step may be run again after a kill."""

import logging
import shutil

from aqa_pipeline.annotation.books.ids import ScoreIds, Sighting
from aqa_pipeline.base.files import file_lock, file_name_for, read_json, write_json
from aqa_pipeline.dataset.splits import add_footage
from aqa_pipeline.pipeline.manifest import describe_changes, set_settings, set_video_keys
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.stages.extract import checkpoints_file
from aqa_pipeline.pipeline.stages.review import migrate_review

_OLD_CACHES = ("digests.json", "video_lengths.json", "review_progress.json")

_log = logging.getLogger(__name__)


def migrate(project: Project) -> None:
    """Version 1 kept state in derived files, so this must come before any stage writes them again."""
    with file_lock(project.cache / "migration.lock"):
        _move_options(project)
        _name_clip_lists(project)
        _keep_score_ids(project)
        if project.clips_csv.is_file():
            add_footage(project.output / "splits.csv", project.clips())
        migrate_review(project)
        for name in _OLD_CACHES:
            (project.cache / name).unlink(missing_ok=True)
        for folder in ("books", "stages"):
            for path in (project.cache / folder).glob("*.json"):
                path.unlink()
        project.create_output()


def _move_options(project: Project) -> None:
    """An option was in force until its key in the manifest was edited."""
    folder = project.output / "options"
    for section in ("extract", "align", "build"):
        if not (file := folder / f"{section}.json").is_file():
            continue
        last, settings = read_json(file), getattr(project.manifest, section)
        now = settings.model_dump(mode="json", exclude_unset=True)
        options = {key: value for key, value in last["options"].items() if now.get(key) == last["manifest"].get(key)}
        if hashes := options.pop("weights_sha256", None):
            write_json(checkpoints_file(project), hashes)
        if "backbone" not in options:  # it was edited in the manifest, and the weights were the old one's
            options.pop("weights", None)
        elif "weights" not in options and now.get("backbone", options["backbone"]) != options["backbone"]:
            options["weights"] = ""  # the manifest's are another backbone's
        if changes := project.with_options(section, **options).options.get(section):
            set_settings(project.manifest_path, section, changes)
            _log.warning(describe_changes(project.manifest_path, section, changes))
        file.unlink()
    shutil.rmtree(folder, ignore_errors=True)


def _name_clip_lists(project: Project) -> None:
    """The timeline's lists were found by their video's id."""
    for video in project.manifest.videos:
        path = project.output / "clip_lists" / f"{file_name_for(video.video_id)}.csv"
        if not video.clips and path.is_file():
            set_video_keys(project.manifest_path, video, {"clips": project.as_in_manifest(path)})


def _keep_score_ids(project: Project) -> None:
    if project.scores_csv.is_file() and not project.score_ids_csv.is_file():
        ScoreIds(
            Sighting(
                **vars(score), drawn_id=score.score_id, book_sha256=project.digest(project.path(score.source)) or ""
            )
            for score in project.scores()
        ).write(project.score_ids_csv)
