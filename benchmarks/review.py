"""What the review page asks of annotators, and how soon it shows the next clip.

python -m benchmarks.review [--clips 300] [--captioned] [--released DIR]   screens and key presses for each label
python -m benchmarks.review --speed [--clips 3500] [--released DIR]        from a key press to the next clip on screen

Simulated annotators, who know the truth, press keys in Chromium. The proposals are the matcher's, for the generated
broadcasts of benchmarks.align; with --captioned, only for those that show the results of four routines in five.
DIR is a checkout of version 0.1.0, whose page is given the same proposals.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

import av
import numpy as np
import yaml
from PIL import Image
from playwright.sync_api import Browser, Page

from aqa_pipeline.base.records import Alignment, Clip, Score
from aqa_pipeline.base.tables import write_records
from aqa_pipeline.pipeline.project import Project
from aqa_pipeline.pipeline.stages.review import settled
from benchmarks.align import Outcome, simulated
from benchmarks.browser import Server, chromium

ANNOTATORS = ("first", "second")
REPLAY = "replay"
Truth = dict[str, Score | str | None]  # a clip's score, REPLAY, or None where the book lacks it

# Version 0.1.0 draws these with the same class names, and takes an answer as soon as it has drawn a question.
_SCREEN = """([before, ready]) => {
    const texts = (selector) => [...document.querySelectorAll(selector)].map((node) => node.textContent);
    const cards = [...document.querySelectorAll(`${ready} .glance`)].map((card) => card.dataset.id);
    const ids = cards.length ? cards : texts(`${ready} .match h1`);
    if (texts(".ending h1").includes("All done")) return {ids: []};
    return ids.length && `${ids}` !== `${before}` &&
        {ids, proposal: texts(".panel .card .routine")[0], candidates: texts(".panel .score .what small")};
}"""


def broadcasts(seed: str, count: int, captioned: bool) -> Iterator[Outcome]:
    for _, grouped in groupby(simulated(seed, sys.maxsize), lambda outcome: outcome[2].clip_id.partition("-")[0]):
        outcomes = list(grouped)
        shown = ["result" in shot.evidence for _, shot, _ in outcomes if not shot.replay_of]
        if not captioned or np.mean(shown) >= 0.8:
            yield from outcomes
            if (count := count - len(outcomes)) <= 0:
                return


def write_meet(folder: Path, outcomes: Iterator[Outcome]) -> tuple[list[Clip], list[Score], list[Alignment], Truth]:
    """A competition for each broadcast. Its video is blank, since nobody looks at it."""
    clips, scores, rows, truth = [], {}, [], {}
    for script, shot, row in outcomes:
        meet = row.clip_id.partition("-")[0]
        for score in script.book:
            own = {"score_id": f"{meet}-{score.score_id}", "competition": meet, "source": "book.csv"}
            scores[own["score_id"]] = score.model_copy(update=own)
        video = {"competition": meet, "video_id": meet, "video": f"{meet}.mp4", "video_sha256": meet.zfill(64)}
        place = {"start": shot.start, "end": shot.end, "apparatus": script.apparatus, "stage": script.stage}
        clips.append(Clip(clip_id=row.clip_id, **video, **place))
        named = {name: re.sub(r"(\S+)", rf"{meet}-\1", getattr(row, name)) for name in ("score_id", "runners_up")}
        picture = "caption.jpg" if row.caption else ""
        rows.append(row.model_copy(update=named | {"caption_picture": picture, "evidence": picture}))
        truth[row.clip_id] = REPLAY if shot.replay_of else scores.get(f"{meet}-{shot.score.score_id}")
    blank = np.zeros((32, 32, 3), np.uint8)
    write_video(folder / "video.mp4", (blank for _ in range(int(max(clip.end for clip in clips)) + 2)), 1)
    return clips, list(scores.values()), rows, truth


def write_video(path: Path, frames: Iterator[np.ndarray], fps: int) -> None:
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", rate=fps, options={"preset": "ultrafast", "g": "50"})
        for pixels in frames:
            if not stream.codec_context.is_open:
                stream.height, stream.width = pixels.shape[:2]
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        file.mux(stream.encode())


def write_project(folder: Path, clips: list[Clip], scores: list[Score], rows: list[Alignment], **review: str) -> None:
    """A project whose stages before the review are done. Each of its videos is the parent folder's one."""
    (folder / "work").mkdir(parents=True)
    meets = dict.fromkeys(clip.competition for clip in clips)
    competitions = [{"id": meet, "results": "book.csv", "videos": f"{meet}.mp4"} for meet in meets]
    manifest = {"name": folder.name, "competitions": competitions, "review": review}
    (folder / "data_manifest.yaml").write_text(yaml.safe_dump(manifest))
    for meet in meets:
        os.link(folder.parent / "video.mp4", folder / f"{meet}.mp4")
    Image.new("RGB", (640, 96), "navy").save(folder / "work" / "caption.jpg")
    for name, kind, records in (("clips", Clip, clips), ("scores", Score, scores), ("alignments", Alignment, rows)):
        write_records(folder / "work" / f"{name}.csv", kind, records)


