import json
import re
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from aqa_pipeline.base.clip_lists import read_clip_list
from aqa_pipeline.pipeline.manifest import set_video_keys
from aqa_pipeline.pipeline.project import Project
from tests.pipeline.review.meet import ANA, BEA, Meet, matched


@pytest.fixture
def client(server):
    with httpx.Client(base_url=server.address, trust_env=False, timeout=120) as made:
        yield made


def item(client, who, clip_id):
    [found] = client.get("/api/items", params={"who": who, "ids": json.dumps([clip_id])}).json()
    return found


def saying(client, who, clip_id, **cells):
    reply = {"id": clip_id, "fingerprint": item(client, who, clip_id)["fingerprint"], "cells": cells}
    return {"who": who, "replies": [reply]}


def answer(client, who, clip_id, **cells):
    return client.post("/api/answers", json=saying(client, who, clip_id, **cells))


def test_two_people_work_at_once(meet, server, client):
    clips = [clip.clip_id for clip in meet.clips]
    with ThreadPoolExecutor(4) as pool:
        work = [(who, clip_id) for clip_id in clips for who in ("first", "second")]
        replies = list(pool.map(lambda job: answer(client, *job, verdict="reject", note=job[0]), work))
    assert {reply.status_code for reply in replies} == {200}
    server.stop()
    for who in ("first", "second"):
        assert [(row["verdict"], row["note"]) for row in meet.rows(who)] == [("reject", who)] * len(clips)


def test_an_annotator_is_sent_nothing_of_the_others_answers(client):
    def sent():
        return client.get("/api/queue?who=first").json() | {"revision": ""}, item(client, "first", "ana")

    before = sent()
    answer(client, "second", "ana", verdict="reject", note="a secret")
    assert sent() == before


def test_an_answer_to_a_proposal_that_changed_while_it_was_shown_is_not_saved(meet, client):
    on_page = saying(client, "first", "bea", verdict="accept")
    meet.revise(BEA, d=5.5, e=8.633)
    meet.save()
    assert client.post("/api/answers", json=on_page).status_code == 409
    assert answer(client, "first", "bea", verdict="accept").json()["items"][0]["row"]["state"] == "answered"


def test_a_refusal_names_its_clip_and_fields(client):
    reply = answer(client, "first", "ana", verdict="correct", correct_d="45")
    assert (reply.status_code, reply.json()["id"], "d" in reply.json()["fields"]) == (422, "ana", True)


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://example.com"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "example.com"},
        {"Host": "localhost.example.com"},
        {"Content-Type": "text/plain"},
    ],
)
def test_other_sites_cannot_write(meet, client, headers):
    body = json.dumps(saying(client, "first", "ana", verdict="accept"))
    reply = client.post("/api/answers", content=body, headers={"Content-Type": "application/json"} | headers)
    assert reply.status_code == 403
    assert item(client, "first", "ana")["row"]["state"] == "open"


def test_only_the_projects_own_files_are_served(meet, client):
    (meet.folder / "private.jpg").write_text("private")
    meet.alignments[0] = matched("ana", ANA, evidence="../private.jpg")
    meet.revise(BEA, source="private.jpg", box="0 0 9 9")
    meet.save()
    for path in (
        "/%2e%2e/app.py",
        "/data_manifest.yaml",
        "/media/evidence?id=ana",
        f"/media/book?id=ana&score={BEA.score_id}",
        "/media/piece?video=private.jpg",
        "/media/clip?id=../private.jpg",
        "/api/queue?who=../clips",
    ):
        assert client.get(path).status_code == 404, path
    assert client.get("/api/project", headers={"Host": "example.com"}).status_code == 403
    assert "default-src 'self'" in client.get("/").headers["content-security-policy"]


def test_bad_requests_and_a_missing_video_get_their_cause(meet, client):
    (meet.folder / "final.mp4").unlink()
    assert client.post("/api/answers", json=[1]).status_code == 400
    assert client.get("/media/still?video=final.mp4&seconds=-1").status_code == 400
    assert client.get("/api/items?who=first&ids=ana").status_code == 400
    assert "final.mp4 is missing" in client.get("/media/clip?id=ana").json()["error"]


