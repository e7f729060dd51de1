import os
import sys

import av
import numpy as np
import pypdfium2 as pdfium
import pytest
from reportlab.pdfgen.canvas import Canvas

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.records import Score
from aqa_pipeline.extractors.video.reader import open_video
from aqa_pipeline.pipeline.server.media import Previews, line_image, page_image
from benchmarks.made_videos import number_of, write_video
from tests.pipeline.review.meet import Meet
from tests.processes import run_python

RED, GREEN, BLUE, BLACK = (255, 0, 0), (0, 255, 0), (0, 0, 255), (0, 0, 0)


def test_a_preview_is_the_stretch_in_a_form_that_browsers_play(meet):
    preview = Previews().clip(meet.save(), "final.mp4", 2, 3)
    assert [number_of(frame.pixels) for frame in open_video(preview).frames(0, 9)] == [*range(20, 30)]
    with av.open(preview) as container:
        assert (container.streams[0].name, container.streams.video[0].pix_fmt) == ("h264", "yuv420p")
    assert preview.read_bytes().index(b"moov") < preview.read_bytes().index(b"mdat")
    with pytest.raises(AqaError, match=r"no frame from 50 s to 60 s; the video is 10 s long"):
        Previews().clip(meet.save(), "final.mp4", 50, 60)


def test_a_preview_is_small_and_keeps_speed_and_colour(tmp_path):
    write_video(tmp_path / "final.mp4", [np.full((90, 1282, 3), (200, 40, 40), np.uint8)] * 25, fps=50)
    preview = open_video(Previews().clip(Meet(tmp_path).save(), "final.mp4", 0, 0.4))
    assert (preview.width, preview.height, preview.fps, preview.duration_seconds) == (640, 44, 25, 0.4)
    assert next(preview.frames_at([0])).pixels[20, 300].tolist() == pytest.approx([200, 40, 40], abs=6)


FORK_AFTER_A_PREVIEW = """
import multiprocessing, sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.server.media import Previews
with ThreadPoolExecutor(1) as thread:
    thread.submit(Previews().clip, Project.open(Path(sys.argv[1])), "final.mp4", 2, 3).result()
    child = multiprocessing.get_context("fork").Process()
    child.start()
    child.join(30)
    print(child.exitcode)
    child.kill()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_program_that_has_made_a_preview_can_still_fork_as_a_data_loader_does(meet):
    result = run_python("-c", FORK_AFTER_A_PREVIEW, meet.save().manifest_path)
    assert result.stdout == "0\n", result.stderr


def test_a_full_cache_loses_what_has_been_unused_longest(meet):
    project = meet.save()
    most_bytes = round(4.5 * Previews().still(project, "final.mp4", 0).stat().st_size)
    previews = Previews(most_bytes)
    for seconds in range(1, 9):
        favourite = previews.still(project, "final.mp4", 0)
        newest = previews.still(project, "final.mp4", seconds)
        assert favourite.is_file()
        assert sum(path.stat().st_size for path in newest.parent.iterdir()) <= most_bytes
        os.utime(newest, (seconds, seconds))  # a coarse clock could not tell them apart


def table_of_colours(path, rotation):
    """A black name and three cells, each under a heading of its own colour. Gives the cells' scores."""
    book = Canvas(str(path), pagesize=(600, 600))
    for left, colour in ((20, BLACK), (200, RED), (320, GREEN), (440, BLUE)):
        book.setFillColorRGB(*(level / 255 for level in colour))
        for top in (50, 200, 300):
            for stripe in range(0, 60, 6):
                book.rect(left + stripe, 590 - top, 3, 10, stroke=0, fill=1)
    book.save()
    document = pdfium.PdfDocument(path.read_bytes())
    document[0].set_rotation(rotation)
    document.save(path)

    def box(left, top, right, bottom):
        for _ in range(rotation // 90):
            left, top, right, bottom = 600 - bottom, left, 600 - top, right
        return f"{left} {top} {right} {bottom}"

    place = {"page": 1, "box": box(20, 300, 500, 310), "heading_box": box(20, 50, 500, 60)}
    return [Score(cell_box=box(left, 300, left + 60, 310), **place) for left in (200, 320, 440)]


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_line_is_upright_under_its_headings_with_its_own_cell_marked_and_no_other(tmp_path, rotation):
    scores = table_of_colours(tmp_path / "book.pdf", rotation)
    pixels = np.asarray(line_image(tmp_path / "book.pdf", scores[1], scores)).astype(int)

    def where(colour):
        return np.argwhere(np.abs(pixels - colour).max(axis=2) < 5)

    assert not len(where(RED)) and not len(where(BLUE))
    heading, mark = where(GREEN), where((232, 100, 0))  # the cell's own green is tinted
    assert heading[:, 0].max() < mark[:, 0].min()
    assert where(BLACK)[:, 1].max() < mark[:, 1].min() < heading[:, 1].min() < heading[:, 1].max() < mark[:, 1].max()
    assert pixels.shape[1] < 3 * 160
    assert page_image(tmp_path / "book.pdf", scores[1]).size == (1800, 1800)


@pytest.mark.parametrize("place", [{"box": ""}, {"box": "700 700 800 720"}, {"page": 2}])
def test_a_place_that_is_not_in_the_book(tmp_path, place):
    score = table_of_colours(tmp_path / "book.pdf", 0)[0].model_copy(update={"heading_box": ""} | place)
    with pytest.raises(AqaError, match="parse-results"):
        line_image(tmp_path / "book.pdf", score)
