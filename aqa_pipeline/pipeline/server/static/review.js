// One person's way through her questions: what is on screen, when it may be answered, and what comes next.

import { DOZEN, dozenKeys, DozenScreen, picturesOf } from "./dozen.js";
import { opposites } from "./keys.js";
import { matchKeys, MatchScreen } from "./match.js";
import { forgetFailures, picture, video } from "./media.js";
import { pairKeys, PairScreen } from "./pair.js";
import { Ending, FILTERS, Progress, QueueList } from "./queue.js";
import { Questions } from "./questions.js";
import { post, Unreachable } from "./server.js";
import { mended, recall, redraw, remember, report, showAddress, state } from "./state.js";
import { action, classes, focused, html } from "./widgets.js";

const LEAST_LOOK_MS = 300; // a press that comes sooner was meant for the screen before
const LONGEST_LOOK_SECONDS = 300; // any longer is a break
const CLIPS_AHEAD = 3;
const POLL_MS = 2000;

export class Review {
  screen = { kind: "opening", ids: [] }; // or "one", "dozen" or "end", with what has been typed and seen there
  search = "";
  filter = "all";
  undoing = 0;
  notes = new Map(); // as typed, until they have been saved

  constructor(who, id) {
    this.who = this.role = who;
    this.opensAt = id;
    this.questions = new Questions(who, this);
    this.flagged = new Set(recall(`flagged/${who}`, []));
    this.speed = recall("speed", 1);
    this.dozens = recall("dozens", true);
  }

  async open() {
    const { questions, who } = this;
    if (state.project.outdated) await this.update();
    await questions.load();
    await questions.resend();
    const place = recall(`place/${who}`, {});
    if (this.opensAt) this.show(this.opensAt);
    else this.goOn(place.last === questions.last && questions.row(place.id) ? place.id : questions.last);
    this.keepPolling();
  }

  /** Clips that were marked on the timeline are read and matched first. */
  async update() {
    this.screen.busy = "Reading the clips and matching them…";
    const { failures } = await post("/api/update", {});
    if (failures.length) report("update", [...failures.slice(0, 3), ...(failures.length > 3 ? ["rejects.csv has the rest."] : [])].join("\n"));
  }

  async keepPolling() {
    while (state.view === this) {
      await new Promise((resolve) => setTimeout((this.pollNow = resolve), POLL_MS));
      if (state.view !== this || document.hidden || state.saves.length) continue;
      const wasAway = state.problems.has("server");
      await this.reading("poll", this.questions.poll(this.screen.ids));
      if ((wasAway && !state.problems.has("server")) || state.problems.has("read")) this.again();
    }
  }

  close() {
    this.pollNow?.();
  }

  reading(cause, promise) {
    const failed = (error) => error instanceof Unreachable || report(cause, error.message);
    return promise.then(() => mended(cause), failed);
  }

  changed(byHer = []) {
    const { screen, questions } = this;
    if (screen.kind === "opening") return;
    remember(`place/${this.who}`, { id: screen.ids[0], last: questions.last });
    if (questions.behind) this.pollNow?.();
    if (screen.kind === "end" ? this.next(null).length : !screen.ids.every((id) => questions.row(id))) this.goOn(null);
    else if (screen.kind === "one" && screen.fingerprint && screen.fingerprint !== this.item?.fingerprint) {
      screen.fingerprint = this.item?.fingerprint;
      // She has yet to see what has changed under her eyes.
      if (!byHer.includes(screen.ids[0])) Object.assign(screen, { shownAt: null, ready: false, changed: true });
    }
    redraw();
  }

  /** Go back to an answer that did not hold, unless she is already looking at another clip. */
  failed(id, error) {
    const { screen } = this;
    if (screen.ids[0] === id && screen.kind === "one") Object.assign(screen, { waiting: false, faulty: error?.fields ?? [] });
    else if (!screen.ready) this.show(id);
    this.pollNow?.();
  }

  // Where she is

  get item() {
    return this.screen.kind === "one" ? this.questions.item(this.screen.ids[0]) : undefined;
  }

  /** The rows that the search and the filter leave. */
  get listed() {
    const { questions } = this;
    if (!this.narrowed) return questions.rows;
    const words = plain(this.search).split(/\s+/).filter(Boolean);
    const found = (row) => words.every((word) => (row.text ??= plain(`${row.id} ${row.about} ${row.words}`)).includes(word));
    return questions.rows.filter((row) => FILTERS[this.filter](questions.row(row.id)) && found(row));
  }

  get narrowed() {
    return Boolean(this.search.trim()) || this.filter !== "all";
  }

  /** The listed questions that wait, from `id` on and then from the top. */
  waitingFrom(id) {
    const place = this.questions.row(id)?.place ?? 0;
    const waiting = this.listed.filter((row) => this.questions.waits(row.id));
    return [...waiting.filter((row) => row.place >= place), ...waiting.filter((row) => row.place < place)];
  }

