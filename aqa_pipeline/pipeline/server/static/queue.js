// The list of questions, and how far along it a person is.

import { el } from "./dom.js";

const ROWS_AROUND = 100;

export function queueList(rows, current, choose) {
  const first = Math.max(0, rows.findIndex((row) => row.id === current) - ROWS_AROUND);
  const shown = rows.slice(first, first + 2 * ROWS_AROUND);
  const line = (row) =>
    el(
      `button.row.${row.id === current ? "current" : ""}`,
      { type: "button", tabIndex: -1, title: row.id, onclick: () => choose(row.id) },
      el("span.what", el("strong", row.id), el("small", row.about)),
      row.state !== "open" && badge(row.state === "answered" ? row.verdict || "…" : row.state),
    );
  const jump = (count, words, row) => count > 0 && el("button.more", { onclick: () => choose(row.id) }, `${count} ${words}`);
  const end = first + shown.length;
  return [jump(first, "earlier", rows[first - 1]), shown.map(line), jump(rows.length - end, "more", rows[end])];
}

export function progress(rows, agreement) {
  const done = rows.filter((row) => row.state === "answered").length;
  const parts = [el("progress", { max: rows.length || 1, value: done }), `${done} of ${rows.length} ${agreement ? "resolved" : "answered"}`];
  if (agreement?.answered_by_both) {
    parts.push(` · the annotators agree on ${agreement.agreed} of ${agreement.answered_by_both}`);
    if (agreement.kappa !== null) parts.push(` · kappa ${agreement.kappa.toFixed(2)}`);
  }
  return parts;
}

export function badge(word) {
  return el(`span.badge.${word.replace(/\W/g, "")}`, word.replace("_", " "));
}

/** What a person should know about their answer so far. */
export function notices(item) {
  return [
    item.problem && el("p.notice.bad", `Refused: ${item.problem}`),
    item.answer && el("p.notice", `Your answer: ${item.answer}`),
    item.state === "stale" && el("p.notice.warn", `Asked again. Your answer ${item.earlier}.`),
  ];
}
