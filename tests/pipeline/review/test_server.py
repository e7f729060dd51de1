import json
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from aqa_pipeline.base.clip_lists import read_clip_list
from tests.pipeline.review.meet import ANA, Meet, matched


@pytest.fixture
def client(meet, address):
    with httpx.Client(base_url=address, trust_env=False, timeout=120) as made:
        yield made


def shown(client, who, clip_id):
    item = client.get("/api/item", params={"who": who, "id": clip_id}).json()
    return {"who": who, "id": clip_id, "fingerprint": item["fingerprint"], "before": item["typed"]}


def answer(client, who, clip_id, **cells):
    return client.post("/api/answer", json=shown(client, who, clip_id) | {"after": cells})


def test_two_people_work_at_once(meet, client):
    clips = [clip.clip_id for clip in meet.clips]
    with ThreadPoolExecutor(4) as pool:
        work = [(who, clip_id) for clip_id in clips for who in ("first", "second")]
        replies = list(pool.map(lambda job: answer(client, *job, verdict="reject", note=job[0]), work))
    assert {reply.status_code for reply in replies} == {200}
    for who in ("first", "second"):
        assert [(row["verdict"], row["note"]) for row in meet.rows(who)] == [("reject", who)] * len(clips)


def test_an_annotator_is_sent_nothing_of_the_others_answers(meet, client):
    asked = [("/api/queue", {"who": "first"}), ("/api/item", {"who": "first", "id": "ana"})]
    before = [client.get(path, params=params).json() for path, params in asked]
    answer(client, "second", "ana", verdict="reject", note="a secret")
    assert [client.get(path, params=params).json() for path, params in asked] == before


def test_an_edit_made_in_a_spreadsheet_meanwhile_is_kept(meet, client):
    on_page = shown(client, "first", "ana")
    meet.type("first", "bea", verdict="reject")
    meet.type("first", "ana", Mine="kept")
    assert client.post("/api/answer", json=on_page | {"after": {"verdict": "accept"}}).status_code == 200
    assert (meet.row("first", "bea")["verdict"], meet.row("first", "ana")["Mine"]) == ("reject", "kept")
    assert client.post("/api/answer", json=on_page | {"after": {"verdict": "reject"}}).status_code == 409


def test_a_spreadsheet_that_saves_an_older_copy_loses_none_of_the_pages_answers(meet, client):
    opened = meet.rows("first")
    answer(client, "first", "ana", verdict="accept", note="from the page")
    answer(client, "first", "bea", verdict="accept")
    meet.write("first", opened)
    meet.type("first", "bea", verdict="reject")
    meet.sheets()
    assert [(row["verdict"], row["note"]) for row in meet.rows("first")][:2] == [
        ("accept", "from the page"),
        ("reject", ""),
    ]
    meet.type("first", "ana", verdict="")
    meet.sheets()
    assert meet.row("first", "ana")["verdict"] == ""


def test_an_answer_to_a_proposal_that_changed_while_it_was_shown_is_not_saved(meet, client):
    on_page = shown(client, "first", "ana")
    meet.revise(ANA, d=5.9, e=9.0)
    meet.save()
    assert client.post("/api/answer", json=on_page | {"after": {"verdict": "accept"}}).status_code == 409
    assert answer(client, "first", "ana", verdict="accept").json()["state"] == "answered"


def test_the_page_reports_a_score_given_to_two_clips(client):
    answer(client, "first", "who", verdict="correct", correct_bib="7")
    assert answer(client, "first", "ana", verdict="accept").json()["refused"] == ["who"]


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
    body = json.dumps(shown(client, "first", "ana") | {"after": {"verdict": "accept"}})
    reply = client.post("/api/answer", content=body, headers={"Content-Type": "application/json"} | headers)
    assert reply.status_code == 403
    assert meet.row("first", "ana")["verdict"] == ""


def test_only_the_projects_own_files_are_served(meet, client):
    (meet.folder / "private.jpg").write_text("private")
    meet.alignments[0] = matched("ana", ANA, evidence="../private.jpg")
    meet.revise(ANA, source="private.jpg", box="0 0 9 9")
    meet.save()
    for path in (
        "/%2e%2e/app.py",
        "/data_manifest.yaml",
        "/media/evidence?id=ana",
        f"/media/line?id=ana&score={ANA.score_id}",
        "/media/piece?video=private.jpg",
        "/media/clip?id=../private.jpg",
        "/api/queue?who=../clips",
    ):
        assert client.get(path).status_code == 404, path
    assert client.get("/api/project", headers={"Host": "example.com"}).status_code == 403
    assert "default-src 'self'" in client.get("/").headers["content-security-policy"]


def test_bad_requests_and_a_missing_video_get_their_cause(client):
    assert client.post("/api/answer", json=[1]).status_code == 400
    assert client.get("/media/still?video=final.mp4&number=-1").status_code == 400
    assert "final.mp4 is missing" in client.get("/media/clip?id=ana").json()["error"]


def test_the_timeline_keeps_rows_that_it_cannot_read_and_edits_made_meanwhile(meet, client):
    meet.add_media()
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
    assert change(first["cells"], None).status_code == 409
    assert [list(row.cells.values()) for row in read_clip_list(path)] == [
        ["a", "1", "3", "left", "replay"],
        ["b", "soon", "9", "right", ""],
        ["c", "7", "8", "top", ""],
    ]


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
