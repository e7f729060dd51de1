"""The pieces of a generated broadcast: real footage, photos, graphics, and the transitions between them.

A picture function takes seconds from its scene's start and returns an RGB frame.
"""

from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from aqa_pipeline.base.files import atomic_path
from aqa_pipeline.extractors.video.reader import open_video

_GIVEN = ["Marta", "Elena", "Yuki", "Sofia", "Ingrid", "Noor", "Chiara", "Paula", "Hana", "Beatriz"]
_FAMILY = ["Varga", "Okafor", "Lindqvist", "Moretti", "Tanabe", "Dubois", "Kowal", "Ferreira", "Novak", "Brandt"]


def invent_names(rng, count):
    pairs = rng.choice(len(_GIVEN) * len(_FAMILY), count, replace=False)
    return [(_GIVEN[pair // len(_FAMILY)], _FAMILY[pair % len(_FAMILY)]) for pair in pairs]


def write_video(path, frames, fps, crf, preset):
    options = {"preset": preset, "crf": str(crf), "g": str(round(4 * fps)), "threads": "1"}
    with atomic_path(path) as scratch, av.open(scratch, "w") as file:
        stream = file.add_stream("libx264", Fraction(fps).limit_denominator(1001), options=options)
        for number, pixels in enumerate(frames):
            if not number:
                stream.height, stream.width = pixels.shape[:2]
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")))
        file.mux(stream.encode())


class Footage:
    def __init__(self, path):
        with open_video(path) as video:
            size = (480, 270) if video.width > 480 else None
            self.frames = [frame.pixels for frame in video.frames(0, video.duration_seconds, size)]
            self.fps, self.seconds = video.fps, len(self.frames) / video.fps
            self.colour = np.mean([frame.mean(axis=(0, 1)) for frame in self.frames[::5]], axis=0)

    def at(self, seconds, blend=False):
        """Past its end the footage runs backwards, then forwards again."""
        last = len(self.frames) - 1
        position = last - abs(seconds * self.fps % (2 * last) - last)
        index = min(int(position + 1e-6), last)
        if not blend or index == last:
            return self.frames[index]
        return _mix(self.frames[index], self.frames[index + 1], position - index)


load_footage = cache(Footage)


def view(pixels, size, zoom=1.0, across=0.5, down=0.5, mirrored=False):
    """What a camera sees that is zoomed in on a part of the picture."""
    height, width = pixels.shape[:2]
    left, top = across * width * (1 - 1 / zoom), down * height * (1 - 1 / zoom)
    step_x, step_y = width / zoom / size[0], height / zoom / size[1]
    matrix = [[-step_x, 0, left + width / zoom - 1] if mirrored else [step_x, 0, left], [0, step_y, top]]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pixels, np.array(matrix), size, flags=flags, borderMode=cv2.BORDER_REFLECT)


def roaming_over(pixels, size, seconds, rng):
    """A photo under a camera that pans, zooms and perhaps shakes, with sensor noise."""
    pixels = cv2.resize(pixels, (size[0] * 3 // 2, size[1] * 3 // 2), interpolation=cv2.INTER_AREA)
    first, last = (np.array([rng.uniform(1.1, 1.8), *rng.uniform(0.1, 0.9, 2)]) for _ in range(2))
    shake, phases = rng.choice([0, 0.02, 0.05]), rng.uniform(0, 6, 3)
    noise = rng.integers(0, rng.choice([1, 5, 9]), (3, size[1], size[0], 3), np.uint8)

    def picture(t):
        camera = first + (last - first) * t / seconds + shake * np.sin(t * np.array([0.7, 5.1, 7.3]) + phases)
        return cv2.add(view(pixels, size, *camera), noise[int(t * 60) % 3])

    return picture


def standings(size, seconds, rng, backdrop=None):
    """A table that stands, scrolls or builds up row by row, on a colour or over a dimmed picture."""
    width, height = size
    colour = tuple(rng.integers(0, 110, 3).tolist())
    table = Image.new("RGBA", (width, 2 * height))
    draw, font = ImageDraw.Draw(table), ImageFont.load_default(height // 18)
    draw.text((width / 8, height / 20), "STANDINGS", font=font, fill="yellow")
    for rank, (given, family) in enumerate(invent_names(rng, 16), 1):
        top = height * (0.06 + rank / 9)
        draw.rectangle((width / 9, top, width * 8 / 9, top + height / 11), fill=(*(c + 50 for c in colour), 255))
        draw.text((width / 8, top + 2), f"{rank}  {family.upper()} {given}   {15.2 - rank * 0.133:.3f}", font=font)
    layer, manner = np.asarray(table), rng.choice(["stands", "scrolls", "builds"])
    plain = np.full((height, width, 3), colour, np.uint8)

    def picture(t):
        top = int(t / seconds * height * 0.8) if manner == "scrolls" else 0
        rows = min(height, int((2 + t * 4) // 1 * height / 9)) if manner == "builds" else height
        return overlaid(plain if backdrop is None else backdrop(t) // 2, layer[top : top + rows], 0)

    return picture


def caption_layer(size, text, colour):
    width, height = size
    layer = Image.new("RGBA", (width, height // 10))
    draw, font = ImageDraw.Draw(layer), ImageFont.load_default(height // 17)
    draw.rectangle((width / 12, 0, width / 12 + draw.textlength(text, font) + width / 16, height), fill=(*colour, 255))
    draw.text((width / 9, height / 70), text, font=font, fill="white" if sum(colour) < 380 else "black")
    return np.asarray(layer)


def overlaid(pixels, layer, top):
    result = pixels.copy()
    opaque = (layer[..., 3] > 127).view(np.uint8)
    cv2.copyTo(cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB), opaque, result[top : top + len(layer)])
    return result


def _mix(a, b, share):
    return cv2.addWeighted(a, 1 - share, b, share, 0)


def _fade_through(level):
    def fade(a, b, share):
        return _mix(np.full_like(a, level), a if share < 0.5 else b, abs(1 - 2 * share))

    return fade


def _wipe(a, b, share):
    edge = int(share * a.shape[1])
    return np.hstack([b[:, :edge], a[:, edge:]])


def _wipe_down(a, b, share):
    edge = int(share * len(a))
    return np.vstack([b[:edge], a[edge:]])


def _push(a, b, share):
    edge = int(share * a.shape[1])
    return np.hstack([a[:, edge:], b[:, :edge]])


def _push_up(a, b, share):
    edge = int(share * len(a))
    return np.vstack([a[edge:], b[:edge]])


def _iris(a, b, share):
    height, width = a.shape[:2]
    inside = cv2.circle(np.zeros((height, width), np.uint8), (width // 2, height // 2), int(share * width * 0.6), 1, -1)
    return np.where(inside[..., None], b, a)


def _logo(a, b, share):
    """A wide band with a ring on it sweeps across, and hides the change."""
    height, width = a.shape[:2]
    result, middle = _wipe(a, b, np.clip(1.7 * share - 0.35, 0, 1)), int((1.7 * share - 0.35) * width)
    cv2.rectangle(result, (middle - width // 3, 0), (middle + width // 3, height), (240, 170, 20), -1)
    return cv2.circle(result, (middle, height // 2), height // 4, (255, 255, 255), height // 20)


TRANSITIONS = {
    "dissolve": _mix,
    "fade to black": _fade_through(0),
    "fade to white": _fade_through(255),
    "wipe": _wipe,
    "wipe down": _wipe_down,
    "push": _push,
    "push up": _push_up,
    "iris": _iris,
    "logo": _logo,
}
