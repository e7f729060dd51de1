"""What OCR might make of a generated broadcast, with no pictures. The rates of its errors are assumed."""

from random import Random

from aqa_pipeline.annotation.bibs.votes import upside_down
from aqa_pipeline.annotation.matching.search import caption_evidence
from aqa_pipeline.annotation.ocr.readings import Appearance, Line, Reading, Sighting, Track, Window
from benchmarks.meets.script import Caption, Script, Shot

_TOPS = {"upper": 0.05, "middle": 0.3, "lower": 0.75}
_LOOK_ALIKES = dict(zip("IOSBnecrhu3685", "l058meonbv8536", strict=True))
_FOUND_AGAIN = {"listed twice": 1, "same camera": 0.8, "mirrored and slowed": 0.6}


def lines_of(rng: Random, caption: Caption) -> list[Line]:
    """One line in 30 is lost, one in 20 has a wrong character, and one in 12 loses its spaces."""
    lines = []
    for row, cells in enumerate(caption.rows):
        top = _TOPS[caption.place] + 0.06 * row
        for column, text in enumerate(cell for cell in cells if cell):
            if rng.random() < 1 / 20 and (places := [at for at, letter in enumerate(text) if letter in _LOOK_ALIKES]):
                at = rng.choice(places)
                text = text[:at] + _LOOK_ALIKES[text[at]] + text[at + 1 :]
            text = text.replace(" ", "") if rng.random() < 1 / 12 else text
            box = (0.1 + 0.4 * column, top, 0.45 + 0.4 * column, top + 0.05)
            lines += [Line(text, 0.97, caption.first + 0.2, caption.last - 0.2, *box)] * (rng.random() > 1 / 30)
    return lines


def reading_of(rng: Random, script: Script, shot: Shot, window: Window, lines: list[Line]) -> Reading:
    seen = [
        line._replace(first=first, last=last)
        for line in lines
        if (last := min(line.last, window.closes)) - (first := max(line.first, window.opens)) >= 0.5
    ]
    tracks = [_track(rng, shot.athlete.bib, shot) for _ in range(shot.bib_shown * rng.choice([1, 1, 2]))]
    tracks += [_track(rng, shot.board, shot, speed=0)] * bool(shot.board)
    tracks += [_track(rng, rng.choice(script.bibs), shot, y=0.95)] * (rng.random() < 0.05)  # in a ticker
    tracks += [_track(rng, "2016", shot)] * (rng.random() < 0.05)  # in a logo
    return Reading(lines=seen, tracks=tracks if caption_evidence(seen, window) < 2 else [])


def _track(rng: Random, number: str, shot: Shot, speed: float = 0.02, y: float = 0.5) -> Track:
    """Read in two to eight frames. In one of ten a digit is hidden, and in one of 25 a digit is wrong."""
    sightings = []
    for frame in range(rng.randint(2, 8)):
        luck, read = rng.random(), number or "0"
        read = read[1:] or read if luck < 0.1 else read[:-1] + rng.choice("0123456789") if luck < 0.14 else read
        for text in {read, upside_down(read) or read}:
            seconds = shot.start + 1 + frame / 12.5
            sightings.append(Sighting(text, rng.uniform(0.93, 1), seconds, 0.5 + speed * frame, y, 0.05))
    return tuple(sightings)


def appearance_of(rng: Random, shot: Shot, ids: dict[Shot, str]) -> Appearance:
    """A replay from another camera looks like any routine, and one routine in 100 looks like an earlier one."""
    earlier = [other for other in ids if other.start < shot.start]
    repeats = rng.choice(earlier) if earlier and rng.random() < 0.01 else None
    repeats = shot.replay_of if rng.random() < _FOUND_AGAIN.get(shot.manner, 0) else repeats
    is_slowed = shot.manner == "mirrored and slowed" and rng.random() < 0.5
    return Appearance(is_slowed, rng.random() < (0.8 if shot.is_wiped else 0.03), ids.get(repeats, ""))
