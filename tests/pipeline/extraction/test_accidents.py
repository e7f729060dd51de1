import subprocess
import sys
from pathlib import Path

import pytest

import aqa_pipeline
from tests.pipeline.extraction import accidents
from tests.pipeline.extraction.stand_in import read_features, read_recipe, segments_from, write_numbered_video

EXPECTED = {"a": segments_from(0), "b": segments_from(100)}


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_kills_full_disks_and_rival_runs_lose_nothing(seen):
    write_numbered_video(Path("a.mp4"), 32)
    write_numbered_video(Path("b.mp4"), 32, first=100)
    script = subprocess.run([sys.executable, accidents.__file__], capture_output=True, text=True, check=False)
    assert script.returncode == 0 and "Traceback" not in script.stderr, script.stderr

    kept_counts = set()
    for folder in [*Path().glob("killed-*"), *Path().glob("full-*")]:
        output = folder / "out.h5"
        assert not output.exists() or read_features(output) == EXPECTED
        kept = len(list(folder.glob("out.h5.parts/*/[!.]*.npz")))
        kept_counts.add(kept)
        seen.clear()
        aqa_pipeline.extract_videos(["a.mp4", "b.mp4"], output, weights="default.pth")
        assert (read_features(output), len(seen)) == (EXPECTED, 2 - kept)
        assert not list(folder.rglob("*partial*"))
    assert kept_counts == {0, 1, 2}
    assert [path.read_text() for path in Path().glob("full-*/status")] == ["2"] * 3

    assert Path("rivals").read_text() == "[0, 0, 0]"
    shared = Path("shared/out.h5")
    assert [len(rows) for rows in read_features(shared).values()] == [1 + (read_recipe(shared)["fps"] == 50)] * 2
