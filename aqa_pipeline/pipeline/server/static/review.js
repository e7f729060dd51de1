// One person's way through their questions: moving, answering and undoing.

import { get, inTurn, post, url } from "./api.js";
import { byId, el, fill, showAlert } from "./dom.js";
import { bindKeys } from "./keys.js";
import { matchView } from "./match.js";
import { pairView } from "./pair.js";
import { progress, queueList } from "./queue.js";

const CLIPS_AHEAD = 3;

export class Review {
  constructor(root, who) {
    Object.assign(this, { root, who, rows: [], current: null, history: [], ahead: new Map(), turn: 0 });
    this.list = el("aside.queue");
    this.stage = el("section.stage");
    fill(root, this.list, this.stage);
  }

  async open() {
    ({ items: this.rows, agreement: this.agreement } = await get("/api/queue", { who: this.who }));
    await this.show(this.waitingAfter(null)[0]?.id);
  }

  close() {
    this.turn += 1;
    this.closed = true;
  }

  /** Show a question, or with no id the end of the queue. `ready` is its item, if already asked for. */
  async show(id, ready) {
    if (this.closed) return;
    const turn = (this.turn += 1);
    this.current = id;
    bindKeys(this.moves()); // no verdict counts until its question is on screen
    this.drawQueue();
    if (id === undefined) return void fill(this.stage, this.ending());
    const item = await (ready ?? get("/api/item", { who: this.who, id }));
    if (turn !== this.turn) return;
    const note = el("input", { name: "note", value: item.typed.note ?? "", placeholder: "Note", ariaLabel: "Note" });
    const desk = {
      note,
      answer: (verdict, cells) => this.answer(item, { ...cells, [item.column]: verdict, note: note.value }),
      bind: (keys) => bindKeys([...keys, ...this.extras(note), ...this.moves()]),
    };
    note.onchange = () => this.save(item, (typed) => ({ ...typed, note: note.value }));
    note.addEventListener("keydown", (event) => event.key === "Enter" && note.blur());
    fill(this.stage, (item.pair ? pairView : matchView)(item, desk));
    this.lookAhead(turn);
  }

  /** One-key answers move on at once. A correction waits, since it may be refused. */
  async answer(item, typed) {
    showAlert(null);
    const turn = this.turn;
    const saved = this.save(item, () => typed);
    if (typed[item.column] === "correct") {
      await saved;
      if (turn !== this.turn || item.problem) return void (turn === this.turn && this.show(item.id));
    } else {
      this.row(item.id).state = "answered";
      saved.catch((error) => (showAlert(error.message), this.show(item.id)));
    }
    const next = this.waitingAfter(item.id)[0]?.id;
    await this.show(next, this.ahead.get(next));
  }

  save(item, change, undoing = false) {
    return inTurn(async () => {
      const before = item.typed;
      const about = { who: this.who, id: item.id };
      try {
        const reply = await post("/api/answer", { ...about, fingerprint: item.fingerprint, before, after: change(before), undoing });
        Object.assign(item, reply);
        if (!undoing) this.history.push({ id: item.id, fingerprint: item.fingerprint, before, after: item.typed });
        this.markRefused(reply.refused);
      } catch (error) {
        const now = await get("/api/item", about).catch(() => item);
        const changed = JSON.stringify([now.fingerprint, now.typed]) !== JSON.stringify([item.fingerprint, before]);
        Object.assign(item, now);
        if (changed && this.current === item.id) this.show(item.id);
        throw error;
      } finally {
        Object.assign(this.row(item.id), { state: item.state, verdict: item.verdict });
        this.drawQueue();
        if (this.current === undefined) fill(this.stage, this.ending());
      }
    });
  }

  async undo() {
    showAlert(null);
    const last = await inTurn(() => this.history.pop());
    if (!last) return;
    const item = { id: last.id, fingerprint: last.fingerprint, typed: last.after };
    await this.save(item, () => last.before, true);
    await this.show(last.id);
  }

  markRefused(ids) {
    const refused = new Set(ids);
    for (const row of this.rows) {
      if (refused.has(row.id)) row.state = "refused";
      else if (row.state === "refused") row.state = "answered";
    }
  }

  /** Fetch the next question, and have the next clips converted, while this one is watched. */
  async lookAhead(turn) {
    const coming = this.waitingAfter(this.current).slice(0, CLIPS_AHEAD);
    this.ahead = new Map();
    for (const { id } of coming) {
      const item = await get("/api/item", { who: this.who, id }).catch(() => null);
      if (!item || turn !== this.turn) return;
      this.ahead.set(id, item);
      for (const clip of item.pair ?? [item.clip]) {
        await fetch(url("/media/clip", { id: clip.id }), { method: "HEAD" }).catch(() => null);
      }
    }
  }

  row(id) {
    return this.rows.find((row) => row.id === id);
  }

  waitingAfter(id) {
    const place = this.rows.indexOf(this.row(id));
    const onward = [...this.rows.slice(place + 1), ...this.rows.slice(0, Math.max(place, 0))];
    return onward.filter((row) => row.state !== "answered");
  }

  step(by) {
    const place = this.rows.indexOf(this.row(this.current));
    const row = place < 0 ? this.rows.at(by > 0 ? 0 : -1) : this.rows[place + by];
    if (row) this.show(row.id);
  }

  moves() {
    return [
      { keys: ["u"], label: "undo", run: () => this.undo() },
      { keys: ["j", "ArrowDown"], shown: "↓", label: "next", repeats: true, run: () => this.step(1) },
      { keys: ["k", "ArrowUp"], shown: "↑", label: "previous", repeats: true, run: () => this.step(-1) },
    ];
  }

  extras(note) {
    const videos = () => this.stage.querySelectorAll("video");
    const toggle = () => videos().forEach((video) => (video.paused ? video.play().catch(() => {}) : video.pause()));
    const faster = () => videos().forEach((video) => (video.playbackRate = { 1: 2, 2: 4 }[video.playbackRate] ?? 1));
    return [
      { keys: ["n"], label: "note", run: () => note.focus() },
      { keys: [" "], shown: "Space", label: "pause", run: toggle },
      { keys: ["f"], label: "speed", run: faster },
    ];
  }

  drawQueue() {
    if (this.closed) return;
    fill(byId("summary"), progress(this.rows, this.agreement));
    fill(this.list, queueList(this.rows, this.current, (id) => this.show(id)));
    this.list.querySelector(".current")?.scrollIntoView({ block: "nearest" });
  }

  ending() {
    const empty = this.agreement
      ? ["No conflicts", "The annotators agree on all that both have answered. Reload to look again."]
      : ["Nothing to review yet", "Mark clips on the timeline, then press “Update the review” there."];
    const [title, text] = this.rows.length ? ["All done", "Choose a row on the left to look at it again."] : empty;
    return el(".ending", el("h1", title), el("p", text));
  }
}
