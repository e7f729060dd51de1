"""A small meet, and readings written out as if OCR had made them."""

from functools import partial

from aqa_pipeline.annotation.matching.matcher import match_clips
from aqa_pipeline.annotation.ocr.readings import Line, Reading, Sighting, windows_of
from aqa_pipeline.annotation.settings import AlignSettings
from aqa_pipeline.base.records import Clip, Score

FINAL = "apparatus_final"


def score(score_id, bib, athlete, d, e, apparatus="BB", stage=FINAL, **more):
    total = round(d + e, 3)
    return Score(
        score_id=score_id, bib=bib, athlete=athlete, d=d, e=e, total=total, apparatus=apparatus, stage=stage, **more
    )


BOOK = [
    score("ana", "412", "ABREU Ana", 5.5, 8.233, country="BRA"),
    score("ana-q", "412", "ABREU Ana", 5.4, 8.066, stage="qualification", country="BRA"),
    score("ana-v1", "412", "ABREU Ana", 6.0, 9.166, "VT", attempt=1, country="BRA"),
    score("ana-v2", "412", "ABREU Ana", 5.6, 9.033, "VT", attempt=2, country="BRA"),
    score("mei", "355", "TANAKA Mei", 6.1, 8.366, country="JPN"),
    score("mei-q", "355", "TANAKA Mei", 6.1, 7.933, stage="qualification", country="JPN"),
    score("lea", "68", "SCHÄFER Lea", 5.2, 7.766, country="GER"),
    score("eva", "89", "SCHÄFER Eva", 5.0, 7.533, country="GER"),
    score("ida", "106", "LINDQVIST Ida", 4.9, 7.133, country="SWE"),
]


def caption(first, last, *rows, top=0.7):
    """Each row is a string; '|' parts it into separate lines of text."""
    return [
        Line(
            text, 0.98, first, last, 0.2 + 0.4 * column, top + 0.06 * row, 0.55 + 0.4 * column, top + 0.06 * row + 0.05
        )
        for row, cells in enumerate(rows)
        for column, text in enumerate(cells.split("|"))
    ]


def bib(number, frames=6, speed=0.02, camera=0.0, y=0.5):
    numbers = [number] * frames if isinstance(number, str) else number
    return tuple(Sighting(n, 0.95, i / 12.5, 0.5 + speed * i, y, 0.05, camera * i) for i, n in enumerate(numbers))


def clip(start, *tracks, apparatus="BB", stage=FINAL, video="a.mp4", seconds=10, **typed):
    """A clip, with the bibs seen in it."""
    place = {"competition": "meet", "video_id": video, "video": video, "video_sha256": ""}
    return Clip(
        clip_id=f"{video}@{start}", start=start, end=start + seconds, apparatus=apparatus, stage=stage, **place, **typed
    ), tracks


vault = partial(clip, apparatus="VT")


def matches_of(*shown, book=BOOK, looks=None, start_lists=()):
    """`shown` are clips and captions, and `looks` the clips' appearances by their starts."""
    clips = [item for item in shown if isinstance(item, tuple)]
    lines = [line for item in shown if isinstance(item, list) for line in item]
    windows, readings = {}, {}
    for video in {one.video for one, _ in clips}:
        windows |= windows_of([one for one, _ in clips if one.video == video], AlignSettings())
    for one, tracks in clips:
        window = windows[one.clip_id]
        seen = [line for line in lines if line.last >= window.opens and line.first <= window.closes]
        readings[one.clip_id] = Reading(lines=seen, tracks=tracks)
    appearances = {f"a.mp4@{start}": look for start, look in (looks or {}).items()}
    return match_clips([one for one, _ in clips], book, windows, readings, appearances, start_lists)


def match_with_warnings(*shown, **options):
    """The clips' rows in the order given."""
    matches = matches_of(*shown, **options)
    by_id = {proposal.row.clip_id: proposal.row for proposal in matches.proposals}
    return [by_id[item[0].clip_id] for item in shown if isinstance(item, tuple)], matches.warnings


def match(*shown, **options):
    return match_with_warnings(*shown, **options)[0]


def outcome(*shown, **options):
    """Each clip's score id, or else its status."""
    return [row.score_id or row.status for row in match(*shown, **options)]