  /** The ids for the screen that follows from `id` on, leaving out those `taken`. */
  next(id, taken = []) {
    const waiting = this.waitingFrom(id).filter((row) => !taken.includes(row.id));
    const atAGlance = (row) => this.dozens && row.glance && !this.flagged.has(row.id);
    const rows = waiting.length && atAGlance(waiting[0]) ? waiting.filter(atAGlance).slice(0, DOZEN) : waiting.slice(0, 1);
    return rows.map((row) => row.id);
  }

  goOn(from) {
    const ids = this.next(from);
    if (!ids.length && this.narrowed && this.questions.row(from)) return this.show(from);
    this.put(ids);
  }

  show(id) {
    if (this.screen.form && this.screen.ids[0] === id) return;
    if (this.questions.row(id)) return this.put([id]);
    report("address", `You have no question about ${id}.`);
    this.goOn(null);
  }

  step(way) {
    const { listed } = this;
    const place = this.questions.row(this.screen.ids[0])?.place ?? (way > 0 ? -1 : Infinity);
    const row = way > 0 ? listed.find((each) => each.place > place) : listed.findLast((each) => each.place < place);
    if (row) this.show(row.id);
  }

  put(ids) {
    if (state.view !== this) return;
    this.saveNote();
    const kind = ["end", "one"][ids.length] ?? "dozen";
    this.screen = { kind, ids, part: "clip", cursor: 0, seen: new Map(), faulty: [] };
    showAddress("review", this.who, ...(kind === "one" ? ids : []));
    remember(`place/${this.who}`, { id: ids[0], last: this.questions.last });
    this.retry();
  }

  /** Load whatever the screen lacks, and then what comes after it. */
  async retry() {
    const { screen, questions } = this;
    forgetFailures();
    redraw();
    await this.reading("read", questions.fetch(screen.ids));
    await Promise.all(this.mediaOf(screen.ids).map((media) => media.ended));
    await new Promise(requestAnimationFrame);
    const taken = [...screen.ids];
    for (let count = 0; count < CLIPS_AHEAD && screen === this.screen; count += 1) {
      const ids = this.next(screen.ids[0], taken);
      taken.push(...ids);
      await questions.fetch(ids).catch(() => {});
      // One question at a time, so that what she turns to never waits behind these.
      for (const id of ids) {
        if (screen === this.screen) await Promise.all(this.mediaOf([id], ids.length > 1).map((media) => media.ended));
      }
    }
  }

  mediaOf(ids, inDozen = ids.length > 1) {
    const items = ids.map((id) => this.questions.item(id)).filter(Boolean);
    if (inDozen) return items.flatMap(picturesOf).map(picture);
    const pictures = (item) => [...(item.evidence ?? []), item.proposal?.line].filter(Boolean);
    return items.flatMap((item) => [...item.clips.map((clip) => video(clip.src)), ...pictures(item).map(picture)]);
  }

  // Answering

  /** Called at each drawing: once what is to be judged has been painted, and a moment has passed, it may be answered. */
  watch(loaded) {
    const { screen } = this;
    if (!loaded || screen.shownAt) return;
    const painting = (screen.shownAt = { time: Infinity });
    screen.fingerprint = this.item?.fingerprint;
    requestAnimationFrame(() => {
      painting.time = performance.now();
      screen.firstShown ??= painting.time;
      setTimeout(() => ((screen.ready = screen.shownAt === painting), redraw()), LEAST_LOOK_MS);
    });
  }

  /** A press counts by when it was made, not by when a busy browser got round to it. */
  counts(event) {
    const { ready, shownAt, waiting } = this.screen;
    return ready && !waiting && !this.undoing && event.timeStamp >= shownAt.time + LEAST_LOOK_MS / 2;
  }

  get unplayable() {
    return this.item?.clips.some((clip) => video(clip.src).status === "failed");
  }

  /** Answer the one question on screen. Only a reject needs no sight of a clip that cannot be played. */
  answer(event, cells, { wait = false } = {}) {
    const { screen, item } = this;
    if (!item || (this.unplayable && cells.verdict !== "reject")) return this.again();
    if (!this.counts(event)) return;
    const saved = () => {
      if (this.questions.waits(item.id)) this.failed(item.id);
      else if (wait && screen === this.screen) this.goOn(item.id);
    };
    this.reply(item, cells, this.secondsHere(), saved);
    if (this.flagged.has(item.id)) this.flag(item.id);
    if (wait) screen.waiting = true;
    else this.goOn(item.id);
  }

