// The timeline: marking a video's clips by key. Every edit is saved into the clip list at once.

import { get, inTurn, post } from "./api.js";
import * as edits from "./clip_edits.js";
import { clipFields, clipRows, KINDS, listNotices } from "./clip_panel.js";
import { button, byId, el, fill, showAlert } from "./dom.js";
import { bindKeys } from "./keys.js";
import { Player } from "./player.js";
import { Tracks } from "./tracks.js";

export class Timeline {
  constructor(root, project, video) {
    Object.assign(this, { root, project, video, selection: {}, mark: null, history: [] });
    Object.assign(this, { clock: el("span.clock"), fields: el(".card"), listed: el(".listed") });
  }

  async open() {
    const videos = el("select", { ariaLabel: "Video" }, this.project.videos.map((path) => el("option", { value: path }, path)));
    videos.value = this.video;
    videos.onchange = () => (location.hash = `timeline/${encodeURIComponent(videos.value)}`);
    const heading = el(".heading", videos, this.clock);
    fill(this.root, heading);
    const list = await get("/api/timeline", { video: this.video });
    if (!this.root.isConnected) return;
    this.player = new Player(this.video, list, () => this.drawTime());
    this.tracks = new Tracks(this.video, list.duration, (time) => this.player.seek(time));
    const update = button("Update the review", null, () => this.updateReview());
    fill(this.root, el(".watch", heading, this.player.node), el(".panel", this.fields, this.listed, update), this.tracks.node);
    this.take(list);
    this.player.seek(0);
    bindKeys([...this.editKeys(), ...this.moveKeys()]);
  }

  close() {
    this.player?.close();
  }

  get selected() {
    return this.rows.find((row) => row.clip.clip_id === this.selection.id);
  }

  take(list) {
    this.list = list;
    this.rows = list.clips.filter((row) => row.clip).sort((a, b) => a.clip.start - b.clip.start);
    if (this.root.isConnected) fill(byId("summary"), `${this.rows.length} in ${list.file}`);
    this.drawClips();
  }

  /** `plan` gives the changes. It runs in turn, on the list as the edits before it have left it. */
  edit(plan, undoing = false) {
    showAlert(null);
    // A key pressed while a new clip is still being saved shares its selection, and so applies to that clip.
    const { selection, player: { time } } = this;
    return inTurn(async () => {
      const row = this.rows.find((each) => each.clip.clip_id === selection.id);
      const changes = plan(row, time);
      if (!changes) return;
      try {
        const list = await post("/api/clips", { video: this.video, changes });
        if (!undoing) this.history.push(changes);
        selection.id = changes.findLast((change) => change.after)?.after.clip_id;
        this.take(list);
      } catch (error) {
        this.take(await get("/api/timeline", { video: this.video }).catch(() => this.list));
        throw error;
      }
    });
  }

  editSelected(plan) {
    return this.edit((row, time) => (row ? plan(row, time) : showAlert("Select a clip first, with ↑ and ↓ or a click.")));
  }

  markOut() {
    const [start, end] = [this.mark, this.player.time];
    if (start === null || end <= start) return showAlert("Mark the start with I, move on to the end, then press O.");
    this.mark = null;
    this.drawTime();
    this.edit(() => {
      const apparatus = this.list.apparatus || (this.rows.findLast((row) => row.clip.start < start)?.clip.apparatus ?? "");
      return edits.added(this.list, start, end, { kind: "routine", apparatus });
    });
  }

