import json

import aqa_pipeline
from aqa_pipeline.pipeline.manifest import load_manifest


def lay_out(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def competitions_in(folder):
    return {
        meet.id: (
            [book.path for book in meet.results],
            [(video.video_id, video.path, video.clips, video.apparatus) for video in meet.videos],
        )
        for meet in load_manifest(folder / "data_manifest.yaml").competitions
    }


def test_files_are_sorted_by_what_they_hold(tmp_path):
    folder = tmp_path / "NO"
    lay_out(
        folder,
        {
            "videos/finale été #1.MP4": "",
            "videos/parallel bars.mkv": "",
            "videos/._junk.mp4": "",
            "clips/Finale été #1.csv": "Clip ID;Start;End\n",
            "clips/orphan.csv": "clip_id,start,end\n",
            "books/scores.csv": "athlete,d,e,total\n",
            "notes.csv": "to,do\n",
            "rio/book.pdf": "",
            "rio/007.mp4": "",
        },
    )
    report = aqa_pipeline.init(folder)
    assert competitions_in(folder) == {
        "NO": (
            ["books/scores.csv"],
            [
                ("finale été #1", "videos/finale été #1.MP4", "clips/Finale été #1.csv", None),
                ("parallel bars", "videos/parallel bars.mkv", None, "PB"),
            ],
        ),
        "rio": (["rio/book.pdf"], [("007", "rio/007.mp4", None, None)]),
    }
    assert report.warnings == ["clips/orphan.csv: a clip list, but no video has its name"]


def test_videos_with_one_stem_get_their_own_ids_and_lists(tmp_path):
    lay_out(tmp_path, {"a/final.mp4": "", "b/final.mp4": "", "b/final.csv": "clip_id,start,end"})
    aqa_pipeline.init(tmp_path)
    ((_, videos),) = competitions_in(tmp_path).values()
    assert videos == [("a-final-mp4", "a/final.mp4", None, None), ("b-final-mp4", "b/final.mp4", "b/final.csv", None)]


def test_a_new_folder_gets_a_valid_manifest_that_is_never_overwritten(tmp_path, cli):
    assert cli("init", tmp_path / "new").exit_code == 0
    assert competitions_in(tmp_path / "new") == {}
    (tmp_path / "new" / "data_manifest.yaml").write_text("mine")
    assert cli("init", tmp_path / "new").exit_code == 2
    assert (tmp_path / "new" / "data_manifest.yaml").read_text() == "mine"


def test_finegym_files_pair_by_youtube_id(tmp_path):
    scored = {"E_1": {"event": 1, "timestamps": [[0, 4]], "score": {"total": 14}}}
    lay_out(
        tmp_path,
        {
            "gym.json": json.dumps({"-aaa": {}, "bbb": {}, "ccc": scored, "ddd": {}, "gone": {}}),
            "videos/-aaa.mp4": "",
            "videos/Worlds [HD] 2015 [bbb].webm": "",
            "videos/ccc.mp4": "",
            "videos/ddd.mp4": "",
            "videos/holiday.mp4": "",
            "books/-aaa.pdf": "one book",
            "books/bbb.pdf": "one book",
            "books/gone.pdf": "another",
            "gym99_val_element.txt": "",
            "gym99_categories.txt": "",
        },
    )
    report = aqa_pipeline.init(tmp_path, finegym=tmp_path / "gym.json")
    assert load_manifest(tmp_path / "data_manifest.yaml").elements == ("gym99_val_element.txt",)
    meets = competitions_in(tmp_path)
    assert {meet: (books, [video[0] for video in videos]) for meet, (books, videos) in meets.items()} == {
        "-aaa": (["books/-aaa.pdf"], ["-aaa", "bbb"]),
        "ccc": (["gym.json"], ["ccc"]),
        "ddd": ([], ["ddd"]),
    }
    assert meets["-aaa"][1][1] == ("bbb", "videos/Worlds [HD] 2015 [bbb].webm", "gym.json", None)
    assert [line.split(":")[0] for line in report.warnings] == ["videos/holiday.mp4", "ccc", "ddd", "gone"]
