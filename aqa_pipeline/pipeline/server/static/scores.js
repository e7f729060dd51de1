// Showing a score, in the words of its sport. The server sends each rule's parts, and does all arithmetic.

import { picture } from "./media.js";
import { state } from "./state.js";
import { action, Badge, Button, html, joined } from "./widgets.js";

export const ruleOf = (score) => state.project.rules[score.rule];

const number = (score, column) => score[column]?.toFixed(ruleOf(score).decimals) ?? "–";

/** The parts to show, as [column, name, number]. A penalty or bonus of nothing is left out. */
function values(score) {
  const always = score.d === null && score.e === null && !ruleOf(score).formula ? ["total"] : ["d", "e", "total"];
  const shown = Object.entries(ruleOf(score).parts).filter(([column]) => score[column] || always.includes(column));
  return shown.map(([column, name]) => [column, name, number(score, column)]);
}

export const valuesText = (score, but) =>
  values(score).flatMap(([column, name, text]) => (column === but ? [] : `${name} ${text}`)).join("  ");

export const attemptOf = (score) => score.attempt && `${ruleOf(score).attempt_name} ${score.attempt}`;

export function routine(score) {
  const stage = score.stage?.replace("aa_", "all-around ").replace("_", " ");
  return joined(score.bib && `bib ${score.bib}`, score.country, score.apparatus, stage, score.day && `day ${score.day}`, attemptOf(score), score.code);
}

export function ScoreCard(score) {
  return html`
    <h2>${score.athlete || "No name"}</h2>
    <p class="routine">${routine(score)}</p>
    <div class="tiles">${values(score).map(([column, name, text]) => html`<div class="tile ${column}"><small>${name}</small>${text}</div>`)}</div>
    ${score.details.map(([name, text]) => html`<p class="details"><small>${name}</small> ${text}</p>`)}
  `;
}

/** A score to choose, with the key that chooses it. */
export function ScoreRow(score, key, run, current = false) {
  const label = html`
    ${key && html`<kbd>${key}</kbd>`}
    <span class="what"><strong>${score.athlete || "No name"}</strong><small>${routine(score)}</small></span>
    ${!score.fits && html`<${Badge} word="other_event" />`}
    ${!score.usable && html`<${Badge} word=${score.status} />`}
    <span class="figures"><strong>${number(score, "total")}</strong><small>${valuesText(score, "total")}</small></span>
  `;
  return html`<${Button} class="score ${current ? "current" : ""}" tabindex="-1" label=${label} run=${run} />`;
}

export function Picture(src, alt) {
  const { status, why } = picture(src);
  return status === "failed" ? html`<p class="notice bad">${why}</p>` : status === "ready" && html`<img key=${src} src=${src} alt=${alt} />`;
}

export const enlargeLine = (screen, score) => (screen.enlarged = [score.line, score.whole_page]);

/** The score's line, cut from its page of the book. */
export function BookLine(screen, score) {
  if (!score.in_book) return null;
  return html`<figure class="line">
    <figcaption>${score.athlete} in ${score.source}${score.page && `, page ${score.page}`}</figcaption>
    ${score.line && html`<div title="Enlarge" onClick=${action(() => enlargeLine(screen, score))}>${Picture(score.line, "The line in the book")}</div>`}
  </figure>`;
}
