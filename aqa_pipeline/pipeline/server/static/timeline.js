// The timeline: marking a video's clips. Every edit is saved into the clip list at once.

import * as edits from "./clip_edits.js";
import { opposites } from "./keys.js";
import { Player } from "./player.js";
import { get, request, save, Unreachable, url } from "./server.js";
import { mended, recall, redraw, remember, report, state } from "./state.js";
import { KINDS, TimelineScreen } from "./timeline_screen.js";
import { counted } from "./widgets.js";

// A clip stays selected this far beyond its ends, so that they can be moved into a neighbour.
const REACH_SECONDS = 10;
const MOST_UNDO_STEPS = 200;

export class Timeline {
  role = "timeline";
  list = null;
  rows = []; // the readable ones, by time
  selection = {}; // {id}; keys pressed while a new clip is being saved share its selection, and so apply to it
  draft = null; // {start, cells}, between I and O
  typed = new Map(); // text in the fields that the list does not have yet, by clip and column
  closeUp = { start: 0, span: 120 };

  constructor(video) {
    this.video = video;
  }

  async open() {
    const about = { video: this.video };
    const list = await get("/api/timeline", about);
    const times = new Float64Array(await (await request(url("/media/frames", about))).arrayBuffer());
    if (state.view !== this) return;
    this.player = new Player(this.video, times, list, () => this.moved());
    this.closeUp.span = Math.min(this.closeUp.span, list.duration);
    this.history = recall(`edits/${this.video}`, [], sessionStorage);
    this.take(list);
    this.player.seek(this.player.frameNear(recall(`time/${this.video}`, 0)));
  }

  close() {
    this.player?.close();
  }

  summary() {
    return this.list && `${counted(this.rows.length, "clip")} in ${this.list.file}`;
  }

  draw() {
    return TimelineScreen(this);
  }

  take(list) {
    this.list = list;
    this.rows = list.clips.filter((row) => row.clip).sort((a, b) => a.clip.start - b.clip.start);
    redraw();
  }

  get selected() {
    return this.row(this.selection.id);
  }

  row(id) {
    return this.rows.find((row) => row.clip.clip_id === id);
  }

  rowAt(frame) {
    const { player } = this;
    const near = ({ clip }) => clip.start - 1 < player.times[frame] && player.times[frame] < clip.end;
    return this.rows.filter(near).findLast(({ clip }) => player.frameFrom(clip.start) <= frame && frame < player.frameFrom(clip.end));
  }

  moved() {
    const { time, frame, playing } = this.player;
    const clip = this.selected?.clip;
    const inReach = clip && clip.start - REACH_SECONDS <= time && time <= clip.end + REACH_SECONDS;
    const busy = this.draft || this.selection.saving || document.activeElement.matches("input");
    if (!inReach && !busy) this.selection = { id: this.rowAt(frame)?.clip.clip_id };
    if (time < this.closeUp.start || time > this.closeUp.start + this.closeUp.span) this.zoom(1);
    if (!playing || frame % 25 === 0) remember(`time/${this.video}`, time);
    redraw();
  }

  zoom(factor) {
    const { time, duration } = this.player;
    const span = Math.min(duration, Math.max(10, this.closeUp.span * factor));
    this.closeUp = { span, start: Math.max(0, Math.min(time - span / 2, duration - span)) };
  }

  select(row) {
    this.draft = null;
    this.selection = { id: row.clip.clip_id };
  }

  goTo(row) {
    this.select(row);
    this.player.seek(this.player.frameFrom(row.clip.start));
  }

  stepClip(way) {
    const { player } = this;
    const onward = ({ clip }) => (player.frameFrom(clip.start) - player.frame) * way > 0;
    const row = way > 0 ? this.rows.find(onward) : this.rows.findLast(onward);
    if (row) this.goTo(row);
  }

  /** `plan` gives the changes, or why there are none. It runs in its turn, on the list as earlier edits have left it. */
  edit(plan, { selection = this.selection, cause = "edit", done = (changes) => this.history.push(changes), ...options } = {}) {
    let changes;
    selection.saving = (selection.saving ?? 0) + 1;
    const ended = () => (selection.saving -= 1);
    save({
      path: "/api/clips",
      nowOrNever: options.nowOrNever,
      body: () => {
        changes = plan(this.row(selection.id));
        if (Array.isArray(changes)) return { video: this.video, changes };
        if (changes) report(cause, changes);
        ended();
      },
      done: (list) => {
        ended();
        mended("edit");
        mended(cause);
        done(changes);
        remember(`edits/${this.video}`, this.history.slice(-MOST_UNDO_STEPS), sessionStorage);
        selection.id = changes.findLast((change) => change.after)?.after.clip_id;
        this.take(list);
      },
      failed: (error) => {
        ended();
        report(cause, `Not saved. ${error.message}`, !(error instanceof Unreachable) && options.remedy);
        const shown = this.list; // a later save may bring a newer list before this one comes
        get("/api/timeline", { video: this.video }).then((list) => state.saves.length || this.list !== shown || this.take(list), () => {});
      },
    });
  }

  editSelected(plan, options) {
    this.edit((row) => (row ? plan(row) : "Select a clip first, with ↑ and ↓ or a click."), options);
  }