@contextmanager
def served(folder: Path, released: Path | None = None) -> Iterator[str]:
    if not released:
        server = Server(folder)
        server.start()
        try:
            yield server.address
        finally:
            server.stop()
        return
    command = [sys.executable, "-m", "aqa_pipeline", "review", "serve", "--timeline", "--port", "0"]
    environment = os.environ | {"PYTHONPATH": str(released.resolve())}
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
        finally:
            process.terminate()


class Annotator:
    """Gives the right answer with the fewest keys. A dozen counts as one screen, and a form as part of its clip's."""

    def __init__(self, page: Page, truth: Truth, rows: list[Alignment], is_released: bool) -> None:
        self.page, self.truth, self.is_released = page, truth, is_released
        self.rows = {row.clip_id: row for row in rows}
        self.spent: Counter[str] = Counter()

    def work(self) -> Counter[str]:
        ids: list[str] = []
        while True:
            ready = ".stage" if self.is_released else ".stage.ready"
            screen = self.page.wait_for_function(_SCREEN, arg=[ids, ready]).json_value()
            if not (ids := screen["ids"]):
                self.page.get_by_role("status").filter(has_text="Saved").wait_for()
                return self.spent
            self.spent.update({"screens": 1, "clips seen": len(ids), "dozens": len(ids) > 1})
            if len(ids) > 1:
                self.glance(ids)
            else:
                self.answer(ids[0], screen.get("proposal"), screen["candidates"])

    def press(self, *keys: str) -> None:
        for key in keys:
            self.page.keyboard.press(key)
        self.spent["keys"] += len(keys)

    def glance(self, ids: list[str]) -> None:
        for clip_id in ids:
            row, right = self.rows[clip_id], self.truth[clip_id]
            if getattr(right, "score_id", right) != (REPLAY if row.status == "replay" else row.score_id):
                self.page.locator(f".glance[data-id='{clip_id}']").click()
                self.spent["keys"] += 1
        self.press("a")

    def answer(self, clip_id: str, proposal: str | None, candidates: list[str]) -> None:
        right = self.truth[clip_id]
        if not isinstance(right, Score):
            as_replay = "a" if self.rows[clip_id].status == "replay" else "p"
            return self.press(as_replay if right and not self.is_released else "r")
        if self.rows[clip_id].shown_score != "fills_gap" and is_about(proposal, right):
            return self.press("a")
        if place := next((place for place, text in enumerate(candidates, 1) if is_about(text, right)), None):
            return self.press(str(place))
        with self.page.expect_response(lambda reply: reply.url.endswith(f"words={right.bib}")) as reply:
            self.press("/", *right.bib)
        place = [score["score_id"] for score in reply.value.json()].index(right.score_id)
        self.press(*["ArrowDown"] * place, "Enter")
        self.page.locator(".correction h2").wait_for()
        return self.press("Enter")


def is_about(text: str | None, score: Score) -> bool:
    words = {f"bib {score.bib}", score.stage.replace("_", " "), *([f"attempt {score.attempt}"] * bool(score.attempt))}
    return words <= set((text or "").replace("vault ", "attempt ").split(" · "))


def review_as(
    name: str, browser: Browser, address: str, truth: Truth, rows: list[Alignment], is_released: bool = False
) -> Counter[str]:
    with browser.new_page(viewport={"width": 1366, "height": 625}, bypass_csp=True) as page:
        page.set_default_timeout(120_000)
        page.goto(f"{address}/#review/{name}")
        page.add_style_tag(content="video { display: none } *, ::after { animation: none !important }")  # saves CPU
        return Annotator(page, truth, rows, is_released).work()


