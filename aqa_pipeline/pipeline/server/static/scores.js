// Showing a score.

import { url } from "./api.js";
import { el } from "./dom.js";
import { badge } from "./queue.js";

export const VALUES = { d: "D", e: "E", penalty: "Penalty", bonus: "Bonus", total: "Total" };

export const isUsable = (score) => ["verified", "partial"].includes(score.status);

export const number = (value) => (value === null ? "–" : value.toFixed(3));

export function routine(score) {
  const parts = [
    score.bib && `bib ${score.bib}`,
    score.country,
    score.apparatus,
    score.stage?.replace("aa_", "all-around ").replace("_", " "),
    score.day && `day ${score.day}`,
    score.attempt && `attempt ${score.attempt}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

export function valueTiles(score) {
  const shown = Object.entries(VALUES).filter(([name]) => score[name] || ["d", "e", "total"].includes(name));
  return el(".tiles", shown.map(([name, label]) => el(`.tile.${name}`, el("small", label), number(score[name]))));
}

/** A score to choose, with the key that chooses it. */
export function scoreRow(score, key, onclick) {
  return el(
    "button.score",
    { type: "button", tabIndex: -1, onclick },
    key && el("kbd", key),
    el("span.what", el("strong", score.athlete || "No name"), el("small", routine(score))),
    !score.fits && badge("other_event"),
    !isUsable(score) && badge(score.status),
    el("span.figures", el("strong", number(score.total)), el("small", `D ${number(score.d)}  E ${number(score.e)}`)),
  );
}

/** The score's line, cut from its page of the book. */
export function bookLine(item, score) {
  if (!score?.source || score.source === "broadcast") return null;
  const place = score.page ? `${score.source}, page ${score.page}` : score.source;
  const src = url("/media/line", { id: item.id, score: score.score_id });
  const image = score.printed && el("img", { src, alt: `The line of ${score.athlete} could not be cut from the book.` });
  return el("figure.line", el("figcaption", `${score.athlete} in ${place}`), image);
}
