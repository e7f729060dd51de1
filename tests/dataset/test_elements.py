import json

import numpy as np
import pytest

from aqa_pipeline.dataset.elements import difficulty_value
from tests.dataset.made import rows, table, write_csv
from tests.pipeline.review.meet import ANA, EVA_BEAM, clip, matched

VAULT, BEAM = "final_E_000010_000016", "final_E_000100_000190"
COLUMNS = ("clip_id", "start", "end", "code", "dv")


@pytest.fixture
def gym(meet):
    meet.clips = [clip(VAULT, 10, end=16), clip(BEAM, 100, "BB", end=190)]
    meet.alignments = [matched(VAULT, ANA), matched(BEAM, EVA_BEAM)]
    meet.manifest["competitions"][0]["videos"] = {"path": "final.mp4", "clips": "gym.json"}
    vault = {"A_0001_0005": {"stages": 2, "timestamps": [[1.2, 3], [3, 4.8]], "code": "5.80"}}
    beam = {
        "A_0003_0005": {"timestamps": [[3.25, 4.5]]},
        "A_0020_0022": {"timestamps": [[20, 22]], "code": "1.210"},
        "A_0030_0032": {"timestamps": [[30, 32]], "code": "1.210", "dv": 0.5},
    }
    routines = {
        "E_000010_000016": {"event": 1, "timestamps": [[10, 16]], "segments": vault},
        "E_000100_000190": {"event": 3, "timestamps": [[100, 190]], "segments": beam},
    }
    (meet.folder / "gym.json").write_text(json.dumps({"final": routines}))
    return meet


def write_class_files(folder):
    (folder / "gym99_categories.txt").write_text("Clabel:   0; set: 31; Glabel:   7; (BB) split leap\n")
    (folder / "gym288_categories.txt").write_text("Clabel:   0; set: 31; Glabel:   8; (BB) wolf jump\n")
    (folder / "finegym_glabel_to_Qtree.json").write_text('{"7": {"code": "2.301"}, "8": {"code": "2.112"}}')
    (folder / "gym99_val_element.txt").write_text(f"{BEAM}_A_0003_0005 0\n{BEAM}_A_0050_0050 0\ngone_E_1_2_A_1_2 0\n")


@pytest.mark.parametrize(
    ("code", "apparatus", "value"),
    [
        ("6.50", "VT", 6.5),
        ("6,5", "VT", 6.5),
        ("1.212", "FX", 0.2),
        ("02.300", "FX", 0.3),
        ("6.705", "UB", 0.7),
        ("0.000", "UB", None),
        ("510", "VT", None),
        ("salto", "BB", None),
        ("", "BB", None),
    ],
)
def test_a_value_comes_from_the_code(code, apparatus, value):
    assert difficulty_value(code, apparatus, {}) == value


def test_segments_of_the_json_are_elements(gym):
    assert "Elements: 4 in 2 clips; 3 (75%) have a difficulty value" in gym.build("--unreviewed")
    np.testing.assert_equal(
        rows(gym.dataset, "elements", *COLUMNS),
        [
            (VAULT, 1.2, 4.8, "5.80", 5.8),
            (BEAM, 3.25, 4.5, "", np.nan),
            (BEAM, 20, 22, "1.210", 0.2),
            (BEAM, 30, 32, "1.210", 0.5),
        ],
    )


def test_times_follow_a_clip_that_was_cut_differently(gym):
    gym.clips[1] = clip(BEAM, 104, "BB", end=125)
    assert "from 26 s to 28 s is left out" in gym.build("--unreviewed")
    assert rows(gym.dataset, "elements", "start", "end")[1:] == [(0, 0.5), (16, 18)]


def test_a_users_table_overrides_the_code_but_not_a_stated_value(gym):
    write_csv(
        gym.folder / "dv.csv",
        ["code", "dv", "apparatus"],
        ["1,21", "0,3", "beam"],
        ["5.8", "5.4", ""],
        ["1.21", "9", "FX"],
    )
    gym.manifest["build"] = {"difficulty_values": "dv.csv"}
    gym.build("--unreviewed")
    assert table(gym.dataset, "elements").dv.dropna().tolist() == [5.4, 0.3, 0.5]


@pytest.mark.parametrize(
    "others", [[], ["gym288_categories.txt", "gym99_categories.txt", "finegym_glabel_to_Qtree.json"]]
)
def test_finegyms_lists_give_codes_through_their_own_class_files(gym, others):
    write_class_files(gym.folder)
    gym.manifest["elements"] = [*others, "gym99_val_element.txt"]
    gym.build("--unreviewed")
    found = rows(gym.dataset, "elements", *COLUMNS)
    assert (found[1], found[-1], len(found)) == ((BEAM, 3.25, 4.5, "2.301", 0.3), (BEAM, 50, 51, "2.301", 0.3), 5)

    (gym.folder / "finegym_glabel_to_Qtree.json").write_text('{"7": {"code": "2.401"}}')
    gym.build("--unreviewed")
    assert table(gym.dataset, "elements").dv[1] == 0.4


def test_another_lists_categories_are_never_used(gym):
    write_class_files(gym.folder)
    (gym.folder / "gym99_categories.txt").unlink()
    gym.manifest["elements"] = ["gym99_val_element.txt", "gym288_categories.txt"]
    result = gym.run("build", "--unreviewed")
    assert result.exit_code == 2
    assert "categories file of its own" in result.output


def test_the_manifests_table_replaces_a_clips_segments(gym):
    lines = [[BEAM, "0:05", "0:07.5", "5.408", ""], [BEAM, "9", "8", "1.1", ""], ["typo", "1", "2", "1.1", ""]]
    write_csv(gym.folder / "elements.csv", COLUMNS, *lines)
    gym.manifest["elements"] = "elements.csv"
    result = gym.run("build", "--unreviewed")
    assert result.exit_code == 1
    assert "row 3: end (8 s) must come after start" in result.output
    assert "row 4: the element's clip 'typo' is unknown" in result.output
    assert rows(gym.dataset, "elements", *COLUMNS) == [(VAULT, 1.2, 4.8, "5.80", 5.8), (BEAM, 5, 7.5, "5.408", 0.4)]
