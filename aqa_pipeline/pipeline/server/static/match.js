// One clip, its evidence and its proposed score; for the adjudicator, the two answers as well.

import { ClipHeading, ClipVideo, Note, Notices, numberKeys, Side, sideKeys, verdict } from "./answers.js";
import { Correction } from "./correction.js";
import { BookLine, enlargeLine, Picture, ScoreCard, ScoreRow } from "./scores.js";
import { action, Badge, Button, html } from "./widgets.js";

export function matchKeys(review, item) {
  const { screen } = review;
  const watch = (_, key) => watchPart(screen, key === "[" ? "before" : "after");
  const around = { keys: ["[", "]"], shown: "[ ]", label: "before, after", inFields: true, run: watch };
  if (screen.form) return [...screen.form.keys(), around];
  const printed = scoresInView(review, item).find((score) => score.line);
  return [
    ...verdicts(review, item),
    item.sides.length ? sideKeys(review, item) : numberKeys(item.candidates, "take a candidate", (event, score) => take(review, item, event, score)),
    item.has_book && { keys: ["/"], label: "search the roster", run: () => correct(review, item).search() },
    around,
    printed && { keys: ["z"], label: "book page", run: () => enlargeLine(screen, printed) },
  ];
}

export function MatchScreen(review, item) {
  const { screen } = review;
  const [clip] = item.clips;
  const tab = (part) => html`<${Button} label=${part} aria-pressed=${part === screen.part} run=${() => watchPart(screen, part)} />`;
  const crop = (src) => html`<div title="Enlarge" onClick=${action(() => (screen.enlarged = [src]))}>${Picture(src, "What was read")}</div>`;
  return html`<div class="match">
    <div class="evidence">
      ${ClipHeading(clip, html`<div class="chips">${["before", "clip", "after"].map(tab)}</div>`)}
      <div class="footage">
        ${ClipVideo(review, screen.part === "clip" ? clip.src : `${clip.src}&part=${screen.part}`)}
        ${item.replay_of && html`<figure><figcaption>Its routine, ${item.replay_of.id}</figcaption>${ClipVideo(review, item.replay_of.src)}</figure>`}
        ${!item.replay_of && item.evidence.length > 0 && html`<figure class="crops"><figcaption>Read in the video</figcaption>${item.evidence.map(crop)}</figure>`}
      </div>
      <div class="lines">${scoresInView(review, item).map((score) => BookLine(screen, score))}</div>
    </div>
    <div class="panel">${screen.form ? screen.form.draw() : Question(review, item)}</div>
  </div>`;
}

function watchPart(screen, part) {
  screen.part = part === screen.part ? "clip" : part;
}

/** The scores whose lines in the book she needs now. */
function scoresInView({ screen }, item) {
  if (screen.form) return [screen.form.scoreInView].filter(Boolean);
  const sides = item.sides.map((side) => side.score).filter(Boolean);
  const own = item.own?.base ?? item.proposal;
  if (sides.length) return sides.filter((score, index) => sides.findIndex((other) => other.score_id === score.score_id) === index);
  return item.replay_of && !item.own ? [] : own ? [own] : item.candidates;
}

function Question(review, item) {
  const { screen } = review;
  const candidate = (score, index) => ScoreRow(score, index + 1, (event) => take(review, item, event, score));
  const sides = item.sides.map((side, index) => Side(review, side, index, side.score && ScoreCard(side.score)));
  return html`
    <div class="question">
      ${Notices(review, item)}
      ${sides}
      <div class="card ${sides.length ? "quiet" : ""}">${Proposal(item)}</div>
      ${!sides.length && item.candidates.length > 0 &&
      html`<div class="options"><div class="label">${item.proposal || item.replay_of ? "Or is it" : "Which is it?"}</div>${item.candidates.map(candidate)}</div>`}
    </div>
    ${screen.hint && html`<p class="notice bad" role="note">${screen.hint}</p>`}
    <div class="actions">${Note(review, item)}${verdicts(review, item).map((each) => each?.button)}</div>
  `;
}

function Proposal(item) {
  const score = item.proposal;
  const origin = item.replay_of ? "Proposal" : !score ? "No proposal" : score.in_book ? "Proposal" : "Read off the screen";
  const title = item.replay_of ? `A replay of ${item.replay_of.id}` : item.athlete || "Whose routine is this?";
  return html`
    <div class="label">
      ${origin}
      ${score && score.status !== "verified" && html`<${Badge} word=${score.status} />`}
      ${(!score || score.in_book) && html`<${Badge} word=${item.status} />`}
      ${item.status === "matched" && html`<span>confidence ${item.confidence.toFixed(2)}</span>`}
    </div>
    ${score ? ScoreCard(score) : html`<h2>${title}</h2>`}
    <p class="reason">${item.reason}</p>
    ${score?.note && html`<p class="reason">${score.note}</p>`}
  `;
}

function verdicts(review, item) {
  const { screen } = review;
  const mend = () => correct(review, item).start();
  return [
    !item.conflict && acceptance(review, item),
    { keys: ["c"], run: mend, button: html`<${Button} label="Correct" hint="C" class="correct" run=${mend} />` },
    verdict(review, "Reject", "r", { verdict: "reject" }, { kind: "reject" }),
    !item.replay_of && !screen.form && verdict(review, "Replay", "p", { verdict: "replay" }),
  ].map((each) => each || null);
}

function acceptance(review, item) {
  if (item.replay_of || item.proposal?.usable) return verdict(review, item.replay_of ? "It is a replay" : "Accept", "a", { verdict: "accept" }, { kind: "accept" });
  const why = item.proposal ? "This score's numbers do not hold. Correct them (C), or reject (R)." : "No score is proposed. Choose one, correct (C) or reject (R).";
  const run = (event) => review.counts(event) && (review.screen.hint = why);
  return { keys: ["a"], run, button: html`<${Button} label="Accept" hint="A" class="unavailable" run=${run} />` };
}

function take(review, item, event, score) {
  if (score.usable && score.fits) review.answer(event, { ...score.naming, verdict: "correct" });
  else if (review.counts(event)) correct(review, item).choose(score);
}

function correct(review, item) {
  return (review.screen.form = new Correction(review, item));
}
