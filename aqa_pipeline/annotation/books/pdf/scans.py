"""The words of a page that is only a picture, read by OCR."""

import math
import re
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import pypdfium2 as pdfium

from aqa_pipeline.annotation.books.pdf.words import Word, mark_rules, overlap, pieces
from aqa_pipeline.annotation.ocr.engines import bounds, cut_out, load_ocr, outline_of

_LONGER_SIDE_PIXELS = 2000
_FEWEST_LETTERS = 100
_FEWEST_TEXTS = 12  # a cover or a photograph has fewer, a table more
_TEXT_HEIGHT = 0.72  # of an outline's height; the rest is margin
_LOST_SPACE = re.compile(r"(?<=[A-Z]{2})(?=[A-Z][a-z]{2})|(?<=[a-z]{2})(?=[A-Z]{3})|(?<=[a-z]{4})(?=[A-Z][a-z]{2})")
_ALMOST_A_NUMBER = re.compile(r"-?[\dOolI]{1,2}[.,:][\dOolI]{3}")
_DIGITS = str.maketrans("OolI:", "0011.")


def scanned_words(page: pdfium.PdfPage, known: Sequence[Word] = ()) -> list[Word]:
    """`known` are the words of its text layer, if any."""
    scale = _LONGER_SIDE_PIXELS / max(page.get_size())
    image = np.asarray(page.render(scale=scale).to_pil().convert("RGB"))
    if _count_letters(image) - sum(len(word.text) for word in known) < _FEWEST_LETTERS:
        return []  # OCR would take seconds and half a gigabyte to find a cover empty
    engine = load_ocr()
    outlines = engine.detect(image)
    if len(outlines) < _FEWEST_TEXTS:
        return []
    # A page may lie on its side, or upside down: begin each outline at the corner that reads best.
    samples = sorted(outlines, key=lambda outline: -np.ptp(outline, axis=0).max())[2:8]

    def legibility(turns: int) -> float:
        texts = engine.recognise([cut_out(image, np.roll(outline, turns, axis=0)) for outline in samples])
        return sum(len(text.text) * text.confidence**4 for text in texts)

    lying = np.median([np.subtract(*np.ptp(outline, axis=0)) for outline in outlines]) < 0
    turns = max((1, 3) if lying else (0, 2), key=legibility)
    outlines = [np.roll(outline, turns, axis=0) for outline in outlines]
    texts = engine.recognise([cut_out(image, outline) for outline in outlines])
    return straightened_words([each / scale for each in outlines], [text.text for text in texts], image, scale)


def spell_out(page: pdfium.PdfPage, words: Sequence[Word]) -> None:
    """Give garbled words the letters that OCR sees in their boxes."""
    scale = 1.5 * _LONGER_SIDE_PIXELS / max(page.get_size())
    image = np.asarray(page.render(scale=scale).to_pil().convert("RGB"))
    outlines = [scale * outline_of(*np.add(word.box, (-1, -1, 1, 1))) for word in words]
    for word, seen in zip(words, load_ocr().recognise([cut_out(image, each) for each in outlines]), strict=True):
        if seen.confidence > 0.8 and sum(map(str.isalpha, seen.text)) > 1:
            word.text = seen.text.strip()


def _count_letters(image: np.ndarray) -> int:
    """Roughly: the blots of a letter's size on light paper."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    paper = float(np.median(grey))
    if paper < 100:
        return 0
    blots = cv2.connectedComponentsWithStats((grey < 0.75 * paper).astype(np.uint8))[2]
    sides = blots[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]]
    return int(((sides.max(axis=1) >= 7) & (sides.min(axis=1) <= 40) & (blots[:, cv2.CC_STAT_AREA] >= 15)).sum())


def straightened_words(
    outlines: Sequence[np.ndarray], texts: Sequence[str], image: np.ndarray | None = None, scale: float = 1
) -> list[Word]:
    """Words from runs of text, each with its corners clockwise from where it begins. `scale` is pixels per point."""
    angle = _angle_of(outlines)
    upright = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    size = _TEXT_HEIGHT * float(np.median([np.linalg.norm(outline[3] - outline[0]) for outline in outlines]))
    words = [
        word
        for outline, text in zip(outlines, texts, strict=True)
        for word in _words_in(text, outline @ upright, bounds(outline), _size_of(outline, size))
    ]
    if image is not None:
        mark_rules(words, _rules_in(image, upright, scale, size))
    return [word for word in words if not _is_a_sliver(word, words)]


def _rules_in(image: np.ndarray, upright: np.ndarray, scale: float, size: float) -> list[tuple[float, float, float]]:
    """The thin strokes that run level for longer than a letter's can, once the page is upright."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    ink = cv2.adaptiveThreshold(grey, 1, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, 15, 12)
    corners = outline_of(0, 0, *grey.shape[::-1]) @ upright
    origin = corners.min(axis=0)
    width, height = np.ptp(corners, axis=0).astype(int)
    ink = cv2.warpAffine(ink, np.column_stack([upright.T, -origin]), (width, height))
    level = cv2.morphologyEx(ink, cv2.MORPH_OPEN, np.ones((1, round(4 * size * scale)), np.uint8))
    boxes = cv2.connectedComponentsWithStats(level)[2][1:, :4] / scale
    left, top = origin / scale
    return [(top + y + h / 2, left + x, left + x + w) for x, y, w, h in boxes.tolist() if h < 0.5 * size]


def _size_of(outline: np.ndarray, usual: float) -> float:
    """An outline's height is rough, so only a title's large letters are given a size of their own."""
    width, height = (float(np.linalg.norm(outline[corner] - outline[0])) for corner in (1, 3))
    return _TEXT_HEIGHT * height if _TEXT_HEIGHT * height > 1.35 * usual and width > 4 * height else usual


def _is_a_sliver(word: Word, words: list[Word]) -> bool:
    """An outline may take in the first letter of the next, which is then read twice."""
    return len(word.text) == 1 and any(
        other.box != word.box
        and len(other.text) > 2
        and abs(other.y - word.y) < word.size / 2
        and overlap(other, word) > 0.3 * (word.right - word.left)
        for other in words
    )


def _angle_of(outlines: Sequence[np.ndarray]) -> float:
    """The angle at which most runs of text line up with one another. Short outlines show little of a skew."""
    along = np.sum([outline[1] - outline[0] for outline in outlines], axis=0)
    rough = math.atan2(along[1], along[0])
    centres = np.array([outline.mean(axis=0) for outline in outlines])

    def lining_up(angle: float) -> float:
        heights = centres @ np.array([-math.sin(angle), math.cos(angle)])
        return float(np.exp(-((heights[:, None] - heights) ** 2) / 4).sum())

    return max((rough + math.radians(step / 20) for step in range(-40, 41)), key=lining_up)


def _words_in(text: str, corners: np.ndarray, box: tuple[float, float, float, float], size: float) -> Iterator[Word]:
    """OCR gives no place for a word within its run, so each character is taken to be as wide as the next."""
    text = _LOST_SPACE.sub(" ", text)
    left, top, right, bottom = bounds(corners)
    margin = min(0.2 * size, 0.25 * (right - left))
    width = (right - left - 2 * margin) / max(len(text), 1)
    for run in re.finditer(r"\S+", text):
        spelt = run[0].translate(_DIGITS) if _ALMOST_A_NUMBER.fullmatch(run[0]) else run[0]
        for start, end in pieces(spelt):
            begins = left + margin + (run.start() + start) * width
            yield Word(spelt[start:end], begins, begins + (end - start) * width, (top + bottom) / 2, size, box)
