import json

import numpy as np
import pytest

import aqa_pipeline
from aqa_pipeline.base.report import Reject
from aqa_pipeline.base.tables import read_records
from aqa_pipeline.pipeline.project import Project
from benchmarks.made_videos import write_video


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "final.mp4", np.zeros((100, 32, 48, 3), np.uint8), fps=10)
    return tmp_path


def write_project(folder, videos, clips=None, more=""):
    (folder / "data_manifest.yaml").write_text(
        f"name: x\n{more}\ncompetitions:\n  - id: meet\n    day: 2\n    results: book.pdf\n    videos: [{videos}]"
    )
    if clips is not None:
        (folder / "clips.csv").write_text(clips)


def clips_of(folder):
    return {clip.clip_id: clip for clip in Project.open(folder).clips()}


def rejects_of(folder):
    return {reject.clip_id: reject for reject in read_records(folder / "work" / "rejects.csv", Reject)}


LISTED = "{path: final.mp4, clips: clips.csv, stage: qualification}"


def test_rules_leave_clips_out_without_failing(folder, cli):
    write_project(
        folder,
        LISTED,
        "clip_id,start,end,apparatus,kind,bib,stage\n"
        "007,0:01.5,4,Vault,,042,Apparatus Final\nb,4,6,FX,Warm up\nc,6,7,FX,REPLAY\nd,7,8,PH\ne,8,10,bb,routine\n",
    )
    assert cli("ingest").exit_code == 0
    clips = clips_of(folder)
    assert [(c.clip_id, c.start, c.end, c.apparatus, c.bib, c.stage, c.day) for c in clips.values()] == [
        ("007", 1.5, 4, "VT", "042", "apparatus_final", 2),
        ("e", 8, 10, "BB", "", "qualification", 2),
    ]
    reasons = {clip_id: reject.reason for clip_id, reject in rejects_of(folder).items()}
    assert reasons.keys() == {"b", "c", "d"}
    assert "warm-up" in reasons["b"] and "replay" in reasons["c"] and "PH" in reasons["d"]


def test_a_drafted_name_counts_as_typed_only_once_it_is_confirmed_or_corrected(folder, cli):
    rows = "read,0,2,VT,Ada,Ada\nconfirmed,2,4,VT,Bea,\ncorrected,4,6,VT,Cal,Ca1\n"
    write_project(folder, LISTED, f"clip_id,start,end,apparatus,athlete,athlete_as_read\n{rows}")
    assert cli("ingest").exit_code == 0
    assert [clip.athlete for clip in clips_of(folder).values()] == ["", "Bea", "Cal"]


def test_a_bad_item_costs_only_itself(folder, cli):
    (folder / "page.mp4").write_text("<html>Video unavailable</html>")
    write_project(
        folder,
        f"{LISTED}, {{path: gone.mp4, apparatus: VT}}, {{path: page.mp4, apparatus: VT}}",
        "clip_id,start,end,apparatus\ngood,0,4,VT\nlate,8,12,VT\ntypo,1O,12,VT\nback,5,4,VT\nbare,4,8,\n",
    )
    result = cli("ingest")
    assert result.exit_code == 1
    assert list(clips_of(folder)) == ["good"]
    rejects = rejects_of(folder)
    assert "past the end" in rejects["late"].reason
    assert "clips.csv, row 4: start" in rejects["typo"].reason
    assert "after start" in rejects["back"].reason
    assert "apparatus is not named" in rejects["bare"].reason
    assert "missing" in rejects["gone"].reason
    assert "page.mp4" in rejects["page"].reason


def test_a_whole_file_is_one_clip_unless_it_is_long(folder):
    write_project(folder, "{path: final.mp4, apparatus: UB}")
    aqa_pipeline.ingest()
    assert (clips_of(folder)["final"].start, clips_of(folder)["final"].end) == (0, 10)
    write_project(folder, "{path: final.mp4, apparatus: UB}", more="ingest: {max_whole_video_minutes: 0.1}")
    aqa_pipeline.ingest()
    assert not clips_of(folder)
    assert "propose-clips" in rejects_of(folder)["final"].reason


def test_a_duplicate_id_is_refused_naming_both_places(folder, cli):
    write_project(folder, f"{LISTED}, {{path: final.mp4, apparatus: VT}}", "clip_id,start,end\n\nfinal,0,4\n")
    result = cli("ingest")
    assert result.exit_code == 2
    assert "clips.csv, row 3" in result.output and "competitions[0].videos[1]" in result.output


def test_finegym_json_is_a_clip_list(folder):
    routines = {
        "E_000001_000004": {"event": 3, "timestamps": [[1, 4]], "name": "ALDER Ada", "number": 12, "segments": None},
        "E_000005_000008": {"event": 7, "timestamps": [[5, 8]]},
        "E_broken": {"event": 1},
    }
    (folder / "gym.json").write_text(json.dumps({"-Hv3": routines, "other": {}}))
    write_project(folder, "{path: final.mp4, id: -Hv3, clips: gym.json}")
    report = aqa_pipeline.ingest()
    (clip,) = clips_of(folder).values()
    assert (clip.clip_id, clip.apparatus, clip.bib, clip.athlete) == ("-Hv3_E_000001_000004", "BB", "12", "ALDER Ada")
    assert [reject.clip_id for reject in report.failures] == ["-Hv3_E_broken"]
    assert len(report.rejects) == 2


def test_a_routine_listed_twice_is_pointed_out(folder):
    write_project(folder, LISTED, "clip_id,start,end,apparatus\na,0,4,VT\nb,1,5,VT\nc,4.5,9,VT\n")
    (warning,) = aqa_pipeline.ingest().warnings
    assert warning.startswith("a and b overlap")


def test_only_a_change_of_contents_redoes_the_stage(folder):
    write_project(folder, LISTED, "clip_id,start,end,apparatus\na,0,4,VT\n")
    assert not aqa_pipeline.ingest().up_to_date
    (folder / "final.mp4").touch()
    assert aqa_pipeline.ingest().up_to_date
    (folder / "work" / "clips.csv").unlink()
    assert not aqa_pipeline.ingest().up_to_date
    (folder / "clips.csv").write_text("clip_id,start,end,apparatus\na,0,5,VT\n")
    assert not aqa_pipeline.ingest().up_to_date
    assert clips_of(folder)["a"].end == 5


def test_a_newer_output_folder_is_refused(folder, cli):
    write_project(folder, "")
    (folder / "work").mkdir()
    (folder / "work" / "format.json").write_text('{"format_version": 99}')
    assert "newer release" in cli("ingest").output


def test_another_sports_clips_are_kept_unless_the_manifest_lists_its_apparatus(folder):
    clips = "clip_id,start,end,apparatus\ndive,0,2,3M\nhorse,2,4,PH\n"
    for more, kept in (("", ["dive"]), ("apparatus: [VT, FX, BB, UB]", [])):
        write_project(folder, LISTED, clips, more)
        aqa_pipeline.ingest(folder)
        assert list(clips_of(folder)) == kept


def test_a_clip_list_with_no_rows_is_a_reason(folder):
    write_project(folder, LISTED, "clip_id,start,end\n")
    assert [reject.code for reject in aqa_pipeline.ingest(folder).rejects] == ["empty_clip_list"]