  reply({ id, fingerprint, note }, cells, seconds = 0, saved = () => {}) {
    const typed = this.notes.get(id);
    this.questions.answer([{ id, fingerprint, cells: { note: typed?.trim() ?? note, ...cells }, seconds }], () => {
      if (this.notes.get(id) === typed) this.notes.delete(id);
      saved();
    });
  }

  /** Load what has failed. She has yet to see it. */
  again() {
    if (this.mediaOf(this.screen.ids).some((media) => media.status === "failed")) Object.assign(this.screen, { shownAt: null, ready: false });
    this.retry();
  }

  secondsHere() {
    return Math.min(LONGEST_LOOK_SECONDS, (performance.now() - this.screen.firstShown) / 1000);
  }

  /** A note alone would settle a clash, so there it waits for her verdict. */
  saveNote() {
    const { item } = this;
    const note = this.notes.get(item?.id)?.trim();
    if (note !== undefined && note !== item.note && item.row.state !== "clash") this.reply(item, { ...item.cells, note });
  }

  flag(id) {
    if (!this.flagged.delete(id)) this.flagged.add(id);
    remember(`flagged/${this.who}`, [...this.flagged]);
  }

  undo() {
    this.undoing += 1;
    this.questions.undo((ids) => {
      this.undoing -= 1;
      const place = (id) => this.questions.row(id).place;
      if (ids.length) this.put(ids.sort((a, b) => place(a) - place(b)));
    });
  }

  // Keys and drawing

  keys() {
    const { screen, item } = this;
    if (screen.kind === "opening") return [];
    if (screen.enlarged) return [{ keys: ["Escape", "z"], shown: "Esc", label: "close", run: () => (screen.enlarged = null) }];
    const own = screen.kind === "dozen" ? dozenKeys(this) : item ? (item.pair ? pairKeys : matchKeys)(this, item) : [];
    if (screen.form) return own;
    const hasDozens = this.questions.rows.some((row) => row.glance);
    return [
      ...own,
      screen.kind === "one" && !item && { keys: ["a", "c", "r", "t", "ArrowLeft", "ArrowRight"], run: () => this.again() },
      item && { keys: ["n"], label: "note", run: () => document.querySelector("input[name=note]").focus() },
      item && { keys: [" "], shown: "Space", label: "pause", run: pauseOrPlay },
      item && { keys: ["f"], label: this.speed === 1 ? "speed" : `speed ${this.speed}×`, run: () => this.changeSpeed() },
      { keys: ["u"], label: "undo", run: () => this.undo() },
      screen.kind !== "dozen" && opposites(["ArrowUp", "ArrowDown"], "↑ ↓", "move", (way) => this.step(way)),
      screen.kind !== "dozen" && opposites(["k", "j"], null, null, (way) => this.step(way)),
      { keys: ["s"], label: "find a clip", run: () => this.find() },
      hasDozens && { keys: ["d"], label: this.dozens ? "one at a time" : "by the dozen", run: () => this.switchDozens() },
    ];
  }

  find() {
    this.screen.finding = true;
    redraw();
    focused(document.querySelector("input[name=find]"));
  }

  changeSpeed() {
    remember("speed", (this.speed = { 1: 2, 2: 4 }[this.speed] ?? 1));
    for (const element of document.querySelectorAll("video")) element.playbackRate = this.speed;
  }

  switchDozens() {
    remember("dozens", (this.dozens = !this.dozens));
    this.goOn(this.screen.ids[0]);
  }

  summary() {
    return this.screen.kind !== "opening" && Progress(this.questions);
  }

  draw() {
    const { screen, item } = this;
    if (screen.kind === "opening") return html`<div class="ending"><p>${screen.busy}</p></div>`;
    if (item) this.watch(item.clips.every((clip) => video(clip.src).status !== "loading"));
    const one = () => (item ? (item.pair ? PairScreen : MatchScreen)(this, item) : html`<div class="heading"><h1>${screen.ids[0]}</h1></div>`);
    const stage = { one, dozen: () => DozenScreen(this), end: () => Ending(this) }[screen.kind]();
    const ready = screen.ready && !screen.waiting && !this.undoing;
    return html`<div class=${classes({ review: true, wide: screen.kind === "dozen" && !screen.finding && !this.narrowed })}>
      ${QueueList(this)}
      <section class=${classes({ stage: true, ready })}>${this.questions.notices.map((text) => html`<p class="notice warn">${text}</p>`)}${stage}</section>
      ${screen.enlarged &&
      html`<div class="enlarged" onClick=${action(() => (screen.enlarged = null))}>${screen.enlarged.map((src) => html`<img src=${src} alt="" />`)}</div>`}
    </div>`;
  }
}

const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

/** Two videos side by side stop and start together. */
function pauseOrPlay() {
  const videos = [...document.querySelectorAll("video")];
  const playing = videos.some((element) => !element.paused);
  for (const element of videos) playing ? element.pause() : element.play().catch(() => {});
}
