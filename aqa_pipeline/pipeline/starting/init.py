"""init: a commented manifest for the files found in a folder."""

import json
import re
from pathlib import Path

from jinja2 import Environment, PackageLoader

from aqa_pipeline.base.apparatus import FINEGYM_EVENTS
from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.files import PathLike, write_bytes
from aqa_pipeline.base.report import Report, counted
from aqa_pipeline.pipeline.manifest import MANIFEST_NAME
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.starting.folder import survey
from aqa_pipeline.pipeline.starting.grouping import group_by_folder, group_by_youtube_id


def init(folder: PathLike, *, finegym: PathLike | None = None) -> Report:
    """Write `data_manifest.yaml` in a folder. With FineGym's JSON, files are paired by YouTube id."""
    folder = Path(folder)
    path = folder / MANIFEST_NAME
    if path.exists():
        raise AqaError(f"{path} is there already, and is left as it is. Edit it, or move it away first.")
    name = folder.resolve().name or "project"
    contents = survey(folder)
    draft = group_by_youtube_id(folder, contents, Path(finegym)) if finegym else group_by_folder(name, contents)
    videos = [video for competition in draft.competitions for video in competition.videos]
    books = {book for competition in draft.competitions for book in competition.results}
    apparatus = dict.fromkeys([*FINEGYM_EVENTS.values(), *(video.apparatus for video in videos if video.apparatus)])

    templates = Environment(loader=PackageLoader(__package__, ""), trim_blocks=True, lstrip_blocks=True)
    templates.filters["text"] = _yaml_text
    text = templates.get_template("manifest.yaml.jinja").render(
        name=name, apparatus=apparatus, contents=contents, draft=draft
    )
    write_bytes(path, text.encode())
    return Report(
        f"init: {counted(len(videos), 'video')} and {counted(len(books), 'book')} in "
        f"{counted(len(draft.competitions), 'competition')}"
        + (f"; {len(draft.unpaired)} unpaired, listed at the manifest's end" if draft.unpaired else ""),
        outputs=[path],
        warnings=draft.unpaired,
        next_step=f"check the manifest, name each video's stage, then: {Project.open(path).command('run')}",
    )


def _yaml_text(value: str | Path) -> str:
    """Quoted, unless every YAML reader would take it for this text."""
    text = value.as_posix() if isinstance(value, Path) else value
    plain = re.fullmatch(r"[^\W\d][\w./-]{5,}", text)
    return text if plain else json.dumps(text, ensure_ascii=False)