def report_effort(browser: Browser, folder: Path, outcomes: Iterator[Outcome], released: Path | None) -> None:
    """Where both annotators see everything, the second's work is the first's again, and is counted twice."""
    clips, scores, rows, truth = write_meet(folder, outcomes)
    right = {clip_id: score.score_id for clip_id, score in truth.items() if isinstance(score, Score)}
    print(f"{len(clips)} clips, {len(right)} labels; proposals: {dict(Counter(row.status for row in rows))}")
    baseline = None
    if released:
        known = [row.model_copy(update={"status": "unmatched"}) if row.status == "replay" else row for row in rows]
        write_project(folder / "released", clips, scores, known)
        with served(folder / "released", released) as address:
            first = review_as("first", browser, address, truth, known, is_released=True)
        print(f"version 0.1.0: {describe(baseline := first + first, len(right), None)}", flush=True)
    write_project(folder / "now", clips, scores, rows, second_look="doubtful")
    with served(folder / "now") as address:
        first, second = (review_as(name, browser, address, truth, rows) for name in ANNOTATORS)
    print(f"second_look all: {describe(first + first, len(right), baseline)}")
    print(f"second_look doubtful: {describe(first + second, len(right), baseline)}")
    labels = settled(Project.open(folder / "now")).labels
    good = sum(right.get(clip_id) == label.score.score_id for clip_id, label in labels.items())
    print(f"{len(labels)} labels were settled, {good} of them right")


def describe(spent: Counter[str], labels: int, baseline: Counter[str] | None) -> str:
    def figure(name: str) -> str:
        return f"{spent[name] / labels:.2f} {name}" + (f" ({spent[name] / baseline[name]:.0%})" if baseline else "")

    looks = f"{spent['clips seen']} looks, {spent['screens'] - spent['dozens']} of them at one clip alone"
    return f"{figure('screens')} and {figure('keys')} a label; {looks}"


_TIME_TO_NEXT = """() => new Promise((resolve) => {
    const title = () => document.querySelector(".match h1")?.textContent;
    const [before, began] = [title(), performance.now()];
    document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "r", bubbles: true}));
    const look = () => title() && title() !== before && document.querySelector(".screen:not(.loading) video")
        ? setTimeout(() => resolve(performance.now() - began)) : requestAnimationFrame(look);
    requestAnimationFrame(look);
})"""


def report_speed(browser: Browser, folder: Path, count: int, released: Path | None, look_seconds: float = 3) -> None:
    """Clips of 8 s from a moving 720p video, none converted beforehand, each watched for `look_seconds`."""
    pattern = np.random.default_rng(0).integers(0, 255, (45, 80, 3), np.uint8).repeat(16, 0).repeat(16, 1)
    write_video(folder / "video.mp4", (np.roll(pattern, 4 * frame, 1) for frame in range(25 * 20)), 25)
    clips = []
    for index in range(count):
        meet, start = str(index // 100), index % 100 / 10
        video = {"competition": meet, "video_id": meet, "video": f"{meet}.mp4", "video_sha256": meet.zfill(64)}
        clips.append(Clip(clip_id=f"clip-{index}", start=start, end=start + 8, apparatus="VT", **video))
    for name, checkout in [("version 0.1.0", released)] * bool(released) + [("now", None)]:
        write_project(folder / name, clips, [], [])
        with served(folder / name, checkout) as address, browser.new_page() as page:
            page.set_default_timeout(120_000)
            page.goto(f"{address}/#review/first")
            times = []
            for _ in range(30):
                page.locator(".screen:not(.loading) video").wait_for()
                page.wait_for_timeout(1000 * look_seconds)
                times.append(page.evaluate(_TIME_TO_NEXT))
        median, most = np.percentile(times, [50, 90])
        print(f"{name}, {count} clips: the next is on screen in {median:.0f} ms, nine in ten within {most:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clips", type=int)
    parser.add_argument("--seed", default="held-out")
    parser.add_argument("--released", type=Path)
    parser.add_argument("--captioned", action="store_true")
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        if options.speed:
            report_speed(browser, Path(folder), options.clips or 3500, options.released)
        else:
            outcomes = broadcasts(options.seed, options.clips or 300, options.captioned)
            report_effort(browser, Path(folder), outcomes, options.released)


if __name__ == "__main__":
    main()
