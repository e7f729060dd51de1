// Correcting a match: choosing a routine from the roster, mending its numbers, or entering a score from the screen.

import { Note } from "./answers.js";
import { routine, ruleOf, ScoreRow } from "./scores.js";
import { get } from "./server.js";
import { redraw } from "./state.js";
import { action, Button, Field, focused, html } from "./widgets.js";

const WHO = ["athlete", "apparatus", "attempt"];

export class Correction {
  base = null; // the book's row, or the caption, that is being mended; null while she searches
  typed = {};
  words = "";
  found = [];
  place = 0;

  constructor(review, item) {
    Object.assign(this, { review, item, screen: review.screen });
  }

  /** Begin with her own correction, if she has made one. */
  start() {
    const { own, proposal, caption, has_book } = this.item;
    const base = own?.base ?? proposal ?? (has_book ? null : caption);
    return base ? this.choose(base) : this.search();
  }

  get scoreInView() {
    return this.base ?? this.found[this.place];
  }

  get columns() {
    return Object.keys(ruleOf(this.base).parts);
  }

  /** A dive's code and its judges' marks. */
  get texts() {
    return ruleOf(this.base).has_marks ? ["code", "marks"] : [];
  }

  choose(base) {
    const { own } = this.item;
    const ours = own && own.base.in_book === base.in_book && (!base.in_book || own.base.score_id === base.score_id);
    this.base = base;
    this.typed = Object.fromEntries([...WHO, ...this.columns, ...this.texts].map((name) => [name, `${(ours ? own.values[name] : base[name]) ?? ""}`]));
    this.first = !base.in_book && !this.typed.athlete ? "athlete" : this.columns[0];
    this.check();
  }

  search(words = this.words) {
    Object.assign(this, { base: null, words });
    const asked = get("/api/roster", { id: this.item.id, words }).then((found) => {
      if (asked === this.asked) Object.assign(this, { found, place: 0 });
      redraw();
    });
    this.asked = asked;
    this.review.reading("search", asked);
  }

  async check() {
    const numbers = Object.fromEntries(this.columns.map((name) => [name, this.typed[name]]));
    const asked = (this.checking = get("/api/check", { rule: this.base.rule, numbers: JSON.stringify(numbers) }).catch(() => null));
    const sum = await asked;
    if (asked === this.checking) this.sum = sum;
    redraw();
  }

  /** The numbers that differ from the base; all of them where it is in doubt, since a person now vouches for each. */
  cells() {
    const { base, typed } = this;
    const cells = base.in_book ? { ...base.naming } : { correct_source: "broadcast" };
    for (const name of base.in_book ? [] : WHO) cells[`correct_${name}`] = typed[name].trim();
    for (const name of this.texts) if (typed[name].trim() !== base[name]) cells[`correct_${name}`] = typed[name].trim();
    for (const name of this.columns) {
      const text = typed[name].trim();
      if (!text && base[name] !== null) cells[`correct_${name}`] = "-";
      else if (text && (Number(text.replace(",", ".")) !== base[name] || !base.usable)) cells[`correct_${name}`] = text;
    }
    return { ...cells, verdict: "correct" };
  }

  /** The form stays until the server has taken the correction, since it may be refused. */
  save(event) {
    this.review.answer(event, this.cells(), { wait: true });
  }

  /** Keys typed ahead of the search's reply wait for it. */
  async pick(way) {
    await this.asked.catch(() => {});
    if (way) this.place = Math.max(0, Math.min(this.found.length - 1, this.place + way));
    else if (!this.base && this.found[this.place]) this.choose(this.found[this.place]);
    redraw();
  }

  cancel() {
    Object.assign(this.screen, { form: null, faulty: [] });
  }

  keys() {
    const key = (keys, shown, label, run) => ({ keys, shown, label, run, inFields: true });
    const back = key(["Escape"], "Esc", "back", () => this.cancel());
    if (this.base) return [key(["Enter"], "Enter", "save", (event) => this.save(event)), back];
    const move = key(["ArrowUp", "ArrowDown"], "↑ ↓", "move", (_, name) => this.pick(name === "ArrowUp" ? -1 : 1));
    return [key(["Enter"], "Enter", "choose", () => this.pick(0)), { ...move, repeats: true }, back];
  }

  draw() {
    const { review, item, base } = this;
    return html`
      <div class="question correction" key=${base?.score_id ?? "search"}>${base ? this.drawNumbers() : this.drawSearch()}</div>
      <div class="actions">
        ${Note(review, review.item)}
        ${base && html`<${Button} label="Save" hint="Enter" class="verdict accept" run=${(event) => this.save(event)} />`}
        ${base && item.has_book && html`<${Button} label="Another routine" run=${() => this.search()} />`}
        ${!base && html`<${Button} label="Not in the book" run=${() => this.choose(item.caption)} />`}
        <${Button} label="Back" hint="Esc" run=${() => this.cancel()} />
      </div>
    `;
  }

  drawSearch() {
    const row = (score, index) => ScoreRow(score, null, () => this.choose(score), index === this.place);
    const follow = (node) => node?.querySelector(".current")?.scrollIntoView({ block: "nearest" });
    return html`
      <input type="search" ref=${focused} placeholder="Name, bib or country" aria-label="Search the roster" autocomplete="off"
        value=${this.words} onInput=${action(({ target }) => this.search(target.value))} />
      <div class="options" ref=${follow}>${this.found.length ? this.found.map(row) : html`<p class="reason">Nobody in the book fits.</p>`}</div>
    `;
  }

  drawNumbers() {
    const { base, typed, sum } = this;
    const rule = ruleOf(base);
    const field = (name, label, more) =>
      html`<${Field} label=${label} name=${name} value=${typed[name]} aria-invalid=${this.screen.faulty.includes(name)} inputRef=${name === this.first ? focused : null}
        type=${(text) => ((typed[name] = text), this.check())} ...${more} />`;
    return html`<div class="card">
      <div class="label">${base.in_book ? "Correct to" : "Read the score off the screen"}</div>
      ${base.in_book
        ? html`<h2>${base.athlete}</h2><p class="routine">${routine(base)}</p>`
        : html`<div class="fields who">${WHO.map((name) => field(name, name === "attempt" ? rule.attempt_name : name))}</div>`}
      ${base.in_book && !base.fits && html`<p class="notice warn">This score is of another apparatus or round than the clip.</p>`}
      <div class="fields">${Object.entries(rule.parts).map(([name, label]) => field(name, label, { inputmode: "decimal" }))}</div>
      <div class="fields marks" hidden=${!this.texts.length}>${this.texts.map((name) => field(name, name === "marks" ? "Judges' marks" : name))}</div>
      <p class="sum ${sum?.tone ?? ""}">${sum?.text}</p>
    </div>`;
  }
}
