"""One contract for every engine."""

import sys
import zipfile
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from aqa_pipeline.annotation.bibs.search import read_number
from aqa_pipeline.annotation.ocr.engines import ENGINES, bounds, cut_out, load_ocr
from aqa_pipeline.base.errors import AqaError


@pytest.fixture(scope="module", params=ENGINES)
def ocr(request, tmp_path_factory):
    if request.param != "easyocr":
        return load_ocr(request.param)
    easyocr = pytest.importorskip("easyocr.easyocr")
    home = tmp_path_factory.mktemp("easyocr")
    (home / "model").symlink_to(pytest.importorskip("easyocr_en_models").model_dir())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(easyocr, "MODULE_PATH", str(home))
        return load_ocr("easyocr")


def picture(size, *lines):
    image = Image.new("RGB", size, "white")
    for text, place in lines:
        ImageDraw.Draw(image).text(place, text, "black", ImageFont.load_default(26))
    return np.asarray(image)


def test_lines_are_found_in_their_places_and_read(ocr, capfd):
    image = picture((192, 128), ("15.633", (90, 80)), ("TANAKA", (10, 10)))
    outlines = sorted(ocr.detect(image), key=bounds)
    name, total = ocr.recognise([cut_out(image, outline) for outline in outlines])
    assert (name.text, total.text) == ("TANAKA", "15.633")
    left, top, right, bottom = bounds(outlines[0])
    assert left < 20 < 100 < right
    assert top < 25 < bottom < bounds(outlines[1])[1]
    assert 0.5 < total.confidence <= 1
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("size", [(64, 64), (3, 2)])
def test_a_blank_picture_has_no_text(ocr, size):
    assert ocr.detect(picture(size)) == []
    assert ocr.recognise([]) == []


@pytest.mark.parametrize("turns", range(4))
def test_a_number_is_read_whichever_way_up(ocr, turns):
    image = np.ascontiguousarray(np.rot90(picture((96, 96), ("4273", (18, 32))), turns))
    [outline] = ocr.detect(image)
    assert read_number(ocr, image, outline)[0].text == "4273"


def test_an_unknown_engine_is_refused():
    with pytest.raises(AqaError, match="rapidocr"):
        load_ocr("rapid-ocr")


@pytest.mark.parametrize("error", [zipfile.BadZipFile("File is not a zip file"), AssertionError("MD5 hash mismatch")])
def test_a_bad_download_of_easyocrs_weights_is_a_clear_error(monkeypatch, error):
    monkeypatch.setitem(sys.modules, "easyocr", Mock(Reader=Mock(side_effect=error)))
    with pytest.raises(AqaError, match=r"could not get its weights.*english_g2\.pth"):
        ENGINES["easyocr"]()
