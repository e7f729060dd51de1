// The list of questions, with its search and filter, and how far along it a person is.

import { state } from "./state.js";
import { action, Button, html, joined, Row, Rows } from "./widgets.js";

export const FILTERS = {
  all: () => true,
  open: (row) => row.state !== "answered",
  "refused, stale or clashing": (row) => !["open", "answered"].includes(row.state),
  answered: (row) => row.state === "answered",
  accepted: (row) => row.verdict === "accept",
  corrected: (row) => row.verdict === "correct",
  rejected: (row) => row.verdict === "reject",
  replays: (row) => row.replay || row.verdict === "replay",
  "with a note": (row) => row.noted,
};

export function QueueList(review) {
  const { listed, questions, screen } = review;
  const draw = ({ id, title, about }) => {
    const { state: now, verdict } = questions.row(id);
    const word = now === "answered" ? verdict : now !== "open" && now;
    return html`<${Row} key=${id} title=${title ?? id} detail=${about} detailIsId=${Boolean(title)} word=${word} current=${screen.ids.includes(id)} run=${() => review.show(id)} />`;
  };
  const choose = action(({ target }) => ((review.filter = target.value), target.blur()));
  const toFirst = ({ key }) => key === "Enter" && review.listed.length && review.show(review.listed[0].id);
  return html`<aside class="queue">
    <div class="finder">
      <input name="find" type="search" autocomplete="off" placeholder="Clip, name or bib" aria-label="Find a clip" value=${review.search}
        onInput=${action(({ target }) => (review.search = target.value))} onKeyDown=${toFirst} onFocus=${action(() => (screen.finding = true))} />
      <select aria-label="Show" value=${review.filter} onChange=${choose}>${Object.keys(FILTERS).map((name) => html`<option>${name}</option>`)}</select>
      ${review.narrowed && html`<small>${listed.length} of ${questions.rows.length}</small>`}
    </div>
    <${Rows} rows=${listed} current=${listed.findIndex((row) => row.id === screen.ids[0])} draw=${draw} />
  </aside>`;
}

export function Progress(questions) {
  const { rows, agreement } = questions;
  const done = rows.filter((row) => !questions.waits(row.id)).length;
  const both = agreement?.answered_by_both;
  return html`<progress max=${rows.length || 1} value=${done} />${joined(
    `${done} of ${rows.length} ${agreement ? "resolved" : "answered"}`,
    both && `the annotators agree on ${agreement.agreed} of ${both}`,
    both && agreement.kappa !== null && `kappa ${agreement.kappa.toFixed(2)}`,
  )}`;
}

export function Ending(review) {
  const { rows, agreement, behind } = review.questions;
  const say = (title, text) => html`<div class="ending"><h1>${title}</h1><p>${text}</p></div>`;
  const widen = () => (Object.assign(review, { search: "", filter: "all" }), review.goOn(null));
  if (state.saves.length || behind) return say("Saving…");
  if (rows.some((row) => review.questions.waits(row.id))) return say("None of these is open", html`<${Button} label="Show all clips" run=${widen} />`);
  if (rows.length) return say("All done", "Choose a row on the left to look at it again.");
  if (agreement) return say("No conflicts", "The annotators agree on all that both have answered. New conflicts appear here.");
  return say("Nothing to review yet", "Clips appear here once there are some for you.");
}