  editKeys() {
    const { apparatus } = this.project;
    const onSelected = (plan) => () => this.editSelected(plan);
    const setMark = (mark) => ((this.mark = mark), this.drawTime());
    const nextKind = (row) => edits.changed(row, { kind: KINDS[(KINDS.indexOf(row.clip.kind) + 1) % KINDS.length] });
    const split = (row, time) =>
      row.clip.start < time && time < row.clip.end ? edits.split(this.list, row, time) : showAlert("Move inside the clip to split it.");
    const join = (row) => {
      const next = this.rows[this.rows.indexOf(row) + 1];
      return next ? edits.joined(row, next) : showAlert("There is no later clip to join.");
    };
    return [
      { keys: ["i"], label: "in", run: () => setMark(this.player.time) },
      { keys: ["o"], label: "out", run: () => this.markOut() },
      { keys: ["Escape"], run: () => setMark(null) },
      { keys: ["["], label: "start here", run: onSelected((row, time) => edits.moved(row, "start", time)) },
      { keys: ["]"], label: "end here", run: onSelected((row, time) => edits.moved(row, "end", time)) },
      { keys: ["k"], label: "kind", run: onSelected(nextKind) },
      ...apparatus.slice(0, 9).map((code, index) => ({
        keys: [`${index + 1}`],
        label: code,
        run: onSelected((row) => edits.changed(row, { apparatus: code })),
      })),
      { keys: ["c"], run: onSelected((row) => edits.isUnconfirmed(row) && edits.changed(row, edits.CONFIRMED)) },
      { keys: ["s"], label: "split", run: onSelected(split) },
      { keys: ["j"], label: "join next", run: onSelected(join) },
      { keys: ["x", "Delete", "Backspace"], label: "delete", run: onSelected(edits.deleted) },
      { keys: ["u"], label: "undo", run: () => this.edit(() => this.history.length && edits.reversed(this.history.pop()), true) },
    ];
  }

  moveKeys() {
    const { player } = this;
    const pair = (keys, shown, label, move) => ({ keys, shown, label, repeats: true, run: (key, event) => move(key === keys[0] ? -1 : 1, event) });
    return [
      { keys: [" "], shown: "Space", label: "play", run: () => player.toggle() },
      { keys: ["f"], label: "speed", run: () => player.changeSpeed() },
      pair(["ArrowLeft", "ArrowRight"], "← →", "1 s (Shift: 10)", (way, event) => player.seek(player.time + way * (event.shiftKey ? 10 : 1))),
      pair([",", "."], ", .", "frame", (way) => player.seek(player.time + way / player.fps)),
      pair(["PageUp", "PageDown"], null, null, (way) => player.seek(player.time + way * 60)),
      pair(["ArrowUp", "ArrowDown"], "↑ ↓", "clip", (way) => this.stepClip(way)),
      pair(["-", "+", "="], "− +", "zoom", (way) => this.tracks.zoom(2 ** -way, player.time)),
    ];
  }

  stepClip(way) {
    const { time } = this.player;
    const row = way > 0 ? this.rows.find(({ clip }) => clip.start > time) : this.rows.findLast(({ clip }) => clip.start < time);
    if (row) this.choose(row);
  }

  choose(row) {
    this.select(row);
    this.player.seek(row.clip.start);
  }

  select(row) {
    this.selection = { id: row.clip.clip_id };
    this.drawClips();
  }

  drawTime() {
    const { time, speed, duration } = this.player;
    this.clock.textContent = `${edits.clock(time, 2)} / ${edits.clock(duration)}${speed === 1 ? "" : ` · ${speed}×`}`;
    this.tracks.drawTime(time, this.mark);
    const holds = (row) => row && row.clip.start <= time && time < row.clip.end;
    const typing = this.fields.contains(document.activeElement);
    const under = !typing && !holds(this.selected) && this.rows.find(holds);
    if (under) this.select(under);
  }

  drawClips() {
    const change = (cells) => this.editSelected((row) => edits.changed(row, cells));
    fill(this.fields, clipFields(this.selected, this.project.apparatus, change));
    fill(this.listed, listNotices(this.list), clipRows(this.rows, this.selected, (row) => this.choose(row)));
    this.listed.querySelector(".current")?.scrollIntoView({ block: "nearest" });
    this.tracks.drawClips(this.rows, this.selected);
  }

  async updateReview() {
    fill(byId("summary"), "Reading the clips and matching them…");
    const { summary, failures } = await inTurn(() => post("/api/update", {})).finally(() => fill(byId("summary")));
    fill(byId("summary"), summary);
    showAlert(failures.slice(0, 3).join("\n"));
  }
}
