// One person's questions and answers, as the server has them and as they will be once her saves have arrived.

import { get, save } from "./server.js";
import { mended, recall, redraw, remember, report, state } from "./state.js";

const NEEDS_HER = { refused: "Your answer does not count", clash: "You gave two answers", stale: "It is asked again" };

export class Questions {
  rows = []; // a line about each question, in order
  notices = [];
  #rows = new Map();
  #taken = 0; // how often changes have come in
  #items = new Map(); // whole questions, as far as they have been fetched
  #unsaved = new Map(); // the last reply to each, while it is in the queue

  /** `view` is told `changed(ids that she saved)` and `failed(id, error)`, and can `show(id)`. */
  constructor(who, view) {
    Object.assign(this, { who, view });
  }

  row(id) {
    const [row, reply] = [this.#rows.get(id), this.#unsaved.get(id)];
    return row && reply?.cells.verdict ? { ...row, state: "answered", verdict: reply.cells.verdict } : row;
  }

  item(id) {
    const [item, reply] = [this.#items.get(id), this.#unsaved.get(id)];
    return item && reply ? { ...item, cells: reply.cells, note: reply.cells.note ?? "", saving: true } : item;
  }

  waits(id) {
    return this.row(id).state !== "answered";
  }

  async fetch(ids) {
    const known = this.#items;
    const missing = ids.filter((id) => !known.has(id));
    for (const item of missing.length ? await this.#get(missing) : []) if (!known.has(item.id)) known.set(item.id, item);
    redraw();
  }

  #get(ids) {
    return get("/api/items", { who: this.who, ids: JSON.stringify(ids) });
  }

  /** Load every row anew, and the items that are on screen. */
  async load(onScreen = []) {
    const taken = this.#taken;
    const { rows, ...news } = await get("/api/queue", { who: this.who });
    const items = onScreen.length ? await this.#get(onScreen) : [];
    if (taken !== this.#taken) return; // a save has overtaken it; the next poll tries again
    const before = this.#rows;
    this.rows = rows.map((row, place) => ({ ...row, place }));
    this.#rows = new Map(this.rows.map((row) => [row.id, row]));
    this.#items = new Map(items.map((item) => [item.id, item]));
    for (const row of this.rows) this.#tell(before.get(row.id), row);
    Object.assign(this, news, { behind: false });
    this.view.changed();
  }

  /** Take in what her sheet, another tab or another person has changed. */
  async poll(onScreen) {
    const taken = this.#taken;
    const changes = await get("/api/changes", { who: this.who, since: this.revision });
    if (taken !== this.#taken || state.saves.length) return;
    this.#take(changes);
    if (this.behind) await this.load(onScreen);
    else this.view.changed();
  }

  #take({ items, complete, revision, ...news }) {
    this.#taken += 1;
    Object.assign(this, news);
    this.behind ||= !complete || items.some(({ id }) => !this.#rows.has(id));
    if (!this.behind) this.revision = revision;
    for (const item of items) {
      const row = this.#rows.get(item.id);
      if (!row) continue;
      this.#tell(row, item.row);
      Object.assign(row, item.row);
      this.#items.set(item.id, item);
    }
  }

  /** An answer that has stopped counting may be far out of view. */
  #tell(before, { id, state: now, problem }) {
    if (!NEEDS_HER[now]) mended(`state ${id}`);
    else if (before && before.state !== now) report(`state ${id}`, `${id}: ${NEEDS_HER[now]}${now === "refused" ? `: ${problem}` : "."}`, this.#showing(id));
  }

  #showing(id) {
    return { label: "Show it", run: () => this.view.show(id) };
  }

  /** Save replies {id, fingerprint, cells, seconds} as one step. They are kept in the browser until they have arrived. */
  answer(replies, done = () => {}, token = crypto.randomUUID()) {
    const before = replies.map(({ id }) => said(this.item(id)));
    this.#keep(token, { replies, before });
    for (const reply of replies) this.#unsaved.set(reply.id, reply);
    const ended = () => {
      this.#keep(token, undefined);
      for (const reply of replies) if (this.#unsaved.get(reply.id) === reply) this.#unsaved.delete(reply.id);
    };
    save({
      path: "/api/answers",
      body: () => ({ who: this.who, since: this.revision, token, replies }),
      done: (changes) => {
        ended();
        this.undoToken = null;
        for (const cause of ["undo", ...replies.map(({ id }) => `save ${id}`)]) mended(cause);
        this.#take(changes);
        done();
        this.view.changed(replies.map(({ id }) => id));
      },
      failed: (error) => {
        ended();
        const id = error.id || replies[0].id;
        const what = replies.length > 1 ? `None of the ${replies.length} was saved. ${id}` : `Not saved. ${id}`;
        report(`save ${id}`, `${what}: ${error.message}`, this.#showing(id));
        this.view.failed(id, error);
      },
    });
  }

  #keep(token, step) {
    remember(`unsent/${this.who}`, { ...recall(`unsent/${this.who}`, {}), [token]: step });
  }

  /** Send what a closed tab left unsent, unless she has said something else since. */
  async resend() {
    for (const [token, { replies, before }] of Object.entries(recall(`unsent/${this.who}`, {}))) {
      await this.fetch(replies.map(({ id }) => id));
      const standing = replies.filter(({ id }, index) => this.item(id) && said(this.item(id)) === before[index]);
      if (standing.length) this.answer(standing, undefined, token);
      else this.#keep(token, undefined);
    }
  }

  /** `ended` gets the ids of the step that was undone. */
  undo(ended) {
    save({
      path: "/api/undo",
      nowOrNever: true,
      // After an undo whose reply was lost, the same token makes sure that no second step is undone.
      body: () => ({ who: this.who, since: this.revision, token: (this.undoToken ??= crypto.randomUUID()) }),
      done: ({ undone, ...changes }) => {
        this.undoToken = null;
        mended("undo");
        this.#take(changes);
        if (!undone.length) report("undo", "There is nothing to undo.");
        ended(undone.filter((id) => this.#rows.has(id)));
      },
      failed: (error) => (report("undo", `Nothing was undone. ${error.message}`), ended([])),
    });
  }
}

const said = ({ cells, note }) => JSON.stringify(Object.entries({ ...cells, note }).filter(([, text]) => text).sort());
