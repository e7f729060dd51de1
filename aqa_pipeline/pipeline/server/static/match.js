// One clip, its evidence and its proposed score; for the adjudicator, the two answers as well.

import { url } from "./api.js";
import { correctionForm } from "./correction.js";
import { button, clipPlayer, el, fill, showAlert } from "./dom.js";
import { badge, notices } from "./queue.js";
import { bookLine, isUsable, routine, scoreRow, valueTiles } from "./scores.js";

export function matchView(item, desk) {
  const lines = el(".lines");
  const panel = el(".panel");
  const footage = footageView(item);
  const showLines = (scores) => fill(lines, scores.map((score) => bookLine(item, score)));

  function correct(score) {
    const form = correctionForm(item, score, { ...desk, showLines, cancel: ask });
    fill(panel, form);
    desk.bind([{ keys: ["Escape"], shown: "Esc", label: "back", run: ask }, ...footage.bindings]);
    form.start();
  }

  function ask() {
    showAlert(null);
    const choices = item.sides ? sideChoices(item, desk) : candidateChoices(item, desk, correct);
    const accept = !item.sides && acceptance(item, desk);
    const reject = () => desk.answer("reject");
    const mend = () => correct(item.proposal);
    fill(
      panel,
      notices(item),
      item.sides ? [choices.rows, el(".card.quiet", proposalCard(item))] : [el(".card", proposalCard(item)), choices.rows],
      el(
        ".actions",
        desk.note,
        accept && button("Accept", "A", accept, item.proposal && isUsable(item.proposal) ? "accept" : "unavailable"),
        button("Correct", "C", mend, "correct"),
        button("Reject", "R", reject, "reject"),
      ),
    );
    const scores = item.sides?.map((side) => side.score) ?? (item.proposal ? [item.proposal] : item.candidates);
    showLines(scores.slice(0, 2));
    desk.bind([
      accept && { keys: ["a"], label: "accept", run: accept },
      { keys: ["c"], label: "correct", run: mend },
      { keys: ["r"], label: "reject", run: reject },
      choices.binding,
      item.has_book && { keys: ["/"], label: "search the roster", run: () => correct(null) },
      ...footage.bindings,
    ]);
  }

  ask();
  return el(".match", el(".evidence", footage.nodes, crops(item), lines), panel);
}

/** The clip and, on request, what the broadcast shows before and after it. */
function footageView(item) {
  const tabs = el(".tabs");
  let [shown, player] = [null, el("")];
  function show(part) {
    shown = part === shown ? "clip" : part;
    player.replaceWith((player = clipPlayer(clipUrl(item, item.clip, shown))));
    const tab = (name) => button(name, null, () => show(name), name === shown ? "current" : "");
    fill(tabs, ["before", "clip", "after"].map(tab));
  }
  show("clip");
  const heading = clipHeading(item.clip);
  heading.append(tabs);
  const run = (key) => show(key === "[" ? "before" : "after");
  return { nodes: [heading, player], bindings: [{ keys: ["[", "]"], shown: "[ ]", label: "before, after", run }] };
}

export const clipUrl = (item, clip, part = "clip") => url("/media/clip", { id: clip.id, part, fingerprint: item.fingerprint });

export function clipHeading(clip) {
  return el(".heading", el("h1", clip.id), el("span", [clip.apparatus, clip.video, clip.time].filter(Boolean).join(" · ")));
}

function crops(item) {
  const crop = (_, number) => {
    const src = url("/media/evidence", { id: item.id, number });
    return el("a", { href: src, target: "_blank", tabIndex: -1 }, el("img", { src, alt: "What was read in the clip" }));
  };
  return item.evidence > 0 && el("figure.crops", el("figcaption", "Read in the video"), el("", Array.from({ length: item.evidence }, crop)));
}

function proposalCard(item) {
  const score = item.proposal;
  const origin = score?.source === "broadcast" ? "Read off the screen" : "Proposal";
  return [
    el(
      ".label",
      score ? origin : "No proposal",
      score && score.status !== "verified" && badge(score.status),
      score?.source !== "broadcast" && badge(item.status),
      item.status === "matched" && el("span", `confidence ${item.confidence.toFixed(2)}`),
    ),
    el("h2", score?.athlete || item.athlete || "Whose routine is this?"),
    score && [el("p.routine", routine(score)), valueTiles(score)],
    el("p.reason", item.reason),
    score?.note && el("p.reason", score.note),
  ];
}

function acceptance(item, desk) {
  return () => {
    if (!item.proposal) showAlert("No score is proposed. Choose one, correct (C) or reject (R).");
    else if (!isUsable(item.proposal)) showAlert("This score's numbers do not hold. Correct them (C), or reject (R).");
    else desk.answer("accept");
  };
}

function candidateChoices(item, desk, correct) {
  const choose = (score) => (isUsable(score) && score.fits ? desk.answer("correct", score.naming) : correct(score));
  const rows = item.candidates.map((score, index) => scoreRow(score, `${index + 1}`, () => choose(score)));
  const keys = rows.map((_, index) => `${index + 1}`);
  const shown = keys.length > 1 ? `1–${keys.length}` : "1";
  return {
    rows: rows.length > 0 && el(".options", el(".label", item.proposal ? "Or is it" : "Which is it?"), rows),
    binding: rows.length > 0 && { keys, shown, label: "take a candidate", run: (key) => choose(item.candidates[key - 1]) },
  };
}

export function sideChoices(item, desk) {
  const card = ({ name, verdict, score, note }, index) =>
    el(
      "button.card.side",
      { type: "button", tabIndex: -1, onclick: () => desk.answer(name) },
      el(".label", el("kbd", `${index + 1}`), name, badge(verdict)),
      score && [el("h2", score.athlete), el("p.routine", routine(score)), valueTiles(score)],
      note && el("p.reason", `“${note}”`),
    );
  return {
    rows: el(".sides", item.sides.map(card)),
    binding: { keys: ["1", "2"], shown: "1–2", label: "uphold an answer", run: (key) => desk.answer(item.sides[key - 1].name) },
  };
}
