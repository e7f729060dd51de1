// Beside the timeline: the selected clip's fields, and the list of all clips.

import { clock, CONFIRMED, isUnconfirmed } from "./clip_edits.js";
import { button, el, field } from "./dom.js";
import { badge } from "./queue.js";

export const KINDS = ["routine", "replay", "warm-up", "training"];

export function clipFields(row, apparatus, change) {
  if (!row) return el("p.reason", "Play to the start of a routine and press I, then to its end and press O.");
  const wired = (name, input) => {
    input.onchange = () => (change({ [name]: input.value }), input.blur());
    return field(name, Object.assign(input, { name, value: row.clip[name] ?? "" }));
  };
  const choice = (name, words) => wired(name, el("select", [...new Set([...words, row.clip[name]])].map((word) => el("option", word))));
  return [
    el(".label", row.clip.clip_id),
    el("h2", `${clock(row.clip.start, 2)} to ${clock(row.clip.end, 2)}`),
    el(".fields", choice("kind", KINDS), choice("apparatus", ["", ...apparatus])),
    el(".fields.who", ["athlete", "bib", "attempt"].map((name) => wired(name, el("input", { autocomplete: "off" })))),
    isUnconfirmed(row) && button("Confirm the name, read from a caption", "C", () => change(CONFIRMED)),
  ];
}

export function clipRows(rows, selected, choose) {
  return rows.map((row) =>
    el(
      `button.row.${row === selected ? "current" : ""}`,
      { type: "button", tabIndex: -1, onclick: () => choose(row) },
      el(
        "span.what",
        el("strong", `${clock(row.clip.start)} · ${(row.clip.end - row.clip.start).toFixed(1)} s`),
        el("small", [row.clip.apparatus || "no apparatus", row.clip.athlete + (isUnconfirmed(row) ? "?" : "")].filter(Boolean).join(" · ")),
      ),
      badge(row.clip.kind),
    ),
  );
}

export function listNotices(list) {
  const unreadable = list.clips.filter((row) => row.problem);
  return [
    list.read_only && el("p.notice.warn", list.read_only),
    unreadable.map((row) => el("p.notice.bad", `${row.problem} (The row is kept as it is.)`)),
  ];
}
