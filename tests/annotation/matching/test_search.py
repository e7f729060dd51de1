"""How much of a clip is searched for bibs."""

from unittest.mock import Mock

import numpy as np
import pytest

from aqa_pipeline.annotation.bibs.search import BibSearch
from aqa_pipeline.annotation.captions.overlays import OverlayWatcher
from aqa_pipeline.annotation.matching.search import search_clip
from aqa_pipeline.annotation.ocr.readings import Window
from tests.annotation.matching.meet import caption


class BlankFootage:
    width = height = 32
    frame_times = np.arange(500) / 25

    def frames_at(self, indices, size, skip_damaged):
        return ((index, self.frame_times[index], np.zeros((32, 32, 3), np.uint8)) for index in indices)


NAME, RESULT = caption(0, 3, "ITA|ROSSI Noor"), caption(9, 12, "ROSSI Noor|13.533")


@pytest.mark.parametrize(
    ("seconds", "lines", "share"),
    [(8, NAME + RESULT, 0), (8, NAME, 1 / 8), (8, RESULT, 1 / 2), (8, [], 1 / 2), (20, [], 1 / 4)],
    ids=["name and result", "name", "a result, which may be late", "nothing", "nothing in a long clip"],
)
def test_the_less_is_known_the_more_frames_are_probed(monkeypatch, seconds, lines, share):
    def probe(search, index):
        search.frames_searched += 1
        probed.append(index)
        return ()

    probed = []
    monkeypatch.setattr(BibSearch, "probe", probe)
    monkeypatch.setattr(OverlayWatcher, "lines", tuple(lines))
    list(search_clip(BlankFootage(), Window(0, seconds, 0, seconds), Mock(), None))
    assert len(probed) == pytest.approx(share * seconds * 12.5, abs=2)