def test_the_timeline_keeps_rows_that_it_cannot_read_and_edits_made_meanwhile(meet, client):
    meet.manifest["competitions"][0]["videos"] = {"path": "final.mp4", "clips": "list.csv"}
    meet.save()
    path = meet.folder / "list.csv"
    path.write_text("clip_id,start,end,Camera\na,1,2,left\nb,soon,9,right\n")
    first, unreadable = client.get("/api/timeline?video=final.mp4").json()["clips"]
    assert "row 3" in unreadable["problem"]
    path.write_text(path.read_text() + "c,7,8,top\n")

    def change(before, after):
        return client.post("/api/clips", json={"video": "final.mp4", "changes": [{"before": before, "after": after}]})

    assert change(first["cells"], first["cells"] | {"end": "0.5"}).status_code == 422
    assert change(None, {"clip_id": "c", "start": "3", "end": "4"}).status_code == 409
    assert change(first["cells"], first["cells"] | {"end": "3", "kind": "replay"}).status_code == 200
    assert change(first["cells"], first["cells"] | {"end": "3", "kind": "replay"}).status_code == 200  # sent again
    assert change(first["cells"], first["cells"] | {"end": "4"}).status_code == 409
    assert change(first["cells"], None).status_code == 409
    assert [list(row.cells.values()) for row in read_clip_list(path)] == [
        ["a", "1", "3", "left", "replay"],
        ["b", "soon", "9", "right", ""],
        ["c", "7", "8", "top", ""],
    ]


def test_a_clip_list_saved_as_the_timeline_writes_it_is_kept(meet, client, saving_meanwhile):
    meet.manifest["competitions"][0]["videos"] = {"path": "final.mp4", "clips": "list.csv"}
    meet.save()
    path = meet.folder / "list.csv"
    path.write_text("clip_id,start,end\na,1,2\n")
    saving_meanwhile(path, lambda: path.write_text(path.read_text() + "hers,7,8\n"))
    added = {"after": {"clip_id": "b", "start": "3", "end": "4"}}
    reply = client.post("/api/clips", json={"video": "final.mp4", "changes": [added]})
    listed = [row.cells["clip_id"] for row in read_clip_list(path)]
    assert listed == (["a", "b", "hers"] if reply.is_success else ["a", "hers"])


def test_marks_stay_with_their_video_whatever_its_stem_or_id(meet, client):
    shutil.copy(meet.folder / "final.mp4", meet.folder / "final.mov")
    meet.manifest["competitions"][0]["videos"] = ["final.mp4", "final.mov"]
    manifest = meet.save().manifest_path
    for video, start in (("final.mp4", "1"), ("final.mov", "2")):
        added = {"after": {"clip_id": f"at {start}", "start": start, "end": "3"}}
        client.post("/api/clips", json={"video": video, "changes": [added]}).raise_for_status()
    set_video_keys(manifest, Project.open(manifest).manifest.videos[0], {"id": "renamed"})
    lists = [client.get("/api/timeline", params={"video": name}).json() for name in ("final.mp4", "final.mov")]
    assert [[row["clip"]["clip_id"] for row in each["clips"]] for each in lists] == [["at 1"], ["at 2"]]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_the_command_serves_until_it_is_interrupted(tmp_path):
    Meet(tmp_path).save()
    command = [sys.executable, "-m", "aqa_pipeline", "review", "serve", "--timeline", "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
            assert httpx.get(f"{address}/api/project", trust_env=False, timeout=120).json()["name"] == "test"
        finally:
            server.send_signal(signal.SIGINT)
        assert "Next: aqa-pipeline run" in server.stdout.read()
    assert server.returncode == 0


def test_a_port_that_is_taken_is_named(meet, cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("review", "serve", "-m", meet.folder, "--port", taken.getsockname()[1])
    assert (result.exit_code, "--port" in result.output) == (2, True)