  /** Change the clip that is being marked, or else the selected one. `cellsFor` gets its cells. */
  change(cellsFor) {
    if (this.draft) Object.assign(this.draft.cells, cellsFor(this.draft.cells));
    else this.editSelected((row) => edits.changed(row, cellsFor(row.clip)));
  }

  /** Save a field's text. If that is refused, the text stays in the field to be mended. */
  enter(id, column) {
    const key = `${id} ${column}`;
    const text = this.typed.get(key);
    if (text === undefined) return;
    const done = (changes) => (this.history.push(changes), this.typed.get(key) === text && this.typed.delete(key));
    const remedy = { label: "Discard it", run: () => (this.typed.delete(key), mended(key)) };
    this.editSelected((row) => edits.changed(row, { [column]: text }), { selection: { id }, cause: key, done, remedy });
  }

  markIn() {
    const start = this.player.time;
    const apparatus = this.list.apparatus || (this.rows.findLast((row) => row.clip.start < start)?.clip.apparatus ?? "");
    this.draft = { start, cells: this.draft?.cells ?? { kind: "routine", apparatus } };
    this.selection = {};
    mended("edit");
  }

  markOut() {
    const [draft, end] = [this.draft, this.player.endTime];
    if (!draft || this.player.time <= draft.start) return report("edit", "Mark the start with I, move on to the end, then press O.");
    this.draft = null;
    this.edit(() => edits.added(this.list, draft.start, end, draft.cells));
  }

  moveEdge(edge) {
    const time = edge === "start" ? this.player.time : this.player.endTime;
    if (this.draft) return edge === "start" ? this.markIn() : this.markOut();
    this.editSelected((row) => edits.moved(row, edge, time));
  }

  split() {
    const { time, frame } = this.player;
    this.edit((selected) => {
      const inside = (row) => row && this.player.frameFrom(row.clip.start) < frame && frame < this.player.frameFrom(row.clip.end);
      const row = [selected, this.rowAt(frame)].find(inside);
      return row ? edits.split(this.list, row, time) : "Move inside a clip to split it.";
    });
  }

  join() {
    this.editSelected((row) => {
      const next = this.rows[this.rows.indexOf(row) + 1];
      if (!next) return "There is no later clip to join.";
      const differ = (name) => row.clip[name] && next.clip[name] && row.clip[name].toLowerCase() !== next.clip[name].toLowerCase();
      const [one, other] = [row, next].map(({ clip }) => [clip.athlete, clip.bib].filter(Boolean).join(" "));
      const question = `These are clips of two athletes, ${one} and ${other}. Join them as ${one}?`;
      return (!["athlete", "bib"].some(differ) || confirm(question)) && edits.joined(row, next);
    });
  }

  remove() {
    this.editSelected(edits.deleted);
  }

  confirmName() {
    this.editSelected((row) => edits.isUnconfirmed(row) && edits.changed(row, edits.CONFIRMED));
  }

  /** A step leaves the history only once it has been undone. */
  undo() {
    if (this.draft) return void (this.draft = null);
    const done = () => this.history.pop();
    const remedy = { label: "Skip this step", run: () => (done(), mended("edit")) };
    const plan = () => (this.history.length ? edits.reversed(this.history.at(-1)) : "There is nothing to undo.");
    this.edit(plan, { done, remedy, nowOrNever: true });
  }

  keys() {
    const { player } = this;
    if (!player) return [];
    const nextKind = ({ kind }) => ({ kind: KINDS[(KINDS.indexOf(kind) + 1) % KINDS.length] });
    return [
      { keys: ["i"], run: () => this.markIn() },
      { keys: ["o"], run: () => this.markOut() },
      { keys: ["Escape"], run: () => (this.draft = null) },
      { keys: ["["], run: () => this.moveEdge("start") },
      { keys: ["]"], run: () => this.moveEdge("end") },
      { keys: ["c"], run: () => this.confirmName() },
      { keys: ["s"], run: () => this.split() },
      { keys: ["j"], run: () => this.join() },
      { keys: ["x", "Delete", "Backspace"], run: () => this.remove() },
      { keys: ["u"], run: () => this.undo() },
      ...state.project.apparatus.slice(0, 9).map((apparatus, index) => ({ keys: [`${index + 1}`], run: () => this.change(() => ({ apparatus })) })),
      { keys: [" "], shown: "Space", label: "play", run: () => player.toggle() },
      { keys: ["f"], label: "speed", run: () => player.changeSpeed() },
      opposites(["ArrowLeft", "ArrowRight"], "← →", "1 s (Shift: 10)", (way, event) => player.move(way * (event.shiftKey ? 10 : 1))),
      opposites([",", "."], ", .", "frame", (way) => player.step(way)),
      opposites(["PageUp", "PageDown"], "PgUp PgDn", "minute", (way) => player.move(way * 60)),
      opposites(["ArrowUp", "ArrowDown"], "↑ ↓", "clip", (way) => this.stepClip(way)),
      opposites(["-", "+", "="], "− +", "zoom", (way) => this.zoom(2 ** -way)),
      { keys: ["k"], label: "kind", run: () => this.change(nextKind) },
    ];
  }
}
